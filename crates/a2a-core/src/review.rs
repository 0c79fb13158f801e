//! Keeps every unfinished task either running or waiting for a reason that still holds.

use std::{sync::Arc, time::Duration};

use arbora_durable::{Cause, decode, prefix};
use arbora_invoke::Failure;
use arbora_kernel::{Caller, Code, Error, Timestamp, store::Scan};
use futures_util::future::{join_all, join3};
use tokio::sync::broadcast::error::RecvError;

use crate::{
    Hold, Ledger, State, Tasks,
    ledger::{Address, DUE, OPEN, waiting_for},
    tasks::Slot,
    work::{Start, failure},
};

const INTERVAL: Duration = Duration::from_secs(30);
/// Reviews that take long come less often, so that waiting tasks use a thousandth of a core.
const REST_FACTOR: u32 = 1000;
const LONGEST_INTERVAL: Duration = Duration::from_mins(10);
/// Keeps a task that cannot be stored from being tried without a pause.
const PAUSE: Duration = Duration::from_millis(250);
/// Tasks that are looked at together, so that their commits share a sync.
const TOGETHER: usize = 256;

/// A task that waits, and when that wait expires if its key is one of [`DUE`].
type Waiting = (Address, Option<Timestamp>);

impl Tasks {
    /// Takes up what the last host left, and then follows decisions and expiries, for ever.
    pub async fn maintain(self: &Arc<Self>) {
        let (mut decisions, clock) = (self.pipeline().decisions(), &self.base.clock);
        let follow = async {
            loop {
                let followed = match decisions.recv().await {
                    Ok(reference) => self.decided(&reference).await.is_ok(),
                    Err(RecvError::Lagged(_)) => false,
                    Err(RecvError::Closed) => break,
                };
                if !followed {
                    self.review_soon();
                }
            }
        };
        let review = async {
            loop {
                let began = self.now();
                if let Err(error) = self.review().await {
                    tracing::warn!("unfinished tasks were not all taken up: {}", error.message);
                    self.review_soon();
                    clock.sleep(PAUSE * 8).await;
                }
                let rest = self.now().duration_since(began).unsigned_abs() * REST_FACTOR;
                clock.sleep(PAUSE).await;
                tokio::select! {
                    () = self.review_due.notified() => {}
                    () = clock.sleep(rest.clamp(INTERVAL, LONGEST_INTERVAL)) => {}
                }
            }
        };
        let expire = async {
            loop {
                let wait = self.expire().await.unwrap_or(INTERVAL);
                clock.sleep(PAUSE).await;
                tokio::select! {
                    () = self.wait_begun.notified() => {}
                    () = clock.sleep(wait.saturating_sub(PAUSE)) => {}
                }
            }
        };
        self.halt.run_until_cancelled(join3(follow, review, expire)).await;
    }

    /// Looks at the tasks whose waits have run out, and gives the time until the next does.
    async fn expire(self: &Arc<Self>) -> Result<Duration, Error> {
        let mut after = None;
        loop {
            let page = self.base.store.scan(Scan { prefix: DUE, after: after.as_deref(), limit: 1 }).await?;
            let Some(first) = page.into_iter().next().map(decode::<Waiting>).transpose()? else {
                return Ok(INTERVAL);
            };
            let (now, mut due) = (self.now(), Vec::new());
            if let Some(at) = first.record.1.filter(|at| *at > now) {
                return Ok(at.duration_since(now).unsigned_abs());
            }
            for entry in
                self.base.store.scan(Scan { prefix: DUE, after: after.as_deref(), limit: TOGETHER }).await?
            {
                due.extend(Some(decode::<Waiting>(entry)?).filter(|waiting| waiting.record.1 <= Some(now)));
            }
            join_all(due.iter().map(|waiting| self.look_at(&waiting.record.0))).await;
            after = due.pop().map(|last| last.key).or(Some(first.key));
        }
    }

    /// For when a credential has been withdrawn.
    pub fn review_soon(&self) {
        self.review_due.notify_one();
    }

    /// Looks at every unfinished task and every push that is due.
    pub async fn review(self: &Arc<Self>) -> Result<(), Error> {
        self.wake_feeds();
        self.outbox.resume().await?;
        self.reaper.resume().await?;
        let (mut open, mut result) = (self.base.entries(prefix(OPEN, &[]), None, TOGETHER), Ok(()));
        loop {
            let mut page = Vec::new();
            while page.len() < TOGETHER
                && let Some(entry) = open.next().await?
            {
                page.push(async { self.look_at(&decode::<Address>(entry)?.record).await });
            }
            if page.is_empty() {
                return result;
            }
            result = join_all(page).await.into_iter().fold(result, Result::and);
            tokio::task::yield_now().await;
        }
    }

    async fn decided(self: &Arc<Self>, reference: &str) -> Result<(), Error> {
        match self.base.load::<Waiting>(&waiting_for(reference)).await? {
            Some(waiting) => self.look_at(&waiting.record.0).await,
            None => Ok(()),
        }
    }

    async fn look_at(self: &Arc<Self>, address: &Address) -> Result<(), Error> {
        let slot = self.slot(address);
        let _editing = slot.editing.lock().await;
        self.attend(&slot).await
    }

    async fn is_undecided(&self, caller: &Caller, task: &Address, hold: &Hold) -> Result<bool, Error> {
        Ok(match hold {
            Hold::Approval(reference) => self.pipeline().confirmer().is_pending(reference).await?,
            Hold::Settlement(effect) => self.pipeline().is_unsettled(&caller.tenant, effect).await?,
            Hold::Child { task_id, status } => Ledger::find(&self.base, task.owner.known(task_id))
                .await?
                .is_some_and(|it| it.row.status == *status),
            Hold::Answer(_) => true,
        })
    }

    /// Ends, resumes or takes over one task, if that is due. The caller holds the slot's lock.
    pub(crate) async fn attend(self: &Arc<Self>, slot: &Arc<Slot>) -> Result<(), Error> {
        let mut edit = self.edit(slot).await?;
        let (row, now) = (&edit.row, edit.now);
        let caller = row.open.as_ref().map(|open| open.warrant.clone().into_caller());
        let Some(caller) = caller.filter(|caller| caller.is_local() || !self.settings.load().local_only)
        else {
            return Ok(());
        };
        // The next message brings its own token, so one that merely ran out does not end the wait for it.
        let renewable =
            row.awaits_message() && caller.credential().is_some_and(|token| token.expires_at <= now);
        let allowed = if renewable { Ok(()) } else { self.credentials.check(&caller).await };
        match allowed.and(row.check_age(now)) {
            Err(error) if matches!(error.code, Code::Unauthenticated | Code::RunLimitExceeded) => {
                return self
                    .end(slot, edit, State::Failed, failure(&error))
                    .await
                    .map(drop)
                    .map_err(Failure::into_error);
            }
            other => other?,
        }
        let cause = match row.hold() {
            Some(hold) if !self.is_undecided(&caller, &slot.address, hold).await? => Cause::Decision,
            None if !row.lease.spent && slot.worker().is_none() => Cause::Takeover,
            _ => return Ok(()),
        };
        edit.row.lease = edit.row.lease.next(&self.holder, cause, now);
        if edit.row.state != State::Working {
            edit.status(State::Working, None)?;
        }
        let (row, version) = self.commit(slot, edit, None).await?;
        self.start(slot, Start::Stored(row.into(), version), None);
        Ok(())
    }
}
