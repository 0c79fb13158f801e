//! A server on stdio.

use std::{collections::BTreeMap, ffi::OsString, io, path::Path, process::Stdio, sync::Arc, time::Duration};

use mcp_wire::{Line, read_line, write_lines};
use secrecy::{ExposeSecret, SecretString};
use tokio::{
    io::{AsyncRead, BufReader},
    process::{Child, Command},
    sync::mpsc,
    task::JoinHandle,
    time::timeout,
};

use crate::{calls::Calls, wire::Wire};

/// Leads the server's process group. When its input closes, as it does however the host ends, it ends the group.
const WATCHDOG: &str = "trap '' HUP INT TERM; read _; kill -s TERM 0; sleep 1; kill -s KILL 0";
const GRACE: Duration = Duration::from_secs(1);
const PRINTED_BYTES: usize = 64 << 10;

/// Dropping it ends the server and everything that the server started.
pub struct Process {
    pub pid: Option<u32>,
    input: mpsc::Sender<Vec<u8>>,
    watchdog: Child,
    exited: JoinHandle<()>,
}

pub struct Program<'a> {
    pub command: &'a str,
    pub args: &'a [SecretString],
    pub inherited: &'a [(OsString, OsString)],
    pub env: &'a BTreeMap<String, SecretString>,
    pub cwd: &'a Path,
}

impl Process {
    pub fn spawn(program: &Program<'_>, calls: &Arc<Calls>) -> Result<(Self, Wire), String> {
        let inherited = || program.inherited.iter().cloned();
        let watchdog =
            (Command::new("/bin/sh").args(["-c", WATCHDOG]).env_clear().envs(inherited()).process_group(0))
                .stdin(Stdio::piped())
                .stdout(Stdio::null())
                .stderr(Stdio::null())
                .spawn()
                .map_err(|error| format!("/bin/sh cannot be run: {error}"))?;
        let group = watchdog.id().and_then(|pid| i32::try_from(pid).ok()).ok_or("its watchdog ended")?;
        let mut child = (Command::new(program.command)
            .args(program.args.iter().map(ExposeSecret::expose_secret)))
        .env_clear()
        .envs(inherited())
        .envs(program.env.iter().map(|(name, value)| (name, value.expose_secret())))
        .current_dir(program.cwd)
        .process_group(group)
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .map_err(|error| cannot_run(program, &error))?;
        let (Some(stdin), Some(stdout), Some(stderr)) =
            (child.stdin.take(), child.stdout.take(), child.stderr.take())
        else {
            return Err("its pipes are missing".into());
        };
        let (input, lines) = mpsc::channel(256);
        let (pid, wire) = (child.id(), Wire::Lines(input.downgrade()));
        tokio::spawn(write_lines(lines, stdin));
        let (printer, receiver, replies) = (calls.clone(), calls.clone(), wire.clone());
        let printed = tokio::spawn(each_line(stderr, PRINTED_BYTES, move |line| match line {
            Line::Whole(text) => printer.events.printed(String::from_utf8_lossy(&text).trim_end()),
            Line::TooLong(_) => printer.events.printed("(a very long line)"),
        }));
        let received = tokio::spawn(each_line(stdout, calls.result_bytes, move |line| {
            receiver.receive_line(line, &replies)
        }));
        let exited = tokio::spawn(watch(child, received, printed, calls.clone()));
        Ok((Self { pid, input, watchdog, exited }, wire))
    }

    /// Closes its input, and has the watchdog end whatever is left after a moment.
    pub async fn stop(self) {
        let Self { input, watchdog, mut exited, .. } = self;
        drop(input);
        let ended = timeout(GRACE, &mut exited).await.is_ok();
        drop(watchdog);
        if !ended {
            timeout(2 * GRACE, exited).await.ok();
        }
    }
}

fn cannot_run(program: &Program<'_>, error: &io::Error) -> String {
    match error.kind() {
        _ if !program.cwd.is_dir() => "its `cwd` is not a folder".into(),
        io::ErrorKind::NotFound => {
            format!("the program {} was not found; install it, or give its whole path", program.command)
        }
        _ => format!("the program {} cannot be run: {error}", program.command),
    }
}

async fn each_line(pipe: impl AsyncRead + Unpin, limit: usize, mut each: impl FnMut(Line)) {
    let mut reader = BufReader::with_capacity(64 << 10, pipe);
    while let Ok(Some(line)) = read_line(&mut reader, limit).await {
        each(line);
    }
}

/// Ends the calls once the process has exited or closed its output, and what it wrote has been read.
async fn watch(mut child: Child, mut received: JoinHandle<()>, printed: JoinHandle<()>, calls: Arc<Calls>) {
    const SETTLE: Duration = Duration::from_millis(200);
    tokio::select! {
        _ = &mut received => {}
        _ = child.wait() => drop(timeout(SETTLE, received).await),
    }
    let why = match timeout(SETTLE, child.wait()).await {
        Ok(Ok(status)) => format!("its process ended ({status})"),
        _ => "it closed its output".into(),
    };
    timeout(SETTLE, printed).await.ok();
    calls.end(&why);
    child.wait().await.ok();
}
