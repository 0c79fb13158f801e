//! Which sessions are up. It is all in memory, since no session's wait outlasts the host.

use std::{collections::HashMap, future::pending, sync::Arc, time::Duration};

use a2a_core::Credentials;
use arbora_durable::key;
use arbora_invoke::Admitted;
use arbora_kernel::{Caller, Clock, Code, Error, Timestamp};
use parking_lot::Mutex;
use tokio::sync::{Notify, oneshot};
use tokio_util::sync::CancellationToken;

use crate::assignment::Assignment;

/// For each principal.
const MOST_WAITS: usize = 16;
/// How long a session has to come back for more.
const GRACE: Duration = Duration::from_secs(5);

pub struct Wait {
    caller: Arc<Caller>,
    pub session: String,
    /// The only lead that it serves.
    lead: Option<String>,
    reply: oneshot::Sender<Result<Assignment, Error>>,
    request_id: String,
}

impl Wait {
    /// A session that has just left gets the stored assignment when it asks again.
    pub fn hand(self, assignment: Assignment) {
        self.reply.send(Ok(assignment)).ok();
    }
}

/// One principal's sessions.
#[derive(Default)]
struct Room {
    waits: Vec<Wait>,
    /// Until when a session is expected back, by the lead that it serves.
    expected: HashMap<Option<String>, Timestamp>,
    arrived: Arc<Notify>,
}

fn serves(only: &Option<String>, lead: &str) -> bool {
    only.as_ref().is_none_or(|only| only == lead)
}

impl Room {
    /// Forgets the sessions that have gone, and says whether any are left.
    fn prune(&mut self, now: Timestamp) -> bool {
        self.waits.retain(|wait| !wait.reply.is_closed());
        self.expected.retain(|_, until| now < *until);
        !(self.waits.is_empty() && self.expected.is_empty())
    }

    fn waiting_for(&self, lead: &str) -> Option<usize> {
        self.waits.iter().position(|wait| serves(&wait.lead, lead))
    }

    fn expect(&mut self, lead: Option<String>, until: Timestamp) {
        if self.expected.len() < MOST_WAITS || self.expected.contains_key(&lead) {
            self.expected.insert(lead, until);
        }
    }

    fn expects(&self, lead: &str) -> bool {
        self.expected.keys().any(|only| serves(only, lead))
    }
}

pub struct Sessions {
    rooms: Mutex<HashMap<String, Room>>,
    clock: Arc<dyn Clock>,
    credentials: Arc<dyn Credentials>,
    stopping: CancellationToken,
}

impl Sessions {
    pub fn new(
        clock: Arc<dyn Clock>,
        credentials: Arc<dyn Credentials>,
        stopping: CancellationToken,
    ) -> Self {
        Self { rooms: Mutex::default(), clock, credentials, stopping }
    }

    fn in_room<T>(&self, tenant: &str, principal: &str, act: impl FnOnce(&mut Room) -> T) -> T {
        let (mut rooms, now) = (self.rooms.lock(), self.clock.now());
        if rooms.len() == rooms.capacity() {
            rooms.retain(|_, room| room.prune(now));
            let live = rooms.len();
            rooms.reserve(live);
        }
        let room = rooms.entry(key("", &[tenant, principal])).or_default();
        room.prune(now);
        act(room)
    }

    pub fn is_up(&self, tenant: &str, principal: &str, lead: &str) -> bool {
        self.in_room(tenant, principal, |room| room.waiting_for(lead).is_some() || room.expects(lead))
    }

    /// Counts a session as up while it is between two calls.
    pub fn expect(&self, caller: &Caller, lead: String) {
        self.in_room(&caller.tenant, &caller.principal, |room| {
            room.expect(Some(lead), self.clock.after(GRACE))
        });
    }

    /// Gives a session that is between two calls the time to come back.
    pub async fn await_return(&self, tenant: &str, principal: &str, lead: &str) {
        let returned = async {
            while let Some(arrival) = self.in_room(tenant, principal, |room| {
                let is_away = room.waiting_for(lead).is_none() && room.expects(lead);
                is_away.then(|| room.arrived.clone().notified_owned())
            }) {
                arrival.await;
            }
        };
        tokio::select! {
            () = returned => {}
            () = self.clock.sleep(GRACE) => {}
        }
    }

    /// Takes the longest wait whose token still holds. It lasts until it is handed something, or dropped.
    pub async fn claim(&self, tenant: &str, principal: &str, lead: &str) -> Option<Wait> {
        loop {
            let wait =
                self.in_room(tenant, principal, |room| Some(room.waits.remove(room.waiting_for(lead)?)))?;
            match self.credentials.check(&wait.caller).await {
                Ok(()) => return Some(wait),
                Err(refusal) => drop(wait.reply.send(Err(refusal))),
            }
        }
    }

    /// Waits to be handed an assignment. A session that breaks its wait off is down at once.
    pub async fn wait(
        &self,
        permit: &Admitted,
        session: String,
        lead: Option<String>,
        patience: Duration,
    ) -> Result<Option<Assignment>, Error> {
        let (caller, (reply, handed)) = (permit.caller(), oneshot::channel());
        self.in_room(&caller.tenant, &caller.principal, |room| {
            if room.waits.len() >= MOST_WAITS {
                let message = format!("{MOST_WAITS} sessions of this caller are waiting");
                return Err(Error::new(Code::RateLimited, message));
            }
            room.expected.retain(|only, _| only.as_ref().is_none_or(|only| !serves(&lead, only)));
            room.expected.remove(&lead);
            room.waits.push(Wait {
                caller: caller.clone(),
                session,
                lead,
                reply,
                request_id: permit.request_id().into(),
            });
            room.arrived.notify_waiters();
            Ok(())
        })?;
        let cancelled = async {
            match permit.peer() {
                Some(peer) => peer.cancellation().cancelled().await,
                None => pending().await,
            }
        };
        // Dropping the wait ends it. One that has been claimed is no longer here, and so gets its assignment.
        let run_out = async {
            self.clock.sleep(patience).await;
            self.in_room(&caller.tenant, &caller.principal, |room| {
                if let Some(own) = room.waits.iter().position(|wait| wait.request_id == permit.request_id()) {
                    let Wait { lead, .. } = room.waits.remove(own);
                    room.expect(lead, self.clock.after(GRACE));
                }
            });
            pending().await
        };
        tokio::select! {
            handed = handed => handed.ok().transpose(),
            never = run_out => never,
            () = cancelled => Err(Error::new(Code::Cancelled, "the wait was cancelled")),
            () = self.stopping.cancelled() => Err(Error::unavailable("the host is stopping")),
        }
    }
}
