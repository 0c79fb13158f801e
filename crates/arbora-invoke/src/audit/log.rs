use std::{
    mem,
    sync::atomic::{AtomicBool, AtomicU64, Ordering},
    time::Duration,
};

use arbora_durable::{Base, Records};
use arbora_kernel::{
    Digest, Error, Timestamp,
    store::{Batch, Entry, Expect, Scan, StoreError, Version},
};
use parking_lot::Mutex;
use serde::Deserialize;
use tokio::sync::Notify;

use super::{Anchor, Finding, Record, Verifier};

const PENDING: &str = "audit/pending/";
const SEGMENTS: &str = "audit/log/";
const HEAD: &str = "audit/head";
const CHECKPOINT: &str = "audit/checkpoint";
/// Leaves room for one more record in a 64 KiB run of pages.
const SEGMENT_BYTES: usize = 60 << 10;
/// Past this backlog the writer counts as down.
const BACKLOG_BYTES: usize = 64 << 20;
const PENDING_PAGE: usize = 8192;
const SEAL_INTERVAL: Duration = Duration::from_millis(100);

pub struct Audit {
    base: Base,
    /// Records of reads and refusals, one to a line.
    backlog: Mutex<Vec<u8>>,
    down: AtomicBool,
    dirty: Notify,
    sealing: tokio::sync::Mutex<()>,
    attached: AtomicU64,
}

impl Audit {
    pub(crate) fn new(base: Base) -> Self {
        let (backlog, down, dirty, sealing, attached) = Default::default();
        Self { base, backlog, down, dirty, sealing, attached }
    }

    pub fn check_up(&self) -> Result<(), Error> {
        if self.down.load(Ordering::Relaxed) {
            return Err(Error::unavailable(
                "the audit log cannot be written, so nothing runs; the host's log says why",
            ));
        }
        Ok(())
    }

    /// Queues a record behind the reply.
    pub(crate) fn note(&self, record: &Record<'_>) {
        let mut backlog = self.backlog.lock();
        if backlog.len() > BACKLOG_BYTES {
            return self.down.store(true, Ordering::Relaxed);
        }
        if backlog.is_empty() {
            self.dirty.notify_one();
        }
        serde_json::to_writer(&mut *backlog, record).expect("a record has a JSON form");
        backlog.push(b'\n');
    }

    /// Commits `batch` with a record in it.
    pub(crate) async fn commit(&self, mut batch: Batch, record: &Record<'_>) -> Result<Version, StoreError> {
        let order = self.attached.fetch_add(1, Ordering::Relaxed);
        batch.record(
            format!("{PENDING}{:014x}{order:08x}", record.time.as_microsecond()),
            record,
            Expect::Any,
        );
        let committed = self.base.store.commit(batch).await;
        self.dirty.notify_one();
        committed
    }

    /// Seals records as they come, for ever.
    pub async fn run(&self) {
        loop {
            self.dirty.notified().await;
            self.base.clock.sleep(SEAL_INTERVAL).await;
            if self.seal().await.is_err() {
                self.dirty.notify_one();
            }
        }
    }

    /// Chains and signs every record so far.
    pub async fn seal(&self) -> Result<(), StoreError> {
        let _sealing = self.sealing.lock().await;
        let mut noted = {
            // The next backlog will be about as long, and growing it would copy it many times.
            let mut backlog = self.backlog.lock();
            let next = Vec::with_capacity(backlog.len() * 5 / 4);
            mem::replace(&mut *backlog, next)
        };
        let result = loop {
            match self.seal_page(&noted).await {
                Ok(more) => {
                    noted.clear();
                    if !more {
                        break Ok(());
                    }
                }
                Err(error) => break Err(error),
            }
        };
        if !noted.is_empty() {
            self.backlog.lock().splice(..0, noted);
        }
        match (&result, self.down.swap(result.is_err(), Ordering::Relaxed)) {
            (Err(error), false) => tracing::error!("the audit log cannot be written: {error}"),
            (Ok(()), true) => tracing::info!("the audit log is written again"),
            _ => {}
        }
        result
    }

    /// Returns whether stored records remain.
    async fn seal_page(&self, noted: &[u8]) -> Result<bool, StoreError> {
        let stored = self.base.load::<Anchor>(HEAD).await?;
        // Extending a head that this key did not sign would put a good signature on a forgery.
        if stored.as_ref().is_some_and(|head| !head.record.is_signed(self.base.key.public(), Anchor::HEAD)) {
            let problem =
                "the log was changed, or signed with another key; restore the store or the key file";
            return Err(StoreError::Unavailable(problem.into()));
        }
        let pending =
            self.base.store.scan(Scan { prefix: PENDING, after: None, limit: PENDING_PAGE }).await?;
        let mut records: Vec<&[u8]> =
            pending.iter().map(|entry| &entry.value[..]).chain(lines(noted)).collect();
        if records.is_empty() && stored.is_some() {
            return Ok(false);
        }
        if stored.is_none() && !self.segments(0, 1).await?.is_empty() {
            return Err(StoreError::Unavailable("the log's signed head was removed".into()));
        }
        records.sort_by_key(|record| record.get(..Record::TIME_BYTES));
        let (mut head, expect) =
            stored.map_or((Anchor::default(), Expect::Absent), |head| (head.record, head.unchanged));
        let (mut batch, mut records) = (Batch::default(), records.into_iter().peekable());
        while records.peek().is_some() {
            let mut segment = Vec::with_capacity(SEGMENT_BYTES + 2048);
            while let Some(record) = records.next_if(|_| segment.len() < SEGMENT_BYTES) {
                head.extend(record, &mut segment);
            }
            batch.put(segment_key(head.seq), segment, Expect::Absent);
        }
        let more = pending.len() == PENDING_PAGE;
        for entry in pending {
            batch.delete(entry.key, Expect::Any);
        }
        batch.record(HEAD.into(), &head.signed(&self.base.key, Anchor::HEAD), expect);
        self.base.store.commit(batch).await?;
        Ok(more)
    }

    /// The checkpoint, if anything was pruned, and the head.
    pub async fn anchors(&self) -> Result<(Option<Anchor>, Option<Anchor>), StoreError> {
        let (checkpoint, head) = (self.base.load(CHECKPOINT).await?, self.base.load(HEAD).await?);
        Ok((checkpoint.map(|stored| stored.record), head.map(|stored| stored.record)))
    }

    /// Stored runs of lines, from the one that holds the record after `after`.
    async fn segments(&self, after: u64, limit: usize) -> Result<Vec<Entry>, StoreError> {
        self.base.store.scan(Scan { prefix: SEGMENTS, after: Some(&segment_key(after)), limit }).await
    }

    /// Gives `each` some lines after the segment that ends at `after`, up to `until`. Returns where to go on.
    pub async fn page(
        &self,
        after: u64,
        until: u64,
        mut each: impl FnMut(&[u8]),
    ) -> Result<Option<u64>, StoreError> {
        let mut next = None;
        for segment in self.segments(after, 32).await? {
            let Some(end) = segment.key[SEGMENTS.len()..].parse().ok().filter(|end| *end <= until) else {
                return Ok(None);
            };
            lines(&segment.value).for_each(&mut each);
            next = Some(end);
        }
        Ok(next)
    }

    /// Returns the number of records, or the first finding.
    pub async fn verify(&self) -> Result<Result<u64, Finding>, StoreError> {
        // A log that cannot be extended can still be read, and the finding says what is wrong with it.
        self.seal().await.ok();
        let (checkpoint, head) = self.anchors().await?;
        let mut verifier = Verifier::new(self.base.key.public(), checkpoint);
        let (mut next, until) = (Some(0), head.as_ref().map_or(u64::MAX, |head| head.seq));
        while let Some(after) = next.filter(|_| verifier.is_ok()) {
            let check = |line: &[u8]| {
                if let Some(finding) = verifier.as_mut().ok().and_then(|verifier| verifier.line(line).err()) {
                    verifier = Err(finding);
                }
            };
            next = self.page(after, until, check).await?;
            tokio::task::yield_now().await;
        }
        Ok(verifier.and_then(|verifier| verifier.finish(head.as_ref())))
    }

    /// Deletes records from before `cutoff`, and leaves a signed checkpoint in their place.
    pub async fn prune(&self, cutoff: Timestamp) -> Result<(), StoreError> {
        #[derive(Deserialize)]
        struct Last {
            time: Timestamp,
            seq: u64,
            hash: Digest,
        }
        loop {
            let (mut batch, mut checkpoint) = (Batch::default(), None);
            // Only what still verifies is pruned, so that a checkpoint never covers up a change.
            let Ok(mut verifier) = Verifier::new(self.base.key.public(), self.anchors().await?.0) else {
                return Ok(());
            };
            for segment in self.segments(0, 64).await? {
                let last =
                    lines(&segment.value).last().and_then(|line| serde_json::from_slice::<Last>(line).ok());
                let Some(Last { seq, hash, .. }) = last.filter(|last| last.time < cutoff) else { break };
                if lines(&segment.value).any(|line| verifier.line(line).is_err()) {
                    break;
                }
                checkpoint = Some(Anchor { seq, hash, signature: String::new() });
                batch.delete(segment.key, Expect::Version(segment.version));
            }
            let Some(checkpoint) = checkpoint else { return Ok(()) };
            batch.record(
                CHECKPOINT.into(),
                &checkpoint.signed(&self.base.key, Anchor::CHECKPOINT),
                Expect::Any,
            );
            self.base.store.commit(batch).await?;
        }
    }
}

/// A segment is named by its last record.
fn segment_key(last: u64) -> String {
    format!("{SEGMENTS}{last:020}")
}

fn lines(text: &[u8]) -> impl Iterator<Item = &[u8]> {
    let mut start = 0;
    memchr::memchr_iter(b'\n', text).map(move |end| &text[mem::replace(&mut start, end + 1)..end])
}
