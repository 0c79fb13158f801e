//! The holder of a token, on REST, on MCP over HTTP and on A2A.

use std::sync::Arc;

use parking_lot::Mutex;
use reqwest::{Client, Method, RequestBuilder};
use serde_json::{Value, json};

use crate::a2a::{A2a, Binding};
use crate::json::{decode, encode};
use crate::mcp::{Era, Mcp};
use crate::wait::{eventually, in_time};

/// An HTTP client for loopback, which needs no proxy and no root certificates.
pub fn http() -> Client {
    Client::builder().no_proxy().tls_certs_only([]).build().unwrap()
}

#[derive(Clone)]
pub struct Caller {
    pub token: String,
    pub(crate) base: Arc<Mutex<String>>,
}

impl Caller {
    /// The holder of any token, at a base URL that stays as it is.
    pub fn new(base: &str, token: &str) -> Self {
        Self { token: token.into(), base: Arc::new(Mutex::new(base.into())) }
    }

    /// A request to a path of the host, with the token.
    pub fn request(&self, method: Method, path: &str) -> RequestBuilder {
        http().request(method, self.url(path)).bearer_auth(&self.token)
    }

    /// A REST call that can take more headers before [`Envelope::fetch`] sends it.
    pub fn prepare(&self, op: &str, params: Value) -> RequestBuilder {
        let request = self.request(Method::POST, &format!("/api/v1/ops/{op}"));
        request.header("content-type", "application/json").body(encode(&params))
    }

    /// As [`Caller::prepare`], for the fleet tool `SERVER/TOOL`.
    pub fn prepare_tool(&self, id: &str, arguments: Value) -> RequestBuilder {
        let (server, tool) = id.split_once('/').expect("SERVER/TOOL");
        self.prepare("fleet.call", json!({"server": server, "tool": tool, "arguments": arguments}))
    }

    pub async fn op(&self, op: &str, params: Value) -> Envelope {
        Envelope::fetch(self.prepare(op, params)).await
    }

    pub async fn tool(&self, id: &str, arguments: Value) -> Envelope {
        Envelope::fetch(self.prepare_tool(id, arguments)).await
    }

    /// The first result of a search that names no server as pending.
    pub async fn search(&self, params: Value) -> Value {
        eventually("every server to be listed", async || {
            let found = self.op("fleet.catalog.search", params.clone()).await.result().clone();
            found["pending"].as_array().is_none_or(Vec::is_empty).then_some(found)
        })
        .await
    }

    /// The hits of [`Caller::search`] for a query.
    pub async fn find(&self, query: &str) -> Value {
        self.search(json!({"query": query})).await["items"].take()
    }

    /// A client of the verbs at `/mcp`.
    pub async fn mcp(&self, era: Era) -> Mcp {
        Mcp::http(era, &self.url("/mcp"), &self.token).await
    }

    /// A client of one child at `/mcp/servers/{name}`.
    pub async fn child(&self, era: Era, name: &str) -> Mcp {
        Mcp::http(era, &self.url(&format!("/mcp/servers/{name}")), &self.token).await
    }

    /// A client of the default agent at `/a2a`.
    pub fn a2a(&self, binding: Binding) -> A2a {
        A2a::new(self.clone(), binding)
    }

    pub(crate) fn url(&self, path: &str) -> String {
        format!("{}{path}", self.base.lock())
    }
}

/// A REST answer.
#[derive(Debug)]
pub struct Envelope {
    pub status: u16,
    pub body: Value,
    /// The body as it was sent.
    pub text: String,
}

impl Envelope {
    pub async fn fetch(request: RequestBuilder) -> Self {
        Self::try_fetch(request).await.expect("the host answers")
    }

    /// Gives an error if the connection fails, as it does when the host is killed.
    pub async fn try_fetch(request: RequestBuilder) -> reqwest::Result<Self> {
        in_time("a REST answer", async {
            let response = request.send().await?;
            let status = response.status().as_u16();
            let text = response.text().await?;
            Ok(Self { status, body: decode(&text), text })
        })
        .await
    }

    pub fn is_ok(&self) -> bool {
        self.body["ok"] == true
    }

    /// The result of a call that must have succeeded.
    #[track_caller]
    pub fn result(&self) -> &Value {
        assert!(self.is_ok() && self.status == 200, "{}: {}", self.status, self.text);
        &self.body["result"]
    }

    /// The structured content of a tool's result.
    #[track_caller]
    pub fn data(&self) -> &Value {
        &self.result()["structuredContent"]
    }

    /// The error of a call that must have been refused.
    #[track_caller]
    pub fn refusal(&self) -> &Value {
        assert!(self.body["ok"] == false && self.status >= 400, "{}: {}", self.status, self.text);
        &self.body["error"]
    }
}
