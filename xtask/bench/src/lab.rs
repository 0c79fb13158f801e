//! What every measurement shares: the options, a scratch folder and the upstream server.

use std::fs;
use std::net::SocketAddr;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::Result;

use crate::upstream;

#[derive(clap::Args)]
pub struct Options {
    /// Measure only the rows whose names contain this, and what they are compared with
    #[arg(long, value_name = "SUBSTRING")]
    pub only: Option<String>,
    /// One round in place of five
    #[arg(long)]
    pub quick: bool,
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
}

impl Lab {
    pub fn new(options: Options) -> Result<Self> {
        let (rounds, seconds) = if options.quick { (1, 1) } else { (5, 1) };
        Ok(Self { options, upstream: upstream::serve_http()?, rounds, round: Duration::from_secs(seconds) })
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

/// The sample that `percent` in a hundred are below.
pub fn percentile(samples: impl IntoIterator<Item = f64>, percent: usize) -> f64 {
    let mut samples: Vec<f64> = samples.into_iter().collect();
    let rank = samples.len() * percent / 100;
    *samples.select_nth_unstable_by(rank, f64::total_cmp).1
}

pub fn median(samples: impl IntoIterator<Item = f64>) -> f64 {
    percentile(samples, 50)
}
