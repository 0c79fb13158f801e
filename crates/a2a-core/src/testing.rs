//! A host in memory, and the suite that any agent runner must pass.

pub mod layers;
mod probes;

use std::{collections::BTreeMap, sync::Arc};

use arbora_durable::{Base, HostKey};
use arbora_invoke::{Call, Outcome, Pipeline, Registry, Surface, Unattended};
use arbora_kernel::{
    Caller, Identity, Json, Kind,
    testing::{ManualClock, MemoryStore, SeededEntropy},
};
pub use probes::{Effects, Gate};

use crate::{Agent, Desk, Feed, Get, Message, Part, Request, Role, Sent, Settings, Task, Tasks, Unchecked};

/// One host, with the operations `probe.write`, `probe.lose`, `probe.guarded` and `probe.wait`.
pub struct Rig {
    pub base: Base,
    pub clock: Arc<ManualClock>,
    pub tasks: Arc<Tasks>,
    pub pipeline: Arc<Pipeline>,
    /// Shared by all hosts of one store, as the world is.
    pub effects: Arc<Effects>,
    /// Holds this host's calls of `probe.wait`.
    pub gate: Arc<Gate>,
}

impl Default for Rig {
    fn default() -> Self {
        let clock = Arc::new(ManualClock::default());
        let (store, entropy) = (Arc::new(MemoryStore::default()), Arc::new(SeededEntropy::default()));
        Self::on(
            Base { store, clock: clock.clone(), entropy, key: HostKey::from_seed([7; 32]).into() },
            clock,
            Arc::default(),
        )
    }
}

impl Rig {
    pub const CALLER: &str = "ada";

    fn on(base: Base, clock: Arc<ManualClock>, effects: Arc<Effects>) -> Self {
        let (tasks, mut registry, gate) =
            (Tasks::new(base.clone(), Arc::new(Unchecked)), Registry::standard(), Arc::default());
        crate::register(&mut registry, &tasks);
        probes::register(&mut registry, &effects, &gate);
        let pipeline = Pipeline::new(base.clone(), registry, Arc::new(Unattended));
        tasks.attach(&pipeline);
        Self { base, clock, tasks, pipeline, effects, gate }
    }

    /// Another host on the same store. This one is not told, so it stands for a dead host or a paused one.
    pub fn successor(&self) -> Self {
        Self::on(self.base.clone(), self.clock.clone(), self.effects.clone())
    }

    /// Makes `agent` the default one.
    pub fn serve(&self, agent: Arc<dyn Agent>) {
        let settings = Settings::default();
        self.tasks.configure(Settings {
            agents: BTreeMap::from([(settings.default_agent.clone(), agent)]),
            ..settings
        });
    }

    pub fn desk(&self) -> Desk {
        self.tasks.desk(Caller::remote(Identity::agent(Self::CALLER)).into(), Surface::A2a)
    }

    /// # Panics
    /// Unless the message becomes a task.
    pub async fn send(&self, part: Part, context_id: &str) -> Feed {
        let message =
            Message { context_id: context_id.into(), ..Message::new("message", Role::User, vec![part]) };
        match self.desk().send(Request::new(message)).await.expect("the message is taken") {
            Sent::Task(feed) => feed,
            Sent::Message(_) => panic!("the answer is a message, and no task"),
        }
    }

    pub async fn get(&self, task_id: &str) -> Task {
        self.desk().get(Get { task_id: task_id.into(), ..Get::default() }).await.expect("the task is stored")
    }

    pub async fn settled(&self, task_id: &str) -> Task {
        let feed = self.desk().watch(task_id).await.expect("the task is stored");
        feed.settled().await.expect("the task can be read")
    }

    pub async fn as_owner(&self, op: &str, params: Json) -> Outcome {
        let owner = Caller::local(Kind::Human, self.pipeline.registry().scopes());
        self.pipeline.invoke(Call::new(owner.into(), Surface::Cli, op, params)).await
    }
}
