//! The set of configured servers.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use arbora_durable::Base;
use arbora_kernel::{Digest, Object};
use arc_swap::ArcSwap;
use fleet_catalog::{List, Loads};
use parking_lot::Mutex;
use schemars::JsonSchema;
use serde::Serialize;
use tokio::sync::broadcast;
use tokio_util::{sync::CancellationToken, task::TaskTracker};

use crate::{Definitions, Launcher, ServerSpec, server::Server};

/// A notification that belongs to no request.
#[derive(Clone, Debug)]
pub struct Notice {
    /// None for a change of the caller's own tool list.
    pub server: Option<Arc<str>>,
    /// The subject of the one principal that it is for, or none for all who see the server.
    pub audience: Option<Digest>,
    pub method: String,
    pub params: Object,
}

/// What a new configuration did.
#[derive(Debug, Default, Serialize, JsonSchema)]
pub struct Changes {
    pub added: Vec<String>,
    pub restarted: Vec<String>,
    pub removed: Vec<String>,
    pub disabled: Vec<String>,
    pub unchanged: Vec<String>,
}

pub(crate) struct Shared {
    pub base: Base,
    pub launcher: Arc<dyn Launcher>,
    pub definitions: Arc<dyn Definitions>,
    pub notices: broadcast::Sender<Notice>,
    pub tasks: TaskTracker,
    pub halt: CancellationToken,
}

pub struct Fleet {
    pub(crate) shared: Arc<Shared>,
    pub(crate) servers: ArcSwap<BTreeMap<Arc<str>, Arc<Server>>>,
    pub(crate) loads: Mutex<Loads>,
}

impl Fleet {
    pub fn new(base: Base, launcher: Arc<dyn Launcher>, definitions: Arc<dyn Definitions>) -> Arc<Self> {
        let (notices, tasks, halt) =
            (broadcast::Sender::new(1024), TaskTracker::new(), CancellationToken::new());
        let shared = Arc::new(Shared { base, launcher, definitions, notices, tasks, halt });
        Arc::new(Self { shared, servers: ArcSwap::default(), loads: Mutex::default() })
    }

    /// Takes a new set of servers, and starts none. Children keep running unless the way to reach them changed.
    pub async fn configure(&self, specs: Vec<ServerSpec>) -> Changes {
        let (mut old, mut new, mut changes) =
            (BTreeMap::clone(&self.servers.load()), BTreeMap::new(), Changes::default());
        let identity = |spec: &ServerSpec| {
            (spec.transport.as_ref().ok().map(|transport| transport.digest()), spec.shared)
        };
        for spec in specs {
            let name = spec.name.clone();
            let server = match old.get(&name) {
                Some(server) if identity(&server.spec.load()) == identity(&spec) => {
                    changes.unchanged.push(name.to_string());
                    server.reconfigure(spec);
                    old.remove(&name).expect("it was just found")
                }
                known => {
                    match (known, &spec.transport) {
                        (_, Err(_)) => &mut changes.disabled,
                        (Some(_), _) => &mut changes.restarted,
                        (None, _) => &mut changes.added,
                    }
                    .push(name.to_string());
                    Server::open(self.shared.clone(), spec).await
                }
            };
            new.insert(name, server);
        }
        changes.removed =
            old.keys().filter(|name| !new.contains_key(*name)).map(ToString::to_string).collect();
        let new = Arc::new(new);
        self.servers.store(new.clone());
        old.values().for_each(|server| server.retired.cancel());
        new.values().for_each(|server| server.announce(None, List::Tools.changed(), Object::new()));
        changes
    }

    /// Starts listing the servers that have no stored catalog.
    pub fn list_unknown(&self) {
        self.servers
            .load()
            .values()
            .filter(|server| server.is_unlisted())
            .for_each(|server| server.start_listing());
    }

    /// Builds the search indexes ahead of the first search, which would otherwise do it. It takes a while, and is
    /// for a thread of its own. It goes backwards, so that a search which comes meanwhile shares the work.
    pub fn build_indexes(&self) {
        for catalog in self.servers.load_full().values().rev().filter_map(|server| server.stored.load_full())
        {
            catalog.index();
        }
    }

    /// Waits for the first listings that are under way.
    pub async fn listed(&self) {
        for server in self.servers.load_full().values().filter(|server| server.is_pending()) {
            server.started().await;
        }
    }

    pub fn notices(&self) -> broadcast::Receiver<Notice> {
        self.shared.notices.subscribe()
    }

    /// Ends every child, and waits for that.
    pub async fn stop(&self) {
        self.servers.load().values().for_each(|server| server.retired.cancel());
        self.shared.halt.cancel();
        self.shared.tasks.close();
        self.shared.tasks.wait().await;
    }

    /// Waits for `work`, but no longer than `patience`.
    pub(crate) async fn briefly(&self, patience: Duration, work: impl Future<Output = ()>) {
        tokio::select! {
            biased;
            () = work => {}
            () = self.shared.base.clock.sleep(patience) => {}
        }
    }
}
