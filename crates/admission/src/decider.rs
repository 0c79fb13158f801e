//! The port that says how a run is set up, what it may use, and what is admitted of it. Every threshold is the decider's.

use arbora_invoke::{ActionClass, Mark, Viewer, async_trait};
use arbora_kernel::{Digest, Error, Json, Kind, Timestamp};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::Item;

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
    /// What the run that delegates has left. The host holds any answer to it.
    #[serde(default, skip_serializing_if = "Ceiling::is_none")]
    pub ceiling: Ceiling,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Ceiling {
    pub max_steps: Option<u32>,
    pub max_tokens: Option<u64>,
    pub max_seconds: Option<u64>,
}

impl Ceiling {
    fn is_none(&self) -> bool {
        *self == Self::default()
    }

    pub(crate) fn lower(&self, config: HarnessConfig) -> HarnessConfig {
        HarnessConfig {
            max_steps: config.max_steps.min(self.max_steps.unwrap_or(u32::MAX)),
            max_tokens: config.max_tokens.min(self.max_tokens.unwrap_or(u64::MAX)),
            max_seconds: config.max_seconds.min(self.max_seconds.unwrap_or(u64::MAX)),
            ..config
        }
    }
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

/// A marked run's call, which a person has approved.
#[derive(Clone, Debug, Serialize)]
pub struct ActionQuestion {
    pub tenant: String,
    pub principal: String,
    pub approver: String,
    pub task_id: Option<String>,
    pub pending_call_id: Option<String>,
    pub op: String,
    pub params: Json,
    pub params_digest: Digest,
    pub action_class: ActionClass,
    pub trust_mark: Mark,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Verdict {
    Admit,
    Deny,
}

#[derive(Clone, Debug)]
pub enum ActionAnswer {
    Decided {
        verdict: Verdict,
        decision_ref: String,
    },
    Abstained {
        decision_ref: String,
    },
    /// The call is denied, by the default `deny_without_verdict`.
    NoVerdict,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum ItemOutcome {
    Admitted,
    Rejected,
    Abstained,
}

#[derive(Clone, Copy, Debug)]
pub struct ProgramPolicy {
    /// By verifiers other than the program's compiler.
    pub required_passes: u32,
    pub retire_after_failures: u32,
}

#[derive(Clone, Debug)]
pub struct ItemAnswer {
    pub outcome: ItemOutcome,
    pub verdict_ref: String,
    /// Of the content that was judged.
    pub content_digest: Digest,
    /// The critique that an output's verdict rests on.
    pub verification_ref: Option<String>,
    /// No program is admitted without one.
    pub policy: Option<ProgramPolicy>,
}

#[async_trait]
pub trait Decider: Send + Sync + 'static {
    /// `viewer` is the run's caller, as an agent's calls will see it.
    async fn harness_config(
        &self,
        viewer: &Viewer,
        question: &HarnessQuestion,
    ) -> Result<HarnessAnswer, Error>;

    async fn tool_action(&self, question: &ActionQuestion) -> Result<ActionAnswer, Error>;

    /// It is asked once a person has admitted the item.
    async fn held_item(&self, item: &Item, content: &Json) -> Result<ItemAnswer, Error>;
}
