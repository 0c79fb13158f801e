//! One scripted answer.

use std::collections::VecDeque;
use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use axum::body::Body;
use axum::response::Response;
use futures_util::stream;
use serde_json::{Value, json};
use tokio_util::sync::CancellationToken;

use crate::json::encode;
use crate::server::Received;

/// Holds answers back. Once open, it stays open.
#[derive(Clone, Default)]
pub struct Gate(CancellationToken);

impl Gate {
    pub fn open(&self) {
        self.0.cancel();
    }
}

enum Step {
    Send(String),
    Wait(Gate),
    Cut,
}

/// Its steps are streamed in order. Then come the finish reason, the usage and the end.
pub struct Completion {
    steps: VecDeque<Step>,
    calls: usize,
    finish: Option<&'static str>,
    usage: (u64, u64),
    refusal: Option<(u16, String)>,
    retry_after: Option<String>,
}

impl Completion {
    /// An answer with nothing in it yet, which uses 10 input and 5 output tokens.
    pub fn new() -> Self {
        let steps = VecDeque::new();
        Self { steps, calls: 0, finish: None, usage: (10, 5), refusal: None, retry_after: None }
            .delta(json!({"role": "assistant", "content": ""}))
    }

    /// An HTTP error in place of a stream.
    pub fn error(status: u16, message: &str) -> Self {
        Self { refusal: Some((status, message.into())), ..Self::new() }
    }

    pub fn retry_after(self, value: &str) -> Self {
        Self { retry_after: Some(value.into()), ..self }
    }

    /// One delta of text.
    pub fn text(self, text: &str) -> Self {
        self.delta(json!({"content": text}))
    }

    /// A tool call, with the id `call_N` for the Nth of this answer.
    pub fn call(self, name: &str, arguments: Value) -> Self {
        self.raw_call(name, &encode(&arguments))
    }

    /// A call of `act`.
    pub fn act(self, op: &str, params: Value) -> Self {
        self.call("act", json!({"op": op, "params": params}))
    }

    /// As [`Completion::call`], with any text as the arguments. They go out in two fragments.
    pub fn raw_call(mut self, name: &str, arguments: &str) -> Self {
        let index = self.calls;
        self.calls += 1;
        let (id, function) = (format!("call_{}", self.calls), json!({"name": name, "arguments": ""}));
        let opening = json!({"index": index, "id": id, "type": "function", "function": function});
        let fragments: [&str; 2] =
            arguments.split_at(arguments.floor_char_boundary(arguments.len() / 2)).into();
        let rest = fragments.map(|fragment| json!({"index": index, "function": {"arguments": fragment}}));
        [opening].into_iter().chain(rest).fold(self, |it, call| it.delta(json!({"tool_calls": [call]})))
    }

    /// Stops here until `gate` is open.
    pub fn hold(self, gate: &Gate) -> Self {
        self.step(Step::Wait(gate.clone()))
    }

    /// Drops the connection here.
    pub fn cut(self) -> Self {
        self.step(Step::Cut)
    }

    pub fn usage(self, input: u64, output: u64) -> Self {
        Self { usage: (input, output), ..self }
    }

    /// A finish reason other than `stop` or `tool_calls`.
    pub fn finish(self, reason: &'static str) -> Self {
        Self { finish: Some(reason), ..self }
    }

    /// One event with exactly this data.
    pub fn event(self, data: &str) -> Self {
        self.step(Step::Send(format!("data: {data}\n\n")))
    }

    fn delta(self, delta: Value) -> Self {
        self.chunk(json!([{"index": 0, "delta": delta, "finish_reason": null}]), Value::Null)
    }

    fn chunk(self, choices: Value, usage: Value) -> Self {
        let chunk =
            json!({"id": "chat", "object": "chat.completion.chunk", "choices": choices, "usage": usage});
        self.event(&chunk.to_string())
    }

    fn step(mut self, step: Step) -> Self {
        self.steps.push_back(step);
        self
    }

    pub(super) fn respond(mut self, request: &Received, hangups: Arc<AtomicUsize>) -> Response {
        if let Some((status, message)) = self.refusal {
            let response = Response::builder().status(status).header("content-type", "application/json");
            let response = self.retry_after.iter().fold(response, |it, wait| it.header("retry-after", wait));
            return response.body(json!({"error": {"message": message}}).to_string().into()).unwrap();
        }
        let reason = self.finish.unwrap_or(if self.calls == 0 { "stop" } else { "tool_calls" });
        self = self.chunk(json!([{"index": 0, "delta": {}, "finish_reason": reason}]), Value::Null);
        if request.body["stream_options"]["include_usage"] == true {
            let (input, output) = self.usage;
            let usage =
                json!({"prompt_tokens": input, "completion_tokens": output, "total_tokens": input + output});
            self = self.chunk(json!([]), usage);
        }
        let playback = Playback { steps: self.event("[DONE]").steps, hangups };
        let body = stream::unfold(playback, async |mut it| Some((it.next().await?, it)));
        Response::builder().header("content-type", "text/event-stream").body(Body::from_stream(body)).unwrap()
    }
}

impl Default for Completion {
    fn default() -> Self {
        Self::new()
    }
}

struct Playback {
    steps: VecDeque<Step>,
    hangups: Arc<AtomicUsize>,
}

impl Playback {
    async fn next(&mut self) -> Option<io::Result<String>> {
        loop {
            match self.steps.pop_front()? {
                Step::Send(text) => return Some(Ok(text)),
                Step::Wait(gate) => gate.0.cancelled().await,
                Step::Cut => {
                    self.steps.clear();
                    // The server writes out what it has only while the body is pending.
                    tokio::task::yield_now().await;
                    return Some(Err(io::ErrorKind::ConnectionAborted.into()));
                }
            }
        }
    }
}

impl Drop for Playback {
    fn drop(&mut self) {
        if !self.steps.is_empty() {
            self.hangups.fetch_add(1, Ordering::Relaxed);
        }
    }
}
