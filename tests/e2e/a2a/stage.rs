//! What the tests of tasks share.

use arbora_tests::*;

use crate::governed::*;

/// A host with the server `lab` and a model, and the agent alice on JSON-RPC.
///
/// The model answers `count` with the digits 1 to 5, and stops at a gate after 2 and after 4. For `use TOOL`
/// it calls that tool. It echoes anything else.
pub struct Stage {
    pub lab: Lab,
    pub model: Model,
    pub gates: [Gate; 2],
    pub host: Host,
    pub alice: A2a,
}

impl Stage {
    pub async fn new() -> Self {
        Self::with("").await
    }

    /// With more configuration, which continues the table of `lab`.
    pub async fn with(more: &str) -> Self {
        let (lab, gates) = (Lab::new(), <[Gate; 2]>::default());
        let [early, late] = gates.clone();
        let model = Model::start(move |request| {
            let (text, answer) = (request.user_text(), Completion::new());
            match text.strip_prefix("use ") {
                Some(tool) if request.results().is_empty() => answer.text("Calling.").act(tool, json!({})),
                Some(_) => answer.text("Done."),
                None if text == "count" => {
                    answer.text("1").text("2").hold(&early).text("3").text("4").hold(&late).text("5")
                }
                None => answer.text("You said: ").text(&text),
            }
        })
        .await;
        let host = Host::with_policy(model.table("default") + &lab.table("lab") + more, PERMIT_ALL).await;
        let alice = host.caller("alice").await.a2a(Binding::JsonRpc);
        Self { lab, model, gates, host, alice }
    }

    /// Alice on each binding.
    pub fn clients(&self) -> [A2a; 3] {
        Binding::ALL.map(|binding| self.alice.caller.a2a(binding))
    }

    pub fn open_gates(&self) {
        self.gates.iter().for_each(Gate::open);
    }

    /// Kills the host, and starts it again.
    pub async fn crash(&mut self) {
        self.host.kill().await;
        until("the children to end", || self.lab.running().is_empty()).await;
        self.host.serve().await;
    }

    /// Waits until the text of one of alice's tasks is `text`.
    pub async fn wait_for_text(&self, id: &str, text: &str) {
        eventually(text, async || (self.alice.get(id).await.text() == text).then_some(())).await;
    }
}

/// A message that calls a tool of `lab` with no arguments.
pub fn lab_call(tool: &str) -> Value {
    call_message(&format!("lab/{tool}"), json!({}))
}

/// An object with one more member.
pub fn with(mut object: Value, key: &str, value: impl Into<Value>) -> Value {
    object[key] = value.into();
    object
}

/// The plan that a task must be waiting for.
#[track_caller]
pub fn plan(task: &Task) -> &str {
    task.is("input-required").notice("pending_call")["plan_ref"].as_str().unwrap()
}

/// The effect that a task must be waiting for.
#[track_caller]
pub fn effect(task: &Task) -> &str {
    task.is("input-required").notice("uncertain_effect")["effect_id"].as_str().unwrap()
}

/// The code of the error that a task must have failed with.
#[track_caller]
pub fn failure(task: &Task) -> &str {
    task.is("failed").notice("error")["code"].as_str().unwrap()
}

/// Reads a stream until the task's text is `text`.
pub async fn read_to(stream: &mut Stream, text: &str) {
    stream.task().await;
    while Task::fold(&stream.events).text() != text {
        stream.until(|_| true).await;
    }
}

/// The states that the events name, without repeats in a row.
pub fn states(events: &[Event]) -> Vec<String> {
    let mut states: Vec<_> = events.iter().filter_map(Event::state).collect();
    states.dedup();
    states
}

/// Each event's id and body.
pub fn numbered(events: &[Event]) -> Vec<(u64, &Value)> {
    events.iter().map(|event| (event.id.expect("an id"), &event.body)).collect()
}

/// Every event of a finished task.
pub async fn ledger(client: &A2a, id: &str) -> Vec<Event> {
    client.resume(id, 0).await.finish().await
}

/// How many tasks a caller has.
pub async fn total(client: &A2a) -> u64 {
    client.list(json!({})).await["totalSize"].as_u64().unwrap()
}
