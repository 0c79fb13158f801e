//! Running, watching and signalling processes.

use std::process::Stdio;

use rustix::process::{Pid, Signal, kill_process};
use serde_json::Value;
use tokio::io::AsyncWriteExt;
use tokio::process::Command;

use crate::json::decode;
use crate::wait::{in_time, until};

/// What a finished command left.
#[derive(Debug)]
pub struct Output {
    /// `None` if a signal ended it.
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Output {
    /// The standard output of a command that must have succeeded.
    #[track_caller]
    pub fn success(&self) -> &str {
        assert_eq!(self.code, Some(0), "{}\n{}", self.stdout, self.stderr);
        self.stdout.trim()
    }

    /// The standard output as JSON, whatever the exit code.
    #[track_caller]
    pub fn json(&self) -> Value {
        assert!(!self.stdout.is_empty(), "{self:?}");
        decode(&self.stdout)
    }

    /// The JSON Lines that a command that must have succeeded printed.
    #[track_caller]
    pub fn lines(&self) -> Vec<Value> {
        self.success().lines().map(decode).collect()
    }
}

/// Runs a command to its end, with no input.
pub async fn run(command: &mut Command) -> Output {
    run_with(command, "").await
}

/// Runs a command to its end, with a little input that then ends.
pub async fn run_with(command: &mut Command, input: &str) -> Output {
    let what = format!("{:?}", command.as_std());
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).kill_on_drop(true);
    let mut process = command.spawn().expect(&what);
    process.stdin.take().unwrap().write_all(input.as_bytes()).await.expect(&what);
    let output = in_time(&what, process.wait_with_output()).await.expect(&what);
    let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
    Output { code: output.status.code(), stdout: text(&output.stdout), stderr: text(&output.stderr) }
}

/// Whether the process runs. A zombie does not.
pub fn is_alive(pid: u32) -> bool {
    let ps = std::process::Command::new("ps").args(["-o", "stat=", "-p", &pid.to_string()]).output();
    ps.expect("ps runs").stdout.trim_ascii().first().is_some_and(|state| *state != b'Z')
}

pub async fn wait_for_exit(pid: u32) {
    until(&format!("process {pid} to end"), || !is_alive(pid)).await;
}

/// Ends a process with SIGKILL.
pub async fn kill(pid: u32) {
    signal(pid, Signal::KILL);
    wait_for_exit(pid).await;
}

pub(crate) fn signal(pid: u32, signal: Signal) {
    // The process may have ended by itself, which is as good.
    let _ = kill_process(Pid::from_raw(pid.cast_signed()).expect("a pid above zero"), signal);
}
