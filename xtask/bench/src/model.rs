//! An OpenAI-compatible model that streams its answer at once, and the runs that ask it.

use std::sync::LazyLock;

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};

use crate::client::{Door, excerpt};
use crate::load::Workload;

pub const PATH: &str = "/v1/chat/completions";
/// An agent, and its instructions.
pub const LEAD: &str = "lead";
pub const DELEGATE: &str = "Hand each question on.";
const QUESTION: &str = "Give the receipt for order ";
const RECEIPT: &str = "receipt ";

/// The events that answer one request: its pieces, the end, and the usage.
pub fn complete(request: &[u8]) -> Result<String> {
    let request = str::from_utf8(request)?;
    let (deltas, end) = if request.contains(DELEGATE) {
        lead(&serde_json::from_str(request)?)?
    } else {
        // `rlm.run` shows it a piece that holds the question, pieces that do not, and then its own note.
        (answer(number_after(request, QUESTION).or_else(|| number_after(request, RECEIPT))), "stop")
    };
    let choice =
        |delta: Value, end: Option<&str>| json!([{"index": 0, "delta": delta, "finish_reason": end}]);
    let usage = json!({"prompt_tokens": 100, "completion_tokens": 2, "total_tokens": 102});
    let pieces = deltas.into_iter().map(|delta| (choice(delta, None), None));
    let events = pieces.chain([(choice(json!({}), Some(end)), None), (json!([]), Some(usage))]).map(
        |(choices, usage)| {
            let chunk =
                json!({"id": "c", "object": "chat.completion.chunk", "choices": choices, "usage": usage});
            format!("data: {chunk}\n\n")
        },
    );
    Ok(events.collect::<String>() + "data: [DONE]\n\n")
}

fn number_after(text: &str, words: &str) -> Option<u64> {
    text.rsplit_once(words)?.1.split(|c: char| !c.is_ascii_digit()).next()?.parse().ok()
}

fn answer(serial: Option<u64>) -> Vec<Value> {
    match serial {
        Some(serial) => {
            vec![json!({"role": "assistant", "content": RECEIPT}), json!({"content": serial.to_string()})]
        }
        None => vec![json!({"role": "assistant", "content": "-"})],
    }
}

/// Passes the question to its one function, and then repeats the receipt in the result.
fn lead(request: &Value) -> Result<(Vec<Value>, &'static str)> {
    let last = request["messages"].as_array().and_then(|all| all.last()).context("there is no message")?;
    let text = last["content"].as_str().context("the message is not text")?;
    if last["role"] == "tool" {
        return Ok((answer(number_after(text, RECEIPT)), "stop"));
    }
    let function = json!({"name": request["tools"][0]["function"]["name"], "arguments": json!({"message": text}).to_string()});
    let call = json!({"index": 0, "id": "call", "type": "function", "function": function});
    Ok((vec![json!({"role": "assistant", "tool_calls": [call]})], "tool_calls"))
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
        let answered = run["state"] == "completed" && run["text"] == format!("{RECEIPT}{serial}");
        ensure!(answered, "not the model's answer to question {serial}: {}", excerpt(reply));
        Ok(())
    }
}

/// A run that gets its answer from a run of the default agent.
pub struct Delegation;

impl Workload for Delegation {
    fn door(&self) -> Door {
        AgentRun.door()
    }

    fn request(&self, serial: u64) -> String {
        format!(r#"{{"agent":"{LEAD}","message":"{QUESTION}{serial}."}}"#)
    }

    fn check(&self, serial: u64, reply: &[u8]) -> Result<()> {
        AgentRun.check(serial, reply)
    }
}

/// `rlm.run` on 1 MB of text, of which one line in the middle matters.
pub struct LongRead;

impl Workload for LongRead {
    fn door(&self) -> Door {
        Door::Op("rlm.run")
    }

    fn request(&self, serial: u64) -> String {
        static HALF: LazyLock<String> = LazyLock::new(|| {
            (10_000..20_000).map(|n| format!(r"Shipment {n} left the northern depot last week.\n")).collect()
        });
        format!(
            r#"{{"question":"What is asked for?","input":"{half}{QUESTION}{serial}.\n{half}"}}"#,
            half = *HALF
        )
    }

    fn check(&self, serial: u64, reply: &[u8]) -> Result<()> {
        AgentRun.check(serial, reply)
    }
}
