//! One configured server: its stored catalog, its children and its log.

use std::{
    collections::{BTreeSet, VecDeque},
    sync::Arc,
};

use arbora_durable::{Records, key};
use arbora_kernel::{
    Caller, Digest, Error, Object, Timestamp,
    store::{Batch, Expect},
};
use arc_swap::{ArcSwap, ArcSwapOption};
use fleet_catalog::{Catalog, List, Listing};
use foldhash::HashMap;
use parking_lot::{Mutex, RwLock};
use serde::{Deserialize, Serialize};
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;

use crate::{
    Notice, ServerSpec, Transport,
    child::Child,
    fleet::Shared,
    slot::{Phase, Slot},
};

pub(crate) const CATALOGS: &str = "catalog";
const MOST_PROCESSES: usize = 128;
const MOST_SESSIONS: usize = 10_000;
const LOG_LINES: usize = 500;
const LOG_LINE_CHARS: usize = 2000;

#[derive(Serialize, Deserialize)]
struct StoredCatalog {
    /// A keyed digest of how the server was reached.
    transport: Digest,
    listing: Arc<Listing>,
}

#[derive(Clone, Default)]
pub(crate) struct Health {
    /// A start has ended, well or badly.
    pub attempted: bool,
    pub error: Option<String>,
    /// When the first start began, while it lasts.
    pub since: Option<Timestamp>,
}

pub(crate) struct Server {
    pub name: Arc<str>,
    pub shared: Arc<Shared>,
    pub spec: ArcSwap<ServerSpec>,
    /// What a fresh child offers, as far as is known.
    pub stored: ArcSwapOption<Catalog>,
    /// What it offered when it was reached in another way, kept to tell which tools have changed since.
    former: Mutex<Option<Arc<Listing>>>,
    pub health: watch::Sender<Health>,
    /// By principal. The slot of a shared server, and one that nobody has used yet, is under none.
    slots: RwLock<HashMap<Option<Digest>, Arc<Slot>>>,
    lines: Mutex<VecDeque<String>>,
    /// Its children stop once their calls have ended, and no more start.
    pub retired: CancellationToken,
    /// Its children stop now.
    pub halt: Mutex<CancellationToken>,
}

impl Server {
    pub async fn open(shared: Arc<Shared>, spec: ServerSpec) -> Arc<Self> {
        let (stored, former, health, slots, lines, retired) = Default::default();
        let (name, halt) = (spec.name.clone(), shared.halt.child_token().into());
        let server = Self {
            name,
            shared,
            spec: ArcSwap::from_pointee(spec),
            stored,
            former,
            health,
            slots,
            lines,
            retired,
            halt,
        };
        // A catalog that cannot be read is listed again.
        if let Ok(Some(stored)) = server.shared.base.load::<StoredCatalog>(&server.key()).await {
            match stored.record {
                StoredCatalog { transport, listing } if Some(transport) == server.transport() => {
                    server.stored.store(Some(server.build(listing)));
                }
                StoredCatalog { listing, .. } => *server.former.lock() = Some(listing),
            }
        }
        Arc::new(server)
    }

    fn key(&self) -> String {
        key(CATALOGS, &[&self.name])
    }

    fn transport(&self) -> Option<Digest> {
        self.spec
            .load()
            .transport
            .as_ref()
            .ok()
            .map(|transport| self.shared.base.key.keyed(transport.digest()))
    }

    fn build(&self, listing: Arc<Listing>) -> Arc<Catalog> {
        Catalog::build(&self.name, listing, &**self.spec.load()).into()
    }

    /// Takes new rules for the same running children.
    pub fn reconfigure(&self, spec: ServerSpec) {
        self.spec.store(spec.into());
        self.stored.rcu(|stored| stored.as_ref().map(|stored| self.build(stored.listing.clone())));
        for child in self.children() {
            child.catalog.rcu(|catalog| self.build(catalog.listing.clone()));
        }
    }

    /// Makes a catalog of a new listing. One that is `public` becomes the stored catalog too.
    pub async fn adopt(
        &self,
        old: Option<Arc<Catalog>>,
        listing: Listing,
        whole: bool,
        public: bool,
    ) -> Result<Arc<Catalog>, String> {
        let listing = Arc::new(listing);
        let before = old.as_ref().map(|old| old.listing.clone()).or_else(|| self.former.lock().clone());
        let changed = before.iter().flat_map(|before| before.changed_tools(&listing, whole));
        let changed: BTreeSet<String> = changed.map(|tool| format!("{}/{tool}", self.name)).collect();
        if !changed.is_empty() {
            self.shared.definitions.changed(&changed).await.map_err(|error| error.to_string())?;
        }
        if before.is_none_or(|before| before != listing) {
            let catalog = self.build(listing.clone());
            let faults =
                catalog.tools.iter().filter_map(|tool| Some((tool.id(), tool.target.schema_fault()?)));
            faults.for_each(|(tool, fault)| {
                tracing::warn!(tool, "its schema does not compile, so arguments go unchecked: {fault}")
            });
            listing
                .warnings()
                .for_each(|warning| tracing::warn!(server = &*self.name, "{}", self.log(warning)));
        }
        let publish = public && self.stored.load().as_ref().is_none_or(|stored| stored.listing != listing);
        if publish && let Some(transport) = self.transport().filter(|_| !self.retired.is_cancelled()) {
            let mut batch = Batch::default();
            batch.record(self.key(), &StoredCatalog { transport, listing: listing.clone() }, Expect::Any);
            if let Err(error) = self.shared.base.store.commit(batch).await {
                tracing::warn!(server = &*self.name, "its catalog was not stored: {error}");
            }
        }
        // Built after the last wait, so that it follows the rules of a reload that came meanwhile.
        let catalog = self.build(listing);
        if publish {
            self.former.lock().take();
            let old = self.stored.swap(Some(catalog.clone()));
            let changed = |list: &List| {
                old.as_ref().is_some_and(|old| old.listing.items(*list) != catalog.listing.items(*list))
            };
            List::ALL
                .into_iter()
                .filter(changed)
                .for_each(|list| self.announce(None, list.changed(), Object::new()));
        }
        Ok(catalog)
    }

    fn slot_key(&self, caller: &Caller) -> Option<Digest> {
        (!self.spec.load().shared).then(|| caller.subject())
    }

    pub fn existing_slot(&self, caller: &Caller) -> Option<Arc<Slot>> {
        self.slots.read().get(&self.slot_key(caller)).cloned()
    }

    /// The caller's own slot. The first caller takes over the child that was started to be listed.
    pub fn slot(&self, caller: &Caller) -> Result<Arc<Slot>, Error> {
        let most = match &self.spec.load().transport {
            Ok(Transport::Stdio { .. }) => MOST_PROCESSES,
            Ok(Transport::Http { .. } | Transport::Agent { .. }) => MOST_SESSIONS,
            Err(why) => {
                return Err(Error {
                    retryable: false,
                    ..self.unavailable(&format!("it is disabled: {why}"))
                });
            }
        };
        let (key, mut slots) = (self.slot_key(caller), self.slots.write());
        if let Some(slot) = slots.get(&key) {
            return Ok(slot.clone());
        }
        if slots.len() >= most {
            slots.retain(|_, slot| slot.is_active() || Arc::strong_count(slot) > 1);
        }
        if slots.len() >= most {
            return Err(self.unavailable(&format!(
                "it already serves {most} principals; set `shared` or `idle_timeout`"
            )));
        }
        let slot = slots.remove(&None).unwrap_or_default();
        if let Some(subject) = key {
            slot.holder.get_or_init(|| subject);
        }
        Ok(slots.entry(key).or_insert(slot).clone())
    }

    pub fn children(&self) -> Vec<Arc<Child>> {
        self.slots.read().values().filter_map(|slot| slot.child()).collect()
    }

    /// The catalog of the caller's running child, or else the stored one.
    pub fn catalog(&self, caller: &Caller) -> Option<Arc<Catalog>> {
        match self.existing_slot(caller).and_then(|slot| slot.child()) {
            Some(child) => Some(child.catalog.load_full()),
            None => self.stored.load_full(),
        }
    }

    pub fn is_unlisted(&self) -> bool {
        self.stored.load().is_none() && self.spec.load().transport.is_ok()
    }

    /// Its first listing has not ended yet.
    pub fn is_pending(&self) -> bool {
        self.is_unlisted() && !self.health.borrow().attempted
    }

    /// Waits for the starts that are under way.
    pub async fn started(&self) {
        let slots: Vec<Arc<Slot>> = self.slots.read().values().cloned().collect();
        for slot in slots {
            slot.phase.subscribe().wait_for(|phase| !matches!(phase, Phase::Starting)).await.ok();
        }
    }

    /// Starts a child that belongs to nobody, unless one is under way.
    pub fn start_listing(self: &Arc<Self>) {
        let mut slots = self.slots.write();
        if self.spec.load().transport.is_ok() && !slots.values().any(|slot| slot.is_active()) {
            slots.entry(None).or_default().start(self);
        }
    }

    /// Stops every child now, forgets their failures, and lists the server again.
    pub async fn restart(self: &Arc<Self>) {
        let slots: Vec<Arc<Slot>> = self.slots.read().values().cloned().collect();
        let phases: Vec<_> = slots.iter().map(|slot| slot.phase.subscribe()).collect();
        let active: Vec<bool> = slots.iter().map(|slot| slot.is_active()).collect();
        std::mem::replace(&mut *self.halt.lock(), self.shared.halt.child_token()).cancel();
        for ((slot, mut phases), active) in slots.iter().zip(phases).zip(active) {
            if active {
                phases.changed().await.ok();
            }
            *slot.backoff.lock() = Default::default();
            slot.phase.send_if_modified(|phase| {
                matches!(phase, Phase::Failed { .. }).then(|| *phase = Phase::Stopped).is_some()
            });
        }
        self.health.send_replace(Health::default());
        self.start_listing();
    }

    pub fn attempted(&self, error: Option<String>) {
        self.health.send_replace(Health { attempted: true, error, since: None });
    }

    pub fn announce(&self, audience: Option<Digest>, method: &str, params: Object) {
        self.shared
            .notices
            .send(Notice { server: Some(self.name.clone()), audience, method: method.into(), params })
            .ok();
    }

    /// Keeps a line for `arbora servers logs`, and returns it without the server's secrets.
    pub fn log(&self, line: &str) -> String {
        let line: String = self.spec.load().redact(line).chars().take(LOG_LINE_CHARS).collect();
        let mut lines = self.lines.lock();
        if lines.len() == LOG_LINES {
            lines.pop_front();
        }
        lines.push_back(line.clone());
        line
    }

    pub fn lines(&self) -> Vec<String> {
        self.lines.lock().iter().cloned().collect()
    }

    pub fn unavailable(&self, why: &str) -> Error {
        self.spec.load().unavailable(why)
    }
}
