//! The rows that measure CPU time for each call.

use std::collections::HashMap;
use std::collections::hash_map::Entry;

use anyhow::{Context, Result};
use futures_util::future::try_join_all;

use crate::approval::HeldTask;
use crate::gateway::{Gateway, Setup};
use crate::lab::Lab;
use crate::load::{self, CONNECTIONS, Cost, Length, Workload};
use crate::model::{AgentRun, Delegation, LongRead};
use crate::report::{Row, Target};
use crate::tasks::SendTask;
use crate::tools::Tool::{LargeRead, SmallRead, Write};
use crate::workload::Surface::{Direct, Invoke, Legacy, Modern, Rest};
use crate::workload::{Call, Find};
use crate::{echo, nginx};

const SMALL_FLOOR: &str = "nginx, small";
const LARGE_FLOOR: &str = "nginx, large";
const SMALL_READ: &str = "small read, MCP 2025-11-25";
const ECHO: &str = "JavaScript SDK, echo task";
const TASK: &str = "task, ops.ping";
const WRITE_TASK: &str = "task, durable write";
const RUN: &str = "agents.run";

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Subject {
    Nginx,
    Echo,
    Gateway(Setup),
}

struct Case {
    name: String,
    subject: Subject,
    workload: Box<dyn Workload>,
    /// The case that it is compared with.
    baseline: Option<String>,
    /// The most that it may cost, as a multiple of its baseline.
    limit: Option<f64>,
}

impl Case {
    fn peer(name: &str, subject: Subject, workload: impl Workload + 'static) -> Self {
        Self { name: name.into(), subject, workload: Box::new(workload), baseline: None, limit: None }
    }

    fn new(name: &str, workload: impl Workload + 'static, baseline: &str) -> Self {
        Self { baseline: Some(baseline.into()), ..Self::peer(name, Subject::Gateway(Setup::Plain), workload) }
    }

    fn on(self, setup: Setup) -> Self {
        Self { subject: Subject::Gateway(setup), ..self }
    }

    fn within(self, limit: f64) -> Self {
        Self { limit: Some(limit), ..self }
    }
}

fn cases() -> Vec<Case> {
    let [small, large, write] = [SmallRead, LargeRead, Write].map(Call::of);
    let enveloped = [(Legacy, "MCP 2025-11-25"), (Modern, "MCP 2026-07-28"), (Rest, "REST")];

    let mut cases = vec![Case::peer(SMALL_FLOOR, Subject::Nginx, Call { surface: Direct, ..small })];
    for (surface, label) in
        enveloped.into_iter().chain([(Direct, "/mcp/servers"), (Invoke, "arbora.op/invoke")])
    {
        let (http, call) = (format!("small read, {label}"), Call { surface, ..small });
        cases.extend([
            Case::new(&http, call, SMALL_FLOOR).within(2.0),
            Case::new(&format!("stdio child, {label}"), Call { server: "stdio", ..call }, &http).within(1.0),
        ]);
    }
    cases.extend([
        Case::new("durable write", write, SMALL_FLOOR).within(5.5),
        Case::new("durable write, idempotency key", Call { keyed: true, ..write }, SMALL_FLOOR).within(5.5),
        Case::new("Cedar policy", small, SMALL_FLOOR).on(Setup::Policy),
        Case::new("Cedar policy, argument rule", small, SMALL_FLOOR).on(Setup::ArgumentPolicy),
        Case::new("find, 10,000 tools", Find, SMALL_READ).on(Setup::Catalog).within(20.0),
        Case::peer(LARGE_FLOOR, Subject::Nginx, Call { surface: Direct, ..large }),
    ]);
    cases.extend(enveloped.map(|(surface, label)| {
        Case::new(&format!("large read, {label}"), Call { surface, ..large }, LARGE_FLOOR).within(8.0)
    }));
    // Tasks have a host of their own, so that what they store does not weigh on the rows above.
    let tasks = [
        Case::new(TASK, SendTask::Ping, ECHO).within(0.5),
        Case::new("task, streamed", SendTask::Streamed, TASK),
        Case::new(WRITE_TASK, SendTask::Tool(Write), TASK),
        Case::new("task, large result", SendTask::Tool(LargeRead), TASK),
        Case::new(RUN, AgentRun, TASK),
    ];
    cases.push(Case::peer(ECHO, Subject::Echo, SendTask::Ping));
    cases.extend(tasks.map(|case| case.on(Setup::Model)));
    let longer = [
        Case::new("task, approved", HeldTask::Approved, WRITE_TASK),
        Case::new("agents.run, delegating", Delegation, RUN),
        Case::new("rlm.run, 1 MB", LongRead, RUN),
    ];
    cases.extend(longer.map(|case| case.on(Setup::Person)));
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
        if let Entry::Vacant(entry) = proxies.entry(case.subject) {
            entry.insert(match case.subject {
                Subject::Nginx => nginx::start(lab)?,
                Subject::Echo => echo::start(lab).await?,
                Subject::Gateway(setup) => Gateway::prepare(lab, setup)?.start_listed().await?,
            });
        }
    }
    let send = async |case: &Case, connections, time| {
        let answered = load::send(&proxies[&case.subject], &*case.workload, connections, Length::time(time));
        answered.await.with_context(|| case.name.clone())
    };

    // The pass at one connection goes first, so that it also warms each path for the rounds.
    let mut latencies = Vec::new();
    for case in &cases {
        eprintln!("one connection: {}", case.name);
        latencies.push(send(case, 1, lab.round / 2).await?.latency_micros);
    }
    try_join_all(proxies.values().map(|proxy| proxy.process.cpu_once_quiet())).await?;
    let mut rounds: HashMap<&str, Vec<Cost>> = HashMap::new();
    for round in 1..=lab.rounds {
        for case in &cases {
            let cost = send(case, CONNECTIONS, lab.round).await?.cost().await?;
            eprintln!("round {round}: {}: {:.1} µs", case.name, cost.cpu_micros_per_call);
            rounds.entry(&case.name).or_default().push(cost);
        }
    }

    let row = |(case, latency): (&Case, Vec<f64>)| {
        let target = case.baseline.as_ref().map(|name| Target {
            name: name.clone(),
            value: load::median_cpu(&rounds[&**name]),
            limit: case.limit,
        });
        Row::of_calls(&case.name, &rounds[&*case.name], &latency, target)
    };
    Ok(cases.iter().zip(latencies).map(row).collect())
}
