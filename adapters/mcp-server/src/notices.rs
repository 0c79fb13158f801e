//! Notifications that belong to no request: list changes, resource updates and stray logs.

use std::sync::Arc;

use arbora_invoke::{Surface, Viewer};
use arbora_kernel::{
    Caller, Effect, Json, Object,
    policy::{Action, Class, Resource},
};
use fleet_runtime::{List, Notice};
use mcp_wire::{LIST_FILTERS, Message, meta};
use tokio::sync::broadcast::{Receiver, error::RecvError};

use crate::{
    McpServer,
    client::{Answer, Client},
    methods::{Context, MOST_SUBSCRIPTIONS},
    peer::{Outgoing, wants_log},
};

const UPDATED: &str = "notifications/resources/updated";

/// The notices that one client may have.
pub struct Notices {
    server: Arc<McpServer>,
    client: Arc<Client>,
    caller: Arc<Caller>,
    receiver: Receiver<Notice>,
}

impl Notices {
    pub fn new(server: &Arc<McpServer>, client: &Arc<Client>, caller: &Arc<Caller>) -> Self {
        Self {
            server: server.clone(),
            client: client.clone(),
            caller: caller.clone(),
            receiver: server.fleet.notices(),
        }
    }

    /// For a legacy client. Gives none when the host stops.
    pub async fn next_legacy(&mut self) -> Option<Message> {
        loop {
            let Notice { method, params, .. } = self.next().await?;
            let state = self.client.state.lock();
            let wanted = match &*method {
                UPDATED => follows(state.subscriptions.keys(), &params),
                "notifications/message" => wants_log(state.log_level.as_ref(), false, &params),
                _ => true,
            };
            if wanted && state.initialized {
                return Some(Message::Notification { method, params });
            }
        }
    }

    async fn next(&mut self) -> Option<Notice> {
        loop {
            let mut notice = match self.server.stopping.run_until_cancelled(self.receiver.recv()).await? {
                Ok(notice) => notice,
                Err(RecvError::Closed) => return None,
                Err(RecvError::Lagged(_)) => {
                    return Some(Notice {
                        server: None,
                        audience: None,
                        method: List::Tools.changed().into(),
                        params: Object::new(),
                    });
                }
            };
            if notice.audience.is_none_or(|subject| subject == self.caller.subject())
                && self.concerns(&notice, &self.server.pipeline.viewer(self.caller.clone(), Surface::Mcp))
            {
                // It may name the gateway's own subscription.
                notice.params.remove("_meta");
                return Some(notice);
            }
        }
    }

    fn concerns(&self, notice: &Notice, viewer: &Viewer) -> bool {
        let fleet = &self.server.fleet;
        match (&self.client.server, &notice.server) {
            (None, None) => true,
            (None, Some(from)) => {
                notice.method == List::Tools.changed() && fleet.has_loaded_from(viewer, from)
            }
            (Some(own), Some(from)) if own == from && fleet.sees_server(viewer, own) => {
                notice.params.string("uri").is_none_or(|uri| {
                    viewer.may(Action::Discover, &Resource::offered(Class::Resource, own, &uri), Effect::Read)
                        == Ok(true)
                })
            }
            _ => false,
        }
    }
}

/// An update may be about a part of what was subscribed to.
fn follows<'a>(mut subscribed: impl Iterator<Item = &'a String>, update: &Object) -> bool {
    let uri = update.string("uri").unwrap_or_default();
    let is_below = |whole: &String| {
        uri.strip_prefix(whole)
            .is_some_and(|rest| rest.is_empty() || whole.ends_with('/') || rest.starts_with(['/', '#', '?']))
    };
    subscribed.any(is_below)
}

impl Context {
    /// `subscriptions/listen`, which ends when the client or the host does.
    pub async fn listen(&self, params: &Object) -> Answer {
        let (filter, offered) =
            (params.object("notifications"), self.greeting().await?.object("capabilities"));
        let mut notices = Notices::new(&self.server, &self.client, &self.caller);
        let has = |object: &Object, key| object.get(key).is_some_and(Json::is_true);
        let lists: Vec<_> = LIST_FILTERS
            .iter()
            .filter(|(name, capability, _)| {
                has(&filter, name) && has(&offered.object(capability), "listChanged")
            })
            .collect();
        let mut accepted =
            lists.iter().fold(Object::new(), |accepted, (name, ..)| accepted.with(*name, Json::of(&true)));

        let wanted =
            filter.get("resourceSubscriptions").filter(|_| has(&offered.object("resources"), "subscribe"));
        let (mut uris, mut held) = (Vec::new(), Vec::new());
        for uri in wanted
            .and_then(|uris| uris.decode::<Vec<String>>().ok())
            .into_iter()
            .flatten()
            .take(MOST_SUBSCRIPTIONS)
        {
            if let Ok(subscription) = self.subscribe(&uri).await {
                held.push(subscription);
                uris.push(uri);
            }
        }
        if !uris.is_empty() {
            accepted.set("resourceSubscriptions", Json::of(&uris));
        }

        let tag = Object::new().with(meta::SUBSCRIPTION, self.id.clone()).to_json();
        let send = |method: &str, params: Object| {
            self.back
                .outbox
                .offer(Outgoing::Message(Message::notification(method, params.with("_meta", tag.clone()))));
        };
        send(
            "notifications/subscriptions/acknowledged",
            Object::new().with("notifications", accepted.to_json()),
        );
        let relay = async {
            while let Some(Notice { method, params, .. }) = notices.next().await {
                if lists.iter().any(|(.., changed)| *changed == method)
                    || (method == UPDATED && follows(uris.iter(), &params))
                {
                    send(&method, params);
                }
            }
        };
        let closed = self.client.state.lock().listening.get_or_insert_default().clone();
        self.back.cancel.run_until_cancelled(closed.run_until_cancelled(relay)).await;
        Ok(Object::new().with("_meta", tag))
    }
}
