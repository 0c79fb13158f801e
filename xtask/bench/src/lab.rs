//! What every measurement shares: the options, a scratch folder and the upstream server.

use std::fs;
use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use anyhow::{Context, Result, ensure};

use crate::upstream;

#[derive(clap::Args)]
pub struct Options {
    /// Measure only the rows whose names contain this, and what they are compared with
    #[arg(long, value_name = "SUBSTRING")]
    pub only: Option<String>,
    /// One round in place of five, and 20,000 calls in place of a million
    #[arg(long)]
    pub quick: bool,
    /// Measure nothing: trace a host, and rewrite the order of functions that the linker follows
    #[arg(long)]
    pub order: bool,
    /// The `arbora` to measure, in place of a fresh release build
    #[arg(long, value_name = "PATH")]
    pub binary: PathBuf,
    #[arg(long, hide = true)]
    scratch: PathBuf,
    #[arg(long, hide = true)]
    pub page: PathBuf,
}

pub struct Lab {
    pub options: Options,
    pub upstream: SocketAddr,
    pub rounds: usize,
    /// How long one round loads one workload.
    pub round: Duration,
    /// How many calls or tasks fill a host.
    pub fill: u64,
}

impl Lab {
    pub fn new(options: Options) -> Result<Self> {
        let (rounds, fill) = if options.quick { (1, 20_000) } else { (5, 1_000_000) };
        Ok(Self { options, upstream: upstream::serve_http()?, rounds, round: Duration::from_secs(1), fill })
    }

    pub fn wants(&self, row: &str) -> bool {
        self.options.only.as_ref().is_none_or(|only| row.contains(only))
    }

    /// An empty folder, left behind after the run so that its logs can be read.
    pub fn folder(&self, name: &str) -> Result<PathBuf> {
        let folder = self.options.scratch.join(name);
        if folder.exists() {
            fs::remove_dir_all(&folder)?;
        }
        fs::create_dir_all(&folder)?;
        Ok(folder)
    }
}

pub fn root() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../..")
}

/// What a program prints.
pub fn output(command: &mut Command) -> Result<String> {
    let output = command.output().with_context(|| format!("cannot run {command:?}"))?;
    ensure!(output.status.success(), "{command:?}: {}", String::from_utf8_lossy(&output.stderr));
    Ok(String::from_utf8(output.stdout)?.trim().into())
}

/// The sample that `percent` in a hundred are below.
pub fn percentile(samples: impl IntoIterator<Item = f64>, percent: usize) -> f64 {
    let mut samples: Vec<f64> = samples.into_iter().collect();
    let rank = samples.len() * percent / 100;
    *samples.select_nth_unstable_by(rank, f64::total_cmp).1
}

pub fn median(samples: impl IntoIterator<Item = f64>) -> f64 {
    percentile(samples, 50)
}
