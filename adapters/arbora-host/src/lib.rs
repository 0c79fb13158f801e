//! The `arbora` program, as a library. An embedder adds operations and agents to the stock host, and they appear on every
//! surface behind the same pipeline.
//!
//! ```no_run
//! use arbora_invoke::{Failure, NoParams, Operation, Permit, Spec, Verb, async_trait};
//!
//! struct WhoAmI;
//!
//! #[derive(serde::Serialize, schemars::JsonSchema)]
//! struct Name {
//!     principal: String,
//! }
//!
//! #[async_trait]
//! impl Operation for WhoAmI {
//!     type Params = NoParams;
//!     type Output = Name;
//!     const SPEC: Spec = Spec::read("demo.whoami", Verb::Ask, "Name the caller.");
//!
//!     async fn run(&self, permit: Permit, _: NoParams) -> Result<Name, Failure> {
//!         Ok(Name { principal: permit.caller().principal.clone() })
//!     }
//! }
//!
//! fn main() -> std::process::ExitCode {
//!     arbora_host::Arbora::new().operations(|registry| { registry.add(WhoAmI); }).run()
//! }
//! ```

mod agents;
mod cli;
mod fault;
mod folder;
mod host;
mod launchers;
mod local;
mod reference;
mod reload;
mod serve;
mod settings;
mod system;
mod variables;

use std::{collections::BTreeMap, process::ExitCode, sync::Arc};

use a2a_core::Agent;
use admission::Decider;
use arbora_invoke::Registry;
use arbora_kernel::{Store, policy::Policy};

type Wrap<T> = Arc<dyn Fn(Arc<T>) -> Arc<T> + Send + Sync>;

/// The stock host, and what an embedder adds to it.
#[derive(Clone)]
pub struct Arbora {
    operations: Arc<dyn Fn(&mut Registry) + Send + Sync>,
    store: Wrap<dyn Store>,
    policy: Wrap<dyn Policy>,
    decider: Wrap<dyn Decider>,
    agents: BTreeMap<Arc<str>, Arc<dyn Agent>>,
    default_agent: Option<Arc<str>>,
}

impl Default for Arbora {
    fn default() -> Self {
        Self::new()
    }
}

impl Arbora {
    pub fn new() -> Self {
        Self {
            operations: Arc::new(|_| {}),
            store: Arc::new(|store| store),
            policy: Arc::new(|policy| policy),
            decider: Arc::new(|decider| decider),
            agents: BTreeMap::new(),
            default_agent: None,
        }
    }

    #[must_use]
    pub fn operations(self, register: impl Fn(&mut Registry) + Send + Sync + 'static) -> Self {
        Self { operations: Arc::new(register), ..self }
    }

    /// Wraps or replaces the store.
    #[must_use]
    pub fn store(self, wrap: impl Fn(Arc<dyn Store>) -> Arc<dyn Store> + Send + Sync + 'static) -> Self {
        Self { store: Arc::new(wrap), ..self }
    }

    /// Wraps or replaces the configured policy, at the start and on each reload.
    #[must_use]
    pub fn policy(self, wrap: impl Fn(Arc<dyn Policy>) -> Arc<dyn Policy> + Send + Sync + 'static) -> Self {
        Self { policy: Arc::new(wrap), ..self }
    }

    /// Wraps or replaces what admits runs, marked runs' calls and held items, at the start and on each reload.
    #[must_use]
    pub fn decider(
        self,
        wrap: impl Fn(Arc<dyn Decider>) -> Arc<dyn Decider> + Send + Sync + 'static,
    ) -> Self {
        Self { decider: Arc::new(wrap), ..self }
    }

    /// Serves an agent at `/a2a/agents/{name}`, in place of any configured agent of that name.
    #[must_use]
    pub fn agent(mut self, name: &str, agent: impl Agent) -> Self {
        self.agents.insert(name.into(), Arc::new(agent));
        self
    }

    /// Gives `/a2a` and the well-known card to this agent, in place of `fleet`.
    #[must_use]
    pub fn default_agent(self, name: &str) -> Self {
        Self { default_agent: Some(name.into()), ..self }
    }

    /// Runs the command that the process's arguments name.
    pub fn run(self) -> ExitCode {
        cli::run(self)
    }
}
