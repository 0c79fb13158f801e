//! The decider that needs no engine: it works from the agent's declaration, the catalog and the policy.

use std::{sync::Arc, time::Duration};

use a2a_core::Tasks;
use admission::{
    ActionSpace, Committed, ContextPolicy, Decider, HarnessAnswer, HarnessConfig, HarnessQuestion,
};
use arbora_durable::Base;
use arbora_invoke::{Registry, Viewer, async_trait};
use arbora_kernel::{Digest, Error, Json};
use fleet_runtime::Fleet;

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
            return Ok(HarnessAnswer::Abstained {
                record_id: format!("embedded:{}", question.digest()),
                default: "refuse".into(),
            });
        };
        let budget = question.context_budget_tokens;
        let input_tokens = budget - model.max_output_tokens.unwrap_or(budget / 4).min(budget / 2);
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
        let action_space = self
            .action_space(viewer, agent, input_tokens.saturating_sub(tokens(&agent.instructions)))
            .await?;
        let record =
            Digest::of(Json::of(&(question, &harness_config, &action_space, viewer.policy_digest())).bytes());
        Ok(HarnessAnswer::Committed(Committed {
            record_id: format!("embedded:{record}"),
            question: question.digest(),
            expires_at: self.base.clock.after(FRESH),
            harness_config: Some(harness_config),
            action_space,
        }))
    }
}
