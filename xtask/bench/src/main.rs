//! Measures the gateway against nginx. `docs/performance.md` gives the method.

mod calls;
mod catalog;
mod client;
mod footprint;
mod gateway;
mod lab;
mod load;
mod nginx;
mod process;
mod report;
mod tools;
mod upstream;
mod workload;

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use clap::Parser;

use crate::lab::{Lab, Options};
use crate::report::Row;

#[derive(Parser)]
enum Task {
    /// Measure each row, and compare it with its target
    Run(Options),
    /// Be an MCP server on stdio
    Child {
        /// Add a byte to this file on starting
        starts: PathBuf,
        /// List the generated tools from the first number up to the second
        #[arg(num_args = 2)]
        generated: Vec<usize>,
    },
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<ExitCode> {
    match Task::parse() {
        Task::Run(options) => run(options).await,
        Task::Child { starts, generated } => {
            let tools = match generated[..] {
                [first, end] => (first..end).map(catalog::definition).collect(),
                _ => tools::definitions(),
            };
            upstream::serve_stdio(&tools, &starts).map(|()| ExitCode::SUCCESS)
        }
    }
}

async fn run(options: Options) -> Result<ExitCode> {
    let lab = Lab::new(options)?;
    let (calls, footprint) = (calls::measure(&lab).await?, footprint::measure(&lab).await?);
    anyhow::ensure!(!calls.is_empty() || !footprint.is_empty(), "no row's name contains the text of --only");

    let figures = report::render(&calls, &footprint)?;
    println!("{figures}");
    if lab.options.only.is_none() && !lab.options.quick {
        report::publish(&lab.options.page, &figures)?;
    }
    Ok(if calls.iter().chain(&footprint).any(Row::missed) { ExitCode::FAILURE } else { ExitCode::SUCCESS })
}
