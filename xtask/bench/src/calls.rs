//! The rows that measure CPU time for each call.

use std::collections::HashMap;
use std::collections::hash_map::Entry;

use anyhow::{Context, Result};

use crate::gateway::{Gateway, Setup};
use crate::lab::{Lab, median, percentile};
use crate::report::{Row, Target};
use crate::tools::Tool::{LargeRead, SmallRead, Write};
use crate::workload::Surface::{Direct, Legacy, Modern, Rest};
use crate::workload::Workload;
use crate::{load, nginx};

const CONNECTIONS: usize = 32;
const SMALL_FLOOR: &str = "nginx, small";
const LARGE_FLOOR: &str = "nginx, large";

struct Case {
    name: String,
    /// The gateway that serves it, or else nginx.
    setup: Option<Setup>,
    workload: Workload,
    /// The case that it is compared with.
    baseline: Option<String>,
    /// The most that it may cost, as a multiple of its baseline.
    limit: Option<f64>,
}

fn cases() -> Vec<Case> {
    let call = |surface, server, tool| Workload::Call { surface, server, tool, keyed: false };
    let floor = |name: &str, tool| Case {
        name: name.into(),
        setup: None,
        workload: call(Direct, "http", tool),
        baseline: None,
        limit: None,
    };
    let case = |name: &str, setup, workload, baseline: &str, limit| Case {
        name: name.into(),
        setup: Some(setup),
        workload,
        baseline: Some(baseline.into()),
        limit,
    };
    let plain = |name: &str, workload, baseline: &str, limit| {
        case(name, Setup::Plain, workload, baseline, Some(limit))
    };
    let surfaces =
        [(Legacy, "MCP 2025-11-25"), (Modern, "MCP 2026-07-28"), (Direct, "/mcp/servers"), (Rest, "REST")];

    let mut cases = vec![floor(SMALL_FLOOR, SmallRead)];
    for (surface, label) in surfaces {
        let http = format!("small read, {label}");
        cases.push(plain(&http, call(surface, "http", SmallRead), SMALL_FLOOR, 2.0));
        cases.push(plain(&format!("stdio child, {label}"), call(surface, "stdio", SmallRead), &http, 1.0));
    }
    let small = call(Legacy, "http", SmallRead);
    let keyed = Workload::Call { surface: Legacy, server: "http", tool: Write, keyed: true };
    cases.extend([
        plain("durable write", call(Legacy, "http", Write), SMALL_FLOOR, 5.5),
        plain("durable write, idempotency key", keyed, SMALL_FLOOR, 5.5),
        case("Cedar policy", Setup::Policy, small, SMALL_FLOOR, None),
        case("Cedar policy, argument rule", Setup::ArgumentPolicy, small, SMALL_FLOOR, None),
        case("find, 10,000 tools", Setup::Catalog, Workload::Find, "small read, MCP 2025-11-25", Some(20.0)),
        floor(LARGE_FLOOR, LargeRead),
    ]);
    for (surface, label) in surfaces.into_iter().filter(|&(surface, _)| surface != Direct) {
        cases.push(plain(
            &format!("large read, {label}"),
            call(surface, "http", LargeRead),
            LARGE_FLOOR,
            8.0,
        ));
    }
    cases
}

/// The cases asked for, and those that they are compared with.
fn selected(lab: &Lab) -> Vec<Case> {
    let mut selected: Vec<Case> = Vec::new();
    // A baseline comes before the cases that name it.
    for case in cases().into_iter().rev() {
        if lab.wants(&case.name) || selected.iter().any(|later| later.baseline.as_ref() == Some(&case.name)) {
            selected.insert(0, case);
        }
    }
    selected
}

pub async fn measure(lab: &Lab) -> Result<Vec<Row>> {
    let cases = selected(lab);
    let mut proxies = HashMap::new();
    for case in &cases {
        if let Entry::Vacant(entry) = proxies.entry(case.setup) {
            entry.insert(match case.setup {
                Some(setup) => Gateway::prepare(lab, setup)?.start_listed().await?,
                None => nginx::start(lab)?,
            });
        }
    }
    let sample = async |case: &Case, connections, length| {
        let sample = load::sample(&proxies[&case.setup], case.workload, connections, length).await;
        sample.with_context(|| case.name.clone())
    };

    // The pass at one connection goes first, so that it also warms each path for the rounds.
    let mut latencies = Vec::new();
    for case in &cases {
        eprintln!("one connection: {}", case.name);
        latencies.push(sample(case, 1, lab.round / 2).await?.latency_micros);
    }
    let mut rounds: HashMap<&str, Vec<load::Sample>> = HashMap::new();
    for round in 1..=lab.rounds {
        for case in &cases {
            let sample = sample(case, CONNECTIONS, lab.round).await?;
            eprintln!("round {round}: {}: {:.1} µs", case.name, sample.cpu_micros_per_call);
            rounds.entry(&case.name).or_default().push(sample);
        }
    }

    let cpu = |name: &str| median(rounds[name].iter().map(|sample| sample.cpu_micros_per_call));
    let row = |(case, latency): (&Case, Vec<f64>)| Row {
        name: case.name.clone(),
        value: cpu(&case.name),
        unit: "µs",
        target: case.baseline.as_ref().map(|name| Target {
            name: name.clone(),
            value: cpu(name),
            limit: case.limit,
        }),
        more: vec![
            median(rounds[&*case.name].iter().map(|sample| sample.calls_per_second)),
            median(latency.iter().copied()),
            percentile(latency, 99),
        ],
    };
    Ok(cases.iter().zip(latencies).map(row).collect())
}
