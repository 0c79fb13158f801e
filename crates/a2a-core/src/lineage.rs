//! What a task inherits from whoever delegated to it. It only ever narrows.

use arbora_invoke::{Mark, Subset};
use arbora_kernel::{Code, Error, Json, Object};
use serde::{Deserialize, Serialize};

use crate::{Message, Settings};

/// The key of a message's metadata that holds its [`Delegation`].
pub const DELEGATION: &str = "arboraDelegation";

/// The most that a run may use. None is no bound.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Budget {
    // Protobuf peers send every number as a double.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max_steps: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max_tokens: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max_seconds: Option<f64>,
}

impl Budget {
    #[must_use]
    pub fn within(self, outer: Self) -> Self {
        let least = |own: Option<f64>, outer: Option<f64>| own.into_iter().chain(outer).reduce(f64::min);
        Self {
            max_steps: least(self.max_steps, outer.max_steps),
            max_tokens: least(self.max_tokens, outer.max_tokens),
            max_seconds: least(self.max_seconds, outer.max_seconds),
        }
    }
}

/// Travels with a delegated message, to other hosts too. Since it only narrows, any caller may send one.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Delegation {
    /// How many delegations led to it.
    pub depth: f64,
    /// Its sender had read untrusted content.
    pub marked: bool,
    pub budget: Budget,
}

impl Delegation {
    pub fn of(message: &Message) -> Result<Self, Error> {
        let given = message.metadata.as_ref().and_then(|metadata| Object::split(metadata).take(DELEGATION));
        let read = given.map_or(Some(Self::default()), |given| given.decode().ok());
        read.filter(|it| it.depth >= 0.0).ok_or_else(|| {
            Error::invalid(format!("{DELEGATION} holds a `depth`, whether it is `marked`, and a `budget`"))
        })
    }

    pub(crate) fn put(message: &mut Message, delegation: Json) {
        let metadata = message.metadata.as_ref().map(Object::split).unwrap_or_default();
        message.metadata = Some(metadata.with(DELEGATION, delegation).to_json());
    }

    pub(crate) fn check_depth(&self, settings: &Settings) -> Result<(), Error> {
        if self.depth <= settings.max_depth.into() {
            return Ok(());
        }
        let message = format!("a chain of delegations may be at most {} long", settings.max_depth);
        Err(Error::new(Code::RunLimitExceeded, message).with("limit", "max_depth"))
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Lineage {
    pub delegation: Delegation,
    /// Those on this host, from the first.
    pub ancestors: Vec<String>,
    /// What all of them may use.
    pub subset: Subset,
}

/// The mark that a message brings to its task.
pub(crate) fn mark_of(message: &Message, delegation: &Delegation, settings: &Settings) -> Option<Mark> {
    let has_file = message.parts.iter().any(|part| part.raw.is_some() || part.url.is_some());
    let (source, remedy) = match delegation.marked {
        true => {
            ("caller", "The agent that sent the message had read untrusted content; its own host says which.")
        }
        false if has_file && !settings.trusted_files => {
            ("file", "To trust the files in messages, set `trusted_files = true` under [tasks].")
        }
        false => return None,
    };
    Some(Mark {
        reference: format!("mark:{}", message.task_id),
        source: source.into(),
        remedy: remedy.into(),
    })
}
