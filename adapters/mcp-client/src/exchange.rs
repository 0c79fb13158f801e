//! One request and everything that the server sends for it.

use std::{pin::pin, sync::Arc};

use arbora_invoke::{Failure, Peer, Question};
use arbora_kernel::{Code, Error, Json, Object};
use fleet_runtime::Request;
use futures_util::future::OptionFuture;
use mcp_wire::{ErrorCode, IMPLEMENTATION, Line, MODERN, Message, RpcError, meta};
use tokio::time::{Instant, sleep};
use tokio_util::task::AbortOnDropHandle;

use crate::{
    calls::{Calls, Incoming, Waiter, number, unattributed},
    faults,
    http::Answers,
    wire::Wire,
};

/// The most questions that one call may have open at once.
const MOST_QUESTIONS: usize = 64;

/// A server and the era that is spoken with it.
#[derive(Clone)]
pub struct Channel {
    pub calls: Arc<Calls>,
    pub wire: Wire,
    pub modern: bool,
}

/// A request in flight. Dropping it before its answer cancels it.
pub struct Exchange<'a> {
    channel: &'a Channel,
    id: u64,
    waiter: Arc<Waiter>,
    answers: Answers,
    cancellable: bool,
}

impl Channel {
    /// Sends a request, relays what comes for it to its peer, and gives its result.
    pub async fn call(&self, request: &Request<'_>, client: Option<u64>) -> Result<Object, Failure> {
        let mut exchange = self.open(client)?;
        let mut deadline = pin!(sleep(request.timeout));
        let mut cancelled =
            pin!(OptionFuture::from(request.peer.map(|peer| peer.cancellation().cancelled())));
        let timed_out = || {
            let message = format!(
                "the server {} did not answer within its timeout of {:?}",
                self.calls.spec.name, request.timeout
            );
            Failure::Uncertain(Error::new(Code::Timeout, message))
        };
        let (mut questions, mut open, mut sent) = (Vec::new(), 0_usize, false);
        loop {
            let next = async {
                if !std::mem::replace(&mut sent, true) {
                    exchange.send(request).await?;
                }
                exchange.next().await
            };
            let incoming = tokio::select! {
                biased;
                incoming = next => incoming?,
                () = &mut deadline, if open == 0 => return Err(timed_out()),
                _ = &mut cancelled, if request.peer.is_some() => {
                    return Err(Failure::Uncertain(Error::new(Code::Cancelled, "the call was cancelled")));
                }
            };
            match incoming {
                Incoming::Broken(failure) => return Err(failure),
                Incoming::Answered => {
                    open -= 1;
                    deadline.as_mut().reset(Instant::now() + request.timeout);
                }
                Incoming::Message(Message::Response { outcome, .. }) => {
                    return outcome
                        .map_err(|error| Failure::Failed(faults::answered(&self.calls.spec, error)));
                }
                Incoming::Message(Message::Notification { method, params }) => match (&*method, request.peer)
                {
                    (
                        "notifications/progress"
                        | "notifications/message"
                        | "notifications/elicitation/complete",
                        peer,
                    ) => {
                        peer.inspect(|peer| peer.notify(&method, params));
                    }
                    _ => self.calls.events.notified(&method, params),
                },
                Incoming::Message(Message::Request { id, method, params }) => {
                    let question = self.labelled(Question { key: "question".into(), method, params });
                    let peer = request
                        .peer
                        .filter(|peer| open < MOST_QUESTIONS && peer.can_answer(&question))
                        .cloned();
                    let (mut owed, waiter) = (Owed(self.wire.clone(), Some(id)), exchange.waiter.clone());
                    open += 1;
                    questions.retain(|question: &AbortOnDropHandle<()>| !question.is_finished());
                    questions.push(AbortOnDropHandle::new(tokio::spawn(async move {
                        owed.pay(answer(peer, question).await);
                        waiter.mailbox.push(Incoming::Answered);
                    })));
                }
            }
        }
    }

    pub fn open(&self, client: Option<u64>) -> Result<Exchange<'_>, Error> {
        let (id, waiter) = self.calls.open(client)?;
        Ok(Exchange { channel: self, id, waiter, answers: Answers::Elsewhere, cancellable: false })
    }

    /// Names the server in a question, so that it cannot pass for the host's or another server's.
    pub fn labelled(&self, mut question: Question) -> Question {
        let name = &self.calls.spec.name;
        if question.method == "elicitation/create" {
            let message = format!("[{name}] {}", question.params.string("message").unwrap_or_default());
            question.params.set("message", Json::of(&message));
        }
        let meta = question.params.object("_meta").with("arbora/server", Json::of(name));
        Question { params: question.params.with("_meta", meta.to_json()), ..question }
    }

    fn params(&self, request: &Request<'_>, id: &Json) -> Object {
        let mut meta = request.peer.map(|peer| peer.meta().clone()).unwrap_or_default();
        if meta.get(meta::PROGRESS).is_some() {
            meta.set(meta::PROGRESS, id.clone());
        }
        if self.modern {
            meta.set(meta::VERSION, Json::of(MODERN));
            meta.set(meta::CLIENT_INFO, IMPLEMENTATION);
            meta.set(
                meta::CAPABILITIES,
                request.peer.map_or(Json::EMPTY, |peer| peer.capabilities().clone()),
            );
            if let Some(level) = request.peer.and_then(|peer| peer.log_level()) {
                meta.set(meta::LOG_LEVEL, level.clone());
            }
        }
        if meta.is_empty() {
            request.params.clone()
        } else {
            request.params.clone().with("_meta", meta.to_json())
        }
    }
}

/// A question that the server waits on. It is refused if its call ends first, so the server never hangs.
struct Owed(Wire, Option<Json>);

impl Owed {
    fn pay(&mut self, outcome: Result<Object, RpcError>) {
        if let Some(id) = self.1.take() {
            self.0.post(Message::Response { id, outcome });
        }
    }
}

impl Drop for Owed {
    fn drop(&mut self) {
        if let Some(id) = self.1.take() {
            self.0.post(unattributed(id));
        }
    }
}

async fn answer(peer: Option<Arc<dyn Peer>>, question: Question) -> Result<Object, RpcError> {
    if question.method == "ping" {
        return Ok(Object::new());
    }
    let peer = peer.ok_or_else(|| {
        RpcError::new(ErrorCode::METHOD_NOT_FOUND, "the client that made this call cannot answer this")
    })?;
    let key = question.key.clone();
    peer.ask(vec![question]).await.map(|answers| answers.object(&key)).map_err(|error| {
        RpcError::new(error.detail("code").map_or(ErrorCode::INTERNAL_ERROR, ErrorCode), error.message)
    })
}

impl Exchange<'_> {
    pub async fn send(&mut self, request: &Request<'_>) -> Result<(), Failure> {
        let (channel, id) = (self.channel, Json::of(&self.id));
        let message =
            Message::Request { params: channel.params(request, &id), id, method: request.method.into() };
        // A modern server on HTTP takes the closing of its response as the cancellation.
        let by_closing = channel.modern && matches!(channel.wire, Wire::Http(_));
        self.cancellable = !by_closing && !matches!(request.method, "initialize" | "server/discover");
        let sent = channel.wire.send(&channel.calls, &message, request.mirrored).await;
        self.answers = sent.inspect_err(|_| self.cancellable = false)?;
        Ok(())
    }

    pub async fn next(&mut self) -> Result<Incoming, Failure> {
        let incoming = match self.waiter.mailbox.try_pop() {
            Some(incoming) => incoming,
            None => self.receive().await?,
        };
        self.cancellable &=
            !matches!(incoming, Incoming::Broken(_) | Incoming::Message(Message::Response { .. }));
        Ok(incoming)
    }

    async fn receive(&mut self) -> Result<Incoming, Failure> {
        let Channel { calls, wire, modern } = self.channel;
        loop {
            let stream = match &mut self.answers {
                Answers::Stream(stream) => stream,
                answers => {
                    return Ok(match std::mem::replace(answers, Answers::Elsewhere) {
                        Answers::One(message) => Incoming::Message(message),
                        _ => self.waiter.mailbox.pop().await,
                    });
                }
            };
            let event = tokio::select! {
                event = stream.next(calls) => event,
                incoming = self.waiter.mailbox.pop() => return Ok(incoming),
            };
            let message = event.and_then(|(_, line)| match line {
                Line::Whole(data) => Ok(Message::parse(&data)),
                Line::TooLong(_) => Err(Failure::Failed(faults::too_large(calls.result_bytes))),
            });
            match (message, wire, stream.last_id.clone()) {
                (Ok(Ok(Message::Response { id, .. })), ..) if number(&id).is_some_and(|id| id != self.id) => {
                }
                (Ok(Ok(message)), ..) => return Ok(Incoming::Message(message)),
                (Ok(Err(_)), ..) => calls.events.printed("an event that is no MCP message was skipped"),
                // The server may close a stream and expect it to be taken up again. Nothing is sent twice.
                (Err(cut @ Failure::Uncertain(_)), Wire::Http(endpoint), Some(last_id)) if !modern => {
                    sleep(stream.retry).await;
                    **stream = Box::pin(endpoint.events(Some(&last_id))).await.map_err(|_| cut)?;
                }
                (Err(failure), ..) => return Err(failure),
            }
        }
    }
}

impl Drop for Exchange<'_> {
    fn drop(&mut self) {
        if self.channel.calls.close(self.id).is_some() && self.cancellable {
            let params = Object::new().with("requestId", Json::of(&self.id));
            self.channel.wire.post(Message::notification("notifications/cancelled", params));
        }
        while let Some(unread) = self.waiter.mailbox.try_pop() {
            if let Incoming::Message(Message::Request { id, .. }) = unread {
                self.channel.wire.post(unattributed(id));
            }
        }
    }
}
