use arbora_kernel::Effect;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{ActionClass, Exposure};

/// The MCP tool that carries an operation.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Verb {
    Find,
    Ask,
    Why,
    Write,
    Act,
    Manage,
}

impl Verb {
    pub const ALL: [Self; 6] = [Self::Find, Self::Ask, Self::Why, Self::Write, Self::Act, Self::Manage];

    pub fn as_str(self) -> &'static str {
        match self {
            Self::Find => "find",
            Self::Ask => "ask",
            Self::Why => "why",
            Self::Write => "write",
            Self::Act => "act",
            Self::Manage => "manage",
        }
    }

    /// The mildest verb that runs a fleet tool.
    pub fn for_tool(effect: Effect) -> Self {
        if effect == Effect::Read { Self::Ask } else { Self::Act }
    }
}

/// Who must agree before a call runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Confirm {
    None,
    /// The caller, by repeating the call with its plan's reference.
    Plan,
    /// A person.
    Approval,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Principals {
    Any,
    Human,
    /// For what concerns the whole host.
    LocalTenant,
}

/// Everything that the pipeline knows about an operation, other than its schemas.
#[derive(Clone, Copy, Debug, Serialize, JsonSchema)]
pub struct Spec {
    #[serde(rename = "op")]
    pub id: &'static str,
    pub verb: Verb,
    pub summary: &'static str,
    pub scope: Option<&'static str>,
    pub effect: Effect,
    pub confirm: Confirm,
    pub principals: Principals,
    /// Out of reach of any surface that a model drives. No policy keeps the owner from it.
    pub administrative: bool,
    /// It only leads to other resources, and the policy judges those. It is itself refused only by a rule that
    /// forbids it by name.
    pub carrier: bool,
    /// Its whole effect is one [`commit`](crate::Admitted::commit), so it needs no reservation and is never
    /// uncertain. It answers for its own idempotency key, and needs confirming only in a marked run.
    #[serde(skip)]
    pub atomic: bool,
    #[serde(skip)]
    pub exposure: Exposure,
}

impl Spec {
    pub const fn read(id: &'static str, verb: Verb, summary: &'static str) -> Self {
        Self {
            id,
            verb,
            summary,
            scope: None,
            effect: Effect::Read,
            confirm: Confirm::None,
            principals: Principals::Any,
            administrative: false,
            carrier: false,
            atomic: false,
            exposure: Exposure::of(Effect::Read, false, false),
        }
    }

    pub const fn write(id: &'static str, verb: Verb, summary: &'static str) -> Self {
        let (effect, exposure) = (Effect::Write, Exposure::of(Effect::Write, false, false));
        Self { effect, exposure, ..Self::read(id, verb, summary) }
    }

    pub const fn scope(self, scope: &'static str) -> Self {
        Self { scope: Some(scope), ..self }
    }

    pub const fn confirm(self, confirm: Confirm) -> Self {
        Self { confirm, ..self }
    }

    pub const fn administrative(self, principals: Principals) -> Self {
        Self { administrative: true, principals, ..self }
    }

    pub const fn atomic(self) -> Self {
        Self { atomic: true, ..self }
    }

    /// In a marked run, it needs approval as an action of this class. A write is a privileged call already.
    pub const fn class(self, class: ActionClass) -> Self {
        Self { exposure: Exposure { class: Some(class), ..self.exposure }, ..self }
    }

    /// Its results hold outsiders' text, and mark the run that reads them.
    pub const fn untrusted(self) -> Self {
        Self { exposure: Exposure { untrusted: true, ..self.exposure }, ..self }
    }

    pub const fn carrier(self) -> Self {
        Self { carrier: true, ..self }
    }
}
