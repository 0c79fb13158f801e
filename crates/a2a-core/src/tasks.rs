//! The one owner of task state, and the one way in which it changes.

use std::{
    collections::BTreeMap,
    sync::{Arc, OnceLock, Weak},
    time::Duration,
};

use arbora_durable::{Backoff, Base, InUse, Outbox};
use arbora_invoke::{Admitted, Failure, Pipeline, async_trait};
use arbora_kernel::{
    Caller, Error, Timestamp,
    store::{StoreError, Version},
};
use arc_swap::ArcSwap;
use parking_lot::Mutex;
use tokio::sync::Notify;
use tokio_util::{sync::CancellationToken, task::TaskTracker};

use crate::{
    Agent, Hold, Ledger, Part, Profile, State, Webhooks,
    children::Reaper,
    ledger::{Address, Edit, Owner, Row},
    push::Pusher,
    work::{MAY_HAVE_RUN, Worker},
};

/// Says whether a caller that was verified earlier may still act.
#[async_trait]
pub trait Credentials: Send + Sync + 'static {
    /// `UNAUTHENTICATED` ends the caller's tasks and streams. Any other error only delays them.
    async fn check(&self, caller: &Caller) -> Result<(), Error>;
}

/// For a host whose callers cannot be revoked.
pub struct Unchecked;

#[async_trait]
impl Credentials for Unchecked {
    async fn check(&self, _: &Caller) -> Result<(), Error> {
        Ok(())
    }
}

pub struct Settings {
    pub agents: BTreeMap<Arc<str>, Arc<dyn Agent>>,
    /// Agents that only an operation starts, through [`Tasks::perform`]. No model chooses their calls, so a mark
    /// does not hold those up. Their names must be none of the agents'.
    pub scripts: BTreeMap<Arc<str>, Arc<dyn Agent>>,
    pub max_depth: u32,
    pub trusted_files: bool,
    /// Takes the messages that name no agent.
    pub default_agent: Arc<str>,
    pub file_bytes: usize,
    /// How long a task is kept after its end.
    pub retention: Duration,
    pub webhooks: Option<Arc<dyn Webhooks>>,
    pub backoff: Backoff,
    /// Leaves the tasks of remote callers to the host that serves them, whose variables this one may lack.
    pub local_only: bool,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            agents: BTreeMap::new(),
            scripts: BTreeMap::new(),
            max_depth: 3,
            trusted_files: false,
            default_agent: "fleet".into(),
            file_bytes: 8 << 20,
            retention: Duration::from_hours(30 * 24),
            webhooks: None,
            backoff: Backoff { attempts: 12, first_wait: Duration::from_secs(1) },
            local_only: false,
        }
    }
}

/// What this process knows of a task that somebody here works on or follows. It holds no state of the task.
pub(crate) struct Slot {
    pub address: Address,
    /// Held from reading the row until the commit has been acted on.
    pub editing: tokio::sync::Mutex<()>,
    pub changed: Notify,
    pub worker: Mutex<Weak<Worker>>,
}

impl Slot {
    pub fn worker(&self) -> Option<Arc<Worker>> {
        self.worker.lock().upgrade().filter(|worker| !worker.halt.is_cancelled())
    }
}

pub struct Tasks {
    pub(crate) base: Base,
    pipeline: OnceLock<Weak<Pipeline>>,
    pub(crate) credentials: Arc<dyn Credentials>,
    /// Names this run of this host in leases.
    pub(crate) holder: String,
    pub(crate) settings: Arc<ArcSwap<Settings>>,
    pub(crate) slots: InUse<Address, Slot>,
    /// Each of an owner's workers holds its entry, and so they are counted.
    pub(crate) running: InUse<Owner, ()>,
    pub(crate) outbox: Arc<Outbox>,
    pub(crate) reaper: Arc<Outbox>,
    pub(crate) workers: TaskTracker,
    pub(crate) halt: CancellationToken,
    pub(crate) review_due: Notify,
    pub(crate) wait_begun: Notify,
}

impl Tasks {
    /// [`attach`](Self::attach) it to a pipeline, and keep [`maintain`](Self::maintain) going beside it.
    pub fn new(base: Base, credentials: Arc<dyn Credentials>) -> Arc<Self> {
        let (settings, workers) = (Arc::<ArcSwap<Settings>>::default(), TaskTracker::new());
        // Closed, it still takes workers, and its `wait` ends whenever there are none.
        workers.close();
        Arc::new_cyclic(|tasks| Self {
            pipeline: OnceLock::new(),
            credentials,
            holder: base.entropy.hex(6),
            outbox: Outbox::new(base.clone(), "push", Arc::new(Pusher::new(base.clone(), settings.clone()))),
            reaper: Outbox::new(base.clone(), "orphans", Arc::new(Reaper(tasks.clone()))),
            settings,
            slots: InUse::default(),
            running: InUse::default(),
            workers,
            halt: CancellationToken::new(),
            review_due: Notify::new(),
            wait_begun: Notify::new(),
            base,
        })
    }

    pub fn attach(&self, pipeline: &Arc<Pipeline>) {
        self.pipeline.get_or_init(|| Arc::downgrade(pipeline));
    }

    /// # Panics
    /// If none was attached, or it is gone.
    pub fn pipeline(&self) -> Arc<Pipeline> {
        self.pipeline.get().and_then(Weak::upgrade).expect("a pipeline is attached")
    }

    /// A turn that is under way keeps its agent.
    pub fn configure(&self, settings: Settings) {
        self.settings.store(settings.into());
    }

    pub(crate) fn agent(&self, name: Option<&str>) -> Option<(Arc<str>, Arc<dyn Agent>)> {
        let settings = self.settings.load();
        let (name, agent) = settings.agents.get_key_value(name.unwrap_or(&settings.default_agent))?;
        Some((name.clone(), agent.clone()))
    }

    /// The name and profile of an agent, or of the default one.
    pub fn profile(&self, agent: Option<&str>) -> Option<(Arc<str>, Profile)> {
        self.agent(agent).map(|(name, agent)| (name, agent.profile()))
    }

    /// The agents that this caller may use.
    pub fn profiles_for(&self, caller: &Caller) -> Vec<(Arc<str>, Profile)> {
        let settings = self.settings.load();
        let profiles = settings.agents.iter().map(|(name, agent)| (name.clone(), agent.profile()));
        profiles.filter(|(_, profile)| profile.serves(caller)).collect()
    }

    /// How long a task is kept after its end.
    pub fn retention(&self) -> Duration {
        self.settings.load().retention
    }

    pub fn pushes(&self) -> bool {
        self.settings.load().webhooks.is_some()
    }

    /// One of the permitted caller's own tasks.
    pub async fn ledger(&self, permit: &Admitted, task_id: &str) -> Result<Ledger, Error> {
        Ledger::load(&self.base, Owner::of(permit.caller()).task(task_id)?).await
    }

    /// Ends once no task is being worked on.
    pub async fn idle(&self) {
        self.workers.wait().await;
    }

    /// Leaves each running task at its last commit, for the next host, and ends the feeds.
    pub async fn stop(&self) {
        self.halt.cancel();
        self.wake_feeds();
        self.idle().await;
    }

    pub(crate) fn wake_feeds(&self) {
        self.slots.all().iter().for_each(|slot| slot.changed.notify_waiters());
    }

    /// To the microsecond, as the lists keep it.
    pub(crate) fn now(&self) -> Timestamp {
        Timestamp::from_microsecond(self.base.clock.now().as_microsecond()).unwrap_or(Timestamp::MAX)
    }

    pub(crate) fn slot(&self, address: &Address) -> Arc<Slot> {
        self.slots.get(address, || {
            let (editing, changed, worker) = Default::default();
            Slot { address: address.clone(), editing, changed, worker }
        })
    }

    /// The caller holds the slot's lock.
    pub(crate) async fn edit(&self, slot: &Slot) -> Result<Edit, Error> {
        let stored = slot.address.stored(&self.base).await?.ok_or_else(Address::missing)?;
        Ok(Edit::of(slot.address.clone(), stored, self.now()))
    }

    /// Commits, and then wakes the task's readers and pushes. With a permit, the commit is that operation's effect.
    pub(crate) async fn commit(
        &self,
        slot: &Slot,
        edit: Edit,
        permit: Option<&Admitted>,
    ) -> Result<(Row, Version), StoreError> {
        let pushed = edit.row.pushes.iter().filter(|_| edit.has_events());
        let lanes: Vec<String> = pushed.map(|id| slot.address.push(id)).collect();
        let moves_parent = edit.was_waiting() && edit.row.parent().is_some();
        let (row, mut batch) = edit.finish();
        let orphans = (row.delegated && row.state.is_final()).then(|| slot.address.children());
        orphans.iter().for_each(|lane| self.reaper.mark(&mut batch, lane));
        lanes.iter().for_each(|lane| self.outbox.mark(&mut batch, lane));
        let committed = match permit {
            Some(permit) => permit.commit(batch, &slot.address.id).await,
            None => self.base.store.commit(batch).await,
        };
        slot.changed.notify_waiters();
        lanes.iter().for_each(|lane| self.outbox.wake(lane));
        orphans.iter().for_each(|lane| self.reaper.wake(lane));
        if moves_parent {
            self.pipeline().announce(&slot.address.id);
        }
        if row.held().is_some_and(|held| held.until.is_some()) {
            self.wait_begun.notify_one();
        }
        Ok((row, committed.inspect_err(|_| self.review_due.notify_one())?))
    }

    /// Ends a task from outside, and stops its model and its call.
    pub(crate) async fn end(
        &self,
        slot: &Slot,
        mut edit: Edit,
        state: State,
        mut parts: Vec<Part>,
    ) -> Result<Row, Failure> {
        let (worker, hold) = (slot.worker(), edit.row.open.as_ref().and_then(|open| open.held.as_ref()));
        let hold = hold.map(|held| held.hold.clone());
        let may_be_writing = worker.as_ref().map_or(!edit.row.lease.spent, |worker| worker.is_writing());
        if may_be_writing || matches!(edit.row.hold(), Some(Hold::Settlement(_))) {
            parts.push(Part::text(MAY_HAVE_RUN));
        }
        edit.conclude(state, parts)?;
        if let Some(Hold::Approval(reference)) = hold {
            edit.batch.append(self.pipeline().confirmer().withdraw(&reference));
        }
        let (row, _) = self.commit(slot, edit, None).await?;
        worker.inspect(|worker| worker.cancel.cancel());
        Ok(row)
    }
}
