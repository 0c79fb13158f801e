//! The writer thread: group commit, and reopening after a failure.

use std::{sync::Arc, thread, time::Duration};

use arbora_kernel::store::{Batch, StoreError};
use tokio::sync::{mpsc, oneshot};

use crate::{
    OpenError, Published, QUEUE,
    records::{Committed, Outcome, Records},
    unavailable,
    view::{Changes, View},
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
            match self.commit(&mut records, &mut group) {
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
    fn commit(&self, records: &mut Records, group: &mut [Request]) -> Result<Vec<Outcome>, StoreError> {
        let unknown = |error: redb::Error| StoreError::Unknown(error.to_string());
        let batches = group.iter_mut().map(|request| std::mem::take(&mut request.batch)).collect();
        let (transaction, committed, outcomes) = {
            let view = self.published.read();
            records.stage(view.as_ref().map_err(Clone::clone)?, batches).map_err(unavailable)?
        };
        if outcomes.iter().any(Result::is_ok) {
            // Quick repair stays off: it would cost every commit a second sync, to speed up a rare open.
            transaction.commit().map_err(|error| unknown(error.into()))?;
            self.publish(records, committed).map_err(unknown)?;
        }
        Ok(outcomes)
    }

    /// The table is taken anew even if it is unchanged, since an old snapshot keeps freed pages from reuse.
    fn publish(&self, records: &Records, committed: Committed) -> Result<(), redb::Error> {
        let (table, mut published) = (records.table()?, self.published.write());
        let old = match (committed, &mut *published) {
            (Committed::Journalled(changes), Ok(view)) => {
                view.recent.extend(changes);
                Ok(View { table: std::mem::replace(&mut view.table, table), recent: Changes::new() })
            }
            (_, view) => std::mem::replace(view, Ok(View { table, recent: Changes::new() })),
        };
        // What was replaced is released outside the lock.
        drop((published, old));
        Ok(())
    }

    /// Refuses what is queued until the database opens. Gives up when the store is dropped.
    fn recover(&mut self, reopen: impl Fn() -> Result<Records, OpenError>) -> Option<Records> {
        loop {
            let refusal = self.published.read().as_ref().err().cloned().map(Err);
            answer(std::iter::from_fn(|| self.requests.try_recv().ok()), refusal.into_iter().cycle());
            thread::park_timeout(RETRY);
            if self.requests.is_closed() {
                return None;
            }
            let attempt = reopen().map_err(unavailable);
            match attempt.and_then(|records| {
                self.publish(&records, Committed::Folded).map(|()| records).map_err(unavailable)
            }) {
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
