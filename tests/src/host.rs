//! One configuration and data folder, and the `arbora` processes that use them.

use std::fs::{self, File, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;
use std::process::Stdio;
use std::sync::Arc;

use parking_lot::Mutex;
use rustix::process::Signal;
use serde::Deserialize;
use serde_json::Value;
use tempfile::TempDir;
use tokio::process::{Child, Command};

use crate::caller::Caller;
use crate::mcp::{Era, Mcp};
use crate::process::{Output, run, signal};
use crate::wait::{eventually, in_time};

/// The contents of `host.json`.
#[derive(Deserialize)]
struct Address {
    url: String,
    pid: u32,
}

pub struct Host {
    /// The whole environment of every command.
    pub env: Vec<(String, String)>,
    /// The binary that every command runs.
    pub program: PathBuf,
    /// The configuration file that every command is given.
    pub config: PathBuf,
    url: Arc<Mutex<String>>,
    process: Option<Child>,
    last_pid: Option<u32>,
    folder: TempDir,
}

impl Host {
    /// Writes `config` as `arbora.toml`, and starts nothing.
    pub fn new(config: impl AsRef<str>) -> Self {
        let folder = TempDir::new().unwrap();
        let env = vec![
            ("PATH".into(), std::env::var("PATH").unwrap()),
            ("HOME".into(), folder.path().to_str().unwrap().into()),
        ];
        let test = std::env::current_exe().unwrap();
        let binary = test.ancestors().map(|folder| folder.join("arbora")).find(|path| path.is_file());
        let program = binary.expect("run `cargo build -p arbora-host` first");
        let config_file = folder.path().join("arbora.toml");
        let host = Self {
            env,
            program,
            config: config_file,
            url: Arc::default(),
            process: None,
            last_pid: None,
            folder,
        };
        host.configure(config);
        host
    }

    /// A host that is serving `config`.
    pub async fn start(config: impl AsRef<str>) -> Self {
        let mut host = Self::new(config);
        host.serve().await;
        host
    }

    /// A host that is serving `config` under a Cedar policy.
    pub async fn with_policy(config: impl AsRef<str>, policy: &str) -> Self {
        let mut host = Self::new(format!("{}\n[policy]\nfile = 'policy.cedar'\n", config.as_ref()));
        host.write("policy.cedar", policy);
        host.serve().await;
        host
    }

    /// A path beside `arbora.toml`. The data folder is `data`.
    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub fn write(&self, name: &str, contents: &str) {
        fs::write(self.path(name), contents).unwrap();
    }

    pub fn configure(&self, config: impl AsRef<str>) {
        self.write("arbora.toml", config.as_ref());
    }

    /// Puts a shell script on the `PATH` of every command, ahead of any program of that name.
    pub fn stand_in(&mut self, name: &str, script: &str) {
        let (folder, file) = (self.path("bin"), self.path("bin").join(name));
        fs::create_dir_all(&folder).unwrap();
        fs::write(&file, format!("#!/bin/sh\n{script}\n")).unwrap();
        fs::set_permissions(file, Permissions::from_mode(0o755)).unwrap();
        self.env.push(("PATH".into(), format!("{}:{}", folder.display(), std::env::var("PATH").unwrap())));
    }

    /// The command `arbora ARGS`, with no flag added.
    pub fn bare_command(&self, args: &[&str]) -> Command {
        let mut command = Command::new(&self.program);
        command.args(args).env_clear().envs(self.env.iter().cloned());
        command.current_dir(&self.folder).kill_on_drop(true);
        command
    }

    /// The command `arbora ARGS` for this configuration and data folder.
    pub fn command(&self, args: &[&str]) -> Command {
        let mut command = self.bare_command(&[]);
        command.arg("--config").arg(&self.config).arg("--data-dir").arg(self.path("data")).args(args);
        command
    }

    /// Runs a command as the local owner.
    pub async fn cli(&self, args: &[&str]) -> Output {
        run(&mut self.command(args)).await
    }

    /// Starts `arbora serve` and waits until it is ready. Existing callers follow it to its new port.
    pub async fn serve(&mut self) {
        self.serve_with(&["--port", "0"]).await;
    }

    /// As [`Host::serve`], with only these flags.
    pub async fn serve_with(&mut self, flags: &[&str]) {
        let log = File::options().create(true).append(true).open(self.path("host.log")).unwrap();
        let mut command = self.command(&[&["serve"], flags].concat());
        command.stdin(Stdio::null()).stdout(log.try_clone().unwrap()).stderr(log);
        let mut process = command.spawn().unwrap();
        self.last_pid = process.id();
        let address = eventually("host.json", async || {
            assert_eq!(process.try_wait().unwrap(), None, "the host exited");
            self.address().filter(|address| Some(address.pid) == self.last_pid)
        })
        .await;
        *self.url.lock() = address.url.trim_end_matches('/').into();
        self.process = Some(process);
    }

    /// Ends the host with SIGTERM.
    pub async fn stop(&mut self) {
        self.end(Signal::TERM).await;
    }

    /// Ends the host with SIGKILL.
    pub async fn kill(&mut self) {
        self.end(Signal::KILL).await;
    }

    async fn end(&mut self, how: Signal) {
        let mut process = self.process.take().expect("a running host");
        signal(process.id().unwrap(), how);
        in_time("the host to end", process.wait()).await.unwrap();
    }

    fn address(&self) -> Option<Address> {
        serde_json::from_slice(&fs::read(self.path("data/host.json")).ok()?).ok()
    }

    /// The process that hosts the data folder, or that did last.
    pub fn pid(&self) -> u32 {
        fs::read_to_string(self.path("data/host.lock")).unwrap().trim().parse().unwrap()
    }

    /// The base URL, with no trailing slash.
    pub fn url(&self) -> String {
        self.url.lock().clone()
    }

    /// All that `arbora serve` has printed, across restarts.
    pub fn log(&self) -> String {
        fs::read_to_string(self.path("host.log")).unwrap_or_default()
    }

    /// An agent with the default scopes.
    pub async fn caller(&self, principal: &str) -> Caller {
        self.caller_with(principal, &[]).await
    }

    /// A caller whose token is made with further flags of `arbora token create`.
    pub async fn caller_with(&self, principal: &str, flags: &[&str]) -> Caller {
        let output = self.cli(&[&["token", "create", "--principal", principal], flags].concat()).await;
        Caller { token: output.success().into(), base: self.url.clone() }
    }

    /// A client of `arbora serve --transport stdio FLAGS`.
    pub async fn stdio(&self, era: Era, flags: &[&str]) -> Mcp {
        Mcp::stdio(era, &mut self.command(&[&["serve", "--transport", "stdio"], flags].concat())).await
    }

    /// The owner's view of one server in `fleet.status`, or null.
    pub async fn server(&self, name: &str) -> Value {
        let envelope = self.cli(&["call", "fleet.status", "--json"]).await.json();
        let servers = envelope["result"]["servers"].as_array().unwrap_or_else(|| panic!("{envelope}"));
        servers.iter().find(|server| server["name"] == name).cloned().unwrap_or_default()
    }

    /// Waits until a server is in `state`, and gives its status.
    pub async fn wait_for_state(&self, name: &str, state: &str) -> Value {
        let probe = async || Some(self.server(name).await).filter(|server| server["state"] == state);
        eventually(&format!("`{name}` to be {state}"), probe).await
    }
}

impl Drop for Host {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("The host printed:\n{}", self.log());
        }
        // A command or a stdio client may have started a host of its own in this data folder.
        if let Some(address) = self.address().filter(|address| Some(address.pid) != self.last_pid) {
            signal(address.pid, Signal::KILL);
        }
    }
}
