//! Calls that a durable task makes, and what they can wait for.

use arbora_kernel::{Code, Error, store::Batch};
use async_trait::async_trait;
use serde::{Deserialize, Serialize};

#[async_trait]
pub trait Work: Send + Sync + 'static {
    /// The task's id. Plans, effects and audit records carry it.
    fn id(&self) -> &str;

    /// Makes the task durable, and gives the checks that keep a write from starting once its lease is lost.
    async fn fence(&self) -> Result<Batch, Error>;
}

/// What a person must decide before a call can go on.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Hold {
    /// A plan's reference.
    Approval(String),
    /// An uncertain effect's id.
    Settlement(String),
}

impl Hold {
    pub fn of(error: &Error) -> Option<Self> {
        match error.code {
            Code::StepUpRequired => error.detail("plan_ref").map(Self::Approval),
            Code::Indeterminate => error.detail("effect_id").map(Self::Settlement),
            _ => None,
        }
    }

    /// As [`Pipeline::decisions`](crate::Pipeline::decisions) names it.
    pub fn reference(&self) -> &str {
        let (Self::Approval(reference) | Self::Settlement(reference)) = self;
        reference
    }
}
