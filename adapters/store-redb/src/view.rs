//! The records as readers see them: the main table, under the changes that are still only in the journal.

use std::{collections::BTreeMap, iter, ops::Bound};

use arbora_kernel::store::{Entry, Scan, Version};
use bytes::Bytes;
use redb::{Error, ReadOnlyTable, ReadableTable};

use crate::records::Stored;

/// By key. None is a deletion.
pub type Changes = BTreeMap<String, Option<(Version, Bytes)>>;

pub struct View {
    pub table: ReadOnlyTable<&'static str, Stored>,
    pub recent: Changes,
}

impl View {
    pub fn get(&self, key: &str) -> Result<Option<Entry>, Error> {
        Ok(match self.recent.get(key) {
            Some(change) => changed(key, change),
            None => self.table.get(key)?.map(|stored| folded(key, stored.value())),
        })
    }

    pub fn scan(&self, Scan { prefix, after, limit }: Scan<'_>) -> Result<Vec<Entry>, Error> {
        let start = after.filter(|after| *after >= prefix).map_or(Bound::Included(prefix), Bound::Excluded);
        let recent = self.recent.range::<str, _>((start, Bound::Unbounded));
        let mut recent = recent.take_while(|(key, _)| key.starts_with(prefix)).peekable();
        let mut entries = Vec::new();
        for record in self.table.range((start, Bound::Unbounded))? {
            let (key, stored) = record?;
            let key = key.value();
            if entries.len() >= limit || !key.starts_with(prefix) {
                break;
            }
            let earlier = iter::from_fn(|| recent.next_if(|(changed, _)| changed.as_str() < key));
            entries.extend(earlier.filter_map(|(key, change)| changed(key, change)));
            entries.extend(match recent.next_if(|(changed, _)| *changed == key) {
                Some((_, change)) => changed(key, change),
                None => Some(folded(key, stored.value())),
            });
        }
        let room = limit.saturating_sub(entries.len());
        entries.extend(recent.filter_map(|(key, change)| changed(key, change)).take(room));
        entries.truncate(limit);
        Ok(entries)
    }
}

fn changed(key: &str, change: &Option<(Version, Bytes)>) -> Option<Entry> {
    change.clone().map(|(version, value)| Entry { key: key.into(), value, version })
}

fn folded(key: &str, (version, value): (Version, &[u8])) -> Entry {
    Entry { key: key.into(), value: Bytes::copy_from_slice(value), version }
}
