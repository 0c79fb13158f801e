//! Tasks as work: who has them, under which lease, and what they wait for. No content is shown.

use std::sync::Arc;

use arbora_durable::Lease;
use arbora_invoke::{Failure, Operation, Permit, Spec, Verb, async_trait};
use arbora_kernel::{Caller, Timestamp};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::TaskId;
use crate::{Hold, Ledger, List, State, Tasks, ledger::Owner};

const SCOPE: &str = "work:read";

#[derive(Serialize, JsonSchema)]
pub struct Item {
    task_id: String,
    /// `call` or `run`.
    kind: &'static str,
    tenant: String,
    created_by: String,
    context_id: String,
    agent: Option<Arc<str>>,
    state: &'static str,
    #[schemars(with = "String")]
    created_at: Timestamp,
    #[schemars(with = "String")]
    updated_at: Timestamp,
    /// The latest.
    lease: Lease,
    waits_for: Option<Hold>,
}

impl Item {
    fn of(Ledger { address, row, .. }: Ledger, caller: &Caller) -> Self {
        Self {
            task_id: address.id.to_string(),
            kind: if row.agent.is_some() { "run" } else { "call" },
            tenant: caller.tenant.clone(),
            created_by: caller.principal.clone(),
            waits_for: row.hold().cloned(),
            context_id: row.context_id,
            agent: row.agent,
            state: row.state.as_str(),
            created_at: row.created_at,
            updated_at: row.updated_at,
            lease: row.lease,
        }
    }
}

pub struct GetItem(pub Arc<Tasks>);

#[async_trait]
impl Operation for GetItem {
    type Params = TaskId;
    type Output = Item;
    const SPEC: Spec = Spec::read(
        "work.items.get",
        Verb::Ask,
        "Show the lease of one of your tasks, and what it waits for.",
    )
    .scope(SCOPE);

    async fn run(&self, permit: Permit, TaskId { task_id }: TaskId) -> Result<Item, Failure> {
        Ok(Item::of(self.0.ledger(&permit, &task_id).await?, permit.caller()))
    }
}

pub struct ListItems(pub Arc<Tasks>);

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Filter {
    state: Option<State>,
    /// Fifty, if absent.
    #[schemars(range(min = 1, max = 100))]
    limit: Option<usize>,
    /// The previous page's `next_cursor`.
    cursor: Option<String>,
}

#[derive(Serialize, JsonSchema)]
pub struct Items {
    items: Vec<Item>,
    next_cursor: Option<String>,
    total: u64,
}

#[async_trait]
impl Operation for ListItems {
    type Params = Filter;
    type Output = Items;
    const SPEC: Spec =
        Spec::read("work.items.list", Verb::Find, "List your tasks as work items, newest first.")
            .scope(SCOPE);

    async fn run(&self, permit: Permit, Filter { state, limit, cursor }: Filter) -> Result<Items, Failure> {
        let page = self
            .0
            .page(&Owner::of(permit.caller()), &List { state, limit, cursor, ..List::default() }, false)
            .await?;
        let items = page.tasks.into_iter().map(|ledger| Item::of(ledger, permit.caller())).collect();
        Ok(Items { items, next_cursor: page.next_cursor, total: page.total })
    }
}
