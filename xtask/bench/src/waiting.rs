//! The rows that compare a host whose tasks wait for approval with one whose tasks have ended.

use std::time::Duration;

use anyhow::{Result, ensure};
use serde_json::{Value, json};

use crate::approval::{HeldTask, WAITING};
use crate::client::Door;
use crate::gateway::{Gateway, Setup};
use crate::lab::Lab;
use crate::load::{self, CONNECTIONS, Length};
use crate::process::Proxy;
use crate::report::{Report, Row, Target};
use crate::scale::{Comparison, READ, WRITE, compare};
use crate::tasks::{self, SendTask};

const TASKS: u64 = 10_000;
const LIMIT: f64 = 1.1;
const BASELINE: &str = "with none waiting";
/// Twice the shortest time between the host's reviews of its unfinished tasks.
const IDLE: Duration = Duration::from_mins(1);
const HELD: &str = "threads and sockets, 10,000 waiting tasks";
const IDLE_CPU: &str = "idle CPU a minute, 10,000 waiting tasks";

pub async fn measure(lab: &Lab, report: &mut Report) -> Result<()> {
    let mut comparisons: Vec<Comparison> = vec![
        ("small read, 10,000 waiting tasks", [&READ; 2]),
        ("durable write, 10,000 waiting tasks", [&WRITE; 2]),
        ("task, 10,000 waiting tasks", [&SendTask::Ping; 2]),
    ];
    comparisons.retain(|(name, _)| lab.wants(name));
    if comparisons.is_empty() && !lab.wants(HELD) && !lab.wants(IDLE_CPU) {
        return Ok(());
    }
    let hosts =
        [filled(lab, "ended", HeldTask::Canceled).await?, filled(lab, "waiting", HeldTask::Waiting).await?];
    let [ended, waiting] = hosts.each_ref().map(|host| &host.process);
    // These come before any call to the upstream, whose pooled connections would count.
    if lab.wants(HELD) || lab.wants(IDLE_CPU) {
        let before = [ended.cpu()?, waiting.cpu()?];
        tokio::time::sleep(IDLE).await;
        let [floor, used] =
            [ended.cpu()? - before[0], waiting.cpu()? - before[1]].map(|cpu| cpu.as_secs_f64() * 1e3);
        let target = Target::figure(BASELINE, ended.threads_and_sockets()? as f64, "open", 1.0);
        report.measures.push(Row::new(HELD, waiting.threads_and_sockets()? as f64, "open", target));
        let target = Target { limit: None, ..Target::figure(BASELINE, floor, "ms", LIMIT) };
        report.measures.push(Row::new(IDLE_CPU, used, "ms", target));
    }
    for comparison in comparisons {
        report.calls.push(compare(lab, &hosts, comparison, BASELINE, LIMIT).await?);
    }
    let mut client = Door::A2a.open(&hosts[1].endpoint).await?;
    let page: Value = tasks::result(&client.call("ListTasks", &json!({"status": WAITING})).await?)?;
    ensure!(page["totalSize"] == TASKS, "only {} tasks waited to the end", page["totalSize"]);
    Ok(())
}

async fn filled(lab: &Lab, state: &str, workload: HeldTask) -> Result<Proxy> {
    eprintln!("filling a host with {TASKS} {state} tasks");
    let host = Gateway::prepare_in(lab, Setup::Plain, &format!("{state}-tasks"))?.start_listed().await?;
    load::send(&host, &workload, CONNECTIONS, Length::calls(TASKS)).await?.cost().await?;
    Ok(host)
}
