use std::sync::Arc;

use a2a_core::{Ledger, READ, State, TaskId};
use admission::Admission;
use arbora_invoke::{Failure, Operation, Permit, Spec, Verb, async_trait};
use arbora_kernel::Error;
use schemars::JsonSchema;
use serde::Serialize;

use crate::{
    Agents, Usage,
    agent::Checkpoint,
    transcript::{Called, Exchange},
};

impl Agents {
    async fn stored_run(
        &self,
        permit: &Permit,
        TaskId { task_id }: TaskId,
    ) -> Result<(Ledger, Checkpoint, Admission), Error> {
        let ledger = self.tasks()?.ledger(permit, &task_id).await?;
        self.admission(&ledger, permit.caller())
            .map(|(checkpoint, admission)| (ledger, checkpoint, admission))
    }
}

pub struct Get(pub Arc<Agents>);

#[derive(Serialize, JsonSchema)]
pub struct Overview {
    task_id: String,
    context_id: String,
    agent: String,
    model_profile: String,
    state: &'static str,
    /// How often the model has answered.
    steps: u32,
    usage: Usage,
    /// Without its waits for a person.
    worked_ms: u64,
}

#[async_trait]
impl Operation for Get {
    type Params = TaskId;
    type Output = Overview;
    const SPEC: Spec =
        Spec::read("runs.get", Verb::Ask, "Show the steps, tokens and time that one of your runs has used.")
            .scope(READ);

    async fn run(&self, permit: Permit, id: TaskId) -> Result<Overview, Failure> {
        let (ledger, Checkpoint { steps, usage, worked_ms, .. }, Admission { question, .. }) =
            self.0.stored_run(&permit, id).await?;
        Ok(Overview {
            task_id: question.task_id,
            context_id: ledger.context_id().into(),
            agent: question.task_class,
            model_profile: question.model_profile_ref,
            state: ledger.state().as_str(),
            steps,
            usage,
            worked_ms,
        })
    }
}

pub struct CurrentPlan(pub Arc<Agents>);

#[derive(Serialize, JsonSchema)]
pub struct Plan {
    #[serde(flatten)]
    admission: Admission,
    /// What the model has asked for that has not answered yet.
    next_calls: Vec<Called>,
}

#[async_trait]
impl Operation for CurrentPlan {
    type Params = TaskId;
    type Output = Plan;
    const SPEC: Spec = Spec::read(
        "runs.current_plan",
        Verb::Ask,
        "Show what one of your runs was admitted with, and what it will call next.",
    )
    .scope(READ);

    async fn run(&self, permit: Permit, id: TaskId) -> Result<Plan, Failure> {
        let (ledger, _, admission) = self.0.stored_run(&permit, id).await?;
        let latest = Exchange::of(ledger.id(), ledger.events().await?)
            .steps
            .pop()
            .filter(|_| !ledger.state().is_final());
        Ok(Plan { admission, next_calls: latest.map(|step| step.unanswered().to_vec()).unwrap_or_default() })
    }
}

pub struct ExecutionGraph(pub Arc<Agents>);

#[derive(Serialize, JsonSchema)]
pub struct Node {
    /// A call's is the end of its idempotency key.
    id: String,
    /// `message`, `model`, `call` or `answer`.
    kind: &'static str,
    call: Option<Called>,
    /// Absent until a call has answered.
    ok: Option<bool>,
}

#[derive(Default, Serialize, JsonSchema)]
pub struct Graph {
    nodes: Vec<Node>,
    /// Each leads from a node to one that follows from it.
    edges: Vec<[String; 2]>,
}

impl Graph {
    fn add(
        &mut self,
        after: &[String],
        id: String,
        kind: &'static str,
        call: Option<Called>,
        ok: Option<bool>,
    ) -> String {
        self.edges.extend(after.iter().map(|from| [from.clone(), id.clone()]));
        self.nodes.push(Node { id: id.clone(), kind, call, ok });
        id
    }
}

#[async_trait]
impl Operation for ExecutionGraph {
    type Params = TaskId;
    type Output = Graph;
    const SPEC: Spec = Spec::read(
        "runs.execution_graph",
        Verb::Ask,
        "Show one of your runs as a graph of model steps and calls.",
    )
    .scope(READ);

    async fn run(&self, permit: Permit, id: TaskId) -> Result<Graph, Failure> {
        let ((ledger, ..), mut graph) = (self.0.stored_run(&permit, id).await?, Graph::default());
        let mut last = vec![graph.add(&[], "message".into(), "message", None, None)];
        for (step, number) in Exchange::of(ledger.id(), ledger.events().await?).steps.into_iter().zip(1..) {
            let model = [graph.add(&last, number.to_string(), "model", None, None)];
            let call = |(at, call)| {
                let ok = step.results.get(at).map(|result: &crate::transcript::Answered| result.ok);
                graph.add(&model, format!("{number}.{}", at + 1), "call", Some(call), ok)
            };
            last = step.calls.into_iter().enumerate().map(call).collect();
        }
        if ledger.state() == State::Completed {
            graph.add(&last, "answer".into(), "answer", None, None);
        }
        Ok(graph)
    }
}
