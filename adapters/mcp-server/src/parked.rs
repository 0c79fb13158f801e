//! Calls that wait for a modern client to come back with answers.
//!
//! The call itself stays here. The client holds only a random handle, which works once, for the same caller and
//! the same request.

use std::sync::Arc;

use arbora_invoke::Question;
use arbora_kernel::{Arguments, Caller, Digest, Json, Object};
use foldhash::HashMap;
use mcp_wire::{ErrorCode, RpcError};
use parking_lot::Mutex;
use tokio::sync::oneshot;
use tokio_util::task::AbortOnDropHandle;

use crate::{
    McpServer,
    exchange::Work,
    peer::{Backchannel, PATIENCE},
};

/// For each principal.
const MOST_PARKED: usize = 1000;

pub struct Parked {
    pub work: Work,
    pub back: Arc<Backchannel>,
    pub binding: Digest,
    /// Those not answered yet.
    pub questions: Vec<Question>,
    pub answers: Object,
    pub reply: oneshot::Sender<Object>,
}

type Calls = HashMap<String, (Parked, AbortOnDropHandle<()>)>;

#[derive(Default)]
pub struct Parking(Mutex<HashMap<Digest, Calls>>);

/// Equal for a request and its repeats.
pub fn binding(caller: &Caller, server: Option<&str>, method: &str, params: &Object) -> Digest {
    let mut params = params.clone();
    params.retain(|key| matches!(key, "name" | "uri" | "arguments"));
    if params.get("arguments").is_some_and(|arguments| arguments.is_null() || *arguments == Json::EMPTY) {
        params.remove("arguments");
    }
    let params = params.to_json();
    let params = Arguments::parse(params.clone())
        .map_or_else(|_| Digest::of(params.bytes()), |params| params.digest());
    Digest::of_parts([
        caller.fingerprint().as_ref(),
        server.unwrap_or_default().as_bytes(),
        method.as_bytes(),
        params.as_ref(),
    ])
}

impl Parked {
    /// Takes the answers of a repeated request. Returns whether all are there now.
    pub fn accept(&mut self, given: &Object) -> bool {
        self.questions.retain(|question| {
            match given.get(&question.key).filter(|answer| answer.is_object()) {
                Some(answer) => {
                    self.answers.set(question.key.clone(), answer.clone());
                    false
                }
                None => true,
            }
        });
        self.questions.is_empty()
    }
}

impl Parking {
    pub fn take(&self, subject: Digest, state: &str, fits: impl Fn(&Parked) -> bool) -> Option<Parked> {
        let mut all = self.0.lock();
        let calls =
            all.get_mut(&subject).filter(|calls| calls.get(state).is_some_and(|(parked, _)| fits(parked)))?;
        let (parked, _timer) = calls.remove(state)?;
        if calls.is_empty() {
            all.remove(&subject);
        }
        Some(parked)
    }
}

impl McpServer {
    /// Keeps a call, and gives the `input_required` result that asks its questions.
    pub(crate) fn park(self: &Arc<Self>, subject: Digest, parked: Parked) -> Result<Object, RpcError> {
        let mut all = self.parked.0.lock();
        let calls = all.entry(subject).or_default();
        if calls.len() >= MOST_PARKED {
            parked.back.cancel.cancel();
            return Err(RpcError::new(
                ErrorCode::INTERNAL_ERROR,
                format!("{MOST_PARKED} calls already wait for this caller's input"),
            ));
        }
        let requests =
            parked.questions.iter().fold(Object::new(), |requests, Question { key, method, params }| {
                requests.with(
                    key.clone(),
                    Object::new().with("method", Json::of(method)).with("params", params.to_json()).to_json(),
                )
            });
        let state = self.entropy.hex(24);
        let result = (Object::new().with("resultType", Json::of("input_required")))
            .with("inputRequests", requests.to_json())
            .with("requestState", Json::of(&state));
        let (server, handle) = (self.clone(), state.clone());
        let timer = tokio::spawn(async move {
            server.stopping.run_until_cancelled(tokio::time::sleep(PATIENCE)).await;
            server
                .parked
                .take(subject, &handle, |_| true)
                .inspect(|abandoned| abandoned.back.cancel.cancel());
        });
        calls.insert(state, (parked, AbortOnDropHandle::new(timer)));
        Ok(result)
    }
}
