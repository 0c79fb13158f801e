//! Tasks whose call needs approval, and what becomes of them.

use std::sync::LazyLock;

use anyhow::{Context, Result, ensure};
use base64::prelude::{BASE64_URL_SAFE_NO_PAD as BASE64, Engine as _};
use bytes::Bytes;
use ed25519_dalek::{Signer, SigningKey};
use futures_util::future::LocalBoxFuture;
use serde_json::{Value, json};

use crate::client::{Client, Door, excerpt};
use crate::load::Workload;
use crate::tasks::{self, SendTask, Task};
use crate::tools::Tool::Destroy;
use crate::workload::Call;

pub const WAITING: &str = "TASK_STATE_INPUT_REQUIRED";

static KEY: LazyLock<SigningKey> = LazyLock::new(|| SigningKey::from_bytes(&[7; 32]));

pub fn public_key() -> String {
    BASE64.encode(KEY.verifying_key())
}

#[derive(Clone, Copy)]
pub enum HeldTask {
    Waiting,
    Canceled,
    /// With a signature, and then followed to its end.
    Approved,
}

impl Workload for HeldTask {
    fn door(&self) -> Door {
        Door::A2a
    }

    fn request(&self, serial: u64) -> String {
        SendTask::Tool(Destroy).request(serial)
    }

    fn follow<'a>(&'a self, client: &'a mut Client, reply: Bytes) -> LocalBoxFuture<'a, Result<Bytes>> {
        Box::pin(async move {
            let task = tasks::sent(&reply)?;
            ensure!(task.status.state == WAITING, "the task does not wait: {}", excerpt(&reply));
            let id = json!({"id": task.id});
            match self {
                Self::Waiting => Ok(reply),
                Self::Canceled => client.call("CancelTask", &id).await,
                Self::Approved => {
                    tasks::result::<Value>(
                        &client.call("arbora.plan/confirm", &confirmation(&reply)?).await?,
                    )?;
                    // The stream ends with the task, or is refused because the task has ended already.
                    client.call("SubscribeToTask", &id).await?;
                    client.call("GetTask", &id).await
                }
            }
        })
    }

    fn check(&self, serial: u64, reply: &[u8]) -> Result<()> {
        let (task, state) = match self {
            Self::Waiting => (tasks::sent(reply)?, WAITING),
            Self::Canceled => (tasks::result(reply)?, "TASK_STATE_CANCELED"),
            Self::Approved => {
                return Call::of(Destroy).check(serial, tasks::result::<Task>(reply)?.result()?);
            }
        };
        ensure!(task.status.state == state, "the task is not {state}: {}", excerpt(reply));
        Ok(())
    }
}

/// The params that approve the call of a task that waits.
fn confirmation(reply: &[u8]) -> Result<Value> {
    let task = &tasks::result::<Value>(reply)?["task"];
    let call = &task["status"]["message"]["parts"][1]["data"]["pending_call"];
    let binding = call["binding"].as_str().with_context(|| format!("nothing to sign: {}", excerpt(reply)))?;
    Ok(json!({
        "confirmationKind": "tool_action",
        "taskId": task["id"],
        "planRef": call["plan_ref"],
        "pendingCallId": call["pending_call_id"],
        "signature": BASE64.encode(KEY.sign(&BASE64.decode(binding)?).to_bytes()),
    }))
}
