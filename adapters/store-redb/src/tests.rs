use std::{
    collections::BTreeSet,
    io,
    sync::atomic::{AtomicBool, Ordering},
    task::{Context, Waker},
};

use arbora_kernel::{
    store::Expect,
    testing::{MemoryStore, contract},
};
use redb::{BackendError, Database, StorageBackend, backends::InMemoryBackend};
use tempfile::TempDir;

use super::*;

fn open(folder: &TempDir, name: &str) -> Result<RedbStore, OpenError> {
    RedbStore::open(&folder.path().join(name), 1 << 20)
}

fn put(key: &str) -> Batch {
    let mut batch = Batch::default();
    batch.put(key.into(), "value", Expect::Any);
    batch
}

#[tokio::test]
async fn both_stores_keep_the_contract() {
    contract::check(&MemoryStore::default()).await;
    contract::check(&open(&TempDir::new().unwrap(), "store").unwrap()).await;
}

#[tokio::test]
async fn records_and_versions_outlast_a_close_and_a_crash() {
    let folder = TempDir::new().unwrap();
    let mut seen = BTreeSet::new();
    let mut last = None;
    for name in ["store", "store", "crashed"] {
        let store = open(&folder, name).unwrap();
        assert_eq!(store.get("key").await.unwrap().map(|entry| entry.version), last, "{name}");
        for _ in 0..10 {
            last = Some(store.commit(put("key")).await.unwrap());
            assert!(seen.insert(last), "{name}");
        }
        // A copy of an open file is what a crash leaves.
        if name == "store" {
            std::fs::copy(folder.path().join(name), folder.path().join("crashed")).unwrap();
        }
    }
}

#[tokio::test]
async fn the_journal_and_the_table_read_as_one_map_through_folds_and_crashes() {
    let (folder, model) = (TempDir::new().unwrap(), MemoryStore::default());
    let mut store = open(&folder, "0").unwrap();
    for step in 1..=400_u32 {
        let [a, b, c, d, ..] = arbora_kernel::Digest::of(step.to_be_bytes()).0;
        let (key, mut batch) = (|byte: u8| format!("{}/{}", byte % 2, byte % 23), Batch::default());
        batch.put(key(a), step.to_string(), Expect::Any).delete(key(b), Expect::Any);
        store.commit(batch.clone()).await.unwrap();
        model.commit(batch).await.unwrap();
        if step % 50 == 0 {
            std::fs::copy(folder.path().join((step - 50).to_string()), folder.path().join(step.to_string()))
                .unwrap();
            store = open(&folder, &step.to_string()).unwrap();
        }
        let after = key(c);
        let scan =
            Scan { prefix: &after[..2], after: (d % 2 == 0).then_some(&*after), limit: usize::from(d % 13) };
        let contents = |entries: Vec<Entry>| {
            entries.into_iter().map(|entry| (entry.key, entry.value)).collect::<Vec<_>>()
        };
        assert_eq!(
            contents(store.scan(scan).await.unwrap()),
            contents(model.scan(scan).await.unwrap()),
            "step {step}"
        );
    }
}

#[tokio::test]
async fn dropping_the_store_commits_what_is_queued() {
    let folder = TempDir::new().unwrap();
    let store = open(&folder, "store").unwrap();
    for key in 0..50 {
        let mut commit = store.commit(put(&key.to_string()));
        // It gives way once, and is then queued.
        let _ = (0..2).any(|_| commit.as_mut().poll(&mut Context::from_waker(Waker::noop())).is_ready());
    }
    drop(store);
    let all = Scan { prefix: "", after: None, limit: 100 };
    assert_eq!(open(&folder, "store").unwrap().scan(all).await.unwrap().len(), 50);
}

#[cfg(unix)]
#[test]
fn the_file_is_private() {
    use std::os::unix::fs::MetadataExt;
    let folder = TempDir::new().unwrap();
    open(&folder, "store").unwrap();
    assert_eq!(folder.path().join("store").metadata().unwrap().mode() & 0o777, 0o600);
}

#[test]
fn a_file_that_cannot_be_used_is_named_with_the_reason() {
    let folder = TempDir::new().unwrap();
    let _held = open(&folder, "held").unwrap();
    std::fs::write(folder.path().join("text"), "not a database\n".repeat(100)).unwrap();
    let transaction = Database::create(folder.path().join("newer")).unwrap().begin_write().unwrap();
    transaction.open_table(records::META).unwrap().insert(records::FORMAT_KEY, 2).unwrap();
    transaction.commit().unwrap();
    for (name, reason) in [
        ("held", "in use by another process"),
        ("newer", "is in format 2, and this Arbora reads format 1"),
        ("text", "cannot open"),
        ("missing/store", "cannot open"),
    ] {
        let message = open(&folder, name).err().unwrap().to_string();
        assert!(message.contains(name) && message.contains(reason), "{message}");
    }
}

/// Keeps its bytes from one opening to the next, and can be full.
#[derive(Clone, Debug, Default)]
struct Disk {
    bytes: Arc<InMemoryBackend>,
    full: Arc<AtomicBool>,
}

impl Disk {
    fn open(&self) -> Result<Records, OpenError> {
        let database = Database::builder().create_with_backend(self.clone()).map_err(redb::Error::from);
        database.and_then(Records::new).map_err(|error| OpenError::failed(Path::new("disk"), error))
    }
}

impl StorageBackend for Disk {
    fn len(&self) -> Result<u64, BackendError> {
        self.bytes.len()
    }

    fn read(&self, offset: u64, out: &mut [u8]) -> Result<(), BackendError> {
        self.bytes.read(offset, out)
    }

    fn set_len(&self, len: u64) -> Result<(), BackendError> {
        self.bytes.set_len(len)
    }

    fn sync_data(&self) -> Result<(), BackendError> {
        Ok(())
    }

    fn write(&self, offset: u64, data: &[u8]) -> Result<(), BackendError> {
        if self.full.load(Ordering::SeqCst) {
            return Err(io::Error::from(io::ErrorKind::StorageFull).into());
        }
        self.bytes.write(offset, data)
    }
}

#[tokio::test]
async fn a_full_disk_closes_the_store_until_it_is_cleared() {
    let disk = Disk::default();
    let full = disk.full.clone();
    let store = RedbStore::start(disk.open().unwrap(), move || disk.open()).unwrap();
    let mut version = store.commit(put("kept")).await.unwrap();
    for _ in 0..2 {
        full.store(true, Ordering::SeqCst);
        assert!(matches!(store.commit(put("doubtful")).await, Err(StoreError::Unknown(_))));
        assert!(matches!(store.commit(put("refused")).await, Err(StoreError::Unavailable(_))));
        assert!(matches!(store.get("kept").await, Err(StoreError::Unavailable(_))));

        full.store(false, Ordering::SeqCst);
        while store.get("kept").await.is_err() {
            std::thread::yield_now();
        }
        assert_eq!(store.get("kept").await.unwrap().unwrap().version, version);
        assert_eq!(store.get("refused").await, Ok(None));
        let next = store.commit(put("kept")).await.unwrap();
        assert!(next > version);
        version = next;
    }

    // Dropping a closed store returns.
    full.store(true, Ordering::SeqCst);
    assert!(store.commit(put("last")).await.is_err());
}
