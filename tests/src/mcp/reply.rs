//! The end of an MCP request.

use serde_json::Value;

#[derive(Debug)]
pub struct Reply {
    pub message: Value,
    /// The message as it was sent.
    pub text: String,
    /// The notifications that came before it.
    pub notifications: Vec<Value>,
    /// The requests, each with `method` and `params`, that the client answered on the way.
    pub questions: Vec<Value>,
}

impl Reply {
    /// Whether it is a result without `isError`.
    pub fn is_ok(&self) -> bool {
        self.message["result"].is_object() && self.message["result"]["isError"] != true
    }

    /// The result of a request that must have succeeded.
    #[track_caller]
    pub fn result(&self) -> &Value {
        assert!(self.is_ok(), "{}", self.text);
        &self.message["result"]
    }

    /// The structured content of a result: a fleet tool's own, or else the envelope.
    #[track_caller]
    pub fn data(&self) -> &Value {
        &self.result()["structuredContent"]
    }

    /// The envelope's error, from a call that must have been refused.
    #[track_caller]
    pub fn refusal(&self) -> &Value {
        let result = &self.message["result"];
        assert!(result["isError"] == true && result["structuredContent"]["ok"] == false, "{}", self.text);
        &result["structuredContent"]["error"]
    }

    /// The JSON-RPC error that the request must have ended in.
    #[track_caller]
    pub fn error(&self) -> &Value {
        assert!(self.message["error"].is_object(), "{}", self.text);
        &self.message["error"]
    }

    /// The value at `key` in the params of each notification of this method.
    pub fn notified(&self, method: &str, key: &str) -> Value {
        let matching = self.notifications.iter().filter(|message| message["method"] == method);
        matching.map(|message| message["params"][key].clone()).collect()
    }
}
