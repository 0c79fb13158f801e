//! An MCP client of either era that hides nothing of the wire.

mod call;
mod link;
mod reply;

use std::sync::atomic::{AtomicU64, Ordering};

use serde::Serialize;
use serde_json::{Value, json};
use tokio::process::Command;

pub use call::Call;
use link::Link;
pub use reply::Reply;

use crate::json::merge;

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Era {
    Legacy,
    Modern,
}

impl Era {
    pub const BOTH: [Self; 2] = [Self::Legacy, Self::Modern];

    pub fn revision(self) -> &'static str {
        match self {
            Self::Legacy => "2025-11-25",
            Self::Modern => "2026-07-28",
        }
    }
}

/// Offers elicitation and sampling. Dropping it leaves without ending its session.
pub struct Mcp {
    /// The result of `initialize` or `server/discover`.
    pub server: Value,
    /// Its answer to every elicitation. At first it accepts, with the name Ada.
    pub answer: Value,
    era: Era,
    link: Link,
    /// What each modern request says about the client.
    meta: Value,
    next_id: AtomicU64,
}

impl Mcp {
    /// Its model's answer to every sampling request.
    pub const SAMPLE: &str = "forty-two";

    pub async fn http(era: Era, url: &str, token: &str) -> Self {
        Self::try_http(era, url, token).await.expect("a handshake")
    }

    /// Gives the message that refused the handshake, if one did.
    pub async fn try_http(era: Era, url: &str, token: &str) -> Result<Self, Value> {
        Self::connect(era, Link::http(era, url, token)).await
    }

    pub async fn stdio(era: Era, command: &mut Command) -> Self {
        Self::connect(era, Link::stdio(command)).await.expect("a handshake")
    }

    async fn connect(era: Era, link: Link) -> Result<Self, Value> {
        let capabilities = json!({"elicitation": {}, "sampling": {}});
        let meta = json!({
            "io.modelcontextprotocol/protocolVersion": era.revision(),
            "io.modelcontextprotocol/clientCapabilities": capabilities,
        });
        let answer = json!({"action": "accept", "content": {"name": "Ada"}});
        let mut mcp = Self { server: Value::Null, answer, era, link, meta, next_id: AtomicU64::new(100) };
        let info = json!({"name": "arbora-tests", "version": "1"});
        let hello =
            json!({"protocolVersion": era.revision(), "capabilities": capabilities, "clientInfo": info});
        let (method, params) =
            if era == Era::Modern { ("server/discover", json!({})) } else { ("initialize", hello) };
        let reply = mcp.start(method, params).await.receive().await;
        if !reply.is_ok() {
            return Err(reply.message);
        }
        mcp.server = reply.result().clone();
        match era {
            Era::Legacy => mcp.link.tell(json!({"method": "notifications/initialized"})).await,
            Era::Modern => assert_eq!(mcp.server["resultType"], "complete"),
        }
        Ok(mcp)
    }

    /// Sends a request under a given id, and does not wait for its answer.
    pub async fn start_as(&self, id: Value, method: &str, mut params: Value) -> Call<'_> {
        if self.era == Era::Modern {
            merge(&mut params["_meta"], &self.meta);
        }
        let request = json!({"id": id, "method": method, "params": params});
        Call::new(self, self.link.ask(request.clone()).await, request)
    }

    /// Sends a request, and does not wait for its answer.
    pub async fn start(&self, method: &str, params: Value) -> Call<'_> {
        self.start_as(self.next_id.fetch_add(1, Ordering::Relaxed).into(), method, params).await
    }

    pub async fn request(&self, method: &str, params: Value) -> Reply {
        self.start(method, params).await.finish().await
    }

    pub async fn start_tool(&self, name: &str, arguments: Value) -> Call<'_> {
        self.start("tools/call", json!({"name": name, "arguments": arguments})).await
    }

    pub async fn tool(&self, name: &str, arguments: Value) -> Reply {
        self.start_tool(name, arguments).await.finish().await
    }

    /// Runs an operation or a fleet tool through one of the six verbs.
    pub async fn verb(&self, verb: &str, op: &str, params: Value) -> Reply {
        self.tool(verb, json!({"op": op, "params": params})).await
    }

    /// The definitions on the first page of `tools/list`.
    pub async fn tools(&self) -> Value {
        self.request("tools/list", json!({})).await.result()["tools"].clone()
    }

    /// Asks for log messages from `level` up.
    pub async fn set_log_level(&mut self, level: &str) {
        match self.era {
            Era::Legacy => _ = self.request("logging/setLevel", json!({"level": level})).await.result(),
            Era::Modern => self.meta["io.modelcontextprotocol/logLevel"] = level.into(),
        }
    }

    /// Opens the stream of changes to the tool list and to these resources.
    pub async fn listen(&self, uris: &[&str]) -> Call<'_> {
        if self.era == Era::Modern {
            let filter = json!({"toolsListChanged": true, "resourceSubscriptions": uris});
            let mut stream = self.start("subscriptions/listen", json!({"notifications": filter})).await;
            stream.notification("notifications/subscriptions/acknowledged").await;
            return stream;
        }
        let stream = Call::new(self, self.link.listen().await, Value::Null);
        for uri in uris {
            self.request("resources/subscribe", json!({"uri": uri})).await.result();
        }
        stream
    }
}
