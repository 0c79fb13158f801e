use std::sync::Arc;

use arbora_kernel::{Caller, Json};
use serde::{Deserialize, Serialize};

use crate::{Mark, Peer, Subset, Verb, Work};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Surface {
    Mcp,
    Rest,
    Cli,
    A2a,
    /// An agent's own tool call.
    Agent,
}

impl Surface {
    pub fn is_model_driven(self) -> bool {
        matches!(self, Self::Mcp | Self::Agent)
    }
}

/// One request, as any surface hands it over.
#[derive(Clone)]
pub struct Call {
    pub caller: Arc<Caller>,
    pub surface: Surface,
    /// An operation's id, or a fleet tool's.
    pub op: String,
    pub params: Json,
    /// The verb that carried the call, on a surface that has verbs.
    pub verb: Option<Verb>,
    pub idempotency_key: Option<String>,
    pub plan_ref: Option<String>,
    pub peer: Option<Arc<dyn Peer>>,
    /// The task that makes the call.
    pub work: Option<Arc<dyn Work>>,
    pub subset: Subset,
    /// Set if whatever chose the call had read untrusted content.
    pub mark: Option<Arc<Mark>>,
}

impl Call {
    pub fn new(caller: Arc<Caller>, surface: Surface, op: impl Into<String>, params: Json) -> Self {
        Self {
            caller,
            surface,
            op: op.into(),
            params,
            verb: None,
            idempotency_key: None,
            plan_ref: None,
            peer: None,
            work: None,
            subset: Subset::default(),
            mark: None,
        }
    }
}
