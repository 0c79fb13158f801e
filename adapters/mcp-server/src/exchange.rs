//! One request of a client, and the messages that answer it.

use std::sync::{Arc, atomic::Ordering::Relaxed};

use arbora_invoke::Verb;
use arbora_kernel::{Caller, Json, Object};
use futures_util::future::BoxFuture;
use mcp_wire::{ErrorCode, IMPLEMENTATION, LATEST_LEGACY, MODERN, Mailbox, Message, RpcError, meta};
use tokio_util::sync::CancellationToken;

use crate::{
    McpServer,
    client::{Answer, Client},
    errors::unsupported_version,
    greeting::negotiate,
    methods::Context,
    parked::{Parked, binding},
    peer::{Backchannel, Outgoing, relayable},
    tasks,
};

pub type Work = BoxFuture<'static, Answer>;

/// Dropped before its response, a modern request is cancelled. A legacy one runs on, unless it only waits.
pub struct Exchange {
    server: Arc<McpServer>,
    client: Arc<Client>,
    caller: Arc<Caller>,
    id: Json,
    /// The request, if it is modern and so may have to be repeated.
    modern: Option<(String, Object)>,
    runs_on: bool,
    /// It tells a team that the client is there, and so must end when the client goes.
    pub shows_presence: bool,
    running: Option<(Work, Arc<Backchannel>)>,
    back: Option<Arc<Backchannel>>,
    answer: Option<Answer>,
}

/// Refuses a modern request whose `_meta` is incomplete or of another revision.
pub fn check_modern(meta: &Object) -> Result<(), RpcError> {
    let version =
        meta.string(meta::VERSION).filter(|_| meta.get(meta::CAPABILITIES).is_some_and(Json::is_object));
    let missing =
        || RpcError::invalid_params(format!("_meta must hold {} and {}", meta::VERSION, meta::CAPABILITIES));
    match version.ok_or_else(missing)? {
        version if version == MODERN => Ok(()),
        version => Err(unsupported_version(&version)),
    }
}

impl McpServer {
    /// `meta` has been taken out of `params`.
    pub(crate) fn exchange(
        self: &Arc<Self>,
        client: Arc<Client>,
        caller: Arc<Caller>,
        id: Json,
        method: String,
        params: Object,
        meta: Object,
    ) -> Exchange {
        let is_modern = meta.get(meta::VERSION).is_some() || method == "server/discover";
        let modern = is_modern.then(|| (method.clone(), params.clone()));
        let shows_presence = params.string("name").is_some_and(|name| name == Verb::Ask.as_str())
            && params.object("arguments").string("op").is_some_and(|op| op == teams::NEXT);
        let mut exchange = Exchange {
            server: self.clone(),
            client,
            caller,
            id,
            modern,
            runs_on: !is_modern && method != "tasks/result" && !shows_presence,
            shows_presence,
            running: None,
            back: None,
            answer: None,
        };
        let started = match (
            is_modern.then(|| check_modern(&meta)),
            params.get("requestState").filter(|state| !state.is_null()),
        ) {
            (Some(Err(error)), _) => Err(Err(error)),
            (Some(Ok(())), Some(state)) => exchange.resume(state, &method, &params, &meta),
            _ => Ok(exchange.start(method, params, meta)),
        };
        match started {
            Ok((work, back)) => {
                exchange.client.state.lock().in_flight.push((exchange.id.clone(), back.clone()));
                (exchange.running, exchange.back) = (Some((work, back.clone())), Some(back));
            }
            Err(answer) => exchange.answer = Some(answer),
        }
        exchange
    }
}

impl Exchange {
    fn start(&self, method: String, mut params: Object, mut meta: Object) -> (Work, Arc<Backchannel>) {
        let modern = self.modern.is_some();
        let (capabilities, tasks, log_level) = if modern {
            let declared = meta.get(meta::CAPABILITIES);
            (declared.map(relayable), declared.is_some_and(tasks::is_declared), meta.take(meta::LOG_LEVEL))
        } else {
            let mut state = self.client.state.lock();
            // Taken at once, for a client that sends its next request without waiting.
            if method == "initialize" {
                (state.initialized, state.capabilities) = (true, params.get("capabilities").map(relayable));
                state.tasks = negotiate(&params) == LATEST_LEGACY;
            }
            (state.capabilities.clone(), state.tasks, state.log_level.clone())
        };
        let idempotency_key = meta.string("arbora/idempotencyKey").map(Into::into);
        meta.retain(|key| !key.starts_with(meta::PREFIX) && !key.starts_with("arbora/"));
        let back = Arc::new(Backchannel {
            client: Arc::downgrade(&self.client),
            client_id: self.client.id,
            modern,
            capabilities: capabilities.unwrap_or(Json::EMPTY),
            log_level,
            progress_token: meta.get(meta::PROGRESS).cloned().into(),
            meta,
            early_answers: params.take("inputResponses"),
            became_task: false.into(),
            outbox: Mailbox::default(),
            cancel: CancellationToken::new(),
        });
        let (server, client, caller) = (self.server.clone(), self.client.clone(), self.caller.clone());
        let context = Context {
            server,
            client,
            caller,
            back: back.clone(),
            id: self.id.clone(),
            idempotency_key,
            tasks,
        };
        (Box::pin(context.answer(method, params)), back)
    }

    /// Gives the parked call its answers, or asks again for those that are missing.
    fn resume(
        &self,
        state: &Json,
        method: &str,
        params: &Object,
        meta: &Object,
    ) -> Result<(Work, Arc<Backchannel>), Answer> {
        let (subject, binding) =
            (self.caller.subject(), binding(&self.caller, self.client.server.as_deref(), method, params));
        let parked = state
            .as_str()
            .and_then(|state| self.server.parked.take(subject, &state, |parked| parked.binding == binding));
        let stale = "this requestState is not valid for this request, or has been used or has expired";
        let mut parked = parked.ok_or_else(|| Err(RpcError::invalid_params(stale)))?;
        if !parked.accept(&params.object("inputResponses")) {
            return Err(self.server.park(subject, parked));
        }
        *parked.back.progress_token.lock() = meta.get(meta::PROGRESS).cloned();
        parked.reply.send(parked.answers).ok();
        Ok((parked.work, parked.back))
    }

    pub fn is_cancelled(&self) -> bool {
        self.back.as_ref().is_some_and(|back| back.cancel.is_cancelled())
    }

    /// Notifications and questions, then the response, and then none.
    pub async fn next(&mut self) -> Option<Message> {
        if let Some((work, back)) = &mut self.running {
            let outgoing = tokio::select! {
                biased;
                answer = work => Err(answer),
                outgoing = back.outbox.pop() => Ok(outgoing),
            };
            match outgoing {
                Ok(Outgoing::Message(message)) => return Some(message),
                Ok(Outgoing::Questions(questions, reply)) => {
                    let ((work, back), (method, params)) = (self.running.take()?, self.modern.as_ref()?);
                    let binding = binding(&self.caller, self.client.server.as_deref(), method, params);
                    let parked = Parked { work, back, binding, questions, answers: Object::new(), reply };
                    let outcome = self.server.park(self.caller.subject(), parked);
                    return Some(Message::Response { id: self.id.clone(), outcome });
                }
                Err(answer) => {
                    let became_task = back.became_task.load(Relaxed);
                    self.running = None;
                    self.answer = Some(match &self.modern {
                        Some((method, _)) if !became_task => modernize(method, answer),
                        _ => answer,
                    });
                }
            }
        }
        self.answer.as_ref()?;
        while let Some(outgoing) = self.back.as_ref().and_then(|back| back.outbox.try_pop()) {
            if let Outgoing::Message(message) = outgoing {
                return Some(message);
            }
        }
        Some(Message::Response { id: self.id.clone(), outcome: self.answer.take()? })
    }
}

/// Adds what every modern result must have.
pub fn modernize(method: &str, answer: Answer) -> Answer {
    let not_found = |error: RpcError| match error.code == ErrorCode::RESOURCE_NOT_FOUND.0 {
        true => RpcError { code: ErrorCode::INVALID_PARAMS.0, ..error },
        false => error,
    };
    let mut result = answer.map_err(not_found)?.with("resultType", Json::literal(r#""complete""#));
    if method.ends_with("/list") || matches!(method, "server/discover" | "resources/read") {
        let ttl = result.take("ttlMs").unwrap_or(Json::literal("0"));
        result = result.with("ttlMs", ttl).with("cacheScope", Json::literal(r#""private""#));
    }
    // A tool's result stays as its server sent it.
    if method != "tools/call" {
        let meta = result.object("_meta").with(meta::SERVER_INFO, IMPLEMENTATION);
        result.set("_meta", meta.to_json());
    }
    Ok(result)
}

impl Drop for Exchange {
    fn drop(&mut self) {
        if let Some(back) = &self.back {
            self.client.state.lock().in_flight.retain(|(_, other)| !Arc::ptr_eq(other, back));
        }
        match (self.running.take(), tokio::runtime::Handle::try_current()) {
            (Some((work, _)), Ok(runtime)) if self.runs_on => drop(runtime.spawn(work)),
            (Some((_, back)), _) => back.cancel.cancel(),
            (None, _) => {}
        }
    }
}
