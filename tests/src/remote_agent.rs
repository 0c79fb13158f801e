//! An A2A agent on the official Python SDK. `peers/agent.py` says what each message makes it do.

use std::fs;

use tempfile::TempDir;
use tokio::net::TcpSocket;

use crate::a2a::Binding;
use crate::journal::{Entry, Journal};
use crate::peer::{Listener, python};

/// The `arbora.toml` table of the A2A agent at a URL. More keys may follow it.
pub fn agent_table(name: &str, url: &str) -> String {
    format!("[servers.{name:?}]\nurl = '{url}'\ntransport = 'a2a'\n")
}

pub struct RemoteAgent {
    binding: Binding,
    listener: Option<Listener>,
    /// Keeps the port from other tests while the agent is down. It never listens.
    reservation: TcpSocket,
    folder: TempDir,
}

impl RemoteAgent {
    /// An agent on JSON-RPC 1.0, which is listening when this returns.
    pub async fn start() -> Self {
        Self::start_on(Binding::JsonRpc).await
    }

    /// An agent whose card offers only this binding.
    pub async fn start_on(binding: Binding) -> Self {
        let (folder, reservation) = (TempDir::new().unwrap(), TcpSocket::new_v4().unwrap());
        fs::write(folder.path().join("journal.jsonl"), "").unwrap();
        reservation.set_reuseaddr(true).unwrap();
        reservation.bind(([127, 0, 0, 1], 0).into()).unwrap();
        let mut agent = Self { binding, listener: None, reservation, folder };
        agent.serve().await;
        agent
    }

    /// Starts it again at the same URL. It keeps its journal, and has forgotten its tasks.
    pub async fn serve(&mut self) {
        let interface = match self.binding {
            Binding::JsonRpc => ["JSONRPC", "1.0"],
            Binding::V03 => ["JSONRPC", "0.3"],
            Binding::HttpJson => ["HTTP+JSON", "1.0"],
        };
        let mut command = python("agent.py");
        command.arg(self.folder.path()).arg(self.port().to_string()).args(interface);
        self.listener = Some(Listener::spawn(&mut command).await);
    }

    /// Ends it with SIGKILL.
    pub async fn kill(&mut self) {
        self.listener.take().expect("a running agent").kill().await;
    }

    fn port(&self) -> u16 {
        self.reservation.local_addr().unwrap().port()
    }

    /// The base URL, with no trailing slash.
    pub fn url(&self) -> String {
        format!("http://127.0.0.1:{}", self.port())
    }

    /// This agent's table for `arbora.toml`. More keys may follow it.
    pub fn table(&self, name: &str) -> String {
        agent_table(name, &self.url())
    }

    /// Lets every `hold`, now or later, complete.
    pub fn release(&self) {
        fs::write(self.folder.path().join("release"), "").unwrap();
    }

    /// An `effect` is a message that it executed, named by its text. A `cancelled` is named by its task's id.
    pub fn journal(&self) -> Journal {
        Journal::read(self.folder.path())
    }

    /// Waits until the journal has `count` entries of this event, and gives the last of them.
    pub async fn wait_for(&self, count: usize, event: &str) -> Entry {
        Journal::wait_for(self.folder.path(), count, event).await
    }
}
