//! Remote A2A agents as servers of the fleet.

mod faults;
mod governance;
mod tasks;

use arbora_tests::*;

/// A host in front of the agent `peer`, and the agent alice.
async fn setup() -> (RemoteAgent, Host, Caller) {
    let agent = RemoteAgent::start().await;
    let host = Host::start(agent.table("peer")).await;
    let alice = host.caller("alice").await;
    (agent, host, alice)
}

async fn send(caller: &Caller, message: &str) -> Envelope {
    caller.tool("peer/send", json!({"message": message})).await
}

/// What a result says, if it is in this state.
#[track_caller]
fn said<'a>(answer: &'a Envelope, state: &str) -> &'a str {
    assert_eq!(answer.data()["state"], state, "{}", answer.text);
    answer.data()["text"].as_str().unwrap()
}
