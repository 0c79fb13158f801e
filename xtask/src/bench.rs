//! Builds the gateway and hands it to the benchmark in `xtask/bench`.

use anyhow::Result;

use crate::metadata::Metadata;
use crate::peers;
use crate::shell::{Run, cargo, root};

pub fn run(options: &[&str]) -> Result<()> {
    peers::install()?;
    let target = Metadata::load()?.target_directory;
    let mut bench = cargo("run --quiet --profile optimised --package xtask-bench -- run");
    bench.arg("--scratch").arg(target.join("bench-data"));
    bench.arg("--page").arg(root().join("docs/performance.md"));
    if !options.iter().any(|option| option.starts_with("--binary") || *option == "--help") {
        let build = "--release --package arbora-host --bin arbora";
        if options.contains(&"--order") {
            cargo(&format!("rustc {build} -- -C strip=none")).run()?;
        } else {
            cargo(&format!("build {build}")).run()?;
        }
        bench.arg("--binary").arg(target.join("release/arbora"));
    }
    bench.args(options).current_dir(std::env::current_dir()?).run()
}
