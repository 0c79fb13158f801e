//! The declared agents as agents of tasks: routing and admission first, and then the run.

use std::{
    collections::BTreeMap,
    sync::{Arc, Weak},
};

use a2a_core::{
    Agent, BUDGET, Budget, Delegation, Intake, Ledger, Message, PROFILE, Profile, RUN, Run, Stop, Tasks,
};
use admission::{Admission, Approvals, Ceiling, Decider, Routed};
use arbora_durable::Base;
use arbora_invoke::{Surface, Viewer, async_trait};
use arbora_kernel::{Caller, Code, Error, Json, Object, store::StoreError, text::shorten};
use arc_swap::ArcSwap;
use fleet_runtime::{Fleet, exposed_name};
use serde::{Deserialize, Serialize};

use crate::{
    Declaration, Roster, Usage,
    context::{Memory, function_tokens, input_tokens, turn_tokens},
    decider::EmbeddedDecider,
    input,
    roster::serves,
    runner::{Runner, Setup},
    tools::{DISCOVERY, Toolset},
    usage,
};

const COLLEAGUES: &str = "You can give work to these agents, by name:";

/// What a run stores besides its events.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Checkpoint {
    /// The sealed [`Admission`].
    pub envelope: String,
    /// How often the model has answered.
    pub steps: u32,
    pub usage: Usage,
    /// Waits for a person, and time with no host, do not count.
    pub worked_ms: u64,
    /// Absent until its first turn has read its context.
    pub memory: Option<Memory>,
    /// The agent's when the run started, so that no reload lets its output out.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub checklist: Vec<String>,
    /// The item that holds its answer.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub held: Option<String>,
}

type Declared = BTreeMap<Arc<str>, Arc<dyn Agent>>;

/// The agents that a model drives.
pub struct Agents {
    pub(crate) base: Base,
    pub(crate) roster: ArcSwap<Roster>,
    pub(crate) approvals: Arc<Approvals>,
    fleet: Arc<Fleet>,
    tasks: Weak<Tasks>,
}

impl Agents {
    pub fn new(base: Base, fleet: Arc<Fleet>, tasks: &Arc<Tasks>, approvals: Arc<Approvals>) -> Arc<Self> {
        Arc::new(Self { base, roster: ArcSwap::default(), approvals, fleet, tasks: Arc::downgrade(tasks) })
    }

    /// Gives the roster's agents, for [`a2a_core::Settings`], and the decider, for [`admission::Settings`].
    /// `decider` wraps or replaces the embedded one.
    pub fn configure(
        self: &Arc<Self>,
        roster: Roster,
        decider: impl FnOnce(Arc<dyn Decider>) -> Arc<dyn Decider>,
    ) -> (Declared, Arc<dyn Decider>) {
        let (roster, base, fleet, tasks) =
            (Arc::new(roster), self.base.clone(), self.fleet.clone(), self.tasks.clone());
        let decider = decider(Arc::new(EmbeddedDecider { base, roster: roster.clone(), fleet, tasks }));
        self.roster.store(roster.clone());
        let agent = |(name, declared): (&String, &Arc<Declaration>)| {
            let (agents, roster, decider) = (self.clone(), roster.clone(), decider.clone());
            let agent =
                ModelAgent { agents, roster, decider, name: name.clone(), declared: declared.clone() };
            (name.as_str().into(), Arc::new(agent) as Arc<dyn Agent>)
        };
        (roster.agents.iter().map(agent).collect(), decider)
    }

    /// Deletes old records of usage.
    pub async fn tidy(&self) -> Result<(), StoreError> {
        usage::tidy(&self.base).await
    }

    pub(crate) fn tasks(&self) -> Result<Arc<Tasks>, Error> {
        self.tasks.upgrade().ok_or_else(|| Error::unavailable("the host is stopping"))
    }

    /// None if the task is no run of these agents.
    pub(crate) fn checkpoint(ledger: &Ledger) -> Option<Checkpoint> {
        ledger.checkpoint()?.decode().ok()
    }

    pub(crate) fn admission(
        &self,
        ledger: &Ledger,
        caller: &Caller,
    ) -> Result<(Checkpoint, Admission), Error> {
        let checkpoint = Self::checkpoint(ledger);
        let checkpoint =
            checkpoint.ok_or_else(|| Error::new(Code::NotFound, "this task is no run of a model"))?;
        let admission = Admission::open(&self.base, &checkpoint.envelope, ledger.id(), caller)?;
        Ok((checkpoint, admission))
    }
}

struct ModelAgent {
    agents: Arc<Agents>,
    roster: Arc<Roster>,
    decider: Arc<dyn Decider>,
    name: String,
    declared: Arc<Declaration>,
}

impl ModelAgent {
    fn setup(&self, viewer: &Viewer, admission: Admission) -> Result<Setup, Error> {
        let name = &admission.question.model_profile_ref;
        let profile =
            self.roster.allowed(&self.declared, &viewer.caller).find(|(allowed, _)| allowed == name);
        let gone = || {
            Error::new(Code::ModelNotConfigured, format!("the agent no longer has the model profile {name}"))
        };
        let (model, tasks) = (profile.ok_or_else(gone)?.1.model(name)?, self.agents.tasks()?);
        let tools = Toolset::new(
            &admission.allowed_tool_subset,
            viewer,
            tasks.pipeline().registry(),
            &self.agents.fleet,
        )?;
        let guide = match tools.functions.iter().any(|function| function.name == exposed_name(RUN)) {
            true => tasks
                .profiles_for(&viewer.caller)
                .iter()
                .fold(COLLEAGUES.to_owned(), |text, (name, profile)| {
                    format!("{text}\n- {name}: {}", shorten(&profile.description, 200))
                }),
            false => if tools.is_discovering() { DISCOVERY } else { "" }.into(),
        };
        let told = [self.declared.instructions.trim(), &guide];
        let critic = self.declared.critic.as_ref().unwrap_or(name);
        let critic = self
            .roster
            .models
            .get(critic)
            .filter(|profile| serves(&profile.tenants, &viewer.caller))
            .and_then(|profile| Some((critic.clone(), profile.model.clone().ok()?)));
        let system = Some(told.join("\n\n").trim().to_owned())
            .filter(|text| !text.is_empty())
            .map(crate::Turn::System);
        let fixed = system.as_ref().map_or(0, turn_tokens) + function_tokens(&tools.functions);
        Ok(Setup { model, critic, tools, system, fixed, admission })
    }
}

#[async_trait]
impl Agent for ModelAgent {
    fn profile(&self) -> Profile {
        self.roster.profile(&self.name).unwrap_or_default()
    }

    async fn accept(&self, viewer: &Viewer, message: &Message) -> Result<Intake, Error> {
        let (mut viewer, wishes) =
            (viewer.clone(), message.metadata.as_ref().map(Object::split).unwrap_or_default());
        viewer.surface = Surface::Agent;
        let preferred = wishes.string(PROFILE);
        let (name, profile) = self.roster.route(&self.declared, &viewer.caller, preferred.as_deref())?;
        let (_, request) = (profile.model(name)?, input::of(message)?);
        // Protobuf peers send every number as a double.
        let asked = wishes.get(BUDGET).map(|tokens| tokens.decode::<f64>().ok().map(|tokens| tokens as u64));
        let budget = asked.unwrap_or(Some(u64::MAX)).map(|tokens| tokens.min(profile.context_tokens));
        let Budget { max_steps, max_tokens, max_seconds } = Delegation::of(message)?.budget;
        let [max_tokens, max_seconds] = [max_tokens, max_seconds].map(|most| most.map(|most| most as u64));
        let routed = Routed {
            ceiling: Ceiling { max_steps: max_steps.map(|most| most as u32), max_tokens, max_seconds },
            task_id: &message.task_id,
            task_class: &self.name,
            model_profile_ref: name,
            context_budget_tokens: budget,
        };
        let admission = Admission::decide(&self.agents.base, &*self.decider, &viewer, routed).await?;
        let envelope = admission.seal(&self.agents.base);
        let setup = self.setup(&viewer, admission)?;
        if !setup.tools.is_whole() {
            return Err(setup.admission.unassembled().into());
        }
        // The rest is for the run's steps.
        let (needed, room) = (input_tokens(&request), setup.room() * 3 / 4);
        if needed > room {
            let message =
                format!("the message needs about {needed} tokens, and the context budget leaves {room}");
            return Err(Error::new(Code::PayloadTooLarge, message).with("limit_tokens", room));
        }
        let mut metadata = Object::new().with(PROFILE, Json::of(name));
        preferred.inspect(|preferred| {
            metadata.set("arboraModelPreferenceHonoured", Json::of(&(preferred == name)))
        });
        let checkpoint = Checkpoint {
            envelope,
            steps: 0,
            usage: Usage::default(),
            worked_ms: 0,
            memory: None,
            checklist: self.declared.checklist.clone(),
            held: None,
        };
        Ok(Intake::Task { metadata, checkpoint: Some(Json::of(&checkpoint)) })
    }

    async fn run(&self, run: &Run) -> Result<(), Stop> {
        let (checkpoint, admission) = self.agents.admission(run.ledger(), run.caller())?;
        Runner::resume(&self.agents, run, self.setup(&run.viewer(), admission)?, checkpoint)
            .await?
            .run()
            .await
    }
}
