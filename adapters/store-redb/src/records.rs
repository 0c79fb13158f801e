//! The tables in the database, and how batches are read from and applied to them.

use std::ops::{Bound, Range};

use arbora_kernel::store::{Batch, Change, Entry, Expect, Scan, StoreError, Version};
use bytes::Bytes;
use redb::{
    Database, Error, ReadOnlyTable, ReadableDatabase, ReadableTable, Table, TableDefinition, TableError,
    WriteTransaction,
};

pub const FORMAT: u64 = 1;
pub const FORMAT_KEY: &str = "format";
/// No version from this one up has been given out.
const CEILING_KEY: &str = "version_ceiling";
/// Versions are reserved in blocks, so that an ordinary commit touches one table.
const VERSION_BLOCK: u64 = if cfg!(test) { 4 } else { 1 << 20 };

type Stored = (Version, &'static [u8]);
pub const META: TableDefinition<&str, u64> = TableDefinition::new("meta");
const RECORDS: TableDefinition<&str, Stored> = TableDefinition::new("records");

pub type Outcome = Result<Version, StoreError>;

/// The format that the database records, unless it is new.
pub fn format(database: &Database) -> Result<Option<u64>, Error> {
    match database.begin_read()?.open_table(META) {
        Err(TableError::TableDoesNotExist(_)) => Ok(None),
        meta => Ok(meta?.get(FORMAT_KEY)?.map(|format| format.value())),
    }
}

/// The writer's side of an open database.
pub struct Records {
    database: Database,
    /// Reserved and not yet given out.
    versions: Range<Version>,
}

impl Records {
    /// Commits once, which also shows that the disk takes writes.
    pub fn new(database: Database) -> Result<Self, Error> {
        let transaction = database.begin_write()?;
        transaction.open_table(META)?.insert(FORMAT_KEY, FORMAT)?;
        transaction.open_table(RECORDS)?;
        let versions = reserve_versions(&transaction)?;
        transaction.commit()?;
        Ok(Self { database, versions })
    }

    pub fn snapshot(&self) -> Result<Snapshot, Error> {
        Ok(Snapshot(self.database.begin_read()?.open_table(RECORDS)?))
    }

    /// Applies each batch whose expectations hold after those before it. Nothing is written until the
    /// transaction commits.
    pub fn stage<'a>(
        &mut self,
        batches: impl Iterator<Item = &'a Batch>,
    ) -> Result<(WriteTransaction, Vec<Outcome>), Error> {
        let transaction = self.database.begin_write()?;
        let mut table = transaction.open_table(RECORDS)?;
        let outcomes = batches.map(|batch| {
            if !holds(&table, batch)? {
                return Ok(Err(StoreError::Conflict));
            }
            if self.versions.is_empty() {
                self.versions = reserve_versions(&transaction)?;
            }
            let version = self.versions.next().expect("a block of versions is not empty");
            for write in &batch.0 {
                match &write.change {
                    Change::Put(value) => table.insert(&*write.key, (version, &**value))?,
                    Change::Delete => table.remove(&*write.key)?,
                    Change::Keep => None,
                };
            }
            Ok(Ok(version))
        });
        let outcomes = outcomes.collect::<Result<_, Error>>()?;
        drop(table);
        Ok((transaction, outcomes))
    }
}

fn holds(table: &Table<&str, Stored>, batch: &Batch) -> Result<bool, Error> {
    for write in batch.0.iter().filter(|write| write.expect != Expect::Any) {
        let found =
            table.get(&*write.key)?.map_or(Expect::Absent, |stored| Expect::Version(stored.value().0));
        if found != write.expect {
            return Ok(false);
        }
    }
    Ok(true)
}

fn reserve_versions(transaction: &WriteTransaction) -> Result<Range<Version>, Error> {
    let mut meta = transaction.open_table(META)?;
    let start = meta.get(CEILING_KEY)?.map_or(1, |ceiling| ceiling.value());
    meta.insert(CEILING_KEY, start + VERSION_BLOCK)?;
    Ok(start..start + VERSION_BLOCK)
}

/// The records as one commit left them.
pub struct Snapshot(ReadOnlyTable<&'static str, Stored>);

impl Snapshot {
    pub fn get(&self, key: &str) -> Result<Option<Entry>, Error> {
        Ok(self.0.get(key)?.map(|stored| entry(key, stored.value())))
    }

    pub fn scan(&self, Scan { prefix, after, limit }: Scan<'_>) -> Result<Vec<Entry>, Error> {
        let start = after.filter(|after| *after >= prefix).map_or(Bound::Included(prefix), Bound::Excluded);
        let mut entries = Vec::new();
        for record in self.0.range((start, Bound::Unbounded))?.take(limit) {
            let (key, stored) = record?;
            if !key.value().starts_with(prefix) {
                break;
            }
            entries.push(entry(key.value(), stored.value()));
        }
        Ok(entries)
    }
}

fn entry(key: &str, (version, value): (Version, &[u8])) -> Entry {
    Entry { key: key.into(), value: Bytes::copy_from_slice(value), version }
}
