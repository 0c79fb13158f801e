//! A push sends a task's content to any address, so no model may set one up or read its credentials.

use std::sync::Arc;

use arbora_invoke::{Admitted, Failure, NoParams, Operation, Permit, Principals, Spec, Verb, async_trait};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::TaskId;
use crate::{Authentication, Dialect, PushConfig, READ, Tasks, WRITE, ledger::Owner, push::DeadLetter};

const fn reading(id: &'static str, summary: &'static str) -> Spec {
    Spec::read(id, Verb::Ask, summary).scope(READ).administrative(Principals::Any)
}

const fn writing(id: &'static str, summary: &'static str) -> Spec {
    Spec::write(id, Verb::Manage, summary).scope(WRITE).administrative(Principals::Any)
}

/// The owner looks after everyone's dead letters.
fn whose(permit: &Admitted) -> Option<Owner> {
    (!permit.caller().is_owner()).then(|| Owner::of(permit.caller()))
}

pub struct Set(pub Arc<Tasks>);

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Target {
    task_id: String,
    /// The task's id, if absent. A config of this id is replaced.
    #[serde(default)]
    id: String,
    url: String,
    #[serde(default)]
    token: String,
    authentication: Option<Authentication>,
    /// The version of A2A that the target reads.
    #[serde(default)]
    version: Dialect,
}

impl Target {
    pub fn of(PushConfig { id, task_id, url, token, authentication }: PushConfig, version: Dialect) -> Self {
        Self { task_id, id, url, token, authentication, version }
    }
}

#[async_trait]
impl Operation for Set {
    type Params = Target;
    type Output = PushConfig;
    const SPEC: Spec = writing("agents.push.set", "Push the events of one of your tasks to a webhook.");

    async fn run(&self, permit: Permit, target: Target) -> Result<PushConfig, Failure> {
        let Target { task_id, id, url, token, authentication, version } = target;
        let address = Owner::of(permit.caller()).task(&task_id)?;
        self.0.set_push(&address, PushConfig { id, task_id, url, token, authentication }, version).await
    }
}

pub struct ListConfigs(pub Arc<Tasks>);

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Configs {
    pub configs: Vec<PushConfig>,
}

#[async_trait]
impl Operation for ListConfigs {
    type Params = TaskId;
    type Output = Configs;
    const SPEC: Spec = reading("agents.push.list", "List the webhooks of one of your tasks.");

    async fn run(&self, permit: Permit, TaskId { task_id }: TaskId) -> Result<Configs, Failure> {
        Ok(Configs { configs: self.0.list_push(Owner::of(permit.caller()).task(&task_id)?).await? })
    }
}

pub struct Delete(pub Arc<Tasks>);

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ConfigId {
    task_id: String,
    id: String,
}

#[async_trait]
impl Operation for Delete {
    type Params = ConfigId;
    type Output = ConfigId;
    const SPEC: Spec = writing("agents.push.delete", "Stop pushing to a webhook.");

    async fn run(&self, permit: Permit, config: ConfigId) -> Result<ConfigId, Failure> {
        self.0
            .delete_push(&Owner::of(permit.caller()).task(&config.task_id)?, &config.id)
            .await
            .map(|()| config)
    }
}

pub struct DeadLetters(pub Arc<Tasks>);

#[derive(Serialize, JsonSchema)]
pub struct Letters {
    dead_letters: Vec<DeadLetter>,
}

#[async_trait]
impl Operation for DeadLetters {
    type Params = NoParams;
    type Output = Letters;
    const SPEC: Spec = reading("agents.push.dead_letters", "List the pushes that were given up, and why.");

    async fn run(&self, permit: Permit, _: NoParams) -> Result<Letters, Failure> {
        Ok(Letters { dead_letters: self.0.dead_letters(whose(&permit)).await? })
    }
}

pub struct Retry(pub Arc<Tasks>);

#[derive(Serialize, JsonSchema)]
pub struct Retried {
    retried: usize,
}

#[async_trait]
impl Operation for Retry {
    type Params = TaskId;
    type Output = Retried;
    const SPEC: Spec = writing("agents.push.retry", "Try the dead letters of a task again.");

    async fn run(&self, permit: Permit, TaskId { task_id }: TaskId) -> Result<Retried, Failure> {
        Ok(Retried { retried: self.0.retry_push(whose(&permit), &task_id).await? })
    }
}
