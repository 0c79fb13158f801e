//! What the tests of runs share.

use std::collections::VecDeque;
use std::sync::Arc;

use arbora_tests::*;
use parking_lot::Mutex;

use crate::governed::*;

/// A host with the trusted server `lab` and the model profile `default`, and the agent alice at the fleet agent.
///
/// The model gives its scripted answers in order, and then `Done.`. A request for a summary has a script of its
/// own, and then gets `Summary N`.
pub struct Rig {
    pub lab: Lab,
    pub model: Model,
    pub host: Host,
    pub alice: A2a,
    answers: Script,
    summaries: Script,
}

type Script = Arc<Mutex<VecDeque<Completion>>>;

impl Rig {
    /// `config` continues the table of the profile. In it, `URL` stands for the model's.
    pub async fn new(config: &str) -> Self {
        Self::adapted(config, |_| {}).await
    }

    pub async fn embedded(config: &str) -> Self {
        Self::adapted(config, |host| host.program = env!("CARGO_BIN_EXE_embedder").into()).await
    }

    pub async fn adapted(config: &str, adapt: impl FnOnce(&mut Host)) -> Self {
        let (lab, [answers, summaries]) = (Lab::new(), <[Script; 2]>::default());
        let scripts = (answers.clone(), summaries.clone());
        let model = Model::start(move |request| match is_summary(request) {
            true => scripts.1.lock().pop_front().unwrap_or(says(&format!("Summary {}", request.index))),
            false => scripts.0.lock().pop_front().unwrap_or(says("Done.")),
        })
        .await;
        let mut host = Host::new(configuration(&lab, &model, config));
        host.write("policy.cedar", PERMIT_ALL);
        adapt(&mut host);
        host.serve().await;
        let (alice, listed) = tokio::join!(host.caller("alice"), host.cli(&["servers", "--wait"]));
        listed.success();
        Self { lab, model, host, alice: alice.a2a(Binding::JsonRpc), answers, summaries }
    }

    pub async fn reload(&self, config: &str) {
        self.host.configure(configuration(&self.lab, &self.model, config));
        owner(&self.host, &["reload"]).await;
    }

    /// Kills the host, and starts it again.
    pub async fn crash(&mut self) {
        self.host.kill().await;
        until("the children to end", || self.lab.running().is_empty()).await;
        self.host.serve().await;
    }

    /// Waits until each write that has started has its outcome stored, so that a crash leaves none uncertain.
    pub async fn settle(&self) {
        eventually("every write's outcome", async || {
            let log = records(&self.host, "tenant", "local").await;
            let ids = |event| {
                let matching = log.as_array().unwrap().iter().filter(move |record| record["event"] == event);
                matching.map(|record| &record["request_id"])
            };
            ids("reserved").all(|id| ids("outcome").any(|ended| ended == id)).then_some(())
        })
        .await;
    }

    /// Replaces the answers that are still to come.
    pub fn script(&self, answers: impl IntoIterator<Item = Completion>) {
        *self.answers.lock() = answers.into_iter().collect();
    }

    pub fn script_summary(&self, summary: Completion) {
        self.summaries.lock().push_back(summary);
    }

    /// Alice at a declared agent.
    pub fn agent(&self, name: &str) -> A2a {
        self.alice.at(&format!("/a2a/agents/{name}"))
    }

    /// A caller at the fleet agent, whose token is made with these flags.
    pub async fn client(&self, principal: &str, flags: &[&str]) -> A2a {
        self.host.caller_with(principal, flags).await.a2a(Binding::JsonRpc)
    }

    /// The result of one of alice's operations.
    pub async fn op(&self, op: &str, params: Value) -> Value {
        self.alice.caller.op(op, params).await.result().clone()
    }

    /// The model's latest request.
    #[track_caller]
    pub fn prompt(&self) -> Received {
        self.model.requests().pop().expect("a request")
    }

    pub fn asked(&self) -> usize {
        self.model.requests().len()
    }

    /// Runs a task of this one step to its end, and gives what the model is told of the step's calls.
    pub async fn step(&self, client: &A2a, step: Completion) -> Vec<String> {
        self.script([step]);
        assert_eq!(client.send(go()).await.is("completed").text(), "Done.");
        self.prompt().results()
    }

    /// Alice's tasks that this one delegated to.
    pub async fn children(&self, parent: &Task) -> Vec<Task> {
        let page = self.alice.list(json!({"pageSize": 100})).await;
        let all = page["tasks"].as_array().into_iter().flatten().cloned().map(Task::new);
        all.filter(|task| task["metadata"]["parentTaskId"] == parent.id()).collect()
    }

    /// The one task that this one delegated to.
    pub async fn child(&self, parent: &Task) -> Task {
        let [child] = self.children(parent).await.try_into().expect("one child");
        child
    }

    /// The arguments of each tool that ran.
    pub fn ran(&self) -> Value {
        self.lab.journal().events("effect").into_iter().map(|effect| effect.arguments).collect()
    }

    /// Sends a message that must be refused, with no task made and no model asked.
    pub async fn refusal(&self, client: &A2a, message: Value) -> Answer {
        let counts = async || (client.list(json!({})).await["totalSize"].take(), self.asked());
        let before = counts().await;
        let answer = client.call("SendMessage", json!({"message": message})).await;
        answer.error();
        assert_eq!(counts().await, before, "{}", answer.text);
        answer
    }
}

fn configuration(lab: &Lab, model: &Model, more: &str) -> String {
    let more = more.replace("URL", &model.url("/v1"));
    format!(
        "[policy]\nfile = 'policy.cedar'\n{}trusted = true\n{}{more}",
        lab.table("lab"),
        model.table("default")
    )
}

pub fn is_summary(request: &Received) -> bool {
    request.texts("system").iter().any(|text| text.starts_with("Rewrite the notes"))
}

pub fn go() -> Value {
    text_message("Go.")
}

/// A message with one more member.
pub fn with(mut message: Value, key: &str, value: impl Into<Value>) -> Value {
    message[key] = value.into();
    message
}

pub fn says(text: &str) -> Completion {
    Completion::new().text(text)
}

pub fn acts(op: &str, params: Value) -> Completion {
    Completion::new().act(op, params)
}

pub fn delegates(agent: &str, message: &str) -> Completion {
    acts("agents.run", json!({"agent": agent, "message": message}))
}

pub fn sends(message: &str) -> Completion {
    acts("peer/send", json!({"message": message}))
}

/// The code in a result that tells the model of a refusal, or else the whole result.
pub fn code(result: &str) -> &str {
    result.strip_prefix("Error ").and_then(|rest| rest.split_once(':')).map_or(result, |(code, _)| code)
}

pub fn codes(results: &[String]) -> Vec<&str> {
    results.iter().map(|result| code(result)).collect()
}

/// The id and the text of each artifact.
pub fn texts(task: &Task) -> Value {
    let text =
        |artifact: &Value| json!([artifact["artifactId"], column(&artifact["parts"], "text").concat()]);
    task["artifacts"].as_array().into_iter().flatten().map(text).collect()
}

/// The error that a task must have failed with.
#[track_caller]
pub fn error(task: &Task) -> &Value {
    task.is("failed").notice("error")
}

/// The plan that a task must be waiting for.
#[track_caller]
pub fn plan(task: &Task) -> &str {
    task.is("input-required").notice("pending_call")["plan_ref"].as_str().unwrap()
}

/// Servers refuse a prompt unless each call is followed by its own result.
#[track_caller]
pub fn assert_paired(request: &Received) {
    let mut open = VecDeque::new();
    for message in request.messages() {
        let answered = message.get("tool_call_id");
        assert_eq!(open.pop_front(), answered, "{}", request.text);
        open.extend(message["tool_calls"].as_array().into_iter().flatten().map(|call| &call["id"]));
    }
    assert!(open.is_empty(), "{}", request.text);
}
