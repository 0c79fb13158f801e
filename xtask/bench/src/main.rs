//! Measures the gateway against nginx and the JavaScript A2A SDK. `docs/performance.md` gives the method.

mod approval;
mod calls;
mod catalog;
mod client;
mod echo;
mod footprint;
mod gateway;
mod history;
mod lab;
mod load;
mod memory;
mod model;
mod nginx;
mod order;
mod process;
mod profile;
mod report;
mod scale;
mod tasks;
mod tools;
mod upstream;
mod waiting;
mod workload;

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use clap::Parser;

use crate::lab::{Lab, Options};
use crate::report::{Report, Row};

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
    if lab.options.order {
        return order::write(&lab).await.map(|()| ExitCode::SUCCESS);
    }
    let mut report = Report { calls: calls::measure(&lab).await?, measures: footprint::measure(&lab).await? };
    report.measures.extend(profile::measure(&lab).await?);
    scale::measure(&lab, &mut report).await?;
    waiting::measure(&lab, &mut report).await?;
    anyhow::ensure!(report.rows().next().is_some(), "no row's name contains the text of --only");

    let figures = report.render()?;
    println!("{figures}");
    if lab.options.only.is_none() && !lab.options.quick {
        report::publish(&lab.options.page, &figures)?;
    }
    Ok(if report.rows().any(Row::missed) { ExitCode::FAILURE } else { ExitCode::SUCCESS })
}
