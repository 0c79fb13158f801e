//! How each version writes an answer.

use a2a_core::{Dialect, Event, Message, PushConfig, Task, v03};
use arbora_kernel::Json;
use serde::Serialize;

/// What a send gives, and what a stream starts with.
#[derive(Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Payload {
    Task(Task),
    Message(Message),
}

impl Payload {
    pub fn write(&self, dialect: Dialect) -> Json {
        match (dialect, self) {
            (Dialect::V1, _) => Json::of(self),
            (Dialect::V03, Self::Task(task)) => v03::task(task),
            (Dialect::V03, Self::Message(message)) => v03::message(message),
        }
    }
}

pub fn task(dialect: Dialect, task: &Task) -> Json {
    match dialect {
        Dialect::V1 => Json::of(task),
        Dialect::V03 => v03::task(task),
    }
}

pub fn event(dialect: Dialect, event: &Event, task_id: &str, context_id: &str, last: bool) -> Json {
    match dialect {
        Dialect::V1 => event.to_v1(task_id, context_id),
        Dialect::V03 => v03::event(event, task_id, context_id, last),
    }
}

pub fn push_config(dialect: Dialect, config: &PushConfig) -> Json {
    match dialect {
        Dialect::V1 => Json::of(config),
        Dialect::V03 => v03::push_config(config),
    }
}
