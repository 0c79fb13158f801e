//! The workspace's chores. It links no product crate, so that it builds in seconds.

mod bench;
mod ci;
mod metadata;
mod peers;
mod shell;
mod tidy;

use std::process::ExitCode;

const USAGE: &str = "\
usage: cargo xtask COMMAND

  ci             Install what is missing, then run every check and test
  test [FILTER]  Install the test peers, build the binaries and run the tests
  tidy [--fix]   Check layering, specs and generated files; --fix rewrites the generated files
  bench [--only SUBSTRING] [--quick] [--binary PATH]
                 Measure the gateway against nginx";

fn main() -> ExitCode {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let arguments: Vec<&str> = arguments.iter().map(String::as_str).collect();
    let outcome = match arguments[..] {
        ["ci"] => ci::run(),
        ["test", ref filter @ ..] => peers::install().and_then(|()| ci::test(filter)),
        ["tidy"] => tidy::run(false),
        ["tidy", "--fix"] => tidy::run(true),
        ["bench", ref options @ ..] => bench::run(options),
        _ => {
            eprintln!("{USAGE}");
            return ExitCode::from(2);
        }
    };
    if let Err(error) = outcome {
        eprintln!("error: {error:#}");
        return ExitCode::FAILURE;
    }
    ExitCode::SUCCESS
}
