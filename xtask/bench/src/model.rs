//! An OpenAI-compatible model that streams its answer at once, and the runs that ask it.

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};

use crate::client::{Door, excerpt};
use crate::load::Workload;

pub const PATH: &str = "/v1/chat/completions";
const QUESTION: &str = "Give the receipt for order ";

/// The events that answer one request: two pieces of text, the end, and the usage.
pub fn complete(request: &[u8]) -> Result<String> {
    let (_, rest) = str::from_utf8(request)?.rsplit_once(QUESTION).context("not the benchmark's question")?;
    let serial = rest.split_once('.').context("the question is cut short")?.0;
    let choice =
        |delta: Value, end: Option<&str>| json!([{"index": 0, "delta": delta, "finish_reason": end}]);
    let usage = json!({"prompt_tokens": 100, "completion_tokens": 2, "total_tokens": 102});
    let events = [
        (choice(json!({"role": "assistant", "content": "receipt "}), None), None),
        (choice(json!({"content": serial}), None), None),
        (choice(json!({}), Some("stop")), None),
        (json!([]), Some(usage)),
    ]
    .map(|(choices, usage)| {
        let chunk = json!({"id": "c", "object": "chat.completion.chunk", "choices": choices, "usage": usage});
        format!("data: {chunk}\n\n")
    });
    Ok(events.concat() + "data: [DONE]\n\n")
}

/// `agents.run` on REST, which waits for the default agent's answer.
pub struct AgentRun;

impl Workload for AgentRun {
    fn door(&self) -> Door {
        Door::Op("agents.run")
    }

    fn request(&self, serial: u64) -> String {
        format!(r#"{{"message":"{QUESTION}{serial}.","wait":true}}"#)
    }

    fn check(&self, serial: u64, reply: &[u8]) -> Result<()> {
        let run = &serde_json::from_slice::<Value>(reply)?["result"];
        let answered = run["state"] == "completed" && run["text"] == format!("receipt {serial}");
        ensure!(answered, "not the model's answer to question {serial}: {}", excerpt(reply));
        Ok(())
    }
}
