//! One principal's place for a child, which outlives the child's restarts.

use std::{
    collections::HashMap,
    sync::{Arc, OnceLock},
    time::Duration,
};

use arbora_kernel::{Digest, Error, Json, Object, Timestamp};
use parking_lot::Mutex;
use tokio::sync::watch;

use crate::{
    Request,
    backoff::Backoff,
    child::{Child, Lease},
    server::Server,
    supervisor,
};

/// A call waits out a backoff this short, and is refused during a longer one.
const WORTH_WAITING: Duration = Duration::from_secs(1);

#[derive(Clone, Default)]
pub(crate) enum Phase {
    #[default]
    Stopped,
    Starting,
    Running(Arc<Child>),
    Failed {
        error: String,
        retry_at: Timestamp,
    },
}

#[derive(Default)]
pub(crate) struct Slot {
    /// The principal that it serves. A shared slot has none, nor has one that was started only to be listed.
    pub holder: OnceLock<Digest>,
    pub phase: watch::Sender<Phase>,
    pub backoff: Mutex<Backoff>,
    /// How many clients follow each resource.
    pub subscriptions: Mutex<HashMap<String, usize>>,
}

impl Slot {
    pub fn child(&self) -> Option<Arc<Child>> {
        match &*self.phase.borrow() {
            Phase::Running(child) => Some(child.clone()),
            _ => None,
        }
    }

    pub fn is_active(&self) -> bool {
        matches!(*self.phase.borrow(), Phase::Starting | Phase::Running(_))
    }

    /// Starts the child, unless it is under way or backing off.
    pub fn start(self: &Arc<Self>, server: &Arc<Server>) {
        let now = server.shared.base.clock.now();
        let claimed = self.phase.send_if_modified(|phase| {
            let free = matches!(phase, Phase::Stopped)
                || matches!(phase, Phase::Failed { retry_at, .. } if *retry_at <= now);
            if free {
                *phase = Phase::Starting;
            }
            free
        });
        if claimed {
            server.health.send_modify(|health| {
                health.since = (!health.attempted).then(|| health.since.unwrap_or(now))
            });
            server.shared.tasks.spawn(supervisor::run(server.clone(), self.clone()));
        }
    }

    /// Taken under the phase's lock, so that the supervisor cannot stop the child at the same moment.
    pub fn lease(&self) -> Option<Lease> {
        match &*self.phase.borrow() {
            Phase::Running(child) if child.signals.ended.lock().is_none() => Some(Lease::new(child)),
            _ => None,
        }
    }

    /// Waits for the child, and starts it at most once.
    pub async fn acquire(self: &Arc<Self>, server: &Arc<Server>) -> Result<Lease, Error> {
        let (mut phases, mut tried, clock) = (self.phase.subscribe(), false, &server.shared.base.clock);
        loop {
            let phase = phases.borrow_and_update().clone();
            if let Some(lease) = self.lease() {
                return Ok(lease);
            }
            match phase {
                _ if server.retired.is_cancelled() => return Err(server.unavailable("it was stopped")),
                Phase::Stopped => self.start(server),
                Phase::Failed { error, retry_at } => {
                    let wait = Duration::try_from(retry_at.duration_since(clock.now())).unwrap_or_default();
                    if tried || wait > WORTH_WAITING {
                        return Err(server.unavailable(&error).with("retry_after_ms", wait.as_millis()));
                    }
                    clock.sleep(wait).await;
                    self.start(server);
                }
                Phase::Starting | Phase::Running(_) => {
                    tried |= matches!(phase, Phase::Starting);
                    phases.changed().await.ok();
                }
            }
        }
    }
}

/// One client's interest in a resource. The server is told when the last one ends.
pub struct Subscription {
    slot: Arc<Slot>,
    uri: String,
}

impl Subscription {
    pub(crate) fn new(slot: Arc<Slot>, uri: &str) -> Self {
        *slot.subscriptions.lock().entry(uri.into()).or_default() += 1;
        Self { slot, uri: uri.into() }
    }
}

impl Drop for Subscription {
    fn drop(&mut self) {
        let mut counts = self.slot.subscriptions.lock();
        counts.entry(self.uri.clone()).and_modify(|count| *count -= 1);
        if counts.get(&self.uri) == Some(&0) {
            counts.remove(&self.uri);
            if let (Some(child), Ok(runtime)) = (self.slot.child(), tokio::runtime::Handle::try_current()) {
                let (slot, uri) = (self.slot.clone(), self.uri.clone());
                runtime.spawn(async move {
                    if !slot.subscriptions.lock().contains_key(&uri) {
                        follow(&child, "resources/unsubscribe", &uri).await;
                    }
                });
            }
        }
    }
}

pub(crate) async fn follow(child: &Child, method: &'static str, uri: &str) {
    let timeout = child.signals.server.spec.load().start_timeout;
    if let Err(failure) =
        child.link.request(Request::new(method, Object::new().with("uri", Json::of(uri)), timeout)).await
    {
        child.signals.server.log(&format!("{method} failed: {}", failure.into_error().message));
    }
}
