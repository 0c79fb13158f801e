use std::borrow::Cow;

use serde::{Deserialize, Serialize};

use super::message::{or_empty, unless_empty};
use crate::{Authentication, PushConfig};

#[derive(Serialize, Deserialize)]
struct WireAuthentication<'a> {
    /// Only the first is used.
    schemes: Vec<Cow<'a, str>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    credentials: Option<Cow<'a, str>>,
}

/// A push config without its task, as a message carries it.
#[derive(Serialize, Deserialize)]
pub struct WirePush<'a> {
    id: Option<Cow<'a, str>>,
    url: Cow<'a, str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    token: Option<Cow<'a, str>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    authentication: Option<WireAuthentication<'a>>,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct WireTaskPush<'a> {
    #[serde(alias = "task_id")]
    task_id: Cow<'a, str>,
    #[serde(alias = "push_notification_config")]
    push_notification_config: WirePush<'a>,
}

impl From<WirePush<'_>> for PushConfig {
    fn from(WirePush { id, url, token, authentication }: WirePush<'_>) -> Self {
        let authentication =
            authentication.map(|WireAuthentication { schemes, credentials }| Authentication {
                scheme: or_empty(schemes.into_iter().next()),
                credentials: or_empty(credentials),
            });
        Self {
            id: or_empty(id),
            task_id: String::new(),
            url: url.into(),
            token: or_empty(token),
            authentication,
        }
    }
}

impl From<WireTaskPush<'_>> for PushConfig {
    fn from(wire: WireTaskPush<'_>) -> Self {
        Self { task_id: wire.task_id.into(), ..wire.push_notification_config.into() }
    }
}

impl<'a> From<&'a PushConfig> for WireTaskPush<'a> {
    fn from(PushConfig { id, task_id, url, token, authentication }: &'a PushConfig) -> Self {
        let authentication = authentication.as_ref().map(|Authentication { scheme, credentials }| {
            WireAuthentication { schemes: vec![scheme.into()], credentials: unless_empty(credentials) }
        });
        let config =
            WirePush { id: Some(id.into()), url: url.into(), token: unless_empty(token), authentication };
        Self { task_id: task_id.into(), push_notification_config: config }
    }
}
