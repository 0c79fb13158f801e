use std::sync::Arc;

use arbora_invoke::{Failure, Operation, Permit, Spec, Verb, async_trait};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Summary, TaskId};
use crate::{Event, Get, Ledger, List, Page, READ, State, Task, Tasks, WRITE, ledger::Owner, list::Context};

pub struct GetTask(pub Arc<Tasks>);

#[derive(Serialize, JsonSchema)]
pub struct Whole {
    #[serde(flatten)]
    summary: Summary,
    /// As A2A 1.0 has it.
    task: Task,
}

#[async_trait]
impl Operation for GetTask {
    type Params = Get;
    type Output = Whole;
    const SPEC: Spec =
        Spec::read("agents.tasks.get", Verb::Ask, "Get one of your tasks, with its history.").scope(READ);

    async fn run(&self, permit: Permit, get: Get) -> Result<Whole, Failure> {
        let task = self.0.ledger(&permit, &get.task_id).await?.get(&get).await?;
        // The read itself did not fail.
        Ok(Whole { summary: Summary { is_error: false, ..Summary::of(&task) }, task })
    }
}

pub struct ListTasks(pub Arc<Tasks>);

#[async_trait]
impl Operation for ListTasks {
    type Params = List;
    type Output = Page;
    const SPEC: Spec =
        Spec::read("agents.tasks.list", Verb::Ask, "List your tasks, newest first.").scope(READ);

    async fn run(&self, permit: Permit, list: List) -> Result<Page, Failure> {
        Ok(self.0.list(&Owner::of(permit.caller()), &list).await?)
    }
}

pub struct Cancel(pub Arc<Tasks>);

#[async_trait]
impl Operation for Cancel {
    type Params = TaskId;
    type Output = Summary;
    const SPEC: Spec = Spec::write(
        "agents.tasks.cancel",
        Verb::Act,
        "Cancel one of your tasks, with its model and its call.",
    )
    .scope(WRITE);

    async fn run(&self, permit: Permit, TaskId { task_id }: TaskId) -> Result<Summary, Failure> {
        let (tasks, slot) = (&self.0, self.0.slot(&Owner::of(permit.caller()).task(&task_id)?));
        let _editing = slot.editing.lock().await;
        let row = tasks.end(&slot, tasks.edit(&slot).await?, State::Canceled, Vec::new()).await?;
        let task = Ledger::new(&tasks.base, slot.address.clone(), row).outline().await;
        Ok(Summary { is_error: false, ..Summary::of(&task.map_err(Failure::Failed)?) })
    }
}

pub struct Contexts(pub Arc<Tasks>);

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Paging {
    /// Fifty, if absent.
    #[schemars(range(min = 1, max = 100))]
    limit: Option<usize>,
    /// The previous page's `next_cursor`.
    cursor: Option<String>,
}

#[derive(Serialize, JsonSchema)]
pub struct ContextPage {
    contexts: Vec<Context>,
    next_cursor: Option<String>,
}

#[async_trait]
impl Operation for Contexts {
    type Params = Paging;
    type Output = ContextPage;
    const SPEC: Spec = Spec::read(
        "agents.contexts.list",
        Verb::Ask,
        "List your conversations, newest first, with their titles.",
    )
    .scope(READ);

    async fn run(&self, permit: Permit, Paging { limit, cursor }: Paging) -> Result<ContextPage, Failure> {
        let list = List { limit, cursor, ..List::default() };
        let (contexts, next_cursor) = self.0.contexts(&Owner::of(permit.caller()), &list).await?;
        Ok(ContextPage { contexts, next_cursor })
    }
}

pub struct Events(pub Arc<Tasks>);

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Range {
    task_id: String,
    /// Starts after the event of this number.
    #[serde(default)]
    after: u64,
}

#[derive(Serialize, JsonSchema)]
pub struct Numbered {
    cursor: u64,
    #[serde(flatten)]
    event: Event,
}

#[derive(Serialize, JsonSchema)]
pub struct EventPage {
    events: Vec<Numbered>,
    /// The `after` of the next page, if more are stored.
    next_after: Option<u64>,
}

#[async_trait]
impl Operation for Events {
    type Params = Range;
    type Output = EventPage;
    const SPEC: Spec =
        Spec::read("runs.events", Verb::Ask, "Read the stored events of one of your tasks, in order.")
            .scope(READ);

    async fn run(&self, permit: Permit, Range { task_id, after }: Range) -> Result<EventPage, Failure> {
        let ledger = self.0.ledger(&permit, &task_id).await?;
        let read =
            if after < ledger.cursor() { ledger.page(after, ledger.cursor()).await? } else { Vec::new() };
        let events: Vec<Numbered> =
            read.into_iter().zip(1..).map(|(event, at)| Numbered { cursor: after + at, event }).collect();
        Ok(EventPage {
            next_after: events.last().map(|last| last.cursor).filter(|last| *last < ledger.cursor()),
            events,
        })
    }
}
