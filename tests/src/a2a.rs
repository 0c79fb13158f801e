//! An A2A client for each binding. Tests speak version 1.0's JSON, whichever binding carries it.

mod answer;
mod legacy;
mod rest;
mod stream;
mod task;

use reqwest::{Client, Method, RequestBuilder};
use serde_json::{Value, json};

pub use answer::Answer;
pub use stream::{Event, Stream};
pub use task::Task;

use crate::caller::{Caller, http};
use crate::json::encode;
use crate::wait::eventually;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Binding {
    JsonRpc,
    HttpJson,
    /// JSON-RPC in version 0.3.
    V03,
}

impl Binding {
    pub const ALL: [Self; 3] = [Self::JsonRpc, Self::HttpJson, Self::V03];
}

/// A user's message with these parts.
pub fn message(parts: Value) -> Value {
    json!({"messageId": "m1", "role": "ROLE_USER", "parts": parts})
}

/// A message for an agent.
pub fn text_message(text: &str) -> Value {
    message(json!([{"text": text}]))
}

/// A message that runs one operation or tool.
pub fn call_message(op: &str, params: Value) -> Value {
    message(json!([{"data": {"op": op, "params": params}}]))
}

#[derive(Clone)]
pub struct A2a {
    pub binding: Binding,
    pub caller: Caller,
    endpoint: String,
    client: Client,
}

impl A2a {
    pub(crate) fn new(caller: Caller, binding: Binding) -> Self {
        Self { binding, caller, endpoint: "/a2a".into(), client: http() }
    }

    /// The same client at another endpoint, such as `/a2a/agents/NAME`.
    pub fn at(&self, endpoint: &str) -> Self {
        Self { endpoint: endpoint.into(), ..self.clone() }
    }

    /// A request to a path below the endpoint, with the token and the binding's version.
    pub fn request(&self, method: Method, path: &str) -> RequestBuilder {
        let request = self.client.request(method, self.caller.url(&format!("{}{path}", self.endpoint)));
        let request = request.bearer_auth(&self.caller.token);
        if self.binding == Binding::V03 { request } else { request.header("a2a-version", "1.0") }
    }

    /// A JSON-RPC request with id 1, exactly as given.
    pub fn rpc(&self, method: &str, params: Value) -> RequestBuilder {
        let body = json!({"jsonrpc": "2.0", "id": 1, "method": method, "params": params});
        self.request(Method::POST, "").header("content-type", "application/json").body(encode(&body))
    }

    /// A method of version 1.0 in this binding's form, which can take more headers.
    pub fn prepare(&self, method: &str, params: Value) -> RequestBuilder {
        match self.binding {
            Binding::JsonRpc => self.rpc(method, params),
            Binding::HttpJson => rest::request(self, method, params),
            Binding::V03 => {
                let (method, params) = legacy::request(method, params);
                self.rpc(method, params)
            }
        }
    }

    /// Gives an error if the connection fails, as it does when the host is killed.
    pub async fn try_call(&self, method: &str, params: Value) -> reqwest::Result<Answer> {
        let answer = Answer::try_fetch(self.prepare(method, params)).await?;
        Ok(answer.read_as(self.binding, method))
    }

    pub async fn call(&self, method: &str, params: Value) -> Answer {
        self.try_call(method, params).await.expect("the host answers")
    }

    /// Sends a message, and waits until its task ends or needs a person.
    pub async fn send(&self, message: Value) -> Task {
        self.call("SendMessage", json!({"message": message})).await.task()
    }

    /// Sends a message, and does not wait.
    pub async fn start(&self, message: Value) -> Task {
        let params = json!({"message": message, "configuration": {"returnImmediately": true}});
        self.call("SendMessage", params).await.task()
    }

    pub async fn get(&self, id: &str) -> Task {
        self.call("GetTask", json!({"id": id})).await.task()
    }

    pub async fn cancel(&self, id: &str) -> Task {
        self.call("CancelTask", json!({"id": id})).await.task()
    }

    /// One page of `ListTasks`.
    pub async fn list(&self, params: Value) -> Value {
        self.call("ListTasks", params).await.result().clone()
    }

    /// Waits until a task is in `state`, such as `input-required`.
    pub async fn wait_for(&self, id: &str, state: &str) -> Task {
        eventually(&format!("task {id} to be {state}"), async || {
            let task = self.get(id).await;
            assert!(task.state() == state || !task.is_final(), "expected {state}: {}", *task);
            (task.state() == state).then_some(task)
        })
        .await
    }

    /// Sends a message, and follows its task.
    pub async fn stream(&self, message: Value) -> Stream {
        let request = self.prepare("SendStreamingMessage", json!({"message": message}));
        Stream::open(self.binding, request).await.expect("the host answers")
    }

    /// A snapshot of a task, and then its events.
    pub async fn subscribe(&self, id: &str) -> Stream {
        let request = self.prepare("SubscribeToTask", json!({"id": id}));
        Stream::open(self.binding, request).await.expect("the host answers")
    }

    /// The events of a task after the one numbered `after`.
    pub async fn resume(&self, id: &str, after: u64) -> Stream {
        self.try_resume(id, after).await.expect("the host answers")
    }

    /// Gives an error if the connection fails.
    pub async fn try_resume(&self, id: &str, after: u64) -> reqwest::Result<Stream> {
        let request = self.prepare("SubscribeToTask", json!({"id": id}));
        Stream::open(self.binding, request.header("last-event-id", after)).await
    }
}
