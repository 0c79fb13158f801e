//! Where a task's events are pushed, and the port that takes them there.

use arbora_invoke::async_trait;
use arbora_kernel::{Error, Json};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::model::or_default;

/// The version of A2A that a peer speaks.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum Dialect {
    #[default]
    #[serde(rename = "1.0")]
    V1,
    #[serde(rename = "0.3")]
    V03,
}

#[derive(Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Authentication {
    pub scheme: String,
    #[serde(deserialize_with = "or_default", skip_serializing_if = "String::is_empty")]
    pub credentials: String,
}

/// Its address, token and credentials may be secrets, so it has no `Debug`.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct PushConfig {
    /// The task's id, if empty.
    #[serde(deserialize_with = "or_default")]
    pub id: String,
    #[serde(deserialize_with = "or_default", alias = "task_id")]
    pub task_id: String,
    pub url: String,
    #[serde(deserialize_with = "or_default", skip_serializing_if = "String::is_empty")]
    pub token: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub authentication: Option<Authentication>,
}

#[async_trait]
pub trait Webhooks: Send + Sync + 'static {
    /// Refuses a config that could not be posted to, or whose target is not allowed. It sends nothing to the target.
    async fn check(&self, config: &PushConfig) -> Result<(), Error>;

    /// One attempt. An error that is `retryable` is tried again later. Its message holds nothing of `config`.
    async fn post(&self, config: &PushConfig, dialect: Dialect, body: Json) -> Result<(), Error>;
}
