//! Ports for tests and examples that need no disk and no waiting.

pub mod contract;

use std::{
    collections::BTreeMap,
    ops::Bound,
    sync::atomic::{AtomicU64, Ordering},
    time::Duration,
};

use async_trait::async_trait;
use parking_lot::Mutex;

use crate::{
    Clock, Digest, Entropy, Store, Timestamp,
    store::{Batch, Change, Entry, Expect, Scan, StoreError, Version, sum},
};

#[derive(Default)]
pub struct MemoryStore(Mutex<(BTreeMap<String, Entry>, Version)>);

#[async_trait]
impl Store for MemoryStore {
    async fn get(&self, key: &str) -> Result<Option<Entry>, StoreError> {
        Ok(self.0.lock().0.get(key).cloned())
    }

    async fn scan(&self, scan: Scan<'_>) -> Result<Vec<Entry>, StoreError> {
        let after = scan.after.filter(|after| *after >= scan.prefix);
        let start = after.map_or(Bound::Included(scan.prefix), Bound::Excluded);
        let state = self.0.lock();
        let entries = state.0.range::<str, _>((start, Bound::Unbounded)).map(|(_, entry)| entry);
        Ok(entries.take_while(|entry| entry.key.starts_with(scan.prefix)).take(scan.limit).cloned().collect())
    }

    async fn commit(&self, batch: Batch) -> Result<Version, StoreError> {
        let (entries, version) = &mut *self.0.lock();
        for write in &batch.0 {
            let found =
                entries.get(&write.key).map_or(Expect::Absent, |entry| Expect::Version(entry.version));
            if write.expect != Expect::Any && write.expect != found {
                return Err(StoreError::Conflict);
            }
        }
        *version += 1;
        for write in batch.0 {
            let value = match write.change {
                Change::Put(value) => Some(value),
                Change::Delete => None,
                Change::Add(amount) => sum(entries.get(&write.key).map(|entry| &entry.value), amount),
                Change::Keep => continue,
            };
            match value {
                Some(value) => {
                    entries.insert(write.key.clone(), Entry { key: write.key, value, version: *version })
                }
                None => entries.remove(&write.key),
            };
        }
        Ok(*version)
    }
}

/// Starts at the Unix epoch and moves only when told to. Its sleepers never wake.
#[derive(Default)]
pub struct ManualClock(Mutex<Timestamp>);

impl ManualClock {
    pub fn advance(&self, duration: Duration) {
        *self.0.lock() = self.after(duration);
    }
}

#[async_trait]
impl Clock for ManualClock {
    fn now(&self) -> Timestamp {
        *self.0.lock()
    }

    async fn sleep(&self, _: Duration) {
        std::future::pending().await
    }
}

/// Gives different bytes each time, and the same ones in each run.
#[derive(Default)]
pub struct SeededEntropy(AtomicU64);

impl Entropy for SeededEntropy {
    fn fill(&self, bytes: &mut [u8]) {
        for chunk in bytes.chunks_mut(32) {
            let block = Digest::of(self.0.fetch_add(1, Ordering::Relaxed).to_be_bytes());
            chunk.copy_from_slice(&block.0[..chunk.len()]);
        }
    }
}
