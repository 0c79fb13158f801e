//! The port that says how a run is set up, and what it may use. Every threshold is the decider's.

use arbora_invoke::{Viewer, async_trait};
use arbora_kernel::{Digest, Error, Json, Kind, Timestamp};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Priority {
    Interactive,
    Standard,
    Background,
}

impl Priority {
    /// No caller can choose its own.
    pub fn of(kind: Kind) -> Self {
        match kind {
            Kind::Human => Self::Interactive,
            Kind::Agent => Self::Standard,
            Kind::Service => Self::Background,
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct HarnessQuestion {
    pub task_id: String,
    pub tenant: String,
    pub principal: String,
    /// The agent that routing chose.
    pub task_class: String,
    pub model_profile_ref: String,
    pub context_budget_tokens: u64,
    pub priority: Priority,
}

impl HarnessQuestion {
    pub fn digest(&self) -> Digest {
        Digest::of(Json::of(self).bytes())
    }
}

/// What happens to turns that no longer fit.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum ContextPolicy {
    DropOldest,
    Summarize,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct HarnessConfig {
    pub context_policy: ContextPolicy,
    /// The size of prompt at which summarizing starts. That policy needs it.
    pub summarize_threshold_tokens: Option<u64>,
    /// The most that one prompt may hold, which leaves the rest of the budget to the answer.
    pub input_tokens: u64,
    pub tool_result_tokens: u64,
    pub max_steps: u32,
    pub max_tokens: u64,
    pub max_seconds: u64,
}

/// All that a run may call.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum ActionSpace {
    /// These ids, each as a function of its own.
    Tools(Vec<String>),
    /// The ids that match these globs, through `find` and `act`.
    Discover(Vec<String>),
}

#[derive(Clone, Debug)]
pub struct Committed {
    pub record_id: String,
    /// [`HarnessQuestion::digest`] of the question that it answers.
    pub question: Digest,
    pub expires_at: Timestamp,
    pub harness_config: Option<HarnessConfig>,
    /// Absent if the tools could not be assembled whole, within the budget.
    pub action_space: Option<ActionSpace>,
}

#[derive(Clone, Debug)]
pub enum HarnessAnswer {
    Committed(Committed),
    /// `default` names what the decider would fall back on. It is recorded, and never applied.
    Abstained {
        record_id: String,
        default: String,
    },
}

#[async_trait]
pub trait Decider: Send + Sync + 'static {
    /// `viewer` is the run's caller, as an agent's calls will see it.
    async fn harness_config(
        &self,
        viewer: &Viewer,
        question: &HarnessQuestion,
    ) -> Result<HarnessAnswer, Error>;
}
