//! The floor: nginx as a keep-alive reverse proxy, in one process and with no access log.

use std::fs;
use std::net::{Ipv4Addr, TcpListener, TcpStream};
use std::process::Command;

use anyhow::{Context, Result};

use crate::client::Endpoint;
use crate::lab::Lab;
use crate::process::{Process, Proxy};

const MISSING: &str = "cannot run nginx; install it (`apt-get install nginx-light`, `dnf install nginx`) \
                       and put its folder, often /usr/sbin, on PATH";

pub fn start(lab: &Lab) -> Result<Proxy> {
    let folder = lab.folder("nginx")?;
    let address = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?.local_addr()?;
    let config = include_str!("nginx.conf")
        .replace("@LISTEN@", &address.to_string())
        .replace("@UPSTREAM@", &lab.upstream.to_string());
    fs::write(folder.join("nginx.conf"), config)?;
    let mut command = Command::new("nginx");
    command.args(["-e", "stderr", "-c", "nginx.conf", "-p"]).arg(&folder);
    let mut process = Process::spawn(&mut command, &folder).context(MISSING)?;
    process.wait_for(|| TcpStream::connect(address).ok()).context("cannot start nginx")?;
    Ok(Proxy::new(process, Endpoint { address, token: "unchecked".into() }))
}

pub fn version() -> Result<String> {
    let banner = Command::new("nginx").arg("-v").output().context(MISSING)?.stderr;
    Ok(String::from_utf8(banner)?.trim().trim_start_matches("nginx version: ").into())
}
