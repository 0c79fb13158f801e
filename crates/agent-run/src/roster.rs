//! The declared agents and model profiles, and which profile a run gets.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use a2a_core::{Profile, Skill};
use admission::ProgramPolicy;
use arbora_invoke::ActionClass;
use arbora_kernel::{Caller, Code, Error};
use fleet_runtime::Globs;

use crate::{Model, input};

pub struct ModelProfile {
    /// Or why it cannot be used.
    pub model: Result<Arc<dyn Model>, String>,
    pub display_name: String,
    pub provider: String,
    pub context_tokens: u64,
    pub max_output_tokens: Option<u64>,
    /// Whose callers may use it, if not everyone's.
    pub tenants: Option<BTreeSet<String>>,
}

pub struct Declaration {
    pub description: String,
    pub instructions: String,
    /// It runs on the first, unless a caller prefers another.
    pub models: Vec<String>,
    pub tools: Globs,
    /// The model gets `find` and `act` even if each tool would fit as a function.
    pub discover: bool,
    pub max_steps: u32,
    pub max_tokens: u64,
    pub max_seconds: u64,
    pub summarize: bool,
    /// With any question, its answers are held.
    pub checklist: Vec<String>,
    /// The profile that answers the checklist, if not the run's own.
    pub critic: Option<String>,
    pub tenants: Option<BTreeSet<String>>,
}

impl Declaration {
    /// An agent with no tools, on the profile `default`.
    pub fn new(description: &str) -> Self {
        Self {
            description: description.into(),
            instructions: String::new(),
            models: vec!["default".into()],
            tools: Globs::default(),
            discover: false,
            max_steps: 32,
            max_tokens: 1_000_000,
            max_seconds: 1800,
            summarize: false,
            checklist: Vec::new(),
            critic: None,
            tenants: None,
        }
    }
}

/// What the embedded decider holds approvals to.
#[derive(Default)]
pub struct Thresholds {
    /// What a marked run may not do, even if a person approves.
    pub deny_marked: Vec<ActionClass>,
    pub programs: Option<ProgramPolicy>,
}

#[derive(Default)]
pub struct Roster {
    pub models: BTreeMap<String, ModelProfile>,
    pub agents: BTreeMap<String, Arc<Declaration>>,
    pub thresholds: Thresholds,
}

pub(crate) fn serves(tenants: &Option<BTreeSet<String>>, caller: &Caller) -> bool {
    tenants.as_ref().is_none_or(|tenants| tenants.contains(&caller.tenant))
}

impl Roster {
    /// What an agent's card says. With no model to run on, it claims nothing.
    pub fn profile(&self, name: &str) -> Option<Profile> {
        let agent = self.agents.get(name)?;
        let description = Some(agent.description.clone()).filter(|text| !text.is_empty());
        let description = description.unwrap_or_else(|| format!("The agent {name}."));
        let mut profile = Profile { description, tenants: agent.tenants.clone(), ..Profile::default() };
        if agent.models.iter().find_map(|model| self.models.get(model)).is_some_and(|own| own.model.is_ok()) {
            let description = profile.description.clone();
            profile.skills =
                vec![Skill { id: name.into(), name: name.into(), description, tags: vec!["agent".into()] }];
            (profile.input_modes, profile.output_modes) =
                (input::MODES.map(String::from).into(), vec!["text/plain".into()]);
        }
        Some(profile)
    }

    /// The agent's profiles that this caller may use, its default first.
    pub(crate) fn allowed<'a>(
        &'a self,
        agent: &'a Declaration,
        caller: &'a Caller,
    ) -> impl Iterator<Item = (&'a str, &'a ModelProfile)> {
        let declared = agent.models.iter().filter_map(|name| Some((name.as_str(), self.models.get(name)?)));
        declared.filter(|(_, profile)| serves(&profile.tenants, caller))
    }

    /// The preferred profile if the agent allows it, and else the agent's own.
    pub(crate) fn route<'a>(
        &'a self,
        agent: &'a Declaration,
        caller: &'a Caller,
        preferred: Option<&str>,
    ) -> Result<(&'a str, &'a ModelProfile), Error> {
        let chosen = self
            .allowed(agent, caller)
            .find(|(name, profile)| Some(*name) == preferred && profile.model.is_ok());
        chosen.or_else(|| self.allowed(agent, caller).next()).ok_or_else(|| {
            let name = agent.models.first().map_or("default", String::as_str);
            let message = format!(
                "this agent has no model: add [models.{name}], with its `url` and `model`, to arbora.toml. \
                 A message whose one part is the data {{op, params}} needs none"
            );
            Error::new(Code::ModelNotConfigured, message).with("profile", name)
        })
    }
}

impl ModelProfile {
    /// What a prompt may hold of a budget. The rest is for the answer.
    pub(crate) fn input_tokens(&self, budget: u64) -> u64 {
        budget - self.max_output_tokens.unwrap_or(budget / 4).min(budget / 2)
    }

    pub(crate) fn model(&self, name: &str) -> Result<Arc<dyn Model>, Error> {
        let unusable = |why| {
            Error::new(Code::ModelNotConfigured, format!("the model profile {name} cannot be used: {why}"))
        };
        self.model.clone().map_err(|why| unusable(why).with("profile", name))
    }
}
