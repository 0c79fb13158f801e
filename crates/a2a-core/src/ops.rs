//! Tasks as operations, for every surface.

mod agents;
pub(crate) mod push;
pub(crate) mod tasks;
mod work;

use std::sync::Arc;

pub use agents::{BUDGET, PROFILE, RUN};
use arbora_invoke::Registry;
use arbora_kernel::Object;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Task, Tasks};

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
        Self { task_id, context_id, state: task.status.state.as_str(), text: task.text() }
    }
}
