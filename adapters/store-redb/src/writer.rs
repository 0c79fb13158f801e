//! The writer thread: group commit, and reopening after a failure.

use std::{sync::Arc, thread, time::Duration};

use arbora_kernel::store::{Batch, StoreError};
use tokio::sync::{mpsc, oneshot};

use crate::{
    OpenError, Published, QUEUE,
    records::{Outcome, Records},
    unavailable,
};

/// The pause before each attempt to reopen.
const RETRY: Duration = Duration::from_millis(if cfg!(test) { 1 } else { 1000 });

pub struct Request {
    pub batch: Batch,
    pub reply: oneshot::Sender<Outcome>,
}

pub struct Writer {
    pub requests: mpsc::Receiver<Request>,
    pub published: Arc<Published>,
}

impl Writer {
    /// Returns once the queue is closed and empty.
    pub fn run(mut self, mut records: Records, reopen: impl Fn() -> Result<Records, OpenError>) {
        let mut group = Vec::new();
        while self.requests.blocking_recv_many(&mut group, QUEUE) > 0 {
            match self.commit(&mut records, &group) {
                Ok(outcomes) => answer(group.drain(..), outcomes),
                Err(error) => {
                    tracing::error!(%error, "closing the store until it can be written again");
                    *self.published.write() = Err(unavailable("it is being reopened after a failed write"));
                    answer(group.drain(..), std::iter::repeat(Err(error)));
                    drop(records);
                    let Some(reopened) = self.recover(&reopen) else { return };
                    records = reopened;
                }
            }
        }
    }

    /// Even a conflict is told only after the commit, since the write that it met may yet fail.
    fn commit(&self, records: &mut Records, group: &[Request]) -> Result<Vec<Outcome>, StoreError> {
        let unknown = |error: redb::Error| StoreError::Unknown(error.to_string());
        let batches = group.iter().map(|request| &request.batch);
        let (transaction, outcomes) = records.stage(batches).map_err(unavailable)?;
        if outcomes.iter().any(Result::is_ok) {
            // Quick repair stays off: it would cost every commit a second sync, to speed up a rare open.
            transaction.commit().map_err(|error| unknown(error.into()))?;
            self.publish(records).map_err(unknown)?;
        }
        Ok(outcomes)
    }

    fn publish(&self, records: &Records) -> Result<(), redb::Error> {
        let snapshot = Ok(Arc::new(records.snapshot()?));
        // The old snapshot is released outside the lock.
        let _old = std::mem::replace(&mut *self.published.write(), snapshot);
        Ok(())
    }

    /// Refuses what is queued until the database opens. Gives up when the store is dropped.
    fn recover(&mut self, reopen: impl Fn() -> Result<Records, OpenError>) -> Option<Records> {
        loop {
            let refusal = self.published.read().clone().err().map(Err);
            answer(std::iter::from_fn(|| self.requests.try_recv().ok()), refusal.into_iter().cycle());
            thread::park_timeout(RETRY);
            if self.requests.is_closed() {
                return None;
            }
            let attempt = reopen().map_err(unavailable);
            match attempt.and_then(|records| self.publish(&records).map(|()| records).map_err(unavailable)) {
                Ok(records) => {
                    tracing::info!("the store is open again");
                    return Some(records);
                }
                Err(error) => *self.published.write() = Err(error),
            }
        }
    }
}

fn answer(requests: impl Iterator<Item = Request>, outcomes: impl IntoIterator<Item = Outcome>) {
    for (request, outcome) in requests.zip(outcomes) {
        // The caller may have stopped waiting.
        let _ = request.reply.send(outcome);
    }
}
