//! What a run has read, and what it may then do only with a person's approval.

use arbora_kernel::Effect;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// How a call could do harm, if untrusted text chose it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum ActionClass {
    /// Its arguments may leave for the outside world.
    Egress,
    /// It changes something.
    PrivilegedCall,
    /// It gives work to another agent.
    Delegation,
}

impl ActionClass {
    pub const ALL: [Self; 3] = [Self::Egress, Self::PrivilegedCall, Self::Delegation];

    pub fn as_str(self) -> &'static str {
        match self {
            Self::Egress => "egress",
            Self::PrivilegedCall => "privileged_call",
            Self::Delegation => "delegation",
        }
    }
}

/// How a target touches the world outside a run.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Exposure {
    /// None if a marked run may call it freely.
    pub class: Option<ActionClass>,
    /// Its answers mark the run that reads them.
    pub untrusted: bool,
}

impl Exposure {
    pub const fn of(effect: Effect, open_world: bool, untrusted: bool) -> Self {
        let class = match effect {
            Effect::Read if open_world => Some(ActionClass::Egress),
            Effect::Read => None,
            Effect::Write | Effect::Destructive => Some(ActionClass::PrivilegedCall),
        };
        Self { class, untrusted }
    }
}

/// Says that a run has read untrusted content. It is never taken back.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Mark {
    #[serde(rename = "ref")]
    pub reference: String,
    /// The first such source: a tool's id, a server's name, `file` or `caller`.
    pub source: String,
    /// How to have the configuration trust that source.
    pub remedy: String,
}
