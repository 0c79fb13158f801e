//! Tasks as operations, for every surface.

mod agents;
pub(crate) mod push;
pub(crate) mod tasks;
mod work;

use std::sync::Arc;

pub use agents::{BUDGET, PROFILE, RUN};
use arbora_invoke::Registry;
use arbora_kernel::{Json, Object};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{State, Task, Tasks};

pub fn register(registry: &mut Registry, shared: &Arc<Tasks>) {
    let on = || shared.clone();
    registry.add(agents::RunAgent(on())).add(agents::ListAgents(on()));
    registry.add(tasks::GetTask(on())).add(tasks::ListTasks(on())).add(tasks::Cancel(on()));
    registry.add(tasks::Contexts(on())).add(tasks::Events(on()));
    registry.add(push::Set(on())).add(push::ListConfigs(on())).add(push::Delete(on()));
    registry.add(push::DeadLetters(on())).add(push::Retry(on()));
    registry.add(work::GetItem(on())).add(work::ListItems(on()));
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct TaskId {
    pub task_id: String,
}

#[derive(Serialize, JsonSchema)]
pub struct Summary {
    /// Absent if the agent answered without a task.
    task_id: Option<String>,
    context_id: String,
    state: &'static str,
    /// The answer, or else what the status says.
    text: String,
    /// Why it failed.
    #[serde(skip_serializing_if = "Option::is_none")]
    error: Option<Json>,
    /// As a tool's result has it.
    #[serde(rename = "isError", skip_serializing_if = "std::ops::Not::not")]
    is_error: bool,
}

impl Task {
    /// As `agents.run` gives it.
    pub fn summary(&self) -> Object {
        Object::of(&Summary::of(self))
    }
}

impl Summary {
    fn of(task: &Task) -> Self {
        let (task_id, context_id) = (Some(task.id.clone()), task.context_id.clone());
        let (state, error) = (task.status.state, task.notice("error"));
        Self {
            task_id,
            context_id,
            state: state.as_str(),
            text: task.text(),
            error,
            is_error: state.is_final() && state != State::Completed,
        }
    }
}
