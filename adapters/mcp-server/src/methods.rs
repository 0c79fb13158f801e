//! Which method does what.

use std::sync::Arc;

use arbora_invoke::{Call, Outcome, Surface, Viewer};
use arbora_kernel::{Caller, Json, Object};
use fleet_runtime::{COMPLETE, GET_PROMPT, List, READ_RESOURCE, SUBSCRIBE, Subscription, list_op};
use mcp_wire::RpcError;

use crate::{
    McpServer,
    client::{Answer, Client},
    errors::rpc,
    peer::{Backchannel, severity},
};

/// For each client.
pub const MOST_SUBSCRIPTIONS: usize = 1024;

/// One request being answered.
#[derive(Clone)]
pub struct Context {
    pub server: Arc<McpServer>,
    pub client: Arc<Client>,
    pub caller: Arc<Caller>,
    pub back: Arc<Backchannel>,
    pub id: Json,
    pub idempotency_key: Option<String>,
    /// The client declared the tasks extension, or its revision has tasks.
    pub tasks: bool,
}

impl Context {
    pub async fn answer(self, method: String, params: Object) -> Answer {
        // The common request keeps its future small.
        if method == "tools/call" {
            self.call_tool(params).await
        } else {
            Box::pin(self.other(&method, params)).await
        }
    }

    async fn other(&self, method: &str, params: Object) -> Answer {
        let list = List::ALL.into_iter().find(|list| list.method() == method);
        match (method, self.back.modern, &self.client.server, list) {
            ("initialize", false, ..) => self.initialize(&params).await,
            ("server/discover", true, ..) => self.discover().await,
            ("subscriptions/listen", true, ..) => self.listen(&params).await,
            ("ping", false, ..) => Ok(Object::new()),
            ("logging/setLevel", false, ..) => {
                let level = params.get("level").filter(|level| severity(level).is_some());
                self.client.state.lock().log_level =
                    Some(level.ok_or_else(|| RpcError::invalid_params("no such level"))?.clone());
                Ok(Object::new())
            }
            (.., None, Some(list)) => Ok(Object::new().with(list.member(), self.own_list(list))),
            ("resources/read", _, None, _) => self.read_own(&params).await,
            (.., Some(_), Some(List::Tools)) => {
                self.relay(list_op(List::Tools), Object::new()).await.map(|list| self.fit_tools(list))
            }
            (.., Some(_), Some(list)) => self.relay(list_op(list), Object::new()).await,
            ("prompts/get", _, Some(_), _) => self.relay(GET_PROMPT, params).await,
            ("resources/read", _, Some(_), _) => self.relay(READ_RESOURCE, params).await,
            ("completion/complete", _, Some(_), _) => self.relay(COMPLETE, params).await,
            ("resources/subscribe", false, Some(_), _) => {
                let uri =
                    params.string("uri").ok_or_else(|| RpcError::invalid_params("`uri` must be a string"))?;
                if self.client.state.lock().subscriptions.len() >= MOST_SUBSCRIPTIONS {
                    return Err(RpcError::invalid_params(format!(
                        "a client can follow at most {MOST_SUBSCRIPTIONS} resources"
                    )));
                }
                let subscription = self.subscribe(&uri).await?;
                self.client.state.lock().subscriptions.insert(uri.into(), subscription);
                Ok(Object::new())
            }
            ("resources/unsubscribe", false, Some(_), _) => {
                self.client.state.lock().subscriptions.remove(&*params.string("uri").unwrap_or_default());
                Ok(Object::new())
            }
            ("tasks/get" | "tasks/update" | "tasks/cancel", true, ..) => {
                self.modern_task(method, &params).await
            }
            ("tasks/get" | "tasks/result" | "tasks/cancel", false, ..) if self.tasks => {
                self.legacy_task(method, &params).await
            }
            ("tasks/list", false, ..) if self.tasks => self.list_tasks(&params).await,
            _ => Err(RpcError::no_method()),
        }
    }

    pub fn viewer(&self) -> Viewer {
        self.server.pipeline.viewer(self.caller.clone(), Surface::Mcp)
    }

    pub fn call(&self, op: impl Into<String>, params: Json) -> Call {
        let call = Call::new(self.caller.clone(), Surface::Mcp, op, params);
        Call { peer: Some(self.back.clone()), idempotency_key: self.idempotency_key.clone(), ..call }
    }

    pub async fn invoke(&self, call: Call) -> Outcome {
        self.server.pipeline.invoke(call).await
    }

    /// Runs an operation on the client's one server.
    async fn relay(&self, op: &str, mut params: Object) -> Answer {
        params.set("server", Json::of(&self.client.server));
        self.invoke(self.call(op, params.to_json())).await.result.map_err(rpc)
    }

    pub async fn subscribe(&self, uri: &str) -> Result<Option<Subscription>, RpcError> {
        self.relay(SUBSCRIBE, Object::new().with("uri", Json::of(uri))).await?;
        Ok(self.client.server.as_ref().and_then(|server| self.server.fleet.hold(&self.viewer(), server, uri)))
    }
}
