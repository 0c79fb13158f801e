//! An assignment as an A2A task of its lead.

use a2a_core::{Desk, List, Message, Part, Request, Role, Sent, State, Task};
use arbora_invoke::Admitted;
use arbora_kernel::{Error, Json, Object, store::Batch};
use serde_json::json;

use crate::{
    Teams,
    assignment::{Assignment, Channel, Report},
};

/// Its task's idempotency key and context, by which the task is found if a crash kept its id from being stored.
fn label(assignment: &Assignment) -> String {
    format!("team-{}", assignment.id)
}

fn request(assignment: &Assignment, agent: &str) -> Request {
    let (label, text) = (label(assignment), &assignment.message);
    let (part, agent) = match agent.contains('/') {
        true => (Part::data(Json::of(&json!({"op": agent, "params": {"message": text}}))), None),
        false => (Part::text(text), Some(agent.into())),
    };
    let message = Message { context_id: label.clone(), ..Message::new(&label, Role::User, vec![part]) };
    Request { agent, idempotency_key: Some(label), ..Request::new(message) }
}

impl Teams {
    pub(crate) fn desk(&self, lead: &Admitted) -> Desk {
        self.tasks.desk(lead.caller().clone(), lead.viewer().surface)
    }

    /// Starts the task of a stored assignment, if that is still to do, and gives the writes that record it.
    pub(crate) async fn start(&self, lead: &Admitted, assignment: &mut Assignment) -> Result<Batch, Error> {
        let mut batch = Batch::default();
        let (Channel::Task { agent, task_id: None }, None) = (&assignment.channel, &assignment.report) else {
            return Ok(batch);
        };
        match self.desk(lead).send(request(assignment, agent)).await? {
            Sent::Task(feed) => {
                assignment.channel =
                    Channel::Task { agent: agent.clone(), task_id: Some(feed.task_id().into()) };
                assignment.store(&mut batch);
            }
            Sent::Message(reply) => {
                self.note(assignment, Report { state: State::Completed, text: reply.text() }, &mut batch);
            }
        }
        Ok(batch)
    }

    pub(crate) async fn task_id(
        &self,
        lead: &Admitted,
        assignment: &Assignment,
    ) -> Result<Option<String>, Error> {
        match (&assignment.channel, &assignment.report) {
            (Channel::Task { task_id: None, .. }, None) => {
                let list = List { context_id: Some(label(assignment)), ..List::default() };
                Ok(self.desk(lead).list(list).await?.tasks.pop().map(|task| task.id))
            }
            (Channel::Task { task_id, .. }, _) => Ok(task_id.clone()),
            (Channel::Session { .. }, _) => Ok(None),
        }
    }
}

pub fn read(task: &Task) -> Report {
    match task.outcome().map(|outcome| outcome.result) {
        Some(Ok(result)) if task.status.state == State::Completed => remote(&result),
        _ => Report { state: task.status.state, text: task.text() },
    }
}

/// A call of `send` that was answered has completed, whatever the remote agent made of it.
fn remote(result: &Object) -> Report {
    let answer = result.object("structuredContent");
    let state = match answer.get("state").and_then(|state| state.decode().ok()) {
        Some(state) => state,
        None if result.get("isError").is_some_and(Json::is_true) => State::Failed,
        None => State::Completed,
    };
    let text = answer.string("text").map(Into::into).unwrap_or_else(|| {
        let blocks = result.get("content").and_then(Json::items).unwrap_or_default();
        let text = |block| Object::split(block).string("text").map(String::from);
        blocks.iter().filter_map(text).collect::<Vec<_>>().join("\n")
    });
    Report { state, text }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_remote_agents_answer_gives_the_state_and_the_text() {
        let content = json!([{"type": "text", "text": "plain"}]);
        let answer = |state| json!({"task_id": "t", "context_id": "c", "state": state, "text": "said"});
        for (answer, is_error, expected) in [
            (answer("completed"), false, (State::Completed, "said")),
            (answer("rejected"), true, (State::Rejected, "said")),
            (json!(null), true, (State::Failed, "plain")),
            (json!(null), false, (State::Completed, "plain")),
        ] {
            let result = json!({"content": content, "structuredContent": answer, "isError": is_error});
            let report = remote(&Object::of(&result));
            assert_eq!((report.state, &*report.text), expected, "{result}");
        }
    }
}
