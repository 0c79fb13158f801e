//! The way back to the client of one call.

use std::{
    sync::{Arc, Weak, atomic::AtomicBool},
    time::Duration,
};

use arbora_invoke::{Peer, Question, async_trait};
use arbora_kernel::{Code, Error, Json, Object};
use futures_util::future::try_join_all;
use mcp_wire::{Mailbox, Message, meta};
use parking_lot::Mutex;
use tokio::sync::oneshot;
use tokio_util::sync::CancellationToken;

use crate::client::{Client, fresh_id};

/// How long a person has to answer.
pub const PATIENCE: Duration = Duration::from_mins(10);
const LEVELS: [&str; 8] = ["debug", "info", "notice", "warning", "error", "critical", "alert", "emergency"];

pub enum Outgoing {
    Message(Message),
    /// A modern client is asked by ending its request, and answers by repeating it.
    Questions(Vec<Question>, oneshot::Sender<Object>),
}

pub struct Backchannel {
    pub client: Weak<Client>,
    pub client_id: u64,
    pub modern: bool,
    pub capabilities: Json,
    pub log_level: Option<Json>,
    pub meta: Object,
    pub early_answers: Option<Json>,
    /// That of the request which the client has open now.
    pub progress_token: Mutex<Option<Json>>,
    /// The response names a task. No server's result can claim that.
    pub became_task: AtomicBool,
    pub outbox: Mailbox<Outgoing>,
    pub cancel: CancellationToken,
}

pub fn severity(level: &Json) -> Option<usize> {
    LEVELS.iter().position(|name| level.as_str().as_deref() == Some(name))
}

/// A legacy client that set no level gets everything, and a modern one nothing.
pub fn wants_log(least: Option<&Json>, modern: bool, params: &Object) -> bool {
    least.map_or(!modern, |least| params.get("level").and_then(severity) >= severity(least))
}

/// The declared capabilities that a server can use through the gateway.
pub fn relayable(capabilities: &Json) -> Json {
    if *capabilities == Json::EMPTY {
        return Json::EMPTY;
    }
    let mut capabilities = Object::split(capabilities);
    capabilities.retain(|name| matches!(name, "elicitation" | "sampling" | "roots"));
    capabilities.to_json()
}

fn unanswered(why: &str) -> Error {
    Error::new(Code::Cancelled, format!("the client did not answer a question: {why}"))
}

impl Backchannel {
    async fn ask_legacy(
        &self,
        Question { key, method, params }: Question,
    ) -> Result<(String, Object), Error> {
        /// Withdraws the question if the call ends first.
        struct Asked<'a>(&'a Backchannel, Arc<Client>, u64);
        impl Drop for Asked<'_> {
            fn drop(&mut self) {
                if self.1.state.lock().asked.as_mut().and_then(|asked| asked.remove(&self.2)).is_some() {
                    let params = Object::new().with("requestId", Json::of(&self.2));
                    self.0
                        .outbox
                        .push(Outgoing::Message(Message::notification("notifications/cancelled", params)));
                }
            }
        }
        let (client, id, (sender, answer)) = (self.client.upgrade(), fresh_id(), oneshot::channel());
        let asked = Asked(self, client.ok_or_else(|| unanswered("it has left"))?, id);
        asked.1.state.lock().asked.as_mut().ok_or_else(|| unanswered("it has left"))?.insert(id, sender);
        self.outbox.push(Outgoing::Message(Message::Request { id: Json::of(&id), method, params }));
        match answer.await.map_err(|_| unanswered("it has left"))? {
            Ok(answer) => Ok((key, answer)),
            Err(error) => Err(Error::new(Code::Cancelled, error.message).with("code", error.code)),
        }
    }

    async fn put(&self, questions: Vec<Question>) -> Result<Object, Error> {
        if self.modern {
            let (sender, answers) = oneshot::channel();
            self.outbox.push(Outgoing::Questions(questions, sender));
            return answers.await.map_err(|_| unanswered("it did not repeat its request"));
        }
        let answers = try_join_all(questions.into_iter().map(|question| self.ask_legacy(question))).await?;
        Ok(answers.into_iter().fold(Object::new(), |all, (key, answer)| all.with(key, answer.to_json())))
    }
}

#[async_trait]
impl Peer for Backchannel {
    fn client(&self) -> u64 {
        self.client_id
    }

    fn capabilities(&self) -> &Json {
        &self.capabilities
    }

    fn meta(&self) -> &Object {
        &self.meta
    }

    fn log_level(&self) -> Option<&Json> {
        self.log_level.as_ref()
    }

    fn early_answers(&self) -> Option<&Json> {
        self.early_answers.as_ref()
    }

    fn notify(&self, method: &str, mut params: Object) {
        match (method, self.progress_token.lock().clone()) {
            ("notifications/progress", Some(token)) => params.set(meta::PROGRESS, token),
            ("notifications/message", _) if wants_log(self.log_level(), self.modern, &params) => {}
            ("notifications/elicitation/complete", _) if !self.modern => {}
            _ => return,
        }
        self.outbox.offer(Outgoing::Message(Message::notification(method, params)));
    }

    async fn ask(&self, questions: Vec<Question>) -> Result<Object, Error> {
        let answers =
            self.cancel.run_until_cancelled(tokio::time::timeout(PATIENCE, self.put(questions))).await;
        answers
            .ok_or_else(|| unanswered("the call was cancelled"))?
            .map_err(|_| unanswered("time ran out"))?
    }

    fn cancellation(&self) -> &CancellationToken {
        &self.cancel
    }
}
