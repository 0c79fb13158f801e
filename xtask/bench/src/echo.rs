//! The peer that tasks are compared with: an echo agent in memory, on the official JavaScript SDK.

use std::fs;
use std::net::Ipv4Addr;
use std::process::Command;

use anyhow::{Context, Result};

use crate::client::Endpoint;
use crate::lab::{Lab, root};
use crate::load::{self, CONNECTIONS, Length};
use crate::process::{Process, Proxy};
use crate::tasks::SendTask;

/// Enough for Node to have compiled the hot code.
const WARM_UP: u64 = 10_000;

pub async fn start(lab: &Lab) -> Result<Proxy> {
    let folder = lab.folder("echo-agent")?;
    let mut command = Command::new("node");
    command.arg(root().join("tests/peers/echo-agent.ts")).env("NODE_ENV", "production");
    let mut process = Process::spawn(&mut command, &folder).context("cannot run node")?;
    let port = || fs::read_to_string(folder.join("log")).ok()?.lines().find_map(|line| line.parse().ok());
    let port: u16 = process.wait_for(port).context("cannot start the echo agent")?;
    let endpoint = Endpoint { address: (Ipv4Addr::LOCALHOST, port).into(), token: "unchecked".into() };
    let proxy = Proxy::new(process, endpoint);
    load::send(&proxy, &SendTask::Ping, CONNECTIONS, Length::calls(WARM_UP)).await?;
    Ok(proxy)
}
