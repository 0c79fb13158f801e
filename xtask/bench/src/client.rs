//! One keep-alive HTTP connection that speaks MCP or REST.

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

pub struct Client {
    sender: SendRequest<Full<Bytes>>,
    uri: Uri,
    headers: HeaderMap,
}

impl Client {
    pub async fn connect(endpoint: &Endpoint, path: &str) -> Result<Self> {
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
    pub fn set(&mut self, name: &'static str, value: &str) -> Result<()> {
        self.headers.insert(name, value.parse()?);
        Ok(())
    }

    pub async fn post(&mut self, body: String) -> Result<Response<Bytes>> {
        let mut request = Request::post(self.uri.clone()).body(body.into())?;
        request.headers_mut().clone_from(&self.headers);
        let exchange = async {
            self.sender.ready().await?;
            let (head, body) = self.sender.send_request(request).await?.into_parts();
            anyhow::Ok(Response::from_parts(head, body.collect().await?.to_bytes()))
        };
        let reply = tokio::time::timeout(PATIENCE, exchange).await.context("no reply came")??;
        ensure!(reply.status().is_success(), "{}: {}", reply.status(), excerpt(reply.body()));
        Ok(reply)
    }
}

/// The result of one operation, over REST.
pub async fn invoke(endpoint: &Endpoint, op: &str, params: Value) -> Result<Value> {
    let mut client = Client::connect(endpoint, &format!("/api/v1/ops/{op}")).await?;
    let mut envelope: Value = serde_json::from_slice(client.post(params.to_string()).await?.body())?;
    Ok(envelope["result"].take())
}

pub fn rpc(id: u64, method: &str, params: &str) -> String {
    format!(r#"{{"jsonrpc":"2.0","id":{id},"method":"{method}","params":{params}}}"#)
}

pub fn excerpt(reply: &[u8]) -> String {
    String::from_utf8_lossy(reply).chars().take(600).collect()
}
