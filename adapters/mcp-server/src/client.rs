//! What is known of one connection or session.

use std::sync::{
    Arc,
    atomic::{AtomicU64, Ordering},
};

use arbora_kernel::{Json, Object};
use fleet_runtime::Subscription;
use foldhash::HashMap;
use mcp_wire::RpcError;
use parking_lot::Mutex;
use tokio::sync::oneshot;
use tokio_util::sync::CancellationToken;

use crate::peer::Backchannel;

pub type Answer = Result<Object, RpcError>;

pub struct Client {
    pub id: u64,
    /// The one server that it sees, or none for the verbs.
    pub server: Option<Arc<str>>,
    pub state: Mutex<State>,
}

#[derive(Default)]
pub struct State {
    /// Set by a legacy handshake, with the next three.
    pub initialized: bool,
    /// Its revision has tasks.
    pub tasks: bool,
    pub capabilities: Option<Json>,
    pub log_level: Option<Json>,
    pub subscriptions: HashMap<String, Option<Subscription>>,
    /// By the client's own ids, which some clients repeat.
    pub in_flight: Vec<(Json, Arc<Backchannel>)>,
    /// The questions that it has not answered yet, or none once it can answer no more.
    pub asked: Option<HashMap<u64, oneshot::Sender<Answer>>>,
    /// Ends its stream of notices.
    pub listening: Option<CancellationToken>,
    /// Ends its waits for tasks.
    pub left: Option<CancellationToken>,
}

/// A number that is never zero and never repeats.
pub fn fresh_id() -> u64 {
    static NEXT: AtomicU64 = AtomicU64::new(1);
    NEXT.fetch_add(1, Ordering::Relaxed)
}

impl Client {
    pub fn new(server: Option<Arc<str>>) -> Arc<Self> {
        let state = State { asked: Some(HashMap::default()), ..State::default() };
        Arc::new(Self { id: fresh_id(), server, state: state.into() })
    }

    /// Takes a notification from the client.
    pub fn notified(&self, method: &str, params: &Object) {
        if method == "notifications/cancelled" {
            let state = self.state.lock();
            let mut named = state.in_flight.iter().filter(|(id, _)| Some(id) == params.get("requestId"));
            // Of two calls with one id, cancelling the wrong one could leave a write uncertain.
            if let (Some((_, call)), None) = (named.next(), named.next()) {
                call.cancel.cancel();
            }
        }
    }

    /// Takes the client's answer to a question.
    pub fn answered(&self, id: &Json, answer: Answer) {
        let asker = id.decode().ok().and_then(|id: u64| self.state.lock().asked.as_mut()?.remove(&id));
        asker.map(|asker| asker.send(answer));
    }

    /// The client will send nothing more.
    pub fn close(&self) {
        let mut state = self.state.lock();
        state.asked = None;
        state.subscriptions.clear();
        state.left.get_or_insert_default().cancel();
        state.listening.take().inspect(CancellationToken::cancel);
    }
}
