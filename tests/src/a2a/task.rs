//! A task as a client sees it.

use std::ops::Deref;

use serde_json::{Value, json};

use super::{Event, legacy};

/// Its JSON is that of version 1.0.
#[derive(Clone, Debug, PartialEq)]
pub struct Task(Value);

impl Task {
    #[track_caller]
    pub fn new(task: Value) -> Self {
        assert!(task["id"].is_string() && task["status"]["state"].is_string(), "expected a task: {task}");
        Self(task)
    }

    /// What a snapshot and the events after it add up to.
    #[track_caller]
    pub fn fold(events: &[Event]) -> Self {
        let mut task = Self::new(events[0].body["task"].clone());
        events[1..].iter().for_each(|event| task.apply(&event.body));
        task
    }

    pub fn id(&self) -> &str {
        self["id"].as_str().unwrap()
    }

    pub fn context(&self) -> &str {
        self["contextId"].as_str().unwrap()
    }

    /// Such as `input-required`.
    pub fn state(&self) -> String {
        legacy::short(self["status"]["state"].as_str().unwrap())
    }

    pub fn is_final(&self) -> bool {
        ["completed", "failed", "canceled", "rejected"].contains(&&*self.state())
    }

    /// The task, which must be in `state`.
    #[track_caller]
    pub fn is(&self, state: &str) -> &Self {
        assert_eq!(self.state(), state, "{}", self.0);
        self
    }

    /// The text of the last artifact.
    pub fn text(&self) -> String {
        let parts = items(&self["artifacts"]).last().map_or(&[][..], |artifact| items(&artifact["parts"]));
        parts.iter().filter_map(|part| part["text"].as_str()).collect()
    }

    /// The envelope of a task that ran one call.
    #[track_caller]
    pub fn envelope(&self) -> &Value {
        let artifact = items(&self["artifacts"]).iter().find(|artifact| artifact["artifactId"] == "result");
        let Some(artifact) = artifact else { panic!("expected a result: {}", self.0) };
        &artifact["parts"][0]["data"]
    }

    /// The data of this name in the status message: `pending_call`, `uncertain_effect` or `error`.
    #[track_caller]
    pub fn notice(&self, name: &str) -> &Value {
        let parts = items(&self["status"]["message"]["parts"]);
        let Some(data) = parts.iter().find_map(|part| part["data"].get(name)) else {
            panic!("expected `{name}` in the status: {}", self.0)
        };
        data
    }

    /// Each data of this name in the history, such as `tool_call` or `tool_result`.
    pub fn recorded(&self, name: &str) -> Vec<&Value> {
        let parts = items(&self["history"]).iter().flat_map(|message| items(&message["parts"]));
        parts.filter_map(|part| part["data"].get(name)).collect()
    }

    /// The members that events change.
    pub fn content(&self) -> Value {
        json!({"status": self["status"], "history": self["history"], "artifacts": self["artifacts"]})
    }

    #[track_caller]
    fn apply(&mut self, event: &Value) {
        let Some(update) = event.get("statusUpdate").or(event.get("artifactUpdate")) else {
            panic!("expected an update: {event}")
        };
        assert_eq!([&update["taskId"], &update["contextId"]], [self.id(), self.context()]);
        match update.get("status") {
            Some(status) => {
                self.0["status"] = status.clone();
                if let Some(message) = status.get("message") {
                    self.list("history").push(message.clone());
                }
            }
            None => self.add(&update["artifact"], update["append"] == true),
        }
    }

    fn add(&mut self, artifact: &Value, append: bool) {
        let artifacts = self.list("artifacts");
        match artifacts.iter_mut().find(|known| known["artifactId"] == artifact["artifactId"]) {
            Some(known) if append => {
                let parts = known["parts"].as_array_mut().unwrap();
                for part in items(&artifact["parts"]) {
                    match (parts.last_mut().and_then(|last| last.get_mut("text")), part["text"].as_str()) {
                        (Some(Value::String(text)), Some(more)) => text.push_str(more),
                        _ => parts.push(part.clone()),
                    }
                }
            }
            Some(known) => *known = artifact.clone(),
            None => artifacts.push(artifact.clone()),
        }
    }

    fn list(&mut self, key: &str) -> &mut Vec<Value> {
        self.0.as_object_mut().unwrap().entry(key).or_insert(json!([])).as_array_mut().unwrap()
    }
}

impl Deref for Task {
    type Target = Value;

    fn deref(&self) -> &Value {
        &self.0
    }
}

/// ProtoJSON leaves an empty list out.
fn items(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}
