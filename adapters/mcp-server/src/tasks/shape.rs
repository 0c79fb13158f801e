//! A task in MCP's words.

use a2a_core::{INPUT_REQUESTS, Message, RUN, State, Task};
use arbora_invoke::Outcome;
use arbora_kernel::{Code, Error, Json, Object};

use crate::{client::Answer, methods::Context, tools::Manner};

const POLL_MS: u64 = 500;

/// What a task's call asks now: `{key: {method, params}}`.
pub fn questions(task: &Task) -> Json {
    task.notice(INPUT_REQUESTS).unwrap_or(Json::EMPTY)
}

impl Context {
    /// What the plain call would have answered. None unless the task has ended, and was not cancelled.
    pub(super) fn ending(&self, task: &Task) -> Option<Answer> {
        if !task.status.state.is_final() || task.status.state == State::Canceled {
            return None;
        }
        let outcome = task.outcome().unwrap_or_else(|| {
            // Such as a revoked token, which ends a task from outside.
            let error = || {
                let error = task.notice("error").and_then(|error| error.decode().ok());
                error.unwrap_or_else(|| Error::new(Code::Internal, "the task ended without a result"))
            };
            let (op, result) =
                task.op().map_or_else(|| (RUN.into(), Ok(task.summary())), |op| (op, Err(error())));
            let (request_id, registry_digest) = (task.id.clone(), self.server.pipeline.registry().digest());
            Outcome {
                request_id,
                registry_digest,
                op,
                result,
                relayed: false,
                replayed: false,
                reached: None,
            }
        });
        let manner = task.op().and_then(|_| task.history.first()?.metadata.as_ref()?.decode::<Manner>().ok());
        Some(self.present(outcome, manner.unwrap_or_default()))
    }

    pub(super) fn outline(&self, task: &Task) -> Object {
        self.describe(task, self.ending(task).as_ref())
    }

    pub(super) fn describe(&self, task: &Task, ending: Option<&Answer>) -> Object {
        let (modern, state) = (self.back.modern, task.status.state);
        let status = match ending {
            Some(Ok(result)) if modern || !result.get("isError").is_some_and(Json::is_true) => "completed",
            Some(_) => "failed",
            None if state == State::Canceled => "cancelled",
            None if state.is_active() => "working",
            None => "input_required",
        };
        let (ttl, poll) = if modern { ("ttlMs", "pollIntervalMs") } else { ("ttl", "pollInterval") };
        // The host counts from a task's end and MCP from its start, so this grows until the task ends.
        let kept = task.status.timestamp.duration_since(task.created_at).unsigned_abs();
        let mut described =
            (Object::new().with("taskId", Json::of(&task.id)).with("status", Json::of(status)))
                .with("createdAt", Json::of(&task.created_at))
                .with("lastUpdatedAt", Json::of(&task.status.timestamp))
                .with(ttl, Json::of(&(kept + self.server.tasks.retention()).as_millis()))
                .with(poll, Json::of(&POLL_MS));
        let text = task.status.message.as_ref().map(Message::text).filter(|text| !text.is_empty());
        if let Some(text) =
            text.or_else(|| (status == "failed").then(|| "The tool reported an error.".into()))
        {
            described.set("statusMessage", Json::of(&text));
        }
        described
    }
}
