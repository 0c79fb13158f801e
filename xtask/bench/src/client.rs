//! One keep-alive HTTP connection that speaks MCP, A2A or REST.

use std::net::SocketAddr;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use bytes::Bytes;
use http_body_util::{BodyExt, Full};
use hyper::client::conn::http1::{self, SendRequest};
use hyper::{HeaderMap, Request, Response, Uri};
use hyper_util::rt::TokioIo;
use serde_json::{Value, json};
use tokio::net::TcpStream;

pub const LEGACY: &str = "2025-11-25";
pub const MODERN: &str = "2026-07-28";
/// The longest that anything is waited for.
pub const PATIENCE: Duration = Duration::from_secs(60);

pub struct Endpoint {
    pub address: SocketAddr,
    pub token: String,
}

/// Where a connection sends its requests, and in which protocol.
pub enum Door {
    /// A session of MCP 2025-11-25 at this path.
    Session(String),
    /// One verb in MCP 2026-07-28.
    Verb(&'static str),
    /// One operation on REST.
    Op(&'static str),
    /// JSON-RPC in A2A 1.0.
    A2a,
}

impl Door {
    pub async fn open(self, endpoint: &Endpoint) -> Result<Client> {
        let (path, headers): (&str, &[_]) = match self {
            Self::Session(path) => return Client::session(endpoint, &path).await,
            Self::Verb(name) => (
                "/mcp",
                &[("mcp-protocol-version", MODERN), ("mcp-method", "tools/call"), ("mcp-name", name)],
            ),
            Self::Op(op) => (&format!("/api/v1/ops/{op}"), &[]),
            Self::A2a => ("/a2a", &[("a2a-version", "1.0")]),
        };
        let mut client = Client::connect(endpoint, path).await?;
        headers.iter().try_for_each(|(name, value)| client.set(name, value))?;
        Ok(client)
    }
}

pub struct Client {
    sender: SendRequest<Full<Bytes>>,
    uri: Uri,
    headers: HeaderMap,
}

impl Client {
    async fn connect(endpoint: &Endpoint, path: &str) -> Result<Self> {
        let stream = TcpStream::connect(endpoint.address).await?;
        stream.set_nodelay(true)?;
        let (sender, connection) = http1::handshake(TokioIo::new(stream)).await?;
        tokio::spawn(connection);
        let mut client = Self { sender, uri: path.parse()?, headers: HeaderMap::new() };
        client.set("host", &endpoint.address.to_string())?;
        client.set("authorization", &format!("Bearer {}", endpoint.token))?;
        client.set("content-type", "application/json")?;
        client.set("accept", "application/json, text/event-stream")?;
        Ok(client)
    }

    /// Connects, and makes the handshake of MCP 2025-11-25.
    pub async fn session(endpoint: &Endpoint, path: &str) -> Result<Self> {
        let mut client = Self::connect(endpoint, path).await?;
        let info = json!({"name": "bench", "version": "1"});
        let params = json!({"protocolVersion": LEGACY, "capabilities": {}, "clientInfo": info});
        let reply = client.post(rpc(0, "initialize", &params.to_string())).await?;
        if let Some(session) = reply.headers().get("mcp-session-id") {
            client.set("mcp-session-id", session.to_str()?)?;
        }
        client.set("mcp-protocol-version", LEGACY)?;
        client.post(json!({"jsonrpc": "2.0", "method": "notifications/initialized"}).to_string()).await?;
        Ok(client)
    }

    /// Sets a header for every later request.
    fn set(&mut self, name: &'static str, value: &str) -> Result<()> {
        self.headers.insert(name, value.parse()?);
        Ok(())
    }

    pub async fn post(&mut self, body: String) -> Result<Response<Bytes>> {
        self.post_within(PATIENCE, body).await
    }

    /// The body of the reply to one JSON-RPC request.
    pub async fn call(&mut self, method: &str, params: &Value) -> Result<Bytes> {
        Ok(self.post(rpc(0, method, &params.to_string())).await?.into_body())
    }

    pub async fn post_within(&mut self, patience: Duration, body: String) -> Result<Response<Bytes>> {
        let mut request = Request::post(self.uri.clone()).body(body.into())?;
        request.headers_mut().clone_from(&self.headers);
        let exchange = async {
            self.sender.ready().await?;
            let (head, body) = self.sender.send_request(request).await?.into_parts();
            anyhow::Ok(Response::from_parts(head, body.collect().await?.to_bytes()))
        };
        let reply = tokio::time::timeout(patience, exchange).await.context("no reply came")??;
        ensure!(reply.status().is_success(), "{}: {}", reply.status(), excerpt(reply.body()));
        Ok(reply)
    }
}

/// The result of one operation, over REST.
pub async fn invoke(endpoint: &Endpoint, op: &'static str, params: Value) -> Result<Value> {
    let mut client = Door::Op(op).open(endpoint).await?;
    let mut envelope: Value = serde_json::from_slice(client.post(params.to_string()).await?.body())?;
    Ok(envelope["result"].take())
}

pub fn rpc(id: u64, method: &str, params: &str) -> String {
    format!(r#"{{"jsonrpc":"2.0","id":{id},"method":"{method}","params":{params}}}"#)
}

pub fn excerpt(reply: &[u8]) -> String {
    String::from_utf8_lossy(reply).chars().take(600).collect()
}
