//! The tables in the database, and how batches are applied to them.
//!
//! A small group of batches is one row of the journal table, so its commit writes few pages. The journal is
//! folded into the main table when it has grown, and when the database opens. Most rows of a governed write are
//! deleted again before then, and never reach the main table.

use std::ops::Range;

use arbora_kernel::store::{Batch, Change, Expect, StoreError, Version, sum};
use bytes::Bytes;
use redb::{
    Database, Error, ReadOnlyTable, ReadableDatabase, ReadableTable, Table, TableDefinition, TableError,
    WriteTransaction,
};

use crate::view::{Changes, View};

pub const FORMAT: u64 = 1;
pub const FORMAT_KEY: &str = "format";
/// No version from this one up has been given out.
const CEILING_KEY: &str = "version_ceiling";
/// Versions are reserved in blocks, so that an ordinary commit touches one table.
const VERSION_BLOCK: u64 = if cfg!(test) { 4 } else { 1 << 20 };

/// A group with more bytes than this goes straight to the main table.
const JOURNAL_ROW_BYTES: usize = 60 << 10;
/// Bounds the memory that unfolded changes take.
const JOURNAL_BYTES: usize = if cfg!(test) { 600 } else { 2 << 20 };

pub type Stored = (Version, &'static [u8]);
pub const META: TableDefinition<&str, u64> = TableDefinition::new("meta");
const RECORDS: TableDefinition<&str, Stored> = TableDefinition::new("records");
const JOURNAL: TableDefinition<u64, Vec<(&str, Option<Stored>)>> = TableDefinition::new("journal");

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
    /// About the size of the journal, which also numbers its rows.
    journal_bytes: usize,
}

/// What a commit did to the view.
pub enum Committed {
    Journalled(Changes),
    Folded,
}

impl Records {
    /// Commits once, which also shows that the disk takes writes.
    pub fn new(database: Database) -> Result<Self, Error> {
        let transaction = database.begin_write()?;
        transaction.open_table(META)?.insert(FORMAT_KEY, FORMAT)?;
        {
            let (mut table, journal) = (transaction.open_table(RECORDS)?, transaction.open_table(JOURNAL)?);
            for row in journal.iter()? {
                row?.1.value().into_iter().try_for_each(|change| apply(&mut table, change))?;
            }
        }
        transaction.delete_table(JOURNAL)?;
        let versions = reserve_versions(&transaction)?;
        transaction.commit()?;
        Ok(Self { database, versions, journal_bytes: 0 })
    }

    /// The main table, as of the last commit.
    pub fn table(&self) -> Result<ReadOnlyTable<&'static str, Stored>, Error> {
        Ok(self.database.begin_read()?.open_table(RECORDS)?)
    }

    /// Applies each batch whose expectations hold after those before it. Nothing is written until the
    /// transaction commits.
    pub fn stage(
        &mut self,
        view: &View,
        batches: Vec<Batch>,
    ) -> Result<(WriteTransaction, Committed, Vec<Outcome>), Error> {
        let transaction = self.database.begin_write()?;
        let (mut changes, mut outcomes, mut bytes) = (Changes::new(), Vec::with_capacity(batches.len()), 0);
        for batch in batches {
            if !holds(view, &changes, &batch)? {
                outcomes.push(Err(StoreError::Conflict));
                continue;
            }
            if self.versions.is_empty() {
                self.versions = reserve_versions(&transaction)?;
            }
            let version = self.versions.next().expect("a block of versions is not empty");
            for write in batch.0 {
                let change = match write.change {
                    Change::Put(value) => Some((version, value)),
                    Change::Delete => None,
                    Change::Add(amount) => {
                        let held = current(view, &changes, &write.key)?;
                        sum(held.as_ref().map(|(_, value)| value), amount).map(|value| (version, value))
                    }
                    Change::Keep => continue,
                };
                bytes += write.key.len() + change.as_ref().map_or(0, |(_, value)| value.len()) + 32;
                changes.insert(write.key, change);
            }
            outcomes.push(Ok(version));
        }
        if !outcomes.iter().any(Result::is_ok) {
            return Ok((transaction, Committed::Journalled(changes), outcomes));
        }
        let grown = self.journal_bytes + bytes + 1;
        if bytes <= JOURNAL_ROW_BYTES && grown <= JOURNAL_BYTES {
            self.journal_bytes = grown;
            transaction
                .open_table(JOURNAL)?
                .insert(self.journal_bytes as u64, rows(&changes).collect::<Vec<_>>())?;
            return Ok((transaction, Committed::Journalled(changes), outcomes));
        }
        {
            let mut table = transaction.open_table(RECORDS)?;
            let earlier = rows(&view.recent).filter(|(key, _)| !changes.contains_key(*key));
            earlier.chain(rows(&changes)).try_for_each(|change| apply(&mut table, change))?;
        }
        transaction.delete_table(JOURNAL)?;
        self.journal_bytes = 0;
        Ok((transaction, Committed::Folded, outcomes))
    }
}

type Row<'a> = (&'a str, Option<(Version, &'a [u8])>);

fn rows(changes: &Changes) -> impl Iterator<Item = Row<'_>> {
    changes
        .iter()
        .map(|(key, change)| (key.as_str(), change.as_ref().map(|(version, value)| (*version, &value[..]))))
}

fn apply(table: &mut Table<&str, Stored>, (key, change): Row<'_>) -> Result<(), Error> {
    match change {
        Some(stored) => table.insert(key, stored)?,
        None => table.remove(key)?,
    };
    Ok(())
}

fn current(view: &View, staged: &Changes, key: &str) -> Result<Option<(Version, Bytes)>, Error> {
    match staged.get(key) {
        Some(change) => Ok(change.clone()),
        None => Ok(view.get(key)?.map(|entry| (entry.version, entry.value))),
    }
}

fn holds(view: &View, staged: &Changes, batch: &Batch) -> Result<bool, Error> {
    for write in batch.0.iter().filter(|write| write.expect != Expect::Any) {
        let version = current(view, staged, &write.key)?.map(|(version, _)| version);
        if version.map_or(Expect::Absent, Expect::Version) != write.expect {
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
