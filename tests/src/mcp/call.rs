//! A request that has been sent.

use serde_json::{Value, json};

use super::link::{Inbox, Link};
use super::{Era, Mcp, Reply};
use crate::json::decode;
use crate::wait::in_time;

/// On stdio it also sees the notifications and questions of calls that overlap it.
pub struct Call<'a> {
    client: &'a Mcp,
    inbox: Inbox,
    request: Value,
}

impl<'a> Call<'a> {
    pub(super) fn new(client: &'a Mcp, inbox: Inbox, request: Value) -> Self {
        Self { client, inbox, request }
    }

    /// The next message, answering nothing. An `input_required` result is such a message.
    pub async fn receive(&mut self) -> Reply {
        loop {
            let text = in_time(&format!("a message for {}", self.request), self.inbox.next()).await;
            let message = decode(&text);
            let shared = matches!(self.client.link, Link::Stdio { .. });
            if shared && message["method"].is_null() && message["id"] != self.request["id"] {
                continue;
            }
            return Reply { message, text, notifications: Vec::new(), questions: Vec::new() };
        }
    }

    /// Skips to the next notification of this method, and gives its params.
    pub async fn notification(&mut self, method: &str) -> Value {
        loop {
            let mut message = self.receive().await.message;
            assert!(message["method"].is_string(), "expected {method}: {message}");
            if message["method"] == method {
                return message["params"].take();
            }
        }
    }

    /// Waits for the final response, answering questions in the way of the client's era.
    pub async fn finish(mut self) -> Reply {
        let (mut notifications, mut questions) = (Vec::new(), Vec::new());
        loop {
            let Reply { message, text, .. } = self.receive().await;
            if message["method"].is_string() && message["id"].is_null() {
                notifications.push(message);
            } else if message["method"].is_string() {
                assert_eq!(self.client.era, Era::Legacy, "a modern client got a request: {text}");
                self.client.link.tell(json!({"id": message["id"], "result": self.answer(&message)})).await;
                questions.push(message);
            } else if message["result"]["resultType"] == "input_required" {
                assert_eq!(self.client.era, Era::Modern, "a legacy client got {text}");
                assert!(questions.len() < 16, "the questions never end: {text}");
                self = self.next_round(&message["result"], &mut questions).await;
            } else {
                assert_eq!(message["id"], self.request["id"], "{text}");
                if self.client.era == Era::Modern && message["result"].is_object() {
                    assert_eq!(message["result"]["resultType"], "complete", "{text}");
                }
                return Reply { message, text, notifications, questions };
            }
        }
    }

    /// Cancels in the way of the client's era and transport.
    pub async fn cancel(self) {
        // On modern HTTP, dropping the response is the cancellation.
        if self.client.era == Era::Legacy || matches!(self.client.link, Link::Stdio { .. }) {
            let params = json!({"requestId": self.request["id"]});
            self.client.link.tell(json!({"method": "notifications/cancelled", "params": params})).await;
        }
    }

    async fn next_round(&self, round: &Value, questions: &mut Vec<Value>) -> Self {
        let mut params = self.request["params"].clone();
        params["inputResponses"] = json!({});
        for (key, question) in round["inputRequests"].as_object().into_iter().flatten() {
            params["inputResponses"][key] = self.answer(question);
            questions.push(question.clone());
        }
        if let Some(state) = round.get("requestState") {
            params["requestState"] = state.clone();
        }
        self.client.start(self.request["method"].as_str().unwrap(), params).await
    }

    fn answer(&self, question: &Value) -> Value {
        match question["method"].as_str() {
            Some("elicitation/create") => self.client.answer.clone(),
            Some("sampling/createMessage") => {
                json!({"role": "assistant", "model": "stub", "content": {"type": "text", "text": Mcp::SAMPLE}})
            }
            _ => panic!("the client does not offer this: {question}"),
        }
    }
}
