//! The load profile that qualifies `agents.run`, and its record.

use std::cell::RefCell;
use std::fs;
use std::process::Command;
use std::time::{Duration, Instant};

use anyhow::Result;
use futures_util::future::join_all;
use serde::Serialize;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use crate::gateway::{Gateway, Setup};
use crate::lab::{Lab, median, output, percentile, root};
use crate::load::{self, Workload};
use crate::model::AgentRun;
use crate::process::Proxy;
use crate::report::{self, Row, Target};

/// Raise it with any change to the workload, the fixture or the requirement.
const VERSION: u32 = 1;
const LEVELS: [usize; 3] = [1, 8, 32];
const REQUESTS: usize = 1000;
const TIMEOUT: Duration = Duration::from_secs(30);
const REQUIRED_P95_MS: f64 = 2000.0;
const ALLOWED_FAILURES: usize = REQUESTS / 100;
const TARGET_P95_MS: f64 = 100.0;
const FAILURES: &str = "agents.run, failures";

#[derive(Serialize)]
struct Level {
    concurrency: usize,
    samples: usize,
    failures: usize,
    p50_ms: f64,
    p95_ms: f64,
    p99_ms: f64,
    runs_per_second: f64,
}

fn name(concurrency: usize) -> String {
    format!("agents.run, p95 at {concurrency}")
}

/// The levels make one record, so asking for any of the rows gives them all.
pub async fn measure(lab: &Lab) -> Result<Vec<Row>> {
    if !lab.wants(FAILURES) && !LEVELS.into_iter().any(|level| lab.wants(&name(level))) {
        return Ok(Vec::new());
    }
    let proxy = Gateway::prepare(lab, Setup::Model)?.start_listed().await?;
    let mut levels = Vec::new();
    for concurrency in LEVELS {
        eprintln!("{}", name(concurrency));
        levels.push(level(&proxy, concurrency).await);
    }
    if !lab.options.quick {
        let record = serde_json::to_string_pretty(&record(lab, &levels)?)? + "\n";
        fs::write(lab.options.page.with_file_name("load-profile.json"), record)?;
    }
    let latency = |level: &Level| {
        let target = Target::figure("the budget", TARGET_P95_MS, "ms", 1.0);
        Row::new(name(level.concurrency), level.p95_ms, "ms", target)
    };
    let failures: usize = levels.iter().map(|level| level.failures).sum();
    let failures = Row::new(FAILURES, failures as f64, "runs", Target::none());
    Ok(levels.iter().map(latency).chain([failures]).collect())
}

/// A failure counts as a whole timeout. A level ends early once it has too many to pass.
async fn level(proxy: &Proxy, concurrency: usize) -> Level {
    #[derive(Default)]
    struct Tally {
        begun: usize,
        failures: usize,
        millis: Vec<f64>,
    }
    let (tally, start) = (RefCell::new(Tally::default()), Instant::now());
    let begin = || {
        let mut tally = tally.borrow_mut();
        tally.begun += 1;
        tally.begun <= REQUESTS && tally.failures <= ALLOWED_FAILURES
    };
    let drive = async |_| {
        let mut kept = None;
        while begin() {
            let run = async {
                let mut client = match kept.take() {
                    Some(client) => client,
                    None => AgentRun.door().open(&proxy.endpoint).await?,
                };
                let latency = load::exchange(proxy, &mut client, &AgentRun, TIMEOUT).await?;
                kept = Some(client);
                anyhow::Ok(latency)
            };
            let outcome = run.await.inspect_err(|error| eprintln!("a run failed: {error:#}"));
            let mut tally = tally.borrow_mut();
            tally.failures += usize::from(outcome.is_err());
            tally.millis.push(outcome.unwrap_or(TIMEOUT).as_micros() as f64 / 1e3);
        }
    };
    join_all((0..concurrency).map(drive)).await;
    let Tally { failures, millis, .. } = tally.into_inner();
    Level {
        concurrency,
        samples: millis.len(),
        failures,
        p50_ms: median(millis.iter().copied()),
        p95_ms: percentile(millis.iter().copied(), 95),
        p99_ms: percentile(millis.iter().copied(), 99),
        runs_per_second: ((millis.len() - failures) as f64 / start.elapsed().as_secs_f64()).round(),
    }
}

/// Each reason that the measurements do not qualify.
fn objections(levels: &[Level]) -> Vec<String> {
    let at = |concurrency| {
        let reasons = match levels.iter().find(|level| level.concurrency == concurrency) {
            None => vec![(true, "no samples")],
            Some(level) => vec![
                (level.samples < REQUESTS, "samples are missing"),
                (level.failures > ALLOWED_FAILURES, "too many failures"),
                (level.p95_ms > REQUIRED_P95_MS, "p95 is too long"),
            ],
        };
        reasons
            .into_iter()
            .filter(|&(holds, _)| holds)
            .map(move |(_, why)| format!("at {concurrency}: {why}"))
    };
    LEVELS.into_iter().flat_map(at).collect()
}

fn record(lab: &Lab, levels: &[Level]) -> Result<Value> {
    let (binary, objections) = (&lab.options.binary, objections(levels));
    let git = |arguments: &[&str]| output(Command::new("git").args(arguments).current_dir(root()));
    Ok(json!({
        "profile": "agents.run",
        "version": VERSION,
        "workload": {
            "request": format!("POST /api/v1/ops/agents.run {}", AgentRun.request(0)),
            "success": "The run completes with the model's answer to that request.",
            "concurrency": LEVELS,
            "requests_per_level": REQUESTS,
            "timeout_seconds": TIMEOUT.as_secs(),
        },
        "fixture": {
            "host": "A new host at its default settings, with a bearer token and the agent `fleet`.",
            "model": "An OpenAI-compatible server on loopback that streams two pieces of text at once.",
            "machine": report::machine()?,
        },
        "revision": {
            "commit": git(&["rev-parse", "HEAD"])?,
            "uncommitted_changes": !git(&["status", "--porcelain", "--", ":!docs"])?.is_empty(),
            "binary": output(Command::new(binary).arg("--version"))?,
            "binary_sha256": hex::encode(Sha256::digest(fs::read(binary)?)),
        },
        "requirement": {"max_p95_ms": REQUIRED_P95_MS, "max_failures_per_level": ALLOWED_FAILURES},
        "measurements": levels,
        "result": if objections.is_empty() { "pass" } else { "fail" },
        "objections": objections,
    }))
}

#[cfg(test)]
mod tests {
    use super::{Level, objections};

    #[test]
    fn each_level_must_be_whole_and_within_the_requirement() {
        let level = |(concurrency, samples, failures, p95_ms)| Level {
            concurrency,
            samples,
            failures,
            p50_ms: 1.0,
            p95_ms,
            p99_ms: p95_ms,
            runs_per_second: 1.0,
        };
        for (last, expected) in [
            ((32, 1000, 10, 2000.0), None),
            ((32, 1000, 11, 5.0), Some("at 32: too many failures")),
            ((32, 1000, 0, 2000.1), Some("at 32: p95 is too long")),
            ((32, 999, 0, 5.0), Some("at 32: samples are missing")),
            ((16, 1000, 0, 5.0), Some("at 32: no samples")),
        ] {
            let levels = [(1, 1000, 0, 5.0), (8, 1000, 0, 5.0), last].map(level);
            assert_eq!(objections(&levels), expected.as_slice(), "{last:?}");
        }
    }
}
