//! The scriptable MCP server. `peers/lab/folder.ts` lists its settings, and `peers/lab/tools.ts` its tools.

use std::fs;

use serde::Serialize;
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::journal::{Entry, Journal};
use crate::json::{decode, merge};
use crate::mcp::{Era, Mcp};
use crate::peer::{Listener, node, server_table};
use crate::process::is_alive;

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Transport {
    Stdio,
    /// Streamable HTTP that answers with event streams, and has sessions in the legacy era.
    Http,
    /// Streamable HTTP that answers with plain JSON, and has no sessions.
    Json,
    /// The older HTTP+SSE transport.
    Sse,
}

/// Dropping it removes its folder, which ends all of its processes, whoever started them.
pub struct Lab {
    era: Era,
    transport: Transport,
    listener: Option<Listener>,
    folder: TempDir,
}

impl Lab {
    pub const SCRIPT: &str = "lab/main.ts";

    /// A legacy stdio server with the standard tools. The host starts it.
    pub fn new() -> Self {
        Self::with(json!({}))
    }

    /// As [`Lab::new`], with these settings.
    pub fn with(settings: Value) -> Self {
        let lab = Self::prepare(Era::Legacy, Transport::Stdio);
        lab.set(settings);
        lab
    }

    /// A server of any kind. On HTTP it is listening when this returns.
    pub async fn start(era: Era, transport: Transport) -> Self {
        let mut lab = Self::prepare(era, transport);
        if transport != Transport::Stdio {
            lab.listener = Some(Listener::start(Self::SCRIPT, &[lab.folder()]).await);
        }
        lab
    }

    fn prepare(era: Era, transport: Transport) -> Self {
        let folder = TempDir::new().unwrap();
        let settings = json!({"era": era, "transport": transport});
        fs::write(folder.path().join("settings.json"), settings.to_string()).unwrap();
        fs::write(folder.path().join("journal.jsonl"), "").unwrap();
        Self { era, transport, listener: None, folder }
    }

    pub fn folder(&self) -> &str {
        self.folder.path().to_str().unwrap()
    }

    /// The port of a server on HTTP.
    pub fn port(&self) -> u16 {
        self.listener.as_ref().expect("a server on HTTP").port
    }

    /// Changes the given settings. Running processes see the change with their next message.
    pub fn set(&self, changes: Value) {
        let (file, draft) = (self.folder.path().join("settings.json"), self.folder.path().join("draft"));
        let mut settings = decode(&fs::read_to_string(&file).unwrap());
        merge(&mut settings, &changes);
        fs::write(&draft, settings.to_string()).unwrap();
        fs::rename(draft, file).unwrap();
    }

    /// Holds back the answers to a method or a tool. A held tool has had its effect.
    pub fn hold(&self, name: &str) {
        self.set(json!({"hold": [name]}));
    }

    pub fn release(&self) {
        self.set(json!({"hold": []}));
    }

    /// This server's table for `arbora.toml`. More keys may follow it.
    pub fn table(&self, name: &str) -> String {
        let Some(listener) = &self.listener else {
            return server_table(name, Self::SCRIPT, &[self.folder()]);
        };
        let transport = if self.transport == Transport::Sse { "transport = 'sse'\n" } else { "" };
        format!("[servers.{name:?}]\nurl = '{}'\n{transport}", listener.url("/mcp"))
    }

    /// A client with no gateway in between, on stdio or streamable HTTP.
    pub async fn direct(&self) -> Mcp {
        match &self.listener {
            Some(listener) => Mcp::http(self.era, &listener.url("/mcp"), "none").await,
            None => Mcp::stdio(self.era, node(Self::SCRIPT).arg(self.folder())).await,
        }
    }

    pub fn journal(&self) -> Journal {
        Journal::read(self.folder.path())
    }

    /// Waits until the journal has `count` entries of this event, and gives the last of them.
    pub async fn wait_for(&self, count: usize, event: &str) -> Entry {
        Journal::wait_for(self.folder.path(), count, event).await
    }

    /// Its processes that are alive.
    pub fn running(&self) -> Vec<u32> {
        self.journal().starts().into_iter().filter(|pid| is_alive(*pid)).collect()
    }
}

impl Default for Lab {
    fn default() -> Self {
        Self::new()
    }
}
