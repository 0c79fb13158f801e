use std::collections::HashSet;

use a2a_core::{Dialect, Get, List, Sent, State, Task};
use arbora_kernel::{Error, Json, Object};
use serde_json::json;

use super::Exchange;
use crate::{events::Events, headers, shapes};

const PAGE_SIZE: usize = 50;

/// The contexts of a page, whose tasks are newest first.
fn contexts(tasks: &[Task]) -> Json {
    let mut seen = HashSet::new();
    let contexts = tasks.iter().filter(|task| seen.insert(&task.context_id)).map(|task| {
        let title = Object::split(&task.metadata).take("title");
        json!({"contextId": task.context_id, "title": title, "updatedAt": format!("{:.6}", task.status.timestamp)})
    });
    Json::of(&contexts.collect::<Vec<_>>())
}

impl Exchange<'_> {
    pub async fn get(&self) -> Result<Json, Error> {
        const COMMITTED: &str = "includeCommittedEvent";
        let committed = self.params.flag(COMMITTED)?.or(self.params.object("metadata")?.flag(COMMITTED)?);
        let get = Get {
            task_id: self.params.id("id")?,
            history_length: self.params.count("historyLength")?,
            include_committed_event: committed == Some(true),
        };
        Ok(shapes::task(self.dialect, &self.desk.get(get).await?))
    }

    fn state(&self) -> Result<Option<State>, Error> {
        match self.params.text("status")?.as_deref() {
            None | Some("TASK_STATE_UNSPECIFIED") => Ok(None),
            Some(_) => self.params.optional("status"),
        }
    }

    /// `limit` and `cursor` are the names that Arbora's operations use.
    pub async fn list(&self) -> Result<Json, Error> {
        let params = &self.params;
        let page_size = params.count("pageSize")?.or(params.count("limit")?).unwrap_or(PAGE_SIZE);
        let list = List {
            context_id: params.text("contextId")?,
            state: self.state()?,
            updated_after: params.scalar("statusTimestampAfter", "a time such as 2027-01-31T12:00:00Z")?,
            limit: Some(page_size),
            cursor: params.text("pageToken")?.or(params.text("cursor")?),
            history_length: params.count("historyLength")?,
            include_artifacts: params.flag("includeArtifacts")? == Some(true),
        };
        let page = self.desk.list(list).await?;
        let tasks: Vec<Json> = page.tasks.iter().map(|task| shapes::task(self.dialect, task)).collect();
        let mut result = (Object::new().with("tasks", Json::array(&tasks)))
            .with("nextPageToken", Json::of(&page.next_cursor.unwrap_or_default()))
            .with("pageSize", Json::of(&page_size))
            .with("totalSize", Json::of(&page.total));
        if self.dialect == Dialect::V03 {
            result.set("contexts", contexts(&page.tasks));
        }
        Ok(result.to_json())
    }

    pub async fn cancel(&self) -> Result<Json, Error> {
        Ok(shapes::task(self.dialect, &self.desk.cancel(&self.params.id("id")?).await?))
    }

    pub async fn subscribe(&self) -> Result<Box<Events>, Error> {
        let after = match headers::text(&self.request.parts, "last-event-id") {
            Some(id) => Some(id.parse().map_err(|_| Error::invalid("Last-Event-ID must be an event's id"))?),
            None => self.params.scalar("cursor", "an event's id")?,
        };
        let feed = self.desk.subscribe(&self.params.id("id")?, after).await?;
        Ok(Events::new(Sent::Task(feed), self.dialect, None))
    }
}
