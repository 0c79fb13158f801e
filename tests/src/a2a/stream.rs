//! A task's events, as they arrive.

use futures_util::StreamExt;
use reqwest::{Body, RequestBuilder};
use serde_json::Value;
use sse_stream::SseStream;

use super::{Binding, Task, legacy};
use crate::json::decode;
use crate::wait::in_time;

#[derive(Clone, Debug)]
pub struct Event {
    /// The cursor to resume from.
    pub id: Option<u64>,
    /// Holds one of `task`, `message`, `statusUpdate`, `artifactUpdate` and `error`.
    pub body: Value,
    /// The data as it was sent.
    pub text: String,
}

impl Event {
    /// The state in a snapshot or a status update, such as `input-required`.
    pub fn state(&self) -> Option<String> {
        let holder = self.body.get("task").or(self.body.get("statusUpdate"))?;
        holder["status"]["state"].as_str().map(legacy::short)
    }

    /// The text that an artifact update adds.
    pub fn delta(&self) -> Option<&str> {
        self.body["artifactUpdate"]["artifact"]["parts"][0]["text"].as_str()
    }
}

/// It reads nothing until it is asked to. Dropping it closes the connection.
pub struct Stream {
    /// Every event so far.
    pub events: Vec<Event>,
    /// Whether the connection broke, as it does when the host is killed.
    pub broken: bool,
    binding: Binding,
    source: SseStream<Body>,
}

impl Stream {
    /// Sends a request that must be answered with a stream, unless the connection fails.
    pub async fn open(binding: Binding, request: RequestBuilder) -> reqwest::Result<Self> {
        let response = in_time("a stream", request.header("accept", "text/event-stream").send()).await?;
        let kind = response.headers().get("content-type");
        if !kind.is_some_and(|kind| kind.as_bytes().starts_with(b"text/event-stream")) {
            panic!("expected a stream: {} {}", response.status(), response.text().await?);
        }
        Ok(Self { events: Vec::new(), broken: false, binding, source: SseStream::new(Body::from(response)) })
    }

    /// The next event, or nothing at the end.
    pub async fn next(&mut self) -> Option<Event> {
        while !self.broken {
            let Ok(frame) = in_time("an event", self.source.next()).await? else {
                self.broken = true;
                break;
            };
            let Some(text) = frame.data.filter(|data| !data.is_empty()) else { continue };
            let id = frame.id.map(|id| id.parse().expect("a number as the event's id"));
            self.events.push(Event { id, body: self.read(&text), text });
            return self.events.last().cloned();
        }
        None
    }

    /// Reads up to and including the first event that is `wanted`.
    pub async fn until(&mut self, wanted: impl Fn(&Event) -> bool) -> Event {
        loop {
            match self.next().await {
                Some(event) if wanted(&event) => return event,
                Some(_) => {}
                None => panic!("the stream ended early: {:#?}", self.events),
            }
        }
    }

    /// Reads to the end, which must be a clean one, and gives every event.
    pub async fn finish(mut self) -> Vec<Event> {
        while self.next().await.is_some() {}
        assert!(!self.broken, "the stream broke: {:#?}", self.events);
        self.events
    }

    /// The snapshot that opens the stream.
    pub async fn task(&mut self) -> Task {
        if self.events.is_empty() {
            self.next().await;
        }
        Task::fold(&self.events[..1])
    }

    /// The id of the latest event.
    pub fn cursor(&self) -> u64 {
        self.events.iter().rev().find_map(|event| event.id).expect("an event with an id")
    }

    fn read(&self, text: &str) -> Value {
        let mut message = decode(text);
        if self.binding == Binding::HttpJson {
            return message;
        }
        assert!(message["jsonrpc"] == "2.0" && message["id"] == 1, "{text}");
        match message.get_mut("result").map(Value::take) {
            Some(result) if self.binding == Binding::V03 => legacy::event(result),
            Some(result) => result,
            None => message,
        }
    }
}
