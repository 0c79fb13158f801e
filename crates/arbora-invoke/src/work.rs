//! The durable task behind a call.

use arbora_kernel::{Error, Json, store::Batch};
use async_trait::async_trait;

use crate::Admitted;

#[async_trait]
pub trait Work: Send + Sync + 'static {
    /// The task's id. Plans, effects and audit records carry it.
    fn id(&self) -> &str;

    /// The tasks that delegated to it, from the first.
    fn ancestors(&self) -> &[String];

    /// What an agent that this call delegates to is told of its depth, its mark and its budget.
    fn delegation(&self, call: &Admitted) -> Json;

    /// Makes the task durable, and gives the checks that keep a write from starting once its lease is lost.
    async fn fence(&self, call: &Admitted) -> Result<Batch, Error>;
}
