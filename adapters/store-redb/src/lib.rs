//! The [`Store`] port on one redb file.
//!
//! One thread writes: it takes every batch that is waiting and makes them durable with one sync. Reads run on
//! the caller's thread, against the snapshot of the last commit, and never wait for a sync.

mod file;
mod records;
#[cfg(test)]
mod tests;
mod view;
mod writer;

use std::{
    path::Path,
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
    thread::JoinHandle,
};

use arbora_kernel::{
    Store,
    store::{Batch, Entry, Scan, StoreError, Version},
};
use async_trait::async_trait;
pub use file::OpenError;
use parking_lot::RwLock;
use records::Records;
use tokio::sync::{mpsc, oneshot};
use view::{Changes, View};
use writer::{Request, Writer};

/// How many batches wait for the writer before further callers wait for room.
const QUEUE: usize = 1024;
/// The most turns of the runtime that a commit spends waiting for company.
const GATHERING_TURNS: usize = 8;

/// What readers see, or why the database is closed.
type Published = RwLock<Result<View, StoreError>>;

/// Dropping it commits what is queued and closes the file.
pub struct RedbStore {
    // Fields drop in order: closing the queue is what ends the writer.
    queue: mpsc::Sender<Request>,
    published: Arc<Published>,
    arrivals: AtomicU64,
    _writer: Joined,
}

impl RedbStore {
    /// Opens or creates the file at `path`. After a crash this reads the whole file, to repair it.
    pub fn open(path: &Path, cache_bytes: usize) -> Result<Self, OpenError> {
        let records = file::open(path, cache_bytes, true)?;
        let own_path = path.to_owned();
        // A file that has gone missing is not made anew, since that would forget every effect.
        Self::start(records, move || file::open(&own_path, cache_bytes, false))
            .map_err(|error| OpenError::failed(path, error))
    }

    fn start(
        records: Records,
        reopen: impl Fn() -> Result<Records, OpenError> + Send + 'static,
    ) -> Result<Self, redb::Error> {
        let published = Arc::new(RwLock::new(Ok(View { table: records.table()?, recent: Changes::new() })));
        let (queue, requests) = mpsc::channel(QUEUE);
        let writer = Writer { requests, published: published.clone() };
        let thread =
            std::thread::Builder::new().name("store".into()).spawn(|| writer.run(records, reopen))?;
        Ok(Self { queue, published, arrivals: 0.into(), _writer: Joined(Some(thread)) })
    }

    /// Lets the runtime's other ready tasks reach their own commits, for as long as some do, so that they share
    /// a sync. A lone caller waits for nothing.
    async fn gather(&self) {
        let mut seen = self.arrivals.fetch_add(1, Relaxed) + 1;
        for _ in 0..GATHERING_TURNS {
            tokio::task::yield_now().await;
            if std::mem::replace(&mut seen, self.arrivals.load(Relaxed)) == seen {
                break;
            }
        }
    }

    fn read<T>(&self, read: impl FnOnce(&View) -> Result<T, redb::Error>) -> Result<T, StoreError> {
        read(self.published.read().as_ref().map_err(Clone::clone)?).map_err(unavailable)
    }
}

#[async_trait]
impl Store for RedbStore {
    async fn get(&self, key: &str) -> Result<Option<Entry>, StoreError> {
        self.read(|view| view.get(key))
    }

    async fn scan(&self, scan: Scan<'_>) -> Result<Vec<Entry>, StoreError> {
        self.read(|view| view.scan(scan))
    }

    async fn commit(&self, batch: Batch) -> Result<Version, StoreError> {
        const STOPPED: &str = "its writer has stopped";
        self.read(|_| Ok(()))?;
        self.gather().await;
        let (reply, outcome) = oneshot::channel();
        self.queue.send(Request { batch, reply }).await.map_err(|_| unavailable(STOPPED))?;
        outcome.await.unwrap_or_else(|_| Err(StoreError::Unknown(STOPPED.into())))
    }
}

fn unavailable(reason: impl ToString) -> StoreError {
    StoreError::Unavailable(reason.to_string())
}

/// Wakes a thread and waits for it to end, when dropped.
struct Joined(Option<JoinHandle<()>>);

impl Drop for Joined {
    fn drop(&mut self) {
        if let Some(thread) = self.0.take() {
            thread.thread().unpark();
            // A writer that panicked has already said so.
            let _ = thread.join();
        }
    }
}
