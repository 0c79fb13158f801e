//! A stream is a read of the stored events. Memory only wakes it, so a slow reader holds up nobody.

use std::{collections::VecDeque, sync::Arc};

use arbora_kernel::{Caller, Code, Error};

use crate::{Event, Ledger, Task, Tasks, ledger::Row, tasks::Slot};

pub enum Body {
    Task(Task),
    Event(Event),
}

pub struct Update {
    /// The number of the last event that this update includes.
    pub cursor: u64,
    /// The task has ended, or has stopped to wait.
    pub last: bool,
    pub body: Body,
}

/// Follows one task. Dropping it, or one of its futures, does nothing to the task and loses no event.
pub struct Feed {
    tasks: Arc<Tasks>,
    slot: Arc<Slot>,
    caller: Arc<Caller>,
    context_id: String,
    cursor: u64,
    /// The first update is the task as of `cursor`.
    snapshot: bool,
    read: VecDeque<Update>,
    ended: bool,
}

impl Feed {
    pub(crate) fn new(
        tasks: &Arc<Tasks>,
        slot: Arc<Slot>,
        caller: Arc<Caller>,
        context_id: String,
        cursor: u64,
    ) -> Self {
        Self {
            tasks: tasks.clone(),
            slot,
            caller,
            context_id,
            cursor,
            snapshot: true,
            read: VecDeque::new(),
            ended: false,
        }
    }

    /// From now on, or from the event after number `after`.
    pub(crate) fn follow(
        tasks: &Arc<Tasks>,
        caller: Arc<Caller>,
        ledger: Ledger,
        after: Option<u64>,
    ) -> Result<Self, Error> {
        let Row { context_id, events, .. } = ledger.row;
        if after.is_some_and(|after| after > events) {
            return Err(Error::invalid(format!(
                "the cursor is past the task's last event, which is {events}"
            )));
        }
        let feed = Self::new(tasks, tasks.slot(&ledger.address), caller, context_id, after.unwrap_or(events));
        Ok(Self { snapshot: after.is_none(), ..feed })
    }

    pub fn task_id(&self) -> &str {
        &self.slot.address.id
    }

    pub fn context_id(&self) -> &str {
        &self.context_id
    }

    /// The task once it is `ready`, or as it is when the host stops.
    pub(crate) async fn when(&self, ready: impl Fn(&Row) -> bool) -> Result<Ledger, Error> {
        loop {
            let changed = self.slot.changed.notified();
            self.tasks.credentials.check(&self.caller).await?;
            let ledger = Ledger::load(&self.tasks.base, self.slot.address.clone()).await?;
            if ready(&ledger.row) || self.tasks.halt.is_cancelled() {
                return Ok(ledger);
            }
            changed.await;
        }
    }

    pub async fn next(&mut self) -> Result<Option<Update>, Error> {
        if self.read.is_empty() && !self.ended {
            let ledger =
                self.when(|row| self.snapshot || row.events > self.cursor || row.state.is_final()).await?;
            let stored = ledger.row.events;
            if self.snapshot {
                let task = ledger.snapshot(self.cursor).await?;
                let last = task.status.state.is_final();
                self.read.push_back(Update { cursor: self.cursor, last, body: Body::Task(task) });
                self.snapshot = false;
            } else if stored > self.cursor {
                for event in ledger.page(self.cursor, stored).await? {
                    self.cursor += 1;
                    let last = self.cursor == stored && !ledger.state().is_active();
                    self.read.push_back(Update { cursor: self.cursor, last, body: Body::Event(event) });
                }
            } else if !ledger.state().is_final() {
                return Err(Error::new(
                    Code::Unavailable,
                    "the host is stopping; the task goes on when it is back",
                ));
            }
            self.ended = self.read.back().is_none_or(|update| update.last);
        }
        Ok(self.read.pop_front())
    }

    /// The task as the send left it.
    pub async fn snapshot(self) -> Result<Task, Error> {
        self.when(|_| true).await?.snapshot(self.cursor).await
    }

    /// The task once it has ended or stopped to wait, or as it is when the host stops.
    pub async fn settled(self) -> Result<Task, Error> {
        self.when(|row| !row.state.is_active()).await?.task().await
    }
}
