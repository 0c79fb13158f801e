use std::{collections::BTreeMap, sync::Arc};

use a2a_core::READ;
use arbora_invoke::{Failure, Operation, Permit, Spec, Verb, async_trait};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Agents, Usage, roster::serves, usage};

pub struct List(pub Arc<Agents>);

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Filter {
    /// Only this agent's.
    agent: Option<String>,
}

#[derive(Serialize, JsonSchema)]
pub struct Listed {
    /// The name to prefer.
    profile: String,
    display_name: String,
    provider: String,
    context_tokens: u64,
    /// The agents that can run on it.
    agents: Vec<String>,
}

#[derive(Serialize, JsonSchema)]
pub struct Models {
    models: Vec<Listed>,
}

#[async_trait]
impl Operation for List {
    type Params = Filter;
    type Output = Models;
    const SPEC: Spec =
        Spec::read("models.list", Verb::Ask, "List the model profiles that you may prefer.").scope(READ);

    async fn run(&self, permit: Permit, filter: Filter) -> Result<Models, Failure> {
        let (roster, caller, mut models) = (self.0.roster.load(), permit.caller(), BTreeMap::new());
        let wanted = |name: &String| filter.agent.as_ref().is_none_or(|wanted| wanted == name);
        for (agent, declared) in
            roster.agents.iter().filter(|(name, agent)| wanted(name) && serves(&agent.tenants, caller))
        {
            for (name, profile) in
                roster.allowed(declared, caller).filter(|(_, profile)| profile.model.is_ok())
            {
                let listed = models.entry(name).or_insert_with(|| Listed {
                    profile: name.into(),
                    display_name: profile.display_name.clone(),
                    provider: profile.provider.clone(),
                    context_tokens: profile.context_tokens,
                    agents: Vec::new(),
                });
                listed.agents.push(agent.clone());
            }
        }
        Ok(Models { models: models.into_values().collect() })
    }
}

pub struct ReadUsage(pub Arc<Agents>);

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Period {
    /// Up to today. Thirty, if absent.
    #[schemars(range(min = 1, max = usage::KEPT_DAYS))]
    days: Option<u32>,
}

#[derive(Serialize, JsonSchema)]
pub struct Report {
    requests: u64,
    #[serde(flatten)]
    total: Usage,
    rows: Vec<usage::Row>,
}

#[async_trait]
impl Operation for ReadUsage {
    type Params = Period;
    type Output = Report;
    const SPEC: Spec = Spec::read(
        "usage.read",
        Verb::Ask,
        "Count your model requests and tokens by day. The owner sees everyone's.",
    )
    .scope("usage:read");

    async fn run(&self, permit: Permit, Period { days }: Period) -> Result<Report, Failure> {
        let caller = Some(&**permit.caller()).filter(|caller| !caller.is_owner());
        let (rows, mut total) =
            (usage::read(&self.0.base, caller, days.unwrap_or(30)).await?, Usage::default());
        rows.iter().for_each(|row| total += row.usage);
        Ok(Report { requests: rows.iter().map(|row| row.requests).sum(), total, rows })
    }
}
