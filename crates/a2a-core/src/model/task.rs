use arbora_kernel::{Json, Object, Timestamp, microseconds};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Message, Part, Role, is_default};

/// Declares each state once, with its names in versions 1.0 and 0.3. Either name is read.
macro_rules! states {
    ($($state:ident $long:literal $short:literal,)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
        pub enum State {
            $(#[serde(rename = $long, alias = $short)] $state,)*
        }

        impl State {
            pub const ALL: &[Self] = &[$(Self::$state),*];

            /// The name that version 0.3 and Arbora's operations use.
            pub fn as_str(self) -> &'static str {
                match self { $(Self::$state => $short,)* }
            }
        }

        impl JsonSchema for State {
            fn schema_name() -> std::borrow::Cow<'static, str> {
                "State".into()
            }

            fn json_schema(_: &mut schemars::SchemaGenerator) -> schemars::Schema {
                schemars::json_schema!({"enum": [$($short,)* $($long),*]})
            }
        }
    };
}

states! {
    Submitted "TASK_STATE_SUBMITTED" "submitted",
    Working "TASK_STATE_WORKING" "working",
    InputRequired "TASK_STATE_INPUT_REQUIRED" "input-required",
    AuthRequired "TASK_STATE_AUTH_REQUIRED" "auth-required",
    Completed "TASK_STATE_COMPLETED" "completed",
    Failed "TASK_STATE_FAILED" "failed",
    Canceled "TASK_STATE_CANCELED" "canceled",
    Rejected "TASK_STATE_REJECTED" "rejected",
}

impl State {
    /// It never changes again.
    pub fn is_final(self) -> bool {
        matches!(self, Self::Completed | Self::Failed | Self::Canceled | Self::Rejected)
    }

    /// It goes on with no help from outside.
    pub fn is_active(self) -> bool {
        matches!(self, Self::Submitted | Self::Working)
    }

    /// The task state machine.
    pub fn leads_to(self, next: Self) -> bool {
        !self.is_final() && next != Self::Submitted && (self.is_active() || next != Self::Completed)
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Status {
    pub state: State,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub message: Option<Message>,
    #[schemars(with = "String")]
    #[serde(serialize_with = "microseconds")]
    pub timestamp: Timestamp,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Artifact {
    pub artifact_id: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub name: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub description: String,
    pub parts: Vec<Part>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub metadata: Option<Json>,
}

impl Artifact {
    pub fn new(artifact_id: impl Into<String>, parts: Vec<Part>) -> Self {
        Self { artifact_id: artifact_id.into(), parts, ..Self::default() }
    }

    /// Its text parts, joined.
    pub fn text(&self) -> String {
        self.parts.iter().filter_map(|part| part.text.as_deref()).collect()
    }

    /// Text that continues text of the same kind becomes one part with it.
    fn extend(&mut self, parts: Vec<Part>) {
        for part in parts {
            match (self.parts.last_mut(), &part.text) {
                (Some(Part { text: Some(text), metadata, filename, media_type, .. }), Some(more))
                    if (&*metadata, &*filename, &*media_type)
                        == (&part.metadata, &part.filename, &part.media_type) =>
                {
                    text.push_str(more);
                }
                _ => self.parts.push(part),
            }
        }
    }
}

impl From<Artifact> for Chunk {
    /// The whole artifact at once.
    fn from(artifact: Artifact) -> Self {
        Self { artifact, append: false, last_chunk: true }
    }
}

/// An artifact, or more of one. Without `append` it replaces any artifact of its id.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Chunk {
    pub artifact: Artifact,
    #[serde(default, skip_serializing_if = "is_default")]
    pub append: bool,
    #[serde(default, skip_serializing_if = "is_default")]
    pub last_chunk: bool,
}

/// One entry of a task's ledger. A caller's message is part of the status that it caused.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum Event {
    Status(Status),
    Artifact(Chunk),
}

impl Event {
    /// As a stream or a push carries it: `{"statusUpdate": …}` or `{"artifactUpdate": …}`.
    pub fn to_v1(&self, task_id: &str, context_id: &str) -> Json {
        #[derive(Serialize)]
        #[serde(rename_all = "camelCase")]
        struct Update<'a> {
            task_id: &'a str,
            context_id: &'a str,
            #[serde(skip_serializing_if = "Option::is_none")]
            status: Option<&'a Status>,
            #[serde(flatten)]
            chunk: Option<&'a Chunk>,
        }

        let (name, status, chunk) = match self {
            Self::Status(status) => ("statusUpdate", Some(status), None),
            Self::Artifact(chunk) => ("artifactUpdate", None, Some(chunk)),
        };
        Object::new().with(name, Json::of(&Update { task_id, context_id, status, chunk })).to_json()
    }
}

/// What a task's events add up to.
#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Task {
    pub id: String,
    pub context_id: String,
    /// A2A has no place for it.
    #[serde(skip)]
    pub created_at: Timestamp,
    pub status: Status,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub artifacts: Vec<Artifact>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub history: Vec<Message>,
    /// An object.
    pub metadata: Json,
}

impl Task {
    pub fn apply(&mut self, event: Event) {
        match event {
            Event::Status(Status { state, message, timestamp }) => {
                let own = message.as_ref().filter(|message| message.role == Role::Agent).cloned();
                self.status = Status { state, message: own, timestamp };
                self.history.extend(message);
            }
            Event::Artifact(Chunk { artifact, append, .. }) => {
                match self.artifacts.iter_mut().rfind(|known| known.artifact_id == artifact.artifact_id) {
                    Some(known) if append => known.extend(artifact.parts),
                    Some(known) => *known = artifact,
                    None => self.artifacts.push(artifact),
                }
            }
        }
    }

    /// The answer of a completed task, which is its last artifact; or else what its status says.
    pub fn text(&self) -> String {
        let answer =
            self.artifacts.last().filter(|_| self.status.state == State::Completed).map(Artifact::text);
        answer.or_else(|| self.status.message.as_ref().map(Message::text)).unwrap_or_default()
    }

    /// The value of its status's data part `{name: value}`.
    pub fn notice(&self, name: &str) -> Option<Json> {
        let parts = &self.status.message.as_ref()?.parts;
        parts.iter().find_map(|part| Object::split(part.data.as_ref()?).remove(name))
    }

    /// Keeps the latest `length` messages, or all.
    #[must_use]
    pub fn with_history(mut self, length: Option<usize>) -> Self {
        self.history.drain(..length.map_or(0, |length| self.history.len().saturating_sub(length)));
        self
    }
}
