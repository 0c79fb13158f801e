//! Stores a message that was taken, with the lease of the turn that it starts.

use std::sync::Arc;

use arbora_durable::{Cause, Records, expire};
use arbora_invoke::{Admitted, KEY_LIFETIME, Mark};
use arbora_kernel::{
    Caller, Code, Error,
    store::{Expect, StoreError},
};
use tokio::sync::oneshot;

use super::{FreeKey, Memo, check_follow_up};
use crate::{
    Dialect, Message, PushConfig, State, Tasks,
    children::Child,
    ledger::{Client, Edit, Open, Row},
    tasks::Slot,
    work::Start,
};

pub(super) struct Turn {
    pub tasks: Arc<Tasks>,
    pub slot: Arc<Slot>,
    pub caller: Arc<Caller>,
    pub client: Client,
    pub message: Message,
    pub mark: Option<Arc<Mark>>,
    /// The operation whose audit record the commit carries.
    pub permit: Option<Admitted>,
    pub key: Option<FreeKey>,
    pub push: Option<(PushConfig, Dialect)>,
}

impl Turn {
    /// Each gives the number of the event that holds the message.
    pub async fn first(mut self, row: Row) -> Result<u64, Error> {
        let mut edit = Edit::create(self.slot.address.clone(), row, &self.message);
        edit.status(State::Working, None)?;
        let is_bare_call = self.permit.is_none() && self.key.is_none();
        self.fill(&mut edit, 1)?;
        if let Some((parent, key)) =
            edit.row.parent().zip(self.permit.as_ref().and_then(Admitted::idempotency_key))
        {
            let key = edit.address.owner.known(parent).child(key);
            edit.batch.record(key, &Child::Local(edit.address.clone()), Expect::Absent);
        }
        if is_bare_call {
            // Its first commit can wait for its call to wait, or to be a write: the caller hears of nothing sooner.
            let (born, birth) = oneshot::channel();
            self.tasks.start(&self.slot, Start::Unborn(edit.into(), born), Some((self.caller, self.message)));
            let stored = birth.await.unwrap_or(Err(StoreError::Conflict));
            return stored.map(|()| 1).map_err(|error| unstored(error, &self.slot));
        }
        let (tasks, slot) = (self.tasks.clone(), self.slot.clone());
        detach(&tasks, async move {
            let _editing = slot.editing.lock().await;
            self.assign(edit).await.map(|()| 1)
        })
        .await
    }

    pub async fn further(mut self) -> Result<u64, Error> {
        let (tasks, slot) = (self.tasks.clone(), self.slot.clone());
        detach(&tasks, async move {
            let _editing = slot.editing.lock().await;
            let mut edit = self.tasks.edit(&slot).await?;
            check_follow_up(&edit.row, &self.message)?;
            edit.status(State::Working, Some(self.message.clone()))?;
            edit.row.lease = edit.row.lease.next(&self.tasks.holder, Cause::Request, edit.now);
            let number = edit.row.events;
            self.fill(&mut edit, number)?;
            self.assign(edit).await.map(|()| number)
        })
        .await
    }

    /// Adds the sender, the key and the push config of the message in event number `message`.
    fn fill(&mut self, edit: &mut Edit, message: u64) -> Result<(), Error> {
        // A question that was passed on stays on record, so that the turn passes the answer back.
        let (client, held) = match edit.row.open.take() {
            Some(Open { client, held: held @ Some(_), .. }) => (client, held),
            _ => (self.client.clone(), None),
        };
        edit.row.open = Some(Open { warrant: self.caller.warrant(), client, message, held });
        edit.row.mark = edit.row.mark.take().or(self.mark.take());
        if let Some((key, expect, request)) = self.key.take() {
            let expires_at = edit.now + KEY_LIFETIME;
            expire(&mut edit.batch, &key, expires_at);
            edit.batch.record(
                key,
                &Memo { task_id: edit.address.id.to_string(), request, expires_at },
                expect,
            );
        }
        let pushed =
            self.push.take().map(|(config, dialect)| self.tasks.add_push(edit, config, dialect, message - 1));
        pushed.transpose().map(drop)
    }

    async fn assign(self, edit: Edit) -> Result<(), Error> {
        let committed = self.tasks.commit(&self.slot, edit, self.permit.as_ref()).await;
        let (row, version) = committed.map_err(|error| unstored(error, &self.slot))?;
        self.tasks.start(&self.slot, Start::Stored(row.into(), version), Some((self.caller, self.message)));
        Ok(())
    }
}

/// A caller that leaves must not part a commit from the start of its worker.
async fn detach(
    tasks: &Tasks,
    work: impl Future<Output = Result<u64, Error>> + Send + 'static,
) -> Result<u64, Error> {
    tasks.workers.spawn(Box::pin(work)).await.map_err(|_| Error::new(Code::Internal, "the send broke off"))?
}

/// A commit that may have landed will be worked on, so its sender must not simply try again.
fn unstored(error: StoreError, slot: &Slot) -> Error {
    match error {
        StoreError::Unknown(_) => {
            let message = format!("{error}. The task may run: get it before you send again");
            Error::new(Code::Indeterminate, message).with("task_id", &slot.address.id)
        }
        _ => error.into(),
    }
}
