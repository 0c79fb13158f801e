use std::borrow::Cow;

use arbora_kernel::{Json, Object};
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

/// A push config with its task.
pub fn push_config(PushConfig { id, task_id, url, token, authentication }: &PushConfig) -> Json {
    let authentication = authentication.as_ref().map(|Authentication { scheme, credentials }| {
        WireAuthentication { schemes: vec![scheme.into()], credentials: unless_empty(credentials) }
    });
    let config =
        WirePush { id: Some(id.into()), url: url.into(), token: unless_empty(token), authentication };
    Object::new()
        .with("taskId", Json::of(task_id))
        .with("pushNotificationConfig", Json::of(&config))
        .to_json()
}
