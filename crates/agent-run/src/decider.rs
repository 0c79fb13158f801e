//! The decider that needs no engine: it works from the agent's declaration, the catalog and the policy.

use std::{sync::Arc, time::Duration};

use a2a_core::Tasks;
use admission::{
    ActionAnswer, ActionQuestion, ActionSpace, Committed, ContextPolicy, Decider, HarnessAnswer,
    HarnessConfig, HarnessQuestion, Item, ItemAnswer, ItemKind, ItemOutcome, Verdict,
};
use arbora_durable::Base;
use arbora_invoke::{Registry, Viewer, async_trait};
use arbora_kernel::{Digest, Error, Json};
use fleet_runtime::Fleet;
use serde::Serialize;

use crate::{
    Declaration, Function, Roster,
    context::{function_tokens, tokens},
    tools::{self, DISCOVERY},
};

/// What servers take in one request.
const MOST_FUNCTIONS: usize = 128;
const FRESH: Duration = Duration::from_mins(1);

pub struct EmbeddedDecider {
    pub base: Base,
    pub roster: Arc<Roster>,
    pub fleet: Arc<Fleet>,
    pub tasks: std::sync::Weak<Tasks>,
}

impl EmbeddedDecider {
    /// Every declared tool that the caller may see, if they can all be named now.
    async fn each_tool(
        &self,
        viewer: &Viewer,
        agent: &Declaration,
    ) -> Result<Option<(Vec<String>, Vec<Function>)>, Error> {
        let pipeline =
            self.tasks.upgrade().ok_or_else(|| Error::unavailable("the host is stopping"))?.pipeline();
        let mut all = Vec::new();
        for op in pipeline.registry().iter() {
            let id = op.spec.id;
            if agent.tools.matches(id)
                && tools::is_open_to_runs(id)
                && id != Registry::TOOL_CALL
                && viewer.may_use(op)?
            {
                all.push((id.to_owned(), tools::of_op(op)));
            }
        }
        let fleet = self.fleet.model_tools(viewer, &agent.tools).await?;
        let Some(fleet) = fleet.filter(|fleet| all.len() + fleet.len() <= MOST_FUNCTIONS) else {
            return Ok(None);
        };
        all.extend(fleet.iter().map(|tool| (tool.id().to_owned(), tools::of_tool(tool))));
        Ok(Some(all.into_iter().unzip()))
    }

    /// Tools get at most half of `room`. Those that cannot all be offered are found instead, so none is left out.
    async fn action_space(
        &self,
        viewer: &Viewer,
        agent: &Declaration,
        room: u64,
    ) -> Result<Option<ActionSpace>, Error> {
        if !agent.discover
            && let Some((ids, functions)) = self.each_tool(viewer, agent).await?
            && function_tokens(&functions) <= room / 2
        {
            return Ok(Some(ActionSpace::Tools(ids)));
        }
        let fits = function_tokens(&tools::find_and_act()) + tokens(DISCOVERY) < room;
        Ok(fits.then(|| ActionSpace::Discover(agent.tools.patterns().map(Into::into).collect())))
    }
}

#[async_trait]
impl Decider for EmbeddedDecider {
    async fn harness_config(
        &self,
        viewer: &Viewer,
        question: &HarnessQuestion,
    ) -> Result<HarnessAnswer, Error> {
        let (agent, model) = (
            self.roster.agents.get(&question.task_class),
            self.roster.models.get(&question.model_profile_ref),
        );
        let (Some(agent), Some(model)) = (agent, model) else {
            return Ok(HarnessAnswer::Abstained { record_id: record(question), default: "refuse".into() });
        };
        let input_tokens = model.input_tokens(question.context_budget_tokens);
        let harness_config = HarnessConfig {
            context_policy: if agent.summarize {
                ContextPolicy::Summarize
            } else {
                ContextPolicy::DropOldest
            },
            summarize_threshold_tokens: agent.summarize.then_some(input_tokens),
            input_tokens,
            tool_result_tokens: input_tokens / 3,
            max_steps: agent.max_steps,
            max_tokens: agent.max_tokens,
            max_seconds: agent.max_seconds,
        };
        let room = input_tokens.saturating_sub(tokens(&agent.instructions));
        let action_space = match question.ceiling.max_steps {
            // It could never read a call's result.
            Some(..2) => Some(ActionSpace::Tools(Vec::new())),
            _ => self.action_space(viewer, agent, room).await?,
        };
        Ok(HarnessAnswer::Committed(Committed {
            record_id: record(&(question, &harness_config, &action_space, viewer.policy_digest())),
            question: question.digest(),
            expires_at: self.base.clock.after(FRESH),
            harness_config: Some(harness_config),
            action_space,
        }))
    }

    /// It has no evidence but the person's approval, so it admits whatever the configuration does not rule out.
    async fn tool_action(&self, question: &ActionQuestion) -> Result<ActionAnswer, Error> {
        let is_denied = self.roster.thresholds.deny_marked.contains(&question.action_class);
        let verdict = if is_denied { Verdict::Deny } else { Verdict::Admit };
        let decision_ref =
            record(&(&question.pending_call_id, question.params_digest, &question.approver, verdict));
        Ok(ActionAnswer::Decided { verdict, decision_ref })
    }

    /// An output stands or falls with its latest critique. A program is left to the thresholds.
    async fn held_item(&self, item: &Item, content: &Json) -> Result<ItemAnswer, Error> {
        let content_digest = Digest::of(content.bytes());
        let critique = item.verifications.iter().rfind(|it| it.content_digest == content_digest);
        let critique = critique.filter(|it| it.answers.len() == item.checklist.len());
        let outcome = match (item.item_kind, critique) {
            (ItemKind::StoredRunProgram, _) => ItemOutcome::Admitted,
            (_, None) => ItemOutcome::Abstained,
            (_, Some(critique)) if critique.passed => ItemOutcome::Admitted,
            (_, Some(_)) => ItemOutcome::Rejected,
        };
        let verification_ref = critique.map(|critique| critique.verification_ref.clone());
        let verdict_ref = record(&(&item.item_ref, content_digest, &verification_ref, outcome));
        Ok(ItemAnswer {
            outcome,
            verdict_ref,
            content_digest,
            verification_ref,
            policy: self.roster.thresholds.programs,
        })
    }
}

/// Names a decision by what it rests on.
fn record(grounds: &impl Serialize) -> String {
    format!("embedded:{}", Digest::of(Json::of(grounds).bytes()))
}
