//! The requests in flight to one server, and whose each message from a common channel is.

use std::{
    sync::{
        Arc,
        atomic::{AtomicBool, AtomicU64, Ordering},
    },
    time::Duration,
};

use arbora_invoke::Failure;
use arbora_kernel::{Error, Json, Object};
use fleet_runtime::{Events, ServerSpec};
use foldhash::HashMap;
use mcp_wire::{ErrorCode, Line, Mailbox, Message, RpcError, meta};
use parking_lot::Mutex;
use tokio::time::{Instant, sleep};

use crate::{faults, wire::Wire};

/// How long a question waits for other clients' calls to end, so that its own is the one left.
const AMBIGUITY: Duration = Duration::from_secs(2);

pub enum Incoming {
    Message(Message),
    /// A question of the server has been answered.
    Answered,
    Broken(Failure),
}

pub struct Waiter {
    pub mailbox: Mailbox<Incoming>,
    /// The client whose call it is. Arbora's own requests have none.
    pub client: Option<u64>,
    /// How many questions from a common channel it was given.
    asked: AtomicU64,
}

pub struct Calls {
    pub spec: ServerSpec,
    pub events: Arc<dyn Events>,
    pub result_bytes: usize,
    /// The handshake is over, so the end of the connection is worth reporting.
    pub established: AtomicBool,
    next_id: AtomicU64,
    waiters: Mutex<Result<HashMap<u64, Arc<Waiter>>, String>>,
}

impl Calls {
    pub fn new(spec: &ServerSpec, events: Arc<dyn Events>, result_bytes: usize) -> Arc<Self> {
        let waiters = Mutex::new(Ok(HashMap::default()));
        Arc::new(Self {
            spec: spec.clone(),
            events,
            result_bytes,
            established: false.into(),
            next_id: 1.into(),
            waiters,
        })
    }

    pub fn lost(&self, why: &str) -> Error {
        self.spec.unavailable(why)
    }

    pub fn open(&self, client: Option<u64>) -> Result<(u64, Arc<Waiter>), Error> {
        let (id, waiter) = (
            self.next_id.fetch_add(1, Ordering::Relaxed),
            Arc::new(Waiter { mailbox: Mailbox::default(), client, asked: 0.into() }),
        );
        self.waiters.lock().as_mut().map_err(|why| self.lost(why))?.insert(id, waiter.clone());
        Ok((id, waiter))
    }

    pub fn close(&self, id: u64) -> Option<Arc<Waiter>> {
        self.waiters.lock().as_mut().ok()?.remove(&id)
    }

    /// Why the connection ended, if it has.
    pub fn ending(&self) -> Option<String> {
        self.waiters.lock().as_ref().err().cloned()
    }

    /// Fails every call in flight, and refuses later ones.
    pub fn end(&self, why: &str) {
        let mut waiters = self.waiters.lock();
        if let Ok(open) = &*waiters {
            self.report_end(why);
            open.values()
                .for_each(|waiter| waiter.mailbox.push(Incoming::Broken(Failure::Uncertain(self.lost(why)))));
            *waiters = Err(why.into());
        }
    }

    pub fn report_end(&self, why: &str) {
        if self.established.load(Ordering::SeqCst) {
            self.events.ended(why);
        }
    }

    fn waiter(&self, id: &Json) -> Option<Arc<Waiter>> {
        self.waiters.lock().as_ref().ok()?.get(&number(id)?).cloned()
    }

    /// The clients' calls in flight, oldest first.
    fn candidates(&self) -> Vec<(u64, Arc<Waiter>)> {
        let waiters = self.waiters.lock();
        let calls = waiters.iter().flatten().filter(|(_, waiter)| waiter.client.is_some());
        let mut calls: Vec<_> = calls.map(|(id, waiter)| (*id, waiter.clone())).collect();
        calls.sort_unstable_by_key(|(id, _)| *id);
        calls
    }

    /// Takes a line from a channel that all calls share.
    pub fn receive_line(self: &Arc<Self>, line: Line, wire: &Wire) {
        let fault = match &line {
            Line::TooLong(_) => faults::too_large(self.result_bytes),
            Line::Whole(text) => match Message::parse(text) {
                Ok(message) => return self.receive(message, wire),
                Err(_) if text.trim_ascii().is_empty() => return,
                Err(_) => {
                    let text = String::from_utf8_lossy(text);
                    if !text.contains("\"jsonrpc\"") {
                        return self.events.printed(text.trim_end());
                    }
                    faults::unreadable()
                }
            },
        };
        match line.id().and_then(|id| self.close(number(&id)?)) {
            Some(waiter) => waiter.mailbox.push(Incoming::Broken(Failure::Failed(fault))),
            None => self.events.printed(&format!("a message was skipped: {}", fault.message)),
        }
    }

    fn receive(self: &Arc<Self>, message: Message, wire: &Wire) {
        match &message {
            Message::Response { id, .. } => {
                if let Some(waiter) = number(id).and_then(|id| self.close(id)) {
                    waiter.mailbox.push(Incoming::Message(message));
                }
            }
            Message::Notification { method, params } => {
                let owner = match &**method {
                    "notifications/progress" => {
                        params.get(meta::PROGRESS).and_then(|token| self.waiter(token))
                    }
                    "notifications/subscriptions/acknowledged" => {
                        params.object("_meta").get(meta::SUBSCRIPTION).and_then(|id| self.waiter(id))
                    }
                    "notifications/message" | "notifications/elicitation/complete" => match self.candidates()
                    {
                        calls if calls.is_empty() => return self.events.notified(method, params.clone()),
                        calls => sole_client(&calls),
                    },
                    _ => return self.events.notified(method, params.clone()),
                };
                owner.inspect(|owner| owner.mailbox.offer(Incoming::Message(message)));
            }
            Message::Request { id, method, .. } if method == "ping" => {
                wire.post(Message::Response { id: id.clone(), outcome: Ok(Object::new()) });
            }
            Message::Request { id, .. } => match self.candidates() {
                calls if calls.len() == 1 => calls[0].1.ask(message),
                calls => drop(tokio::spawn(self.clone().attribute(calls, id.clone(), message, wire.clone()))),
            },
        }
    }

    /// Nothing says which call a question belongs to, but that call cannot end before it is answered.
    async fn attribute(
        self: Arc<Self>,
        mut calls: Vec<(u64, Arc<Waiter>)>,
        id: Json,
        question: Message,
        wire: Wire,
    ) {
        let since = Instant::now();
        while !calls.is_empty() && since.elapsed() < AMBIGUITY {
            sleep(Duration::from_millis(20)).await;
            calls
                .retain(|(id, _)| self.waiters.lock().as_ref().is_ok_and(|waiters| waiters.contains_key(id)));
            // Among one client's calls, the quick ones get time to end, and the rest take questions in turn.
            if (calls.len() == 1 || (since.elapsed() > AMBIGUITY / 8 && sole_client(&calls).is_some()))
                && let Some((_, owner)) =
                    calls.iter().min_by_key(|(_, waiter)| waiter.asked.load(Ordering::Relaxed))
            {
                return owner.ask(question);
            }
        }
        wire.post(unattributed(id));
    }
}

impl Waiter {
    fn ask(&self, question: Message) {
        self.asked.fetch_add(1, Ordering::Relaxed);
        self.mailbox.offer(Incoming::Message(question));
    }
}

/// The answer to a question that no call in flight can take.
pub fn unattributed(id: Json) -> Message {
    Message::error(
        id,
        RpcError::new(
            ErrorCode::INVALID_REQUEST,
            "the gateway has no call in flight that this request can be for",
        ),
    )
}

/// The latest call, if all are one client's.
fn sole_client(calls: &[(u64, Arc<Waiter>)]) -> Option<Arc<Waiter>> {
    let (_, latest) = calls.last()?;
    calls.iter().all(|(_, waiter)| waiter.client == latest.client).then(|| latest.clone())
}

/// Some servers send a numeric id back as a string.
pub fn number(id: &Json) -> Option<u64> {
    id.text().trim_matches('"').parse().ok()
}
