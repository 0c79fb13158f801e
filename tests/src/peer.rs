//! The programs under `peers/`.

use std::process::Stdio;

use serde_json::json;
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::process::{Child, Command};

use crate::wait::in_time;

/// The absolute path of a file under `peers/`.
pub fn peer(path: &str) -> String {
    format!("{}/peers/{path}", env!("CARGO_MANIFEST_DIR"))
}

/// A command that runs a script under `peers/`.
pub fn node(script: &str) -> Command {
    let mut command = Command::new("node");
    command.arg(peer(script)).kill_on_drop(true);
    command
}

/// A command that runs a Python script under `peers/`.
pub fn python(script: &str) -> Command {
    let mut command = Command::new(peer(".venv/bin/python"));
    command.arg(peer(script)).kill_on_drop(true);
    command
}

/// The `arbora.toml` table of a server that is a script under `peers/`. More keys may follow it.
pub fn server_table(name: &str, script: &str, args: &[&str]) -> String {
    let args = json!([&[peer(script).as_str()], args].concat());
    format!("[servers.{name:?}]\ncommand = 'node'\nargs = {args}\n")
}

/// A peer that serves HTTP on loopback until it is dropped.
pub struct Listener {
    pub port: u16,
    process: Child,
}

impl Listener {
    pub async fn start(script: &str, args: &[&str]) -> Self {
        Self::spawn(node(script).args(args)).await
    }

    /// Runs a program that prints its port.
    pub(crate) async fn spawn(command: &mut Command) -> Self {
        let mut process =
            command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().expect("the peer runs");
        let mut lines = BufReader::new(process.stdout.take().unwrap()).lines();
        let line = in_time("a peer's port", lines.next_line()).await.unwrap();
        let port = line.expect("the peer starts; install what tests/peers needs").parse().unwrap();
        Self { port, process }
    }

    pub(crate) async fn kill(mut self) {
        self.process.kill().await.unwrap();
    }

    pub fn url(&self, path: &str) -> String {
        format!("http://127.0.0.1:{}{path}", self.port)
    }
}
