//! The tasks that a task has delegated to. When it ends, an outbox cancels those that have not.

use std::sync::{Arc, Weak};

use arbora_durable::{Backoff, Courier, decode};
use arbora_invoke::{Call, Failure, Registry, Surface, async_trait};
use arbora_kernel::{
    Error, Json, Object, Warrant,
    store::{Batch, Expect, Scan},
};
use serde::{Deserialize, Serialize};

use crate::{
    Part, Settings, State, Tasks,
    ledger::{Address, Ledger},
};

const TOGETHER: usize = 64;

/// It is stored by the commit that starts the child, so no child is ever unknown.
#[derive(Serialize, Deserialize)]
pub enum Child {
    Local(Address),
    /// The outcome of the send with this key names it.
    Remote {
        server: String,
        parent: String,
        key: String,
        warrant: Warrant,
    },
    /// A task of this remote agent that needs no cancelling.
    Followed(String),
}

/// What a remote agent's tools say of a task.
#[derive(Deserialize)]
pub struct Remote {
    pub task_id: String,
    pub state: State,
    pub text: String,
    /// A person must decide at its own host, and no message would help.
    #[serde(default)]
    pub awaits_decision: bool,
}

impl Remote {
    pub fn of(result: &Object) -> Option<Self> {
        result.get("structuredContent")?.decode().ok()
    }

    pub fn params(&self) -> Object {
        Object::new().with("task_id", Json::of(&self.task_id))
    }
}

/// A lane is the prefix of one task's children.
pub struct Reaper(pub Weak<Tasks>);

#[async_trait]
impl Courier for Reaper {
    async fn deliver(&self, lane: &str) -> Result<Option<Batch>, Error> {
        let tasks = self.0.upgrade().ok_or_else(|| Error::unavailable("the host is stopping"))?;
        let (mut batch, mut delayed) = (Batch::default(), None);
        for entry in tasks.base.store.scan(Scan { prefix: lane, after: None, limit: TOGETHER }).await? {
            let child = decode(entry)?;
            match tasks.cancel_child(child.record).await {
                // An agent that is down does not keep the others working.
                Err(error) if error.retryable => {
                    delayed = Some(error);
                    continue;
                }
                Err(error) => tracing::warn!("a delegated task was not cancelled: {}", error.code),
                Ok(()) => {}
            }
            batch.delete(child.key, Expect::Any);
        }
        if batch.0.is_empty() { delayed.map_or(Ok(None), Err) } else { Ok(Some(batch)) }
    }

    fn backoff(&self) -> Backoff {
        Settings::default().backoff
    }
}

impl Tasks {
    async fn cancel_child(self: &Arc<Self>, child: Child) -> Result<(), Error> {
        match child {
            Child::Followed(_) => Ok(()),
            Child::Local(address) => {
                let slot = self.slot(&address);
                let _editing = slot.editing.lock().await;
                if Ledger::find(&self.base, address).await?.is_none_or(|child| child.state().is_final()) {
                    return Ok(());
                }
                let why = vec![Part::text("The task that delegated to it has ended.")];
                self.end(&slot, self.edit(&slot).await?, State::Canceled, why)
                    .await
                    .map(drop)
                    .map_err(Failure::into_error)
            }
            Child::Remote { server, parent, key, warrant } => {
                let (pipeline, caller) = (self.pipeline(), Arc::new(warrant.into_caller()));
                let sent = pipeline.outcome_of(&caller, Registry::TOOL_CALL, &key, &parent).await?;
                let Some(remote) = sent.and_then(|sent| Remote::of(&sent.ok()?)) else { return Ok(()) };
                let cancel =
                    Call::new(caller, Surface::Agent, format!("{server}/cancel"), remote.params().to_json());
                pipeline.invoke(cancel).await.result.map(drop)
            }
        }
    }
}
