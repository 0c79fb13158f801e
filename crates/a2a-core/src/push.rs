//! Push configs. Each is a cursor into its task's events, and a lane of the outbox.

use std::sync::Arc;

use arbora_durable::{Backoff, Base, Courier, Records, Setback};
use arbora_invoke::{Failure, async_trait};
use arbora_kernel::{
    Code, Error,
    limits::NAME_BYTES,
    store::{Batch, Expect},
};
use arc_swap::ArcSwap;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tokio::sync::Semaphore;

use crate::{
    Dialect, Ledger, PushConfig, Settings, Tasks, Webhooks,
    ledger::{Address, Edit, Owner},
    v03,
};

/// For each task.
const MOST_CONFIGS: usize = 8;
const CONFIG_BYTES: usize = 16 << 10;
/// Posts under way at once, for each principal.
const MOST_POSTS: usize = 32;

#[derive(Serialize, Deserialize)]
struct Subscription {
    address: Address,
    config: PushConfig,
    dialect: Dialect,
    /// The number of the last event that the target took.
    delivered: u64,
}

#[derive(Serialize, JsonSchema)]
pub struct DeadLetter {
    task_id: String,
    /// The config's.
    id: String,
    /// The number of the event that was not delivered. Later ones wait behind it.
    cursor: u64,
    #[serde(flatten)]
    setback: Setback,
}

fn webhooks(settings: &Settings) -> Result<Arc<dyn Webhooks>, Error> {
    let unwired = || Error::new(Code::UnsupportedOperation, "this host sends no push notifications");
    settings.webhooks.clone().ok_or_else(|| unwired().with("reason", "PUSH_NOT_SUPPORTED"))
}

impl Tasks {
    pub(crate) async fn check_push(&self, config: &PushConfig) -> Result<(), Error> {
        let webhooks = webhooks(&self.settings.load())?;
        if config.id.len() > NAME_BYTES || arbora_kernel::Json::of(config).bytes().len() > CONFIG_BYTES {
            return Err(Error::invalid(format!(
                "a push config is at most {CONFIG_BYTES} bytes, and its id {NAME_BYTES}"
            )));
        }
        webhooks.check(config).await
    }

    /// Adds or replaces a config, which gets the events after number `delivered`.
    pub(crate) fn add_push(
        &self,
        edit: &mut Edit,
        mut config: PushConfig,
        dialect: Dialect,
        delivered: u64,
    ) -> Result<PushConfig, Error> {
        config.task_id = edit.address.id.to_string();
        if config.id.is_empty() {
            config.id.clone_from(&config.task_id);
        }
        if !edit.row.pushes.contains(&config.id) {
            edit.row.pushes.push(config.id.clone());
        }
        if edit.row.pushes.len() > MOST_CONFIGS {
            return Err(Error::invalid(format!("a task has at most {MOST_CONFIGS} push configs")));
        }
        let lane = edit.address.push(&config.id);
        self.outbox.reset(&mut edit.batch, &lane);
        let subscription = Subscription { address: edit.address.clone(), config, dialect, delivered };
        edit.batch.record(lane, &subscription, Expect::Any);
        Ok(subscription.config)
    }

    pub(crate) fn remove_push(&self, batch: &mut Batch, address: &Address, id: &str) {
        self.outbox.reset(batch, &address.push(id));
        batch.delete(address.push(id), Expect::Any);
    }

    /// A config that replaces another takes over what that one has not delivered, dead or not.
    pub(crate) async fn set_push(
        &self,
        address: &Address,
        config: PushConfig,
        dialect: Dialect,
    ) -> Result<PushConfig, Failure> {
        Ledger::load(&self.base, address.clone()).await?;
        self.check_push(&config).await?;
        let (slot, lane) =
            (self.slot(address), address.push(if config.id.is_empty() { &address.id } else { &config.id }));
        let _editing = slot.editing.lock().await;
        let (mut edit, replaced) = (self.edit(&slot).await?, self.base.load::<Subscription>(&lane).await?);
        let delivered = replaced.map_or(edit.row.events, |replaced| replaced.record.delivered);
        let config = self.add_push(&mut edit, config, dialect, delivered)?;
        self.outbox.mark(&mut edit.batch, &lane);
        self.commit(&slot, edit, None).await?;
        self.outbox.wake(&lane);
        Ok(config)
    }

    pub(crate) async fn delete_push(&self, address: &Address, id: &str) -> Result<(), Failure> {
        let slot = self.slot(address);
        let _editing = slot.editing.lock().await;
        let mut edit = self.edit(&slot).await?;
        edit.row.pushes.retain(|known| known != id);
        self.remove_push(&mut edit.batch, address, id);
        self.commit(&slot, edit, None).await?;
        Ok(())
    }

    pub(crate) async fn list_push(&self, address: Address) -> Result<Vec<PushConfig>, Error> {
        let all = self
            .base
            .list(&Ledger::load(&self.base, address).await?.address.push(""), |_: &Subscription| true)
            .await?;
        Ok(all.into_iter().map(|stored| stored.record.config).collect())
    }

    /// Of one caller, or of all.
    pub(crate) async fn dead_letters(&self, owner: Option<Owner>) -> Result<Vec<DeadLetter>, Error> {
        let mut letters = Vec::new();
        for (lane, setback) in
            self.outbox.dead(&owner.map(|owner| owner.pushes()).unwrap_or_default()).await?
        {
            let subscription = self.base.load::<Subscription>(&lane).await?.map(|stored| stored.record);
            letters.extend(subscription.map(|Subscription { config, delivered, .. }| DeadLetter {
                task_id: config.task_id,
                id: config.id,
                cursor: delivered + 1,
                setback,
            }));
        }
        Ok(letters)
    }

    /// Gives a task's dead letters a new round of attempts, and returns how many there were.
    pub(crate) async fn retry_push(&self, owner: Option<Owner>, task_id: &str) -> Result<usize, Failure> {
        let (mut batch, mut lanes) = (Batch::default(), Vec::new());
        for (lane, _) in self.outbox.dead(&owner.map(|owner| owner.pushes()).unwrap_or_default()).await? {
            if self
                .base
                .load::<Subscription>(&lane)
                .await?
                .is_some_and(|stored| *stored.record.address.id == *task_id)
            {
                self.outbox.reset(&mut batch, &lane);
                self.outbox.mark(&mut batch, &lane);
                lanes.push(lane);
            }
        }
        self.base.store.commit(batch).await?;
        lanes.iter().for_each(|lane| self.outbox.wake(lane));
        Ok(lanes.len())
    }
}

pub struct Pusher {
    base: Base,
    settings: Arc<ArcSwap<Settings>>,
    posts: arbora_durable::InUse<Owner, Semaphore>,
}

impl Pusher {
    pub fn new(base: Base, settings: Arc<ArcSwap<Settings>>) -> Self {
        Self { base, settings, posts: Default::default() }
    }
}

#[async_trait]
impl Courier for Pusher {
    async fn deliver(&self, lane: &str) -> Result<Option<Batch>, Error> {
        let Some(stored) = self.base.load::<Subscription>(lane).await? else { return Ok(None) };
        let Subscription { address, config, dialect, delivered } = &stored.record;
        let posts = self.posts.get(&address.owner, || Semaphore::new(MOST_POSTS));
        let _turn = posts.acquire().await;
        let ledger = Ledger::find(&self.base, address.clone()).await?;
        let Some(ledger) = ledger.filter(|ledger| ledger.cursor() > *delivered) else { return Ok(None) };
        let (body, delivered) = match dialect {
            Dialect::V1 => {
                let event = ledger.page(*delivered, delivered + 1).await?.remove(0);
                (event.to_v1(ledger.id(), ledger.context_id()), delivered + 1)
            }
            // Version 0.3 pushes the whole task, so the latest stands for all before it.
            Dialect::V03 => (v03::task(&ledger.task().await?), ledger.cursor()),
        };
        let webhooks = webhooks(&self.settings.load())?;
        webhooks.post(config, *dialect, body).await?;
        let mut progress = Batch::default();
        progress.record(stored.key, &Subscription { delivered, ..stored.record }, stored.unchanged);
        Ok(Some(progress))
    }

    fn backoff(&self) -> Backoff {
        self.settings.load().backoff
    }
}
