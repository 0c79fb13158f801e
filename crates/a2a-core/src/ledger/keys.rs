//! Every key of a task starts with its owner, so another caller's task does not exist.

use std::sync::Arc;

use arbora_durable::{Base, key};
use arbora_kernel::{Caller, Code, Digest, Error, Timestamp};
use serde::{Deserialize, Serialize};

use crate::State;

/// One key for each unfinished task. Its version changes with the lease, and so fences the task's writes.
pub const OPEN: &str = "task-open";
/// How many tasks each owner has in each state.
pub const COUNTS: &str = "task-count";
/// One key for each wait that expires, in the order in which they do.
pub const DUE: &str = "task-due/";
const HOST_CONTEXT: &str = "ctx_";
const ID_DIGITS: usize = 32;
const TIME_DIGITS: usize = 14;
const END_OF_TIME: i64 = (1 << (4 * TIME_DIGITS)) - 1;

/// `/tenant/principal/`, escaped.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Owner(Arc<str>);

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Address {
    pub owner: Owner,
    pub id: Arc<str>,
}

/// A task's place in a list, newest status first: its time counted backwards, then its id.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Position(pub String);

fn is_hex(text: &str, digits: usize) -> bool {
    text.len() == digits && text.bytes().all(|byte| byte.is_ascii_hexdigit())
}

pub fn is_host_context(context_id: &str) -> bool {
    context_id.starts_with(HOST_CONTEXT)
}

/// Leads from a plan, an item, an effect or a child to the task that waits for it.
pub fn waiting_for(reference: &str) -> String {
    key("task-wait", &[reference])
}

impl Owner {
    pub fn of(caller: &Caller) -> Self {
        Self(key("", &[&caller.tenant, &caller.principal, ""]).into())
    }

    /// The owner and the state that a key of [`COUNTS`] names.
    pub fn of_count(key: &str) -> Option<(Self, State)> {
        let (owner, state) = key.strip_prefix(COUNTS)?.split_at(key.rfind('/')? + 1 - COUNTS.len());
        Some((Self(owner.into()), *State::ALL.iter().find(|known| known.as_str() == state)?))
    }

    pub fn key(&self, family: &str, rest: &[&str]) -> String {
        let mut key = String::with_capacity(family.len() + self.0.len() + 96);
        key.extend([family, &self.0].iter().chain(rest).copied());
        key
    }

    pub fn task(&self, id: &str) -> Result<Address, Error> {
        is_hex(id, ID_DIGITS).then(|| self.known(id)).ok_or_else(Address::missing)
    }

    pub fn known(&self, id: &str) -> Address {
        Address { owner: self.clone(), id: id.into() }
    }

    /// Ids grow with time, so that new tasks are written side by side.
    pub fn new_task(&self, base: &Base, now: Timestamp) -> Address {
        self.known(&format!("{:012x}{}", now.as_millisecond(), base.entropy.hex((ID_DIGITS - 12) / 2)))
    }

    pub fn by_state(&self, state: State) -> String {
        self.key("task-by-state", &[state.as_str(), "/"])
    }

    pub fn by_context(&self, context_id: &str) -> String {
        self.key("task-by-context", &[&key("", &[context_id, ""])[1..]])
    }

    pub fn count(&self, state: State) -> String {
        self.key(COUNTS, &[state.as_str()])
    }

    /// Counts a context's tasks, other than the one that gave it its id.
    pub fn joined(&self, context_id: &str) -> String {
        self.key("task-joined", &[context_id])
    }

    pub fn founder(&self, context_id: &str) -> Option<Address> {
        self.task(context_id.strip_prefix(HOST_CONTEXT)?).ok()
    }

    pub fn pushes(&self) -> String {
        self.key("task-push", &[])
    }

    pub fn memo(&self, op: &str, idempotency_key: &str) -> String {
        self.key("task-key", &[&Digest::of_parts([op, idempotency_key]).to_string()])
    }
}

impl Address {
    pub fn missing() -> Error {
        Error::new(Code::NotFound, "there is no such task")
    }

    pub fn own_context(&self) -> String {
        [HOST_CONTEXT, &self.id].concat()
    }

    pub fn founded(&self, context_id: &str) -> bool {
        context_id.strip_prefix(HOST_CONTEXT) == Some(&self.id)
    }

    pub fn row(&self) -> String {
        self.owner.key("task", &[&self.id])
    }

    pub fn open(&self) -> String {
        self.owner.key(OPEN, &[&self.id])
    }

    /// They follow the row, so that one page of the store mostly holds both.
    pub fn events(&self) -> String {
        self.owner.key("task", &[&self.id, "/"])
    }

    /// The events of one commit are named by the number of the last.
    pub fn events_until(&self, last: u64) -> String {
        format!("{}{last:010}", self.events())
    }

    pub fn due(&self, at: Timestamp) -> String {
        format!("{DUE}{:0TIME_DIGITS$x}{}", at.as_microsecond(), self.id)
    }

    /// What the keys of its children start with.
    pub fn children(&self) -> String {
        self.owner.key("task-child", &[&self.id, "/"])
    }

    /// Of the child that the call with this key started.
    pub fn child(&self, key: &str) -> String {
        format!("{}{}", self.children(), Digest::of(key))
    }

    /// The key of a push config, which is also its lane in the outbox.
    pub fn push(&self, config_id: &str) -> String {
        [&self.owner.pushes(), &*self.id, "/", config_id].concat()
    }
}

impl Position {
    pub fn new(updated_at: Timestamp, id: &str) -> Self {
        Self(format!(
            "{:0TIME_DIGITS$x}{id}",
            END_OF_TIME - updated_at.as_microsecond().clamp(0, END_OF_TIME)
        ))
    }

    /// After every task of this instant or later, and before every older one.
    pub fn past(time: Timestamp) -> Self {
        Self::new(time, "~")
    }

    pub fn parse(cursor: &str) -> Result<Self, Error> {
        let position = is_hex(cursor, TIME_DIGITS + ID_DIGITS).then(|| Self(cursor.into()));
        position.ok_or_else(|| Error::invalid("this is not a cursor from an earlier page"))
    }

    /// Of a key in either list.
    pub fn of_key(key: &str) -> Self {
        Self(key.rsplit('/').next().unwrap_or_default().into())
    }

    pub fn id(&self) -> &str {
        self.0.get(TIME_DIGITS..).unwrap_or_default()
    }
}
