//! The answer to an A2A request that does not stream.

use reqwest::RequestBuilder;
use serde_json::Value;

use super::{Binding, Task, legacy};
use crate::caller::Envelope;

#[derive(Debug)]
pub struct Answer {
    pub status: u16,
    pub body: Value,
    /// The body as it was sent.
    pub text: String,
    result: Option<Value>,
}

impl Answer {
    /// The answer to a request of the test's own making. A JSON-RPC result stays as it came.
    pub async fn fetch(request: RequestBuilder) -> Self {
        Self::try_fetch(request).await.expect("the host answers")
    }

    pub(super) async fn try_fetch(request: RequestBuilder) -> reqwest::Result<Self> {
        let Envelope { status, body, text } = Envelope::try_fetch(request).await?;
        Ok(Self { status, result: body.get("result").cloned(), body, text })
    }

    /// Puts the result in the shape of version 1.0.
    pub(super) fn read_as(mut self, binding: Binding, method: &str) -> Self {
        self.result = match binding {
            Binding::JsonRpc => self.result,
            Binding::HttpJson => (self.status == 200).then(|| self.body.clone()),
            Binding::V03 => self.result.map(|result| legacy::result(method, result)),
        };
        self
    }

    pub fn is_ok(&self) -> bool {
        self.status == 200 && self.result.is_some()
    }

    /// The result of a request that must have succeeded.
    #[track_caller]
    pub fn result(&self) -> &Value {
        assert!(self.is_ok(), "{}: {}", self.status, self.text);
        self.result.as_ref().unwrap()
    }

    /// The task that is the result, or that the result wraps.
    #[track_caller]
    pub fn task(&self) -> Task {
        Task::new(self.result().get("task").unwrap_or(self.result()).clone())
    }

    /// The error of a request that must have been refused.
    #[track_caller]
    pub fn error(&self) -> &Value {
        assert!(self.body["error"].is_object(), "{}: {}", self.status, self.text);
        &self.body["error"]
    }

    /// The `ErrorInfo` of a refusal.
    #[track_caller]
    pub fn info(&self) -> &Value {
        let details = self.error().get("data").unwrap_or(&self.error()["details"]);
        let is_info = |detail: &&Value| detail["@type"] == "type.googleapis.com/google.rpc.ErrorInfo";
        let Some(info) = details.as_array().and_then(|details| details.iter().find(is_info)) else {
            panic!("expected an ErrorInfo: {}", self.text)
        };
        info
    }

    /// Why the request was refused, such as `TASK_NOT_FOUND`.
    #[track_caller]
    pub fn reason(&self) -> &str {
        self.info()["reason"].as_str().unwrap()
    }
}
