//! A caller's tasks and contexts, newest status first. A page costs the same however many there are.

use std::collections::HashSet;

use arbora_kernel::{
    Error, Timestamp,
    limits::RESULT_BYTES,
    store::{Scan, StoreError, count},
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    Ledger, State, Task, Tasks,
    ledger::{Listed, Owner, Position, unreadable},
};

/// How many tasks one page of contexts looks at.
const MOST_LOOKED_AT: usize = 2000;

#[derive(Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct List {
    pub context_id: Option<String>,
    pub state: Option<State>,
    /// Only those whose status is of this instant or later.
    #[schemars(with = "Option<String>")]
    pub updated_after: Option<Timestamp>,
    /// Fifty, if absent.
    #[schemars(range(min = 1, max = 100))]
    pub limit: Option<usize>,
    /// The previous page's `next_cursor`.
    pub cursor: Option<String>,
    /// The latest so many messages of each. None, if absent.
    pub history_length: Option<usize>,
    pub include_artifacts: bool,
}

#[derive(Serialize, JsonSchema)]
pub struct Page<T = Task> {
    pub tasks: Vec<T>,
    pub next_cursor: Option<String>,
    /// On all pages.
    pub total: u64,
}

#[derive(Serialize, JsonSchema)]
pub struct Context {
    context_id: String,
    /// The start of its first message.
    title: String,
    #[schemars(with = "String")]
    #[serde(serialize_with = "arbora_kernel::microseconds")]
    updated_at: Timestamp,
    last_task_id: String,
    last_state: &'static str,
}

impl List {
    fn limit(&self) -> usize {
        self.limit.unwrap_or(50)
    }

    fn after(&self) -> Result<Option<Position>, Error> {
        self.cursor.as_deref().map(Position::parse).transpose()
    }
}

impl Tasks {
    /// The lists that hold the wanted tasks.
    fn lists(owner: &Owner, list: &List) -> Vec<String> {
        match (&list.context_id, list.state) {
            (Some(context_id), _) => vec![owner.by_context(context_id)],
            (None, Some(state)) => vec![owner.by_state(state)],
            (None, None) => State::ALL.iter().map(|state| owner.by_state(*state)).collect(),
        }
    }

    /// Gives `each` up to `most` wanted entries of each list.
    async fn walk(
        &self,
        owner: &Owner,
        list: &List,
        after: Option<&Position>,
        most: usize,
        mut each: impl FnMut(Listed),
    ) -> Result<(), StoreError> {
        let end = list.updated_after.map(Position::past);
        for prefix in Self::lists(owner, list) {
            let after = after.map(|Position(after)| [&*prefix, after].concat());
            let (mut entries, mut found) = (self.base.entries(prefix, after, most.min(512)), 0);
            while found < most
                && let Some(listed) = entries.next().await?.map(Listed::new)
                && end.as_ref().is_none_or(|end| listed.position < *end)
            {
                if list.state.map_or(Ok(true), |state| listed.is_in(state))? {
                    found += 1;
                    each(listed);
                }
            }
        }
        Ok(())
    }

    async fn listed(
        &self,
        owner: &Owner,
        list: &List,
        after: Option<&Position>,
        most: usize,
    ) -> Result<Vec<Listed>, StoreError> {
        let mut entries = Vec::new();
        self.walk(owner, list, after, most, |listed| entries.push(listed)).await?;
        entries.sort_unstable_by(|one, other| one.position.cmp(&other.position));
        entries.truncate(most);
        Ok(entries)
    }

    async fn total(&self, owner: &Owner, list: &List) -> Result<u64, StoreError> {
        let (store, mut total) = (&self.base.store, 0);
        let counters = match (&list.context_id, list.state, list.updated_after) {
            (None, Some(state), None) => vec![owner.count(state)],
            (None, None, None) => State::ALL.iter().map(|state| owner.count(*state)).collect(),
            (Some(context_id), None, None) => {
                if let Some(founder) = owner.founder(context_id) {
                    total += u64::from(store.get(&founder.row()).await?.is_some());
                }
                vec![owner.joined(context_id)]
            }
            _ => return self.walk(owner, list, None, usize::MAX, |_| total += 1).await.map(|()| total),
        };
        for counter in counters {
            total += count(store.get(&counter).await?.as_ref().map(|entry| &entry.value)).unsigned_abs();
        }
        Ok(total)
    }

    /// A page ends early once its tasks are as large as a result may be, if they are to be read whole.
    pub(crate) async fn page(&self, owner: &Owner, list: &List, whole: bool) -> Result<Page<Ledger>, Error> {
        let entries = self.listed(owner, list, list.after()?.as_ref(), list.limit() + 1).await?;
        let (mut tasks, mut bytes, mut seen, mut next_cursor) = (Vec::new(), 0, HashSet::new(), None);
        for (index, listed) in entries.iter().enumerate() {
            if index == list.limit() || (whole && bytes > RESULT_BYTES) {
                next_cursor = Some(entries[index - 1].position.0.clone());
                break;
            }
            // A task that moves meanwhile can be in two lists.
            if seen.insert(listed.position.id())
                && let Some(ledger) = listed.ledger(&self.base, owner).await.map_err(unreadable)?
                && list.state.is_none_or(|state| state == ledger.state())
            {
                bytes += ledger.row.bytes;
                tasks.push(ledger);
            }
        }
        Ok(Page { tasks, next_cursor, total: self.total(owner, list).await? })
    }

    pub(crate) async fn list(&self, owner: &Owner, list: &List) -> Result<Page, Error> {
        let history = list.history_length.unwrap_or(0);
        let whole = list.include_artifacts || history > 0;
        let (page, mut tasks) = (self.page(owner, list, whole).await?, Vec::new());
        for ledger in page.tasks {
            let mut task = if whole { ledger.task().await } else { ledger.outline().await }?;
            task.artifacts.retain(|_| list.include_artifacts);
            tasks.push(task.with_history(Some(history)));
        }
        Ok(Page { tasks, next_cursor: page.next_cursor, total: page.total })
    }

    /// The task of a context whose status is the newest.
    pub(crate) async fn latest(&self, owner: &Owner, context_id: &str) -> Result<Option<Ledger>, Error> {
        let first = self
            .base
            .store
            .scan(Scan { prefix: &owner.by_context(context_id), after: None, limit: 1 })
            .await?;
        match first.into_iter().next() {
            Some(entry) => Listed::new(entry).ledger(&self.base, owner).await.map_err(unreadable),
            None => Ok(None),
        }
    }

    /// A context stands in the list where its latest task does.
    pub(crate) async fn contexts(
        &self,
        owner: &Owner,
        list: &List,
    ) -> Result<(Vec<Context>, Option<String>), Error> {
        let (mut after, mut contexts, mut seen) = (list.after()?, Vec::new(), HashSet::new());
        for _ in 0..MOST_LOOKED_AT.div_ceil(list.limit() + 1) {
            let entries = self.listed(owner, list, after.as_ref(), list.limit() + 1).await?;
            if entries.is_empty() {
                return Ok((contexts, None));
            }
            for listed in entries {
                let (ledger, position) =
                    (listed.ledger(&self.base, owner).await.map_err(unreadable)?, listed.position);
                if let Some(Ledger { row, .. }) = ledger
                    && seen.insert(row.context_id.clone())
                    && self
                        .latest(owner, &row.context_id)
                        .await?
                        .is_some_and(|latest| latest.id() == position.id())
                {
                    if contexts.len() == list.limit() {
                        return Ok((contexts, after.map(|Position(cursor)| cursor)));
                    }
                    contexts.push(Context {
                        context_id: row.context_id,
                        title: row.title,
                        updated_at: row.updated_at,
                        last_task_id: position.id().into(),
                        last_state: row.state.as_str(),
                    });
                }
                after = Some(position);
            }
        }
        Ok((contexts, after.map(|Position(cursor)| cursor)))
    }
}
