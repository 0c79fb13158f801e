//! A client of either era's tasks, on HTTP.

use arbora_tests::Era::{Legacy, Modern};
use arbora_tests::*;
use reqwest::Method;

pub const EXTENSION: &str = "io.modelcontextprotocol/tasks";
pub const RELATED: &str = "io.modelcontextprotocol/related-task";

pub struct Client {
    pub era: Era,
    /// The same caller, declaring no extension.
    pub plain: Mcp,
    caller: Caller,
    path: String,
}

pub fn act(op: &str, params: Value) -> Value {
    json!({"name": "act", "arguments": {"op": op, "params": params}})
}

pub fn declaring() -> Value {
    json!({
        "io.modelcontextprotocol/protocolVersion": Modern.revision(),
        "io.modelcontextprotocol/clientCapabilities": {"elicitation": {}, "extensions": {EXTENSION: {}}},
    })
}

impl Client {
    pub async fn new(caller: &Caller, era: Era) -> Self {
        Self { era, plain: caller.mcp(era).await, caller: caller.clone(), path: "/mcp".into() }
    }

    pub async fn of_server(caller: &Caller, era: Era, name: &str) -> Self {
        let plain = caller.child(era, name).await;
        Self { era, plain, caller: caller.clone(), path: format!("/mcp/servers/{name}") }
    }

    /// A modern request with this `Mcp-Name`.
    pub async fn named(&self, name: &str, method: &str, mut params: Value) -> Envelope {
        params["_meta"] = declaring();
        let request = (self.caller.request(Method::POST, &self.path))
            .header("content-type", "application/json")
            .header("mcp-protocol-version", Modern.revision())
            .header("mcp-method", method)
            .header("mcp-name", name);
        let body = json!({"jsonrpc": "2.0", "id": 1, "method": method, "params": params});
        Envelope::fetch(request.body(body.to_string())).await
    }

    /// The whole response.
    pub async fn request(&self, method: &str, params: Value) -> Value {
        if self.era == Legacy {
            return self.plain.request(method, params).await.message;
        }
        let name = params["name"].as_str().or(params["taskId"].as_str()).unwrap_or_default().to_owned();
        self.named(&name, method, params).await.body
    }

    pub async fn about(&self, method: &str, id: &str) -> Value {
        self.request(method, json!({"taskId": id, "inputResponses": {}})).await
    }

    /// The response to a call that may become a task.
    pub async fn offer(&self, mut call: Value) -> Value {
        call["task"] = json!({"ttl": 1});
        self.request("tools/call", call).await
    }

    /// The id of a call that must become a task.
    pub async fn start(&self, call: Value) -> String {
        let response = self.offer(call).await;
        self.id_in(&response).unwrap_or_else(|| panic!("{response}"))
    }

    pub fn id_in(&self, response: &Value) -> Option<String> {
        let result = &response["result"];
        let task = if self.era == Legacy { &result["task"] } else { result };
        assert_eq!(result["resultType"] == "task", self.era == Modern && task["taskId"].is_string());
        task["taskId"].as_str().map(Into::into)
    }

    pub async fn wait_for(&self, id: &str, status: &str) -> Value {
        let probe = async || {
            let mut response = self.about("tasks/get", id).await;
            let now = response["result"]["status"].as_str().unwrap_or_default();
            assert!([status, "working", "input_required"].contains(&now), "expected {status}: {response}");
            (now == status).then(|| response["result"].take())
        };
        eventually(status, probe).await
    }

    /// The `result` or `error` that a task ends with.
    pub async fn ending(&self, id: &str) -> Value {
        if self.era == Legacy {
            let mut response = self.about("tasks/result", id).await;
            if let Some(result) = response.get_mut("result").and_then(Value::as_object_mut) {
                assert_eq!(result.shift_remove("_meta").unwrap()[RELATED], json!({"taskId": id}));
            }
            return response;
        }
        let probe = async || {
            let task = self.about("tasks/get", id).await["result"].take();
            assert_eq!(task["status"] == "failed", task["error"].is_object(), "{task}");
            assert_eq!(task["status"] == "completed", task["result"].is_object(), "{task}");
            (task["status"] == "completed" || task["status"] == "failed").then_some(task)
        };
        eventually("the task's end", probe).await
    }

    /// The ending of a call, with or without a task.
    pub async fn call(&self, call: Value) -> Value {
        let response = self.offer(call).await;
        match self.id_in(&response) {
            Some(id) => self.ending(&id).await,
            None => response,
        }
    }
}

/// The structured content of an ending.
pub fn data(ending: &Value) -> &Value {
    &ending["result"]["structuredContent"]
}

/// How many tasks a caller has.
pub async fn total(caller: &Caller) -> Value {
    caller.op("agents.tasks.list", json!({})).await.result()["total"].clone()
}
