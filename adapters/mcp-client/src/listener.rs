//! The streams on which a server reports what belongs to no request.

use std::{collections::BTreeSet, sync::Arc, time::Duration};

use arbora_invoke::Failure;
use arbora_kernel::{Json, Object};
use fleet_runtime::Request;
use mcp_wire::{LIST_FILTERS, Message};
use tokio::{
    sync::oneshot,
    time::{Instant, sleep, timeout},
};
use tokio_util::task::AbortOnDropHandle;

use crate::{
    calls::{Calls, Incoming},
    exchange::Channel,
    http::status_of,
    sse::EventStream,
    wire::Wire,
};

/// Some servers send nothing, not even headers, until they have something to say.
const OPENING: Duration = Duration::from_millis(500);

/// Keeps a stream open, with backoff, until the handle is dropped or the server says that it has none.
pub async fn listen(channel: &Channel, resources: &BTreeSet<String>) -> AbortOnDropHandle<()> {
    let (channel, resources, (opened, open)) =
        (channel.clone(), Json::of(resources), oneshot::channel::<()>());
    let task = AbortOnDropHandle::new(tokio::spawn(async move {
        let (mut opened, mut pause) = (Some(opened), Duration::ZERO);
        loop {
            let since = Instant::now();
            // What changed while no stream was open went unannounced.
            let on_open = || {
                if opened.take().is_none() {
                    relist(&channel.calls)
                }
            };
            let ended = if channel.modern {
                subscribed(&channel, &resources, on_open).await
            } else {
                get(&channel, on_open).await
            };
            match ended {
                Failure::NotStarted(error)
                    if status_of(&error).is_some_and(|status| status != 409 && status != 429) =>
                {
                    return;
                }
                Failure::Failed(error) if error.detail::<i32>("code").is_some() => return,
                _ if channel.calls.ending().is_some() => return,
                _ => opened = None,
            }
            pause = if since.elapsed() > Duration::from_secs(30) { Duration::ZERO } else { pause * 2 };
            pause = pause.clamp(Duration::from_millis(500), Duration::from_secs(60));
            sleep(pause).await;
        }
    }));
    timeout(OPENING, open).await.ok();
    task
}

/// Has the lists read again, as if the server had said that they changed.
pub fn relist(calls: &Calls) {
    LIST_FILTERS.iter().for_each(|(.., method)| calls.events.notified(method, Object::new()));
}

async fn get(channel: &Channel, on_open: impl FnOnce()) -> Failure {
    let Wire::Http(endpoint) = &channel.wire else {
        return Failure::NotStarted(channel.calls.lost("it has no stream"));
    };
    match endpoint.events(None).await {
        Ok(stream) => {
            on_open();
            pump(stream, &channel.calls, &channel.wire).await
        }
        Err(failure) => failure,
    }
}

/// Hands each event of a shared stream to its call, until the stream ends.
pub async fn pump(mut stream: EventStream, calls: &Arc<Calls>, wire: &Wire) -> Failure {
    loop {
        match stream.next(calls).await {
            Ok((_, line)) => calls.receive_line(line, wire),
            Err(failure) => return failure,
        }
    }
}

async fn subscribed(channel: &Channel, resources: &Json, mut on_open: impl FnMut()) -> Failure {
    let lists =
        LIST_FILTERS.iter().fold(Object::new(), |filter, (name, ..)| filter.with(*name, Json::of(&true)));
    let params =
        Object::new().with("notifications", lists.with("resourceSubscriptions", resources.clone()).to_json());
    let stream = async {
        let mut exchange = channel.open(None)?;
        exchange.send(&Request::new("subscriptions/listen", params, Duration::MAX)).await?;
        loop {
            match exchange.next().await? {
                Incoming::Message(Message::Notification { method, .. })
                    if method.ends_with("/acknowledged") =>
                {
                    on_open()
                }
                Incoming::Message(Message::Notification { method, params }) => {
                    channel.calls.events.notified(&method, params)
                }
                Incoming::Message(Message::Response { outcome: Err(error), .. }) => {
                    return Err(Failure::Failed(crate::faults::answered(&channel.calls.spec, error)));
                }
                Incoming::Message(Message::Response { .. }) => return Ok(()),
                Incoming::Broken(failure) => return Err(failure),
                _ => {}
            }
        }
    };
    stream.await.err().unwrap_or_else(|| Failure::Uncertain(channel.calls.lost("it ended the subscription")))
}
