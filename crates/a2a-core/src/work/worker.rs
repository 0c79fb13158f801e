//! An agent only records what happens. The worker commits it whenever the agent waits, so a turn that never waits
//! costs one commit, and a fast stream of deltas shares a few.

use std::{
    mem,
    panic::AssertUnwindSafe,
    sync::{
        Arc,
        atomic::{AtomicBool, AtomicU64, Ordering::Relaxed},
    },
};

use arbora_invoke::{Admitted, Mark, Pipeline};
use arbora_kernel::{
    Caller, Code, Error, Json,
    store::{Batch, StoreError, Version},
};
use futures_util::{FutureExt, future::join};
use parking_lot::Mutex;
use tokio::sync::{Notify, oneshot};
use tokio_util::sync::CancellationToken;

use super::{Run, peer::Asking, single};
use crate::{
    Budget, Delegation, Event, Ledger, Message, Part, State, Stop, Tasks,
    ledger::{Client, Edit, Row},
    lineage::{Lineage, mark_of},
    tasks::Slot,
};

pub const MAY_HAVE_RUN: &str =
    "A call that had started may have taken effect. The audit log and `arbora effects` say more.";

pub enum Entry {
    Status(State, Vec<Part>),
    Event(Event),
}

/// What the next commit holds.
#[derive(Default)]
pub struct Pending {
    pub entries: Vec<Entry>,
    pub checkpoint: Option<Json>,
    pub batch: Batch,
    pub waiters: Vec<oneshot::Sender<()>>,
    end: Option<Result<(), Stop>>,
}

pub enum Start {
    /// The lease was committed at this version.
    Stored(Box<Row>, Version),
    /// The task's first commit is left to the worker, which says how it went.
    Unborn(Box<Edit>, oneshot::Sender<Result<(), StoreError>>),
}

pub struct Worker {
    pub tasks: Arc<Tasks>,
    pub pipeline: Arc<Pipeline>,
    pub slot: Arc<Slot>,
    pub caller: Arc<Caller>,
    pub client: Client,
    pub fence: u64,
    /// The version of the commit that issued the lease.
    pub leased_at: AtomicU64,
    pending: Mutex<Pending>,
    dirty: Notify,
    /// Reaches the server that the task is calling.
    pub cancel: CancellationToken,
    /// Only ends the turn. A write that has started runs to its end, and its key keeps the outcome.
    pub halt: CancellationToken,
    pub writing: AtomicBool,
    pub lineage: Arc<Lineage>,
    /// What the next task that it delegates to may use.
    pub allowance: Mutex<Budget>,
    /// This and the mark go into the row with the next commit.
    pub delegated: AtomicBool,
    mark: Mutex<Option<Arc<Mark>>>,
    /// The turn's message brought a mark, which goes with it if it is passed on as an answer.
    told_untrusted: AtomicBool,
    /// The message of the status that completes the task.
    pub remark: Mutex<Vec<Part>>,
    /// Takes the answers to a server's questions.
    pub asking: Mutex<Option<Asking>>,
    /// Questions that come together are put in turn. It counts the rounds.
    pub questioning: tokio::sync::Mutex<u64>,
}

/// A failure as a status message has it.
pub fn failure(error: &Error) -> Vec<Part> {
    vec![Part::text(&error.message), Part::named("error", error)]
}

impl Tasks {
    /// Starts a turn. The caller holds the slot's lock, unless nobody else can know of the task.
    pub(crate) fn start(
        self: &Arc<Self>,
        slot: &Arc<Slot>,
        start: Start,
        sent: Option<(Arc<Caller>, Message)>,
    ) {
        let (row, leased_at, unborn) = match start {
            Start::Stored(row, version) => (*row, version, None),
            Start::Unborn(edit, born) => (edit.row.clone(), 0, Some((*edit, born))),
        };
        let Some(open) = &row.open else { return };
        let (caller, message) = sent.unzip();
        let (cancel, lineage) = (CancellationToken::new(), row.lineage.clone().unwrap_or_default());
        let worker = Arc::new(Worker {
            tasks: self.clone(),
            pipeline: self.pipeline(),
            slot: slot.clone(),
            caller: caller.unwrap_or_else(|| open.warrant.clone().into_caller().into()),
            client: open.client.clone(),
            fence: row.lease.fence,
            leased_at: leased_at.into(),
            pending: Mutex::default(),
            dirty: Notify::new(),
            halt: cancel.child_token(),
            cancel,
            writing: false.into(),
            allowance: lineage.delegation.budget.into(),
            lineage,
            delegated: row.delegated.into(),
            mark: row.mark.clone().into(),
            told_untrusted: false.into(),
            remark: Mutex::default(),
            asking: Mutex::default(),
            questioning: Default::default(),
        });
        *slot.worker.lock() = Arc::downgrade(&worker);
        let (ledger, counted) = (
            Ledger::new(&self.base, slot.address.clone(), row),
            self.running.get(&slot.address.owner, || ()),
        );
        self.workers.spawn(async move {
            join(worker.work(ledger, message), worker.keep(unborn)).await;
            drop(counted);
        });
    }
}

impl Worker {
    pub fn is_writing(&self) -> bool {
        self.writing.load(Relaxed)
    }

    pub fn has_delegated(&self) -> bool {
        self.delegated.load(Relaxed)
    }

    pub fn marked(&self) -> Option<Arc<Mark>> {
        self.mark.lock().clone()
    }

    /// The first mark stays.
    pub fn mark(&self, mark: impl FnOnce() -> Arc<Mark>) {
        self.mark.lock().get_or_insert_with(mark);
    }

    pub fn handing_on(&self, call: &Admitted) -> Delegation {
        let (depth, budget) = (self.lineage.delegation.depth + 1.0, *self.allowance.lock());
        Delegation { depth, marked: call.mark().is_some() || self.told_untrusted.load(Relaxed), budget }
    }

    pub fn record(&self, add: impl FnOnce(&mut Pending)) {
        add(&mut self.pending.lock());
        self.dirty.notify_one();
    }

    /// Ends once all that was recorded so far is durable.
    pub async fn sync(&self) -> Result<(), Stop> {
        let (waiter, synced) = oneshot::channel();
        self.record(|pending| pending.waiters.push(waiter));
        self.halt.run_until_cancelled(synced).await.and_then(Result::ok).ok_or(Stop::Interrupted)
    }

    /// The caller is authorized again at the start of a turn, and for each call.
    pub async fn authorize(&self, row: &Row) -> Result<(), Stop> {
        row.check_age(self.tasks.now())?;
        self.tasks.credentials.check(&self.caller).await.map_err(|error| match error.code {
            Code::Unauthenticated => Stop::Failed(error),
            _ => Stop::Interrupted,
        })
    }

    async fn work(self: &Arc<Self>, ledger: Ledger, message: Option<Message>) {
        let turn = AssertUnwindSafe(self.turn(ledger, message)).catch_unwind();
        let end = self.tasks.halt.run_until_cancelled(self.halt.run_until_cancelled(turn)).await.flatten();
        let broke = || Err(Error::new(Code::Internal, "the agent broke off").into());
        self.record(|pending| {
            pending.end = Some(end.map_or(Err(Stop::Interrupted), |end| end.unwrap_or_else(|_| broke())))
        });
    }

    async fn turn(self: &Arc<Self>, ledger: Ledger, message: Option<Message>) -> Result<(), Stop> {
        let message = match (message, &ledger.row.open) {
            (None, Some(open)) => ledger.status_at(open.message).await.ok().and_then(|status| status.message),
            (message, _) => message,
        };
        let message = message.ok_or(Stop::Interrupted)?;
        if ledger.row.mark.is_some() {
            let brought = mark_of(&message, &Delegation::of(&message)?, &self.tasks.settings.load());
            self.told_untrusted.store(brought.is_some(), Relaxed);
        }
        let mut run = Run::new(self.clone(), ledger, message);
        let Some(name) = run.ledger().agent().map(str::to_owned) else { return single::run(&run).await };
        self.authorize(&run.ledger().row).await?;
        let script = self.tasks.settings.load().scripts.get(&*name).cloned();
        run.is_steered = script.is_none();
        let agent = script.or_else(|| Some(self.tasks.agent(Some(&name))?.1));
        let gone = || Error::new(Code::NotFound, format!("the agent {name} is no longer configured"));
        agent.filter(|agent| agent.profile().serves(&self.caller)).ok_or_else(gone)?.run(&run).await
    }

    /// Commits until the turn has ended or cannot go on.
    async fn keep(&self, mut unborn: Option<(Edit, oneshot::Sender<Result<(), StoreError>>)>) {
        let _halted = self.halt.drop_guard_ref();
        loop {
            if unborn.is_none() {
                self.dirty.notified().await;
            }
            let _editing = self.slot.editing.lock().await;
            let (edit, born) = unborn.take().unzip();
            let mut pending = mem::take(&mut *self.pending.lock());
            let (end, waiters) = (pending.end.take(), mem::take(&mut pending.waiters));
            let (ended, interrupted) = (end.is_some(), matches!(end, Some(Err(Stop::Interrupted))));
            let committed = self.commit(edit, pending, end.filter(|_| !interrupted)).await;
            born.map(|born| born.send(committed.clone()));
            if committed.is_err() || interrupted {
                self.halt.cancel();
                if !self.cancel.is_cancelled() {
                    // The review gives the task a new lease.
                    self.tasks.review_due.notify_one();
                }
                return;
            }
            waiters.into_iter().for_each(|waiter| _ = waiter.send(()));
            if ended {
                return;
            }
        }
    }

    async fn commit(
        &self,
        unborn: Option<Edit>,
        pending: Pending,
        end: Option<Result<(), Stop>>,
    ) -> Result<(), StoreError> {
        let (tasks, lost) = (&self.tasks, |_| StoreError::Conflict);
        let Pending { entries, checkpoint, batch, .. } = pending;
        let is_empty = entries.is_empty() && checkpoint.is_none() && batch.0.is_empty() && end.is_none();
        let (mut edit, is_first) = match unborn {
            Some(mut edit) => {
                edit.now = tasks.now();
                (edit, true)
            }
            None => (tasks.edit(&self.slot).await.map_err(lost)?, false),
        };
        if !edit.row.lease.admits(self.fence) {
            return Err(StoreError::Conflict);
        }
        if is_empty && !is_first && edit.row.delegated == self.has_delegated() {
            return Ok(());
        }
        (edit.row.mark, edit.row.delegated) = (self.marked(), self.has_delegated());
        for entry in entries {
            match entry {
                Entry::Status(state, parts) => edit.say(state, parts).map_err(lost)?,
                Entry::Event(event) => edit.append(&event),
            }
        }
        edit.row.checkpoint = checkpoint.or(edit.row.checkpoint.take());
        edit.batch.append(batch);
        end.map(|end| self.conclude(&mut edit, end)).transpose().map_err(lost)?;
        let (row, version) = tasks.commit(&self.slot, edit, None).await?;
        if is_first {
            self.leased_at.store(version, Relaxed);
        }
        if row.state.is_final() && self.is_writing() {
            self.cancel.cancel();
        }
        if row.hold().is_some() {
            // The person may have decided before the wait was stored.
            Box::pin(tasks.attend(&self.slot)).await.map_err(lost)?;
        }
        Ok(())
    }

    fn conclude(&self, edit: &mut Edit, end: Result<(), Stop>) -> Result<(), Error> {
        let (state, mut parts, held) = match end {
            Ok(()) => (State::Completed, mem::take(&mut *self.remark.lock()), None),
            Err(Stop::Failed(error)) => (State::Failed, failure(&error), None),
            Err(Stop::Ask(parts)) => (State::InputRequired, parts, None),
            Err(Stop::Held(held, parts)) => (State::InputRequired, parts, Some(held)),
            Err(Stop::Interrupted) => return Ok(()),
        };
        if let Some(open) = &mut edit.row.open {
            open.held = held;
        }
        parts.extend(self.is_writing().then(|| Part::text(MAY_HAVE_RUN)));
        edit.conclude(state, parts)
    }
}
