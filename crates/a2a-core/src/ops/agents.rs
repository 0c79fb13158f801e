use std::sync::Arc;

use arbora_invoke::{ActionClass, Admitted, Failure, Operation, Permit, Spec, Verb, async_trait};
use arbora_kernel::{Error, Json, Object};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Summary;
use crate::{
    Message, Part, Profile, READ, Request, Role, Sent, State, Tasks, WRITE,
    ledger::Client,
    send::{Sender, Way},
};

pub const RUN: &str = "agents.run";
/// The key of a message's metadata that names the model profile which its sender prefers.
pub const PROFILE: &str = "arboraModelProfile";
/// The key that bounds the model's context, in tokens.
pub const BUDGET: &str = "arboraContextBudgetTokens";

pub struct RunAgent(pub Arc<Tasks>);

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Params {
    message: String,
    /// The default agent, if absent.
    agent: Option<String>,
    /// Continues this conversation.
    context_id: Option<String>,
    /// Answers this task's question.
    task_id: Option<String>,
    /// The model profile's, if absent.
    context_budget_tokens: Option<i64>,
    /// A preference, from `models.list`.
    model_profile: Option<String>,
    /// False returns once the task is stored.
    wait: Option<bool>,
}

#[async_trait]
impl Operation for RunAgent {
    type Params = Params;
    type Output = Summary;
    const SPEC: Spec =
        Spec::write(RUN, Verb::Act, "Give an agent a message, as a durable task, and get its answer.")
            .scope(WRITE)
            .class(ActionClass::Delegation)
            .atomic();

    async fn run(&self, permit: Permit, params: Params) -> Result<Summary, Failure> {
        if params.message.trim().is_empty() {
            return Err(Error::invalid("the message is empty").into());
        }
        let mut metadata = Object::new();
        params.context_budget_tokens.inspect(|tokens| metadata.set(BUDGET, Json::of(tokens)));
        params.model_profile.inspect(|profile| metadata.set(PROFILE, Json::of(profile)));
        let message = Message {
            context_id: params.context_id.unwrap_or_default(),
            task_id: params.task_id.unwrap_or_default(),
            metadata: (!metadata.is_empty()).then(|| metadata.to_json()),
            ..Message::new(permit.request_id(), Role::User, vec![Part::text(params.message)])
        };
        let request = Request { agent: params.agent, ..Request::new(message) };
        self.0.run_as(&permit, Way::Agent(permit.clone()), request, params.wait).await
    }
}

impl Tasks {
    /// Starts one of the scripts as a task. It is the whole effect of an atomic operation, whose class is delegation.
    pub async fn perform(
        self: &Arc<Self>,
        permit: &Permit,
        script: &'static str,
        parts: Vec<Part>,
        wait: Option<bool>,
    ) -> Result<Summary, Failure> {
        let request = Request::new(Message::new(permit.request_id(), Role::User, parts));
        self.run_as(permit, Way::Script(Admitted::clone(permit), script), request, wait).await
    }

    async fn run_as(
        self: &Arc<Self>,
        permit: &Permit,
        way: Way,
        request: Request,
        wait: Option<bool>,
    ) -> Result<Summary, Failure> {
        let (caller, client) = (permit.caller().clone(), Client::on(permit.viewer().surface));
        let request = Request { idempotency_key: permit.idempotency_key().map(Into::into), ..request };
        let feed = match self.send(Sender { caller, client, way }, request).await? {
            Sent::Task(feed) => feed,
            Sent::Message(reply) => {
                let (state, text, context_id) = (State::Completed.as_str(), reply.text(), reply.context_id);
                return Ok(Summary { task_id: None, context_id, state, text, error: None, is_error: false });
            }
        };
        // A task follows its child by itself, in a way that outlasts the host.
        let (task_id, waits) = (feed.task_id().to_owned(), wait != Some(false) && permit.task().is_none());
        let task = if waits { feed.settled().await } else { feed.snapshot().await };
        // The task goes on, so sending again would start a second one.
        let lost = |error| Failure::Failed(Error { retryable: false, ..error }.with("task_id", task_id));
        Ok(Summary::of(&task.map_err(lost)?))
    }
}

pub struct ListAgents(pub Arc<Tasks>);

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Query {
    /// Words for a capability. Only agents that mention one are listed, those with the most first.
    query: Option<String>,
}

#[derive(Serialize, JsonSchema)]
pub struct Named {
    name: Arc<str>,
    #[serde(flatten)]
    profile: Profile,
}

#[derive(Serialize, JsonSchema)]
pub struct Agents {
    agents: Vec<Named>,
}

impl Named {
    fn mentions(&self, words: &[String]) -> usize {
        let skills = self.profile.skills.iter();
        let skills =
            skills.flat_map(|skill| [&skill.name, &skill.description].into_iter().chain(&skill.tags));
        let text =
            skills.map(String::as_str).chain([&*self.name, &self.profile.description]).collect::<Vec<_>>();
        let text = text.join(" ").to_lowercase();
        words.iter().filter(|word| text.contains(*word)).count()
    }
}

#[async_trait]
impl Operation for ListAgents {
    type Params = Query;
    type Output = Agents;
    const SPEC: Spec =
        Spec::read("agents.list", Verb::Find, "List the agents, or find them by capability.").scope(READ);

    async fn run(&self, permit: Permit, Query { query }: Query) -> Result<Agents, Failure> {
        let words: Vec<String> =
            query.iter().flat_map(|query| query.split_whitespace()).take(64).map(str::to_lowercase).collect();
        let agents =
            self.0.profiles_for(permit.caller()).into_iter().map(|(name, profile)| Named { name, profile });
        let mut agents: Vec<Named> =
            agents.filter(|agent| words.is_empty() || agent.mentions(&words) > 0).collect();
        agents.sort_by_cached_key(|agent| std::cmp::Reverse(agent.mentions(&words)));
        Ok(Agents { agents })
    }
}
