//! A process under test, and what Linux knows of its CPU time and memory.

use std::cell::Cell;
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use nix::sys::signal::{Signal, kill};
use nix::time::ClockId;
use nix::unistd::Pid;

use crate::client::{Endpoint, PATIENCE};

/// A process is quiet once it uses under `QUIET_CPU` in `QUIET_TICKS`, which outlast a one-second timer.
const TICK: Duration = Duration::from_millis(100);
const QUIET_TICKS: usize = 11;
const QUIET_CPU: Duration = Duration::from_millis(3);

/// The gateway, or a peer that it is compared with, ready for calls.
pub struct Proxy {
    pub process: Process,
    pub endpoint: Endpoint,
    calls: Cell<u64>,
}

impl Proxy {
    pub fn new(process: Process, endpoint: Endpoint) -> Self {
        Self { process, endpoint, calls: Cell::new(0) }
    }

    pub fn next_serial(&self) -> u64 {
        self.calls.replace(self.calls.get() + 1)
    }
}

/// Ends when dropped.
pub struct Process {
    child: Child,
    log: PathBuf,
}

impl Process {
    pub fn spawn(command: &mut Command, folder: &Path) -> Result<Self> {
        let log = folder.join("log");
        let output = File::create(&log)?;
        // The echo agent ends with its input.
        let child = command.stdin(Stdio::piped()).stdout(output.try_clone()?).stderr(output).spawn()?;
        Ok(Self { child, log })
    }

    pub fn pid(&self) -> Pid {
        Pid::from_raw(self.child.id().cast_signed())
    }

    /// Polls until `ready` gives a value. It sleeps the thread, as an async timer rounds up to a millisecond.
    pub fn wait_for<T>(&mut self, mut ready: impl FnMut() -> Option<T>) -> Result<T> {
        let start = Instant::now();
        while start.elapsed() < PATIENCE && self.child.try_wait()?.is_none() {
            if let Some(value) = ready() {
                return Ok(value);
            }
            std::thread::sleep(Duration::from_micros(100));
        }
        bail!("it never became ready:\n{}", fs::read_to_string(&self.log)?)
    }

    /// User and system time of every thread, ended ones included, to the nanosecond.
    pub fn cpu(&self) -> Result<Duration> {
        Ok(ClockId::pid_cpu_clock_id(self.pid())?.now()?.into())
    }

    /// The CPU time once deferred work has ended.
    pub async fn cpu_once_quiet(&self) -> Result<Duration> {
        let (start, mut readings) = (Instant::now(), vec![self.cpu()?]);
        while start.elapsed() < PATIENCE {
            tokio::time::sleep(TICK).await;
            let now = self.cpu()?;
            if readings.iter().nth_back(QUIET_TICKS - 1).is_some_and(|&before| now - before < QUIET_CPU) {
                return Ok(now);
            }
            readings.push(now);
        }
        bail!("the process stays busy with no calls to serve; see {}", self.log.display())
    }

    pub fn resident_mebibytes(&self) -> Result<f64> {
        let rollup = proc_field(&format!("{}/smaps_rollup", self.pid()), "Rss")?;
        Ok(rollup.trim_end_matches(" kB").parse::<f64>()? / 1024.0)
    }

    pub fn threads_and_sockets(&self) -> Result<usize> {
        let entries = |folder| fs::read_dir(format!("/proc/{}/{folder}", self.pid()));
        let files = entries("fd")?.flatten().filter_map(|entry| fs::read_link(entry.path()).ok());
        Ok(entries("task")?.count()
            + files.filter(|file| file.to_string_lossy().starts_with("socket:")).count())
    }

    /// Asks the process to end, and waits until it has.
    pub async fn stop(self) -> Result<()> {
        self.end(Signal::SIGTERM).await
    }

    pub async fn end(mut self, signal: Signal) -> Result<()> {
        kill(self.pid(), signal)?;
        let start = Instant::now();
        while self.child.try_wait()?.is_none() {
            anyhow::ensure!(start.elapsed() < PATIENCE, "the process ignores {signal}");
            tokio::time::sleep(Duration::from_millis(10)).await;
        }
        Ok(())
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

/// The value on a `name: value` line of a file under `/proc`.
pub fn proc_field(file: &str, name: &str) -> Result<String> {
    let text = fs::read_to_string(format!("/proc/{file}"))?;
    let field = text.lines().filter_map(|line| line.split_once(':')).find(|(key, _)| key.trim() == name);
    Ok(field.with_context(|| format!("/proc/{file} has no {name}"))?.1.trim().into())
}
