//! Tasks that give work to other agents, and follow it.

mod bounds;
mod local;
mod remote;
mod rlm;

use arbora_tests::*;

use crate::{agents::rig::*, governed::*};

/// A rig with the trusted agent `peer`. `more` continues its table.
async fn with_peer(more: &str) -> (Rig, RemoteAgent) {
    let agent = RemoteAgent::start().await;
    (Rig::new(&format!("{}trusted = true\n{more}", agent.table("peer"))).await, agent)
}

fn helps() -> Completion {
    delegates("fleet", "Help.")
}

/// An answer that never ends.
fn stalls() -> Completion {
    says("Hm").hold(&Gate::default())
}

fn answer(task: &Task, text: &str) -> Value {
    with(text_message(text), "taskId", task.id())
}

/// What a task that must be waiting says.
#[track_caller]
fn question(task: &Task) -> String {
    column(&task.is("input-required")["status"]["message"]["parts"], "text").join(" ")
}

/// The summary of a child, as its lead's model was last told it.
#[track_caller]
fn reported(rig: &Rig) -> Value {
    let result = rig.prompt().results().pop().unwrap();
    result.trim_start_matches("Error: ").parse().unwrap_or_else(|_| panic!("expected a summary: {result}"))
}

async fn total(client: &A2a) -> u64 {
    client.list(json!({})).await["totalSize"].as_u64().unwrap_or(0)
}
