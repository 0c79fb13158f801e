use std::sync::Arc;

use arbora_durable::Lease;
use arbora_invoke::{KEY_LIFETIME, Mark, Surface, Verb};
use arbora_kernel::{Code, Error, Json, Timestamp, Warrant};
use serde::{Deserialize, Serialize};

use super::{Held, Hold};
use crate::{State, lineage::Lineage, model::is_default};

/// All that is stored of a task, other than its events.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Row {
    pub context_id: String,
    /// The context's.
    pub title: String,
    /// None for a single call.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub agent: Option<Arc<str>>,
    pub state: State,
    pub created_at: Timestamp,
    /// The time of its status.
    pub updated_at: Timestamp,
    /// The number of its last event. They count from one.
    pub events: u64,
    /// The number of the event that holds its status.
    pub status: u64,
    /// That event has a message. Otherwise the row says all that the event does.
    #[serde(default, skip_serializing_if = "is_default")]
    pub said: bool,
    /// The size of its events.
    pub bytes: usize,
    pub lease: Lease,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub metadata: Option<Json>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub checkpoint: Option<Json>,
    /// The ids of its push configs.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub pushes: Vec<String>,
    /// Set once it, or its context before it, has read untrusted content.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub mark: Option<Arc<Mark>>,
    /// Set if it was delegated.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub lineage: Option<Arc<Lineage>>,
    /// It may have children.
    #[serde(default, skip_serializing_if = "is_default")]
    pub delegated: bool,
    /// Gone once it has ended.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub open: Option<Open>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Open {
    /// The sender of its latest message.
    pub warrant: Warrant,
    pub client: Client,
    /// The number of the event that holds that message.
    pub message: u64,
    /// It stays through the next turn, whose call names the plan.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub held: Option<Box<Held>>,
}

/// What the task's calls carry over from the request that started it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Client {
    pub surface: Surface,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub verb: Option<Verb>,
    /// The caller's own key for a single call, so that the write runs once whether or not a task carries it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub key: Option<String>,
    /// The MCP capabilities with which it can answer a server's questions.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub capabilities: Option<Json>,
}

impl Client {
    pub fn on(surface: Surface) -> Self {
        Self { surface, verb: None, key: None, capabilities: None }
    }
}

impl Row {
    /// What it waits for now.
    pub fn held(&self) -> Option<&Held> {
        self.open.as_ref()?.held.as_deref().filter(|_| self.lease.spent)
    }

    pub fn hold(&self) -> Option<&Hold> {
        self.held().map(|held| &held.hold)
    }

    pub fn awaits_message(&self) -> bool {
        self.open.is_some() && self.lease.spent && self.held().is_none_or(|held| held.asked_after.is_some())
    }

    /// The task on this host that delegated to it.
    pub fn parent(&self) -> Option<&str> {
        self.lineage.as_ref()?.ancestors.last().map(String::as_str)
    }

    /// A task may not outlive the keys of its calls, or it could run one again.
    pub fn check_age(&self, now: Timestamp) -> Result<(), Error> {
        if now < self.created_at + KEY_LIFETIME {
            return Ok(());
        }
        Err(Error::new(Code::RunLimitExceeded, "the task did not end within seven days").with("limit", "age"))
    }
}
