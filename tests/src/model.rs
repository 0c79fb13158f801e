//! A scripted model behind the OpenAI-compatible chat API.

mod completion;

use std::ops::Deref;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use serde_json::Value;

pub use completion::{Completion, Gate};

use crate::server::{Received, Server};
use crate::wait::until;

/// It runs inside the test, so it outlives any host.
pub struct Model {
    server: Server,
    hangups: Arc<AtomicUsize>,
}

impl Model {
    /// A model that answers each request as `script` says.
    pub async fn start(script: impl Fn(&Received) -> Completion + Send + Sync + 'static) -> Self {
        let hangups = Arc::<AtomicUsize>::default();
        let counter = hangups.clone();
        let server = Server::start(move |request| script(request).respond(request, counter.clone())).await;
        Self { server, hangups }
    }

    /// A model that answers `You said: TEXT`, in two deltas.
    pub async fn echo() -> Self {
        Self::start(|request| Completion::new().text("You said: ").text(&request.user_text())).await
    }

    /// This model's table for `arbora.toml`. More keys may follow it.
    pub fn table(&self, profile: &str) -> String {
        format!("[models.{profile:?}]\nurl = '{}'\nmodel = 'scripted-{profile}'\n", self.url("/v1"))
    }

    /// How many answers the client left before their end.
    pub fn hangups(&self) -> usize {
        self.hangups.load(Ordering::Relaxed)
    }

    pub async fn wait_for_hangups(&self, count: usize) {
        until("the model's client to hang up", || self.hangups() >= count).await;
    }
}

impl Deref for Model {
    type Target = Server;

    fn deref(&self) -> &Server {
        &self.server
    }
}

/// Reading a request as a prompt.
impl Received {
    pub fn messages(&self) -> &[Value] {
        self.body["messages"].as_array().expect("a chat request")
    }

    /// The text of each message in this role: `system`, `user`, `assistant` or `tool`.
    pub fn texts(&self, role: &str) -> Vec<String> {
        self.messages().iter().filter(|message| message["role"] == role).map(text).collect()
    }

    /// The text of the latest user message.
    pub fn user_text(&self) -> String {
        self.texts("user").pop().expect("a user message")
    }

    /// The tool results since the latest user message.
    pub fn results(&self) -> Vec<String> {
        let turn = self.messages().rsplit(|message| message["role"] == "user").next().unwrap();
        turn.iter().filter(|message| message["role"] == "tool").map(text).collect()
    }

    /// The names of the functions on offer.
    pub fn functions(&self) -> Vec<&str> {
        let tools = self.body["tools"].as_array().into_iter().flatten();
        tools.map(|tool| tool["function"]["name"].as_str().unwrap()).collect()
    }
}

fn text(message: &Value) -> String {
    match &message["content"] {
        Value::Array(parts) => parts.iter().filter_map(|part| part["text"].as_str()).collect(),
        content => content.as_str().unwrap_or_default().into(),
    }
}
