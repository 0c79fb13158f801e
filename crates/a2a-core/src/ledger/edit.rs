//! One change of a task: its events, its row and its place in each list, as one batch.

use arbora_durable::{Records, Stored};
use arbora_kernel::{
    Code, Error, Timestamp,
    store::{Batch, Expect},
};

use super::{Address, Hold, Position, Row, waiting_for};
use crate::{Event, Message, Part, Role, State, Status};

/// What other keys say of a task.
#[derive(PartialEq)]
struct Filed {
    state: State,
    updated_at: Timestamp,
    lease: (u64, bool),
    waits_for: Option<String>,
    until: Option<Timestamp>,
}

impl Filed {
    fn of(row: &Row) -> Self {
        let waits_for = row.hold().and_then(Hold::reference).map(waiting_for);
        Self {
            state: row.state,
            updated_at: row.updated_at,
            lease: (row.lease.fence, row.lease.spent),
            waits_for,
            until: row.held().and_then(|held| held.until),
        }
    }
}

pub struct Edit {
    pub address: Address,
    pub row: Row,
    /// Further writes of the same commit.
    pub batch: Batch,
    pub now: Timestamp,
    before: Option<(Filed, Expect)>,
    /// A JSON array, still open.
    events: Vec<u8>,
}

impl Edit {
    pub fn of(address: Address, stored: Stored<Row>, now: Timestamp) -> Self {
        let before = Some((Filed::of(&stored.record), stored.unchanged));
        Self { address, row: stored.record, batch: Batch::default(), now, before, events: Vec::new() }
    }

    /// A new task, submitted with its first message.
    pub fn create(address: Address, row: Row, message: &Message) -> Self {
        let now = row.created_at;
        let mut edit = Self { address, row, batch: Batch::default(), now, before: None, events: Vec::new() };
        edit.enter(State::Submitted, Some(message.clone()));
        edit
    }

    pub fn append(&mut self, event: &Event) {
        self.events.reserve(512);
        self.events.push(if self.events.is_empty() { b'[' } else { b',' });
        serde_json::to_writer(&mut self.events, event).expect("an event has a JSON form");
        self.row.events += 1;
    }

    fn enter(&mut self, state: State, mut message: Option<Message>) {
        if let Some(message) = &mut message {
            // Reading puts them back.
            (message.task_id, message.context_id) = Default::default();
        }
        let timestamp = self.now.max(self.row.updated_at);
        self.row.said = message.is_some();
        self.append(&Event::Status(Status { state, message, timestamp }));
        (self.row.state, self.row.updated_at, self.row.status) = (state, timestamp, self.row.events);
    }

    pub fn status(&mut self, state: State, message: Option<Message>) -> Result<(), Error> {
        if !self.row.state.leads_to(state) {
            let code =
                if state == State::Canceled { Code::TaskNotCancelable } else { Code::UnsupportedOperation };
            return Err(Error::new(code, format!("the task is already {}", self.row.state.as_str())));
        }
        self.enter(state, message);
        Ok(())
    }

    /// A status with the agent's words, if it has any.
    pub fn say(&mut self, state: State, parts: Vec<Part>) -> Result<(), Error> {
        let id = || format!("{}-{}", self.address.id, self.row.events + 1);
        self.status(state, (!parts.is_empty()).then(|| Message::new(id(), Role::Agent, parts)))
    }

    /// The status that ends a turn, and spends its lease.
    pub fn conclude(&mut self, state: State, parts: Vec<Part>) -> Result<(), Error> {
        self.say(state, parts)?;
        self.row.lease.spent = true;
        self.row.open.take_if(|_| state.is_final());
        Ok(())
    }

    pub fn has_events(&self) -> bool {
        !self.events.is_empty()
    }

    pub fn was_waiting(&self) -> bool {
        self.before.as_ref().is_some_and(|(before, _)| !before.state.is_active())
    }

    pub fn changes_lease(&self) -> bool {
        self.before
            .as_ref()
            .is_none_or(|(before, _)| before.lease != (self.row.lease.fence, self.row.lease.spent))
    }

    pub fn finish(self) -> (Row, Batch) {
        let changes_lease = self.changes_lease();
        let Self { address, mut row, mut batch, before, mut events, .. } = self;
        let (before, expect) = before.map_or((None, Expect::Absent), |(filed, expect)| (Some(filed), expect));
        let after = Filed::of(&row);
        if !events.is_empty() {
            events.push(b']');
            row.bytes += events.len();
            batch.put(address.events_until(row.events), events, Expect::Any);
        }
        if before.as_ref() != Some(&after) {
            file(&mut batch, &address, &row.context_id, before.as_ref(), Some(&after));
        }
        // The tasks of a context lie far apart, so its list holds a copy of each row that has come to rest.
        if row.state.is_final() && !address.founded(&row.context_id) {
            let Position(position) = Position::new(row.updated_at, &address.id);
            batch.record(address.owner.by_context(&row.context_id) + &position, &row, Expect::Any);
        }
        match row.open {
            Some(_) if changes_lease => batch.record(address.open(), &address, Expect::Any),
            None if before.is_some_and(|before| !before.state.is_final()) => {
                batch.delete(address.open(), Expect::Any)
            }
            _ => &mut batch,
        }
        .record(address.row(), &row, expect);
        (row, batch)
    }

    /// The writes that remove a finished task's row and its place in each list.
    pub fn erase(address: &Address, stored: Stored<Row>, batch: &mut Batch) {
        file(batch, address, &stored.record.context_id, Some(&Filed::of(&stored.record)), None);
        batch.delete(stored.key, stored.unchanged);
    }
}

/// Moves a task in the lists and counts. Changes apply in order, so what stays is deleted and put again.
fn file(
    batch: &mut Batch,
    address: &Address,
    context_id: &str,
    before: Option<&Filed>,
    after: Option<&Filed>,
) {
    let (owner, moved) = (&address.owner, before.map(|filed| filed.state) != after.map(|filed| filed.state));
    for (filed, amount) in [(before, -1), (after, 1)] {
        let Some(Filed { state, updated_at, waits_for, until, .. }) = filed else { continue };
        let Position(position) = Position::new(*updated_at, &address.id);
        for key in [owner.by_state(*state) + &position, owner.by_context(context_id) + &position] {
            if amount > 0 {
                batch.put(key, state.as_str(), Expect::Any)
            } else {
                batch.delete(key, Expect::Any)
            };
        }
        let due = until.map(|at| (address.due(at), Some(at)));
        for (key, at) in waits_for.clone().map(|key| (key, None)).into_iter().chain(due) {
            if amount > 0 {
                batch.record(key, &(address, at), Expect::Any)
            } else {
                batch.delete(key, Expect::Any)
            };
        }
        if moved {
            batch.add(owner.count(*state), amount);
        }
        if before.is_none() != after.is_none() && !address.founded(context_id) {
            batch.add(owner.joined(context_id), amount);
        }
    }
}
