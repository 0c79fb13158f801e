//! Wires the crates and adapters into one running host.

use std::{
    collections::BTreeSet,
    sync::{Arc, Weak},
    time::Duration,
};

use a2a_core::Tasks;
use a2a_server::A2aServer;
use admission::Approvals;
use agent_run::Agents;
use arbora_config::Config;
use arbora_durable::Base;
use arbora_invoke::{Pipeline, Registry, async_trait};
use arbora_kernel::{Caller, Identity, Kind, store::StoreError};
use arc_swap::ArcSwap;
use fleet_runtime::{Changes, Definitions, Fleet};
use http_api::Site;
use identity::Tokens;
use mcp_server::McpServer;
use store_redb::RedbStore;
use teams::Teams;
use tokio_util::sync::CancellationToken;

use crate::{
    Arbora,
    agents::StillAllowed,
    fault::{Fault, Result},
    folder::{Folder, host_key},
    launchers::Launchers,
    reload::Reload,
    settings::{Binding, Settings},
    system::System,
    variables::Variables,
};

const TIDY_INTERVAL: Duration = Duration::from_mins(1);

pub struct Host {
    pub pipeline: Arc<Pipeline>,
    pub fleet: Arc<Fleet>,
    pub tokens: Arc<Tokens>,
    pub tasks: Arc<Tasks>,
    pub agents: Arc<Agents>,
    pub approvals: Arc<Approvals>,
    pub mcp: Arc<McpServer>,
    pub a2a: Arc<A2aServer>,
    pub site: Arc<ArcSwap<Site>>,
    pub config: ArcSwap<Config>,
    pub variables: ArcSwap<Variables>,
    pub stopping: CancellationToken,
    binding: Option<Binding>,
    pub extensions: Arbora,
}

/// Weak, since the approvals hold a decider that holds the fleet.
struct VoidChanged(Weak<Approvals>);

#[async_trait]
impl Definitions for VoidChanged {
    async fn changed(&self, ids: &BTreeSet<String>) -> Result<(), StoreError> {
        self.0
            .upgrade()
            .ok_or_else(|| StoreError::Unavailable("the host is stopping".into()))?
            .void(ids)
            .await
    }
}

impl Host {
    /// Opens the store and takes up what the last host left. It starts no child. The caller holds the host lock.
    pub async fn open(
        extensions: Arbora,
        folder: &Folder,
        settings: Settings,
        binding: Option<Binding>,
    ) -> Result<Arc<Self>> {
        let config = &settings.config;
        let (key_file, path) = (
            &config.auth.signing_key_file.clone().unwrap_or_else(|| folder.path.join("host.key")),
            folder.path.join("arbora.redb"),
        );
        if path.exists() && !key_file.exists() {
            let why =
                "the key that signed the stored state is missing; put it there, or use a new data folder";
            return Err(Fault::at(key_file)(why));
        }
        let key = host_key(key_file)?;
        let store = RedbStore::open(&path, config.store.cache_bytes).map_err(Fault::at(&path))?;
        let store = (extensions.store)(Arc::new(store));
        let base = Base { store, clock: Arc::new(System), entropy: Arc::new(System), key: key.into() };
        let host = Self::compose(extensions, base, config.clone(), binding);
        let (recovered, _) = tokio::join!(host.pipeline.recover(), host.apply(settings));
        recovered.map_err(Fault::refused)?;
        Ok(host)
    }

    pub fn compose(extensions: Arbora, base: Base, config: Config, binding: Option<Binding>) -> Arc<Self> {
        let (approvals, tokens) =
            (Arc::new(Approvals::new(base.clone())), Arc::new(Tokens::new(base.clone())));
        let launcher = Launchers::new(
            arbora_config::inherited_environment(std::env::vars_os()),
            config.limits.result_bytes,
        );
        let fleet =
            Fleet::new(base.clone(), Arc::new(launcher), Arc::new(VoidChanged(Arc::downgrade(&approvals))));
        Arc::new_cyclic(|host: &Weak<Self>| {
            let tasks = Tasks::new(base.clone(), Arc::new(StillAllowed(host.clone())));
            let (agents, mut registry) =
                (Agents::new(base.clone(), fleet.clone(), &tasks, approvals.clone()), Registry::standard());
            a2a_core::register(&mut registry, &tasks);
            agent_run::register(&mut registry, &agents);
            admission::register(&mut registry, &approvals);
            identity::register(&mut registry, &tokens);
            fleet_runtime::register(&mut registry, &fleet);
            registry.add(Reload::new(host.clone(), config.clone()));
            let (entropy, stopping) = (base.entropy.clone(), CancellationToken::new());
            let credentials = Arc::new(StillAllowed(host.clone()));
            teams::register(
                &mut registry,
                &Teams::new(base.clone(), tasks.clone(), credentials, stopping.clone()),
            );
            (extensions.operations)(&mut registry);
            let a2a = A2aServer::new(tasks.clone(), base.key.clone(), stopping.clone());
            let pipeline = Pipeline::new(base, registry, approvals.clone());
            tasks.attach(&pipeline);
            let mcp = McpServer::new(tasks.clone(), fleet.clone(), entropy, stopping.clone());
            let (site, config) = (Arc::default(), ArcSwap::from_pointee(config));
            Self {
                pipeline,
                fleet,
                tokens,
                tasks,
                agents,
                approvals,
                mcp,
                a2a,
                site,
                config,
                variables: ArcSwap::default(),
                stopping,
                binding,
                extensions,
            }
        })
    }

    /// Puts settings into effect. The policy goes first, so that no new server is served under the old one.
    pub async fn apply(&self, Settings { config, policy, issuer, variables, .. }: Settings) -> Changes {
        config.warnings.iter().for_each(|warning| tracing::warn!("{warning}"));
        for server in &config.servers {
            server
                .transport
                .as_ref()
                .inspect_err(|why| tracing::info!(server = &*server.name, "disabled: {why}"))
                .ok();
        }
        self.pipeline.set_policy((self.extensions.policy)(policy));
        self.pipeline.set_rate_limit(config.limits.calls_per_second);
        self.tokens.set_issuer(issuer);
        self.binding.as_ref().inspect(|binding| self.site.store(binding.site(&config).into()));
        let changes = self.fleet.configure(config.servers.clone()).await;
        self.configure_tasks(&config);
        self.config.store(config.into());
        self.variables.store(variables.into());
        self.tasks.review_soon();
        changes
    }

    /// A client started it, and it ends with the last one.
    pub fn is_on_demand(&self) -> bool {
        self.binding.is_none()
    }

    /// The person at the command line, who holds each scope by name.
    pub fn owner(&self) -> Arc<Caller> {
        let mut scopes = self.pipeline.registry().scopes();
        scopes.extend(Identity::DEFAULT_SCOPES.map(String::from));
        Caller::local(Kind::Human, scopes).into()
    }

    /// A stdio client, which a model drives for the owner.
    pub fn owners_agent(&self) -> Arc<Caller> {
        let mut scopes = self.config.load().auth.stdio_scopes.clone();
        scopes.extend(Identity::DEFAULT_SCOPES.map(String::from));
        Caller::local(Kind::Agent, scopes).into()
    }

    /// Seals the audit log, keeps tasks going and deletes what has expired, for ever.
    pub async fn maintain(self: Arc<Self>) {
        let tidy = async {
            loop {
                let retention = Duration::from_hours(24) * self.config.load().audit.retention_days;
                let tidied = self.pipeline.tidy(retention).await;
                if let Err(error) = tidied.and(self.tasks.tidy().await).and(self.agents.tidy().await) {
                    tracing::warn!("expired records were not deleted: {error}");
                }
                tokio::time::sleep(TIDY_INTERVAL).await;
            }
        };
        let revoke = async {
            let mut withdrawals = self.tokens.withdrawals();
            while withdrawals.changed().await.is_ok() {
                self.tasks.review_soon();
            }
        };
        tokio::join!(self.pipeline.audit().run(), self.tasks.maintain(), revoke, tidy);
    }
}
