//! Reads a task's events, and folds them. Nothing is ever made up for events that cannot be read.

use arbora_durable::{Base, Stored};
use arbora_kernel::{
    Code, Digest, Error, Json, Object,
    store::{Scan, StoreError},
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::{Address, Row};
use crate::{Event, State, Status, Task};

/// Commits read at once.
const PAGE: u64 = 64;

#[derive(Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Get {
    pub task_id: String,
    /// Only the latest so many messages.
    pub history_length: Option<usize>,
    /// Adds `committedEvent` to the metadata: the stored event that ended the task.
    #[serde(default, alias = "includeCommittedEvent")]
    pub include_committed_event: bool,
}

/// One task, as it was stored at one moment.
#[derive(Clone)]
pub struct Ledger {
    base: Base,
    pub(crate) address: Address,
    pub(crate) row: Row,
}

pub fn unreadable(why: impl std::fmt::Display) -> Error {
    let error = Error::new(Code::HistoryUnavailable, format!("the task's history cannot be read: {why}"));
    Error { retryable: true, ..error }
}

impl Address {
    pub async fn stored(&self, base: &Base) -> Result<Option<Stored<Row>>, StoreError> {
        base.load(&self.row()).await
    }
}

impl Ledger {
    pub(crate) fn new(base: &Base, address: Address, row: Row) -> Self {
        Self { base: base.clone(), address, row }
    }

    pub(crate) async fn find(base: &Base, address: Address) -> Result<Option<Self>, Error> {
        let stored = address.stored(base).await.map_err(unreadable)?;
        Ok(stored.map(|stored| Self::new(base, address, stored.record)))
    }

    pub(crate) async fn load(base: &Base, address: Address) -> Result<Self, Error> {
        Self::find(base, address).await?.ok_or_else(Address::missing)
    }

    pub fn id(&self) -> &str {
        &self.address.id
    }

    pub fn context_id(&self) -> &str {
        &self.row.context_id
    }

    /// None for a single call.
    pub fn agent(&self) -> Option<&str> {
        self.row.agent.as_deref()
    }

    pub fn state(&self) -> State {
        self.row.state
    }

    pub fn checkpoint(&self) -> Option<&Json> {
        self.row.checkpoint.as_ref()
    }

    /// The number of its last event.
    pub fn cursor(&self) -> u64 {
        self.row.events
    }

    /// The events that follow number `after`, up to `until`: at least one, and perhaps not all.
    pub(crate) async fn page(&self, after: u64, until: u64) -> Result<Vec<Event>, Error> {
        let (prefix, from) = (self.address.events(), self.address.events_until(after));
        let limit = until.saturating_sub(after).min(PAGE) as usize;
        let commits = self.base.store.scan(Scan { prefix: &prefix, after: Some(&from), limit }).await;
        let mut events = Vec::new();
        for commit in commits.map_err(unreadable)? {
            let (read, last) = (after + events.len() as u64, commit.key[prefix.len()..].parse::<u64>());
            let stored: Vec<Event> =
                serde_json::from_slice(&commit.value).map_err(|_| unreadable("it is damaged"))?;
            let seen = last.ok().and_then(|last| (read + stored.len() as u64).checked_sub(last));
            events.extend(
                stored.into_iter().skip(seen.ok_or_else(|| unreadable("events are missing"))? as usize),
            );
        }
        events.truncate(until.saturating_sub(after) as usize);
        for event in &mut events {
            if let Event::Status(Status { message: Some(message), .. }) = event {
                (message.task_id, message.context_id) = (self.id().into(), self.context_id().into());
            }
        }
        if events.is_empty() { Err(unreadable("events are missing")) } else { Ok(events) }
    }

    /// Gives `each` the events from number `after + 1` to `until`.
    async fn each(&self, mut after: u64, until: u64, mut each: impl FnMut(Event)) -> Result<(), Error> {
        while after < until {
            let page = self.page(after, until).await?;
            after += page.len() as u64;
            page.into_iter().for_each(&mut each);
        }
        Ok(())
    }

    pub async fn events(&self) -> Result<Vec<Event>, Error> {
        let mut events = Vec::new();
        self.each(0, self.row.events, |event| events.push(event)).await.map(|()| events)
    }

    pub(crate) async fn status_at(&self, number: u64) -> Result<Status, Error> {
        match self.page(number.saturating_sub(1), number).await?.pop() {
            Some(Event::Status(status)) => Ok(status),
            _ => Err(unreadable("it is damaged")),
        }
    }

    fn metadata(&self) -> Object {
        let own = self.row.metadata.as_ref().map(Object::split).unwrap_or_default();
        let own = own.with("title", Json::of(&self.row.title));
        let own = self.row.mark.iter().fold(own, |own, mark| own.with("trustMark", Json::of(mark)));
        let own = self.row.parent().into_iter().fold(own, |own, id| own.with("parentTaskId", Json::of(id)));
        self.row.agent.iter().fold(own, |own, agent| own.with("agent", Json::of(agent)))
    }

    /// The task with its status alone, which costs the same however long it is.
    pub(crate) async fn outline(&self) -> Result<Task, Error> {
        let Row { state, updated_at: timestamp, status, said, .. } = self.row;
        if said {
            return self.fold(status - 1, status, |_| {}).await;
        }
        Ok(Task { status: Status { state, message: None, timestamp }, ..self.snapshot(0).await? })
    }

    /// The task as its first `until` events leave it.
    pub(crate) async fn snapshot(&self, until: u64) -> Result<Task, Error> {
        self.fold(0, until, |_| {}).await
    }

    pub async fn task(&self) -> Result<Task, Error> {
        self.snapshot(self.row.events).await
    }

    async fn fold(&self, after: u64, until: u64, mut see: impl FnMut(&Event)) -> Result<Task, Error> {
        let mut task = Task {
            id: self.id().into(),
            context_id: self.context_id().into(),
            created_at: self.row.created_at,
            status: Status { state: State::Submitted, message: None, timestamp: self.row.created_at },
            artifacts: Vec::new(),
            history: Vec::new(),
            metadata: self.metadata().to_json(),
        };
        let apply = |event| {
            see(&event);
            task.apply(event);
        };
        self.each(after, until, apply).await.map(|()| task)
    }

    /// The task, with each change of its state in its metadata.
    pub(crate) async fn get(&self, get: &Get) -> Result<Task, Error> {
        let mut transitions = Vec::<Status>::new();
        let note = |event: &Event| match event {
            Event::Status(status) if transitions.last().is_none_or(|last| last.state != status.state) => {
                transitions.push(Status { message: None, ..*status });
            }
            _ => {}
        };
        let task = self.fold(0, self.row.events, note).await?;
        let transitions = transitions
            .iter()
            .map(|to| json!({"state": to.state.as_str(), "timestamp": format!("{:.6}", to.timestamp)}));
        let mut metadata = self.metadata().with("transitions", Json::of(&transitions.collect::<Vec<_>>()));
        if get.include_committed_event {
            metadata.set("committedEvent", Json::of(&self.committed(&task)));
        }
        Ok(Task { metadata: metadata.to_json(), ..task }.with_history(get.history_length))
    }

    fn committed(&self, task: &Task) -> serde_json::Value {
        if !task.status.state.is_final() {
            return json!({"available": false, "reason": "the task has not ended"});
        }
        let artifacts = task.artifacts.iter().map(|artifact| {
            json!({"artifactId": artifact.artifact_id, "digest": Digest::of(Json::of(&artifact.parts).bytes())})
        });
        json!({
            "available": true,
            "taskId": task.id,
            "cursor": self.row.status,
            "state": task.status.state.as_str(),
            "timestamp": format!("{:.6}", task.status.timestamp),
            "artifacts": artifacts.collect::<Vec<_>>(),
        })
    }
}
