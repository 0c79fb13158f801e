//! Finding out which era a server speaks, and greeting it.

use std::{pin::pin, time::Duration};

use arbora_invoke::Failure;
use arbora_kernel::{Code, Error, Json, Object};
use fleet_runtime::{Greeting, Request};
use mcp_wire::{IMPLEMENTATION, LATEST_LEGACY, MODERN, Message};

use crate::{exchange::Channel, http::status_of, wire::Wire};

/// Some legacy servers never answer a method that they do not know.
const SILENCE: Duration = Duration::from_secs(5);
/// Roots are left out: a child serves many clients, and would take one's roots for its own limits.
const CAPABILITIES: Json = Json::literal(r#"{"elicitation":{"form":{},"url":{}},"sampling":{}}"#);

/// Tries the modern era and then the legacy one, and leaves `channel` set to the one that worked.
pub async fn greet(channel: &mut Channel) -> Result<Greeting, Error> {
    let (probing, timeout) = (Channel { modern: true, ..channel.clone() }, channel.calls.spec.start_timeout);
    let request = Request::new("server/discover", Object::new(), timeout);
    let mut probe = pin!(probing.call(&request, None));
    let discovered = match tokio::time::timeout(SILENCE.min(timeout / 3), &mut probe).await {
        Ok(Err(Failure::NotStarted(error))) if status_of(&error).is_none() => return Err(error),
        Ok(discovered) => discovered,
        // It may only be slow to start. A server of both eras settles on the handshake once it has seen one.
        Err(_) => match initialize(channel).await {
            Err(refused) if refused.code == Code::ServerError => Ok(probe.await.map_err(|_| refused)?),
            greeted => return greeted,
        },
    };
    let speaks_modern = |result: &Object| {
        let versions =
            result.get("supportedVersions").and_then(|versions| versions.decode::<Vec<String>>().ok());
        versions.is_some_and(|versions| versions.iter().any(|version| version == MODERN))
    };
    match discovered {
        Ok(result) if speaks_modern(&result) => {
            channel.modern = true;
            Ok(greeting(&result))
        }
        _ => initialize(channel).await,
    }
}

pub async fn initialize(channel: &Channel) -> Result<Greeting, Error> {
    let params = (Object::new().with("protocolVersion", Json::of(LATEST_LEGACY)))
        .with("capabilities", CAPABILITIES)
        .with("clientInfo", IMPLEMENTATION);
    let request = Request::new("initialize", params, channel.calls.spec.start_timeout);
    let result = channel.call(&request, None).await.map_err(Failure::into_error)?;
    if let Wire::Http(endpoint) = &channel.wire {
        endpoint.agree_on(&result.string("protocolVersion").unwrap_or(LATEST_LEGACY.into()));
    }
    let initialized = Message::notification("notifications/initialized", Object::new());
    channel.wire.send(&channel.calls, &initialized, None).await.map_err(Failure::into_error)?;
    Ok(greeting(&result))
}

fn greeting(result: &Object) -> Greeting {
    let capabilities = result.object("capabilities");
    let offered = capabilities.iter().filter(|(_, value)| value.is_object());
    Greeting {
        capabilities: offered.map(|(name, value)| (name.into_owned(), value.clone())).collect(),
        instructions: result.string("instructions").map(Into::into),
    }
}
