//! What a task waits for.

use arbora_kernel::{Code, Error, Timestamp};
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Hold {
    /// A plan's reference, or a held item's.
    Approval(String),
    /// An uncertain effect's id.
    Settlement(String),
    /// A task that it delegated to waits, with the status in the event of this number.
    Child { task_id: String, status: u64 },
    /// This remote agent has asked a question.
    Answer(String),
}

impl Hold {
    pub(crate) fn of(error: &Error) -> Option<Self> {
        match error.code {
            Code::StepUpRequired => error.detail("plan_ref").map(Self::Approval),
            Code::Indeterminate => error.detail("effect_id").map(Self::Settlement),
            _ => None,
        }
    }

    /// As [`Pipeline::decisions`](arbora_invoke::Pipeline::decisions) names it.
    pub(crate) fn reference(&self) -> Option<&str> {
        match self {
            Self::Approval(reference) | Self::Settlement(reference) => Some(reference),
            Self::Child { task_id, .. } => Some(task_id),
            Self::Answer(_) => None,
        }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Held {
    /// The key of the call that waits.
    pub(crate) step: String,
    pub(crate) hold: Hold,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) until: Option<Timestamp>,
    /// Set if it passes on a question: any message after the one in the event of this number answers it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) asked_after: Option<u64>,
}

impl Held {
    /// Waits until a person has decided a held item.
    pub fn item(item_ref: &str) -> Box<Self> {
        Self { step: String::new(), hold: Hold::Approval(item_ref.into()), until: None, asked_after: None }
            .into()
    }
}
