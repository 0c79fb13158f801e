//! The rows that fill a host: whether its memory stays flat, and whether its calls then cost more.

use anyhow::{Context, Result};

use crate::catalog;
use crate::gateway::{Gateway, Setup};
use crate::history::{Get, History, List};
use crate::lab::Lab;
use crate::load::{self, CONNECTIONS, Length, Workload};
use crate::memory::{self, Trace};
use crate::process::Proxy;
use crate::report::{Report, Row, Target};
use crate::tasks::SendTask;
use crate::tools::Tool::{SmallRead, Write};
use crate::workload::Call;

const LIMIT: f64 = 1.5;
const BASELINE: &str = "at a tenth";
/// The most calls in a round. It is small beside what the smaller host holds.
const CALLS: u64 = 2000;
pub const READ: Call = Call::of(SmallRead);
pub const WRITE: Call = Call::of(Write);

/// A row's name, and its workload on the host that is the baseline and on the other.
pub type Comparison<'a> = (&'a str, [&'a dyn Workload; 2]);

pub async fn measure(lab: &Lab, report: &mut Report) -> Result<()> {
    let tools: Comparison = ("small read, 10 × the tools", [&READ; 2]);
    if lab.wants(tools.0) {
        let start = async |tools| Gateway::prepare(lab, Setup::Crowded(tools))?.start_listed().await;
        let hosts = [start(catalog::SIZE / 10).await?, start(catalog::SIZE).await?];
        report.calls.push(compare(lab, &hosts, tools, BASELINE, LIMIT).await?);
    }

    let comparisons: [Comparison; _] = [
        ("small read, 10 × the audit records", [&READ; 2]),
        ("durable write, 10 × the audit records", [&WRITE; 2]),
    ];
    filled(lab, report, "calls", [&READ; 2], &comparisons).await?;

    let [few, many] = &[History::default(), History::default()];
    let comparisons: [Comparison; _] = [
        ("GetTask, 10 × the tasks", [&Get(few), &Get(many)]),
        ("ListTasks, 10 × the tasks", [&List::Plain; 2]),
        ("ListTasks by context, 10 × the tasks", [&List::ByContext(few), &List::ByContext(many)]),
        ("ListTasks by state, 10 × the tasks", [&List::ByState; 2]),
        ("task, 10 × the tasks", [&SendTask::Ping; 2]),
    ];
    filled(lab, report, "tasks", [few, many], &comparisons).await
}

/// Watches one host's memory as it fills with `things`, and compares it with a host that holds a tenth.
async fn filled(
    lab: &Lab,
    report: &mut Report,
    things: &str,
    fill: [&dyn Workload; 2],
    comparisons: &[Comparison<'_>],
) -> Result<()> {
    let wants_memory = memory::names(things).iter().any(|name| lab.wants(name));
    let comparisons: Vec<_> = comparisons.iter().filter(|(name, _)| lab.wants(name)).collect();
    if !wants_memory && comparisons.is_empty() {
        return Ok(());
    }
    eprintln!("filling a host with {} {things}", lab.fill);
    let large = Gateway::prepare_in(lab, Setup::Plain, &format!("many-{things}"))?;
    let many = large.start_listed().await?;
    let trace =
        Trace::of(&many, fill[1], lab.fill).await.with_context(|| format!("filling with {things}"))?;
    if wants_memory {
        report.measures.extend(trace.rows(things));
    }
    if !comparisons.is_empty() {
        let few = Gateway::prepare_in(lab, Setup::Plain, &format!("few-{things}"))?.start_listed().await?;
        // A twelfth, because measuring adds to it.
        load::send(&few, fill[0], CONNECTIONS, Length::calls(lab.fill / 12)).await?;
        let hosts = [few, many];
        for &comparison in comparisons {
            report.calls.push(compare(lab, &hosts, comparison, BASELINE, LIMIT).await?);
        }
    }
    large.remove_data()
}

/// The second host's cost, which may be `limit` times that of the first. `baseline` describes the first.
pub async fn compare(
    lab: &Lab,
    hosts: &[Proxy; 2],
    (name, workloads): Comparison<'_>,
    baseline: &str,
    limit: f64,
) -> Result<Row> {
    let round = async |connections, calls| {
        let length = Length { calls, time: lab.round };
        let few = load::send(&hosts[0], workloads[0], connections, length).await.context(name.to_owned())?;
        let many = load::send(&hosts[1], workloads[1], connections, length).await.context(name.to_owned())?;
        let latency = many.latency_micros.clone();
        let (few, many) = tokio::try_join!(few.cost(), many.cost())?;
        anyhow::Ok((few, many, latency))
    };
    // This pass also warms the path, and outlasts the work that the filling left.
    let (.., latency) = round(1, CALLS / 4).await?;
    let (mut few, mut many) = (Vec::new(), Vec::new());
    for number in 1..=lab.rounds {
        let (before, after, _) = round(CONNECTIONS, CALLS).await?;
        let [from, to] = [&before, &after].map(|cost| cost.cpu_micros_per_call);
        eprintln!("round {number}: {name}: {from:.1} µs, then {to:.1} µs");
        few.push(before);
        many.push(after);
    }
    let target = Target::figure(baseline, load::median_cpu(&few), "µs", limit);
    Ok(Row::of_calls(name, &many, &latency, Some(target)))
}
