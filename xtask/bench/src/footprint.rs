//! The rows that need no load: the size of the tool list, start time and idle memory.

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use serde_json::json;

use crate::client::{Client, excerpt, invoke, rpc};
use crate::gateway::{Gateway, Setup};
use crate::lab::{Lab, median};
use crate::report::{Row, Target};
use crate::{catalog, nginx};

const LIST: &str = "tools/list, 10,000 tools";
const START: &str = "start, 50 known servers";
const MEMORY: &str = "idle memory";
const LIST_BUDGET_KB: f64 = 6.0;

pub async fn measure(lab: &Lab) -> Result<Vec<Row>> {
    let mut rows = Vec::new();
    let mut add = |name: &str, unit, [value, against]: [f64; 2], baseline: &str, limit| {
        rows.push(Row::new(name, value, unit, Target::figure(baseline, against, unit, limit)));
    };
    if lab.wants(LIST) {
        add(LIST, "KB", [list_kilobytes(lab).await?, LIST_BUDGET_KB], "the budget", 1.0);
    }
    if lab.wants(START) {
        add(START, "ms", start_millis(lab).await?, "an empty host", 2.0);
    }
    if lab.wants(MEMORY) {
        add(MEMORY, "MiB", idle_mebibytes(lab).await?, "nginx", 2.0);
    }
    Ok(rows)
}

async fn list_kilobytes(lab: &Lab) -> Result<f64> {
    let proxy = Gateway::prepare(lab, Setup::Catalog)?.start_listed().await?;
    let reply =
        Client::session(&proxy.endpoint, "/mcp").await?.post(rpc(1, "tools/list", "{}")).await?.into_body();
    ensure!(str::from_utf8(&reply)?.contains(r#""name":"find""#), "not the tool list: {}", excerpt(&reply));
    Ok(reply.len() as f64 / 1000.0)
}

/// From launch to the first answer of `find`: with a stored fleet, and with none.
async fn start_millis(lab: &Lab) -> Result<[f64; 2]> {
    let (fleet, empty) = (Gateway::prepare(lab, Setup::Fleet)?, Gateway::prepare(lab, Setup::Empty)?);
    for gateway in [&fleet, &empty] {
        gateway.start_listed().await?.process.stop().await?;
    }
    let mut times = [Vec::new(), Vec::new()];
    // A start takes milliseconds, so it needs more samples than a round of load does.
    for _ in 0..3 * lab.rounds {
        times[0].push(restart(&fleet, true).await?);
        times[1].push(restart(&empty, false).await?);
    }
    Ok(times.map(median))
}

async fn restart(gateway: &Gateway, has_tools: bool) -> Result<f64> {
    let (children, start) = (gateway.children_started()?, Instant::now());
    let proxy = gateway.start()?;
    let found = invoke(&proxy.endpoint, "fleet.catalog.search", json!({"query": catalog::query(0)})).await?;
    let elapsed = start.elapsed();
    ensure!(found.to_string().contains(&catalog::name(0)) == has_tools, "the first find gave {found}");
    // A child that was launched needs a moment to show itself.
    tokio::time::sleep(Duration::from_millis(200)).await;
    proxy.process.stop().await?;
    ensure!(gateway.children_started()? == children, "a host that knows its servers started one for find");
    Ok(elapsed.as_secs_f64() * 1e3)
}

/// Resident memory once started and quiet: the gateway's, and nginx's.
async fn idle_mebibytes(lab: &Lab) -> Result<[f64; 2]> {
    let floor = nginx::start(lab)?;
    let gateway = Gateway::prepare(lab, Setup::Plain)?.start_listed().await?;
    Ok([gateway.process.resident_mebibytes()?, floor.process.resident_mebibytes()?])
}
