//! Version 0.3: the same objects under other names. They are translated at the edge, and never stored.

mod message;
mod push;

use arbora_kernel::{Json, Timestamp};
pub use message::{WireMessage, WirePart};
pub use push::{WirePush, push_config};
use serde::Serialize;

use crate::{Artifact, Event, Message, Status, Task};

#[derive(Serialize)]
struct WireStatus<'a> {
    state: &'static str,
    #[serde(skip_serializing_if = "Option::is_none")]
    message: Option<WireMessage<'a>>,
    #[serde(serialize_with = "arbora_kernel::microseconds")]
    timestamp: Timestamp,
}

impl<'a> From<&'a Status> for WireStatus<'a> {
    fn from(Status { state, message, timestamp }: &'a Status) -> Self {
        Self { state: state.as_str(), message: message.as_ref().map(Into::into), timestamp: *timestamp }
    }
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct WireArtifact<'a> {
    artifact_id: &'a str,
    #[serde(skip_serializing_if = "str::is_empty")]
    name: &'a str,
    #[serde(skip_serializing_if = "str::is_empty")]
    description: &'a str,
    parts: Vec<WirePart<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    metadata: &'a Option<Json>,
}

impl<'a> From<&'a Artifact> for WireArtifact<'a> {
    fn from(Artifact { artifact_id, name, description, parts, metadata }: &'a Artifact) -> Self {
        Self { artifact_id, name, description, parts: parts.iter().map(Into::into).collect(), metadata }
    }
}

#[derive(Serialize)]
#[serde(tag = "kind", rename_all = "kebab-case", rename_all_fields = "camelCase")]
enum Wire<'a> {
    Task {
        id: &'a str,
        context_id: &'a str,
        status: WireStatus<'a>,
        #[serde(skip_serializing_if = "Vec::is_empty")]
        artifacts: Vec<WireArtifact<'a>>,
        #[serde(skip_serializing_if = "Vec::is_empty")]
        history: Vec<WireMessage<'a>>,
        metadata: &'a Json,
    },
    StatusUpdate {
        task_id: &'a str,
        context_id: &'a str,
        status: WireStatus<'a>,
        r#final: bool,
    },
    ArtifactUpdate {
        task_id: &'a str,
        context_id: &'a str,
        artifact: WireArtifact<'a>,
        append: bool,
        last_chunk: bool,
    },
}

pub fn task(Task { id, context_id, status, artifacts, history, metadata, .. }: &Task) -> Json {
    Json::of(&Wire::Task {
        id,
        context_id,
        status: status.into(),
        artifacts: artifacts.iter().map(Into::into).collect(),
        history: history.iter().map(Into::into).collect(),
        metadata,
    })
}

pub fn message(message: &Message) -> Json {
    Json::of(&WireMessage::from(message))
}

/// `last` says that the stream ends with this event.
pub fn event(event: &Event, task_id: &str, context_id: &str, last: bool) -> Json {
    Json::of(&match event {
        Event::Status(status) => {
            Wire::StatusUpdate { task_id, context_id, status: status.into(), r#final: last }
        }
        Event::Artifact(chunk) => Wire::ArtifactUpdate {
            task_id,
            context_id,
            artifact: (&chunk.artifact).into(),
            append: chunk.append,
            last_chunk: chunk.last_chunk,
        },
    })
}

#[cfg(test)]
mod tests;
