//! A2A 1.0 tasks that each make one call.

use anyhow::{Context, Result, ensure};
use serde::Deserialize;
use serde_json::value::RawValue;

use crate::client::{Door, excerpt, rpc};
use crate::load::{Workload, scatter};
use crate::tools::{self, Tool};
use crate::workload::{Call, holds};

pub const COMPLETED: &str = "TASK_STATE_COMPLETED";

#[derive(Clone, Copy)]
pub enum SendTask {
    /// `ops.ping`, blocking.
    Ping,
    /// `ops.ping`, as a stream of events.
    Streamed,
    Tool(Tool),
}

impl Workload for SendTask {
    fn door(&self) -> Door {
        Door::A2a
    }

    fn request(&self, serial: u64) -> String {
        let method = if let Self::Streamed = self { "SendStreamingMessage" } else { "SendMessage" };
        let params = match self {
            Self::Ping | Self::Streamed => message(serial, "", "ops.ping", &ping(serial)),
            Self::Tool(tool) => {
                message(serial, "", &format!("http/{}", tool.name()), &tools::arguments(serial))
            }
        };
        rpc(serial, method, &params)
    }

    fn check(&self, serial: u64, reply: &[u8]) -> Result<()> {
        let task = if let Self::Streamed = self { replay(reply)? } else { sent(reply)? };
        match *self {
            Self::Ping | Self::Streamed => task.check_ping(serial),
            Self::Tool(tool) => Call::of(tool).check(serial, task.result()?),
        }
    }
}

/// The params that send a call as a message. An empty `context` leaves the choice to the host.
pub fn message(serial: u64, context: &str, op: &str, params: &str) -> String {
    let context = if context.is_empty() { String::new() } else { format!(r#","contextId":"{context}""#) };
    let (id, parts) = (scatter(serial), format!(r#"[{{"data":{{"op":"{op}","params":{params}}}}}]"#));
    format!(r#"{{"message":{{"messageId":"{id:016x}","role":"ROLE_USER","parts":{parts}{context}}}}}"#)
}

/// Both the params and the result of `ops.ping`.
pub fn ping(serial: u64) -> String {
    format!(r#"{{"text":"receipt {serial}"}}"#)
}

/// A reply is parsed this far because its history repeats the request, which must not pass for the result.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Task<'a> {
    pub id: &'a str,
    pub context_id: &'a str,
    pub status: Status<'a>,
    #[serde(default)]
    artifacts: Vec<&'a RawValue>,
}

#[derive(Deserialize)]
pub struct Status<'a> {
    pub state: &'a str,
}

impl Task<'_> {
    pub fn result(&self) -> Result<&[u8]> {
        ensure!(self.status.state == COMPLETED, "task {} is {}", self.id, self.status.state);
        Ok(self
            .artifacts
            .last()
            .with_context(|| format!("task {} has no artifact", self.id))?
            .get()
            .as_bytes())
    }

    pub fn check_ping(&self, serial: u64) -> Result<()> {
        holds(self.result()?, &ping(serial))
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", bound(deserialize = "'de: 'a"))]
enum Event<'a> {
    Task(Task<'a>),
    StatusUpdate { status: Status<'a> },
    ArtifactUpdate { artifact: &'a RawValue },
}

/// The `result` of a JSON-RPC reply.
pub fn result<'a, T: Deserialize<'a>>(reply: &'a [u8]) -> Result<T> {
    #[derive(Deserialize)]
    struct Reply<T> {
        result: T,
    }
    let parsed = serde_json::from_slice::<Reply<T>>(reply);
    Ok(parsed.with_context(|| format!("an unexpected reply: {}", excerpt(reply)))?.result)
}

pub fn sent(reply: &[u8]) -> Result<Task<'_>> {
    match result(reply)? {
        Event::Task(task) => Ok(task),
        _ => anyhow::bail!("not a task: {}", excerpt(reply)),
    }
}

/// The task as a stream's events leave it.
fn replay(stream: &[u8]) -> Result<Task<'_>> {
    let mut events = stream.split(|&byte| byte == b'\n').filter_map(|line| line.strip_prefix(b"data:"));
    let mut task = sent(events.next().with_context(|| format!("not a stream: {}", excerpt(stream)))?)?;
    for event in events {
        match result(event)? {
            Event::Task(later) => task = later,
            Event::StatusUpdate { status } => task.status = status,
            Event::ArtifactUpdate { artifact } => task.artifacts.push(artifact),
        }
    }
    Ok(task)
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::{COMPLETED, SendTask, Workload};

    #[test]
    fn only_a_completed_task_with_its_own_result_passes() {
        let parts = |serial: u64| json!({"parts": [{"data": {"text": format!("receipt {serial}")}}]});
        let task = |state: &str, artifacts: &[Value]| {
            let status = json!({"state": state});
            json!({"task": {"id": "t", "contextId": "c", "status": status, "artifacts": artifacts, "history": [parts(7)]}})
        };
        let reply = |result: Value| json!({"result": result}).to_string();
        let stream = |events: &[&Value]| {
            events.iter().map(|&event| format!("id: 1\ndata: {}\n\n", reply(event.clone()))).collect()
        };
        let begun = task("TASK_STATE_WORKING", &[]);
        let artifact = json!({"artifactUpdate": {"artifact": parts(7)}});
        let ended = json!({"statusUpdate": {"status": {"state": COMPLETED}}});
        for (case, workload, reply, passes) in [
            ("intact", SendTask::Ping, reply(task(COMPLETED, &[parts(7)])), true),
            ("another call's", SendTask::Ping, reply(task(COMPLETED, &[parts(77)])), false),
            ("only in the history", SendTask::Ping, reply(task(COMPLETED, &[])), false),
            ("failed", SendTask::Ping, reply(task("TASK_STATE_FAILED", &[parts(7)])), false),
            ("a whole stream", SendTask::Streamed, stream(&[&begun, &artifact, &ended]), true),
            ("a stream cut short", SendTask::Streamed, stream(&[&begun, &artifact]), false),
            ("a stream with no result", SendTask::Streamed, stream(&[&begun, &ended]), false),
        ] {
            assert_eq!(workload.check(7, reply.as_bytes()).is_ok(), passes, "{case}");
        }
    }
}
