//! Admits a run on one whole, fresh answer of the decider, and seals that answer for whoever executes it.

use arbora_durable::Base;
use arbora_invoke::Viewer;
use arbora_kernel::{Caller, Code, Error};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    ActionSpace, Ceiling, ContextPolicy, Decider, HarnessAnswer, HarnessConfig, HarnessQuestion, Priority,
};

const PURPOSE: &str = "run-envelope";
const QUESTION: &str = "Decider.HarnessConfig";

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
pub enum Reason {
    ContextBudgetMissing,
    HarnessConfigUnavailable,
    HarnessConfigAbstained,
    EgAssembleUnavailable,
    EnvelopeLacksHarnessConfig,
    EnvelopeLacksAllowedToolSubset,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Refusal {
    pub reason: Reason,
    /// The step or the decision record that refused.
    pub provenance: String,
    why: &'static str,
}

impl From<Refusal> for Error {
    fn from(Refusal { reason, provenance, why }: Refusal) -> Self {
        let error = Self::new(Code::AdmissionRefused, format!("the run was not admitted: {why}"));
        let retryable = reason == Reason::HarnessConfigUnavailable;
        Self { retryable, ..error }.with("reason", reason).with("provenance", provenance)
    }
}

fn refuse<T>(reason: Reason, provenance: impl Into<String>, why: &'static str) -> Result<T, Refusal> {
    Err(Refusal { reason, provenance: provenance.into(), why })
}

/// What routing chose. Only the budget and the ceiling can come from the caller, and they only narrow.
pub struct Routed<'a> {
    pub task_id: &'a str,
    pub task_class: &'a str,
    pub model_profile_ref: &'a str,
    pub context_budget_tokens: Option<u64>,
    pub ceiling: Ceiling,
}

/// An admitted run.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Admission {
    #[serde(flatten)]
    pub question: HarnessQuestion,
    pub harness_config: HarnessConfig,
    pub allowed_tool_subset: ActionSpace,
    /// The decider's record.
    pub provenance: String,
}

impl Admission {
    /// Asks the decider once.
    pub async fn decide(
        base: &Base,
        decider: &dyn Decider,
        viewer: &Viewer,
        routed: Routed<'_>,
    ) -> Result<Self, Refusal> {
        let Some(context_budget_tokens) = routed.context_budget_tokens.filter(|tokens| *tokens > 0) else {
            return refuse(
                Reason::ContextBudgetMissing,
                "admission",
                "the context budget must be at least one token",
            );
        };
        let question = HarnessQuestion {
            task_id: routed.task_id.into(),
            tenant: viewer.caller.tenant.clone(),
            principal: viewer.caller.principal.clone(),
            task_class: routed.task_class.into(),
            model_profile_ref: routed.model_profile_ref.into(),
            context_budget_tokens,
            priority: Priority::of(viewer.caller.kind),
            ceiling: routed.ceiling,
        };
        let answer = match decider.harness_config(viewer, &question).await {
            Ok(HarnessAnswer::Committed(answer)) => answer,
            Ok(HarnessAnswer::Abstained { record_id, default }) => {
                let provenance = format!("{QUESTION} {record_id}, default {default}");
                return refuse(Reason::HarnessConfigAbstained, provenance, "the decider abstained");
            }
            Err(error) => {
                let provenance = format!("{QUESTION} {}", error.code);
                return refuse(Reason::HarnessConfigUnavailable, provenance, "the decider gave no answer");
            }
        };
        let record = format!("{QUESTION} {}", answer.record_id);
        if answer.question != question.digest() || answer.expires_at <= base.clock.now() {
            return refuse(Reason::HarnessConfigUnavailable, record, "the decider's answer is stale");
        }
        let is_whole = |config: &HarnessConfig| {
            !answer.record_id.is_empty()
                && config.input_tokens <= context_budget_tokens
                && (config.context_policy != ContextPolicy::Summarize
                    || config.summarize_threshold_tokens.is_some())
        };
        let Some(harness_config) = answer.harness_config.filter(is_whole) else {
            return refuse(Reason::HarnessConfigUnavailable, record, "the decider's answer is incomplete");
        };
        let Some(allowed_tool_subset) = answer.action_space else {
            return refuse(Reason::EgAssembleUnavailable, record, "no set of tools fits the context budget");
        };
        let harness_config = question.ceiling.lower(harness_config);
        Ok(Self { question, harness_config, allowed_tool_subset, provenance: answer.record_id })
    }

    /// For an executor that cannot offer every admitted tool: it must not start with fewer.
    pub fn unassembled(&self) -> Refusal {
        let provenance = format!("{QUESTION} {}", self.provenance);
        Refusal {
            reason: Reason::EgAssembleUnavailable,
            provenance,
            why: "one of its tools cannot be offered",
        }
    }

    pub fn seal(&self, base: &Base) -> String {
        base.key.seal(PURPOSE, self)
    }

    /// Only an envelope that this host sealed for this task and this caller opens.
    pub fn open(base: &Base, envelope: &str, task_id: &str, caller: &Caller) -> Result<Self, Refusal> {
        let sealed = base.key.open::<serde_json::Value>(PURPOSE, envelope).filter(|sealed| {
            sealed["task_id"] == task_id
                && sealed["tenant"] == caller.tenant
                && sealed["principal"] == caller.principal
        });
        let Some(sealed) = sealed.filter(|sealed| !sealed["allowed_tool_subset"].is_null()) else {
            return refuse(
                Reason::EnvelopeLacksAllowedToolSubset,
                "envelope",
                "it has no signed set of tools",
            );
        };
        serde_json::from_value(sealed).or_else(|_| {
            refuse(Reason::EnvelopeLacksHarnessConfig, "envelope", "it has no signed configuration")
        })
    }
}
