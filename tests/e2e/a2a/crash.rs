//! `kill -9` at random points of a thousand tasks loses no event and repeats no effect.
//!
//! The seed fixes the tasks and how far the clients get between kills. `ARBORA_TEST_SEED` gives another.

mod job;
mod load;

use std::collections::BTreeMap;
use std::hash::{DefaultHasher, Hash, Hasher};

use arbora_tests::*;
use futures_util::{StreamExt, stream};
use job::{Job, Kind};
use load::Load;

use super::stage::*;
use crate::governed::*;

const TASKS: usize = 1000;
const CLIENTS: usize = 16;
/// The most events that the clients see between two kills.
const CALM: u64 = 640;

/// Numbers below `limit` that depend only on the seed and on `purpose`.
fn dice(purpose: &str, limit: u64) -> impl Iterator<Item = u64> {
    let seed = std::env::var("ARBORA_TEST_SEED").unwrap_or_default();
    let mut hasher = DefaultHasher::new();
    (seed, purpose).hash(&mut hasher);
    std::iter::repeat_with(move || {
        hasher.write_u8(0);
        hasher.finish() % limit
    })
}

/// How often each tool ran for each job.
fn effects(lab: &Lab) -> BTreeMap<(usize, String), usize> {
    let mut counts = BTreeMap::new();
    for effect in lab.journal().events("effect") {
        *counts.entry((effect.arguments["n"].as_u64().unwrap() as usize, effect.name)).or_default() += 1;
    }
    counts
}

/// Does `work` for each job, as many at a time as there are clients.
async fn each(jobs: &mut [Job], work: impl AsyncFn(&mut Job)) {
    stream::iter(jobs).for_each_concurrent(CLIENTS, |job| work(job)).await;
}

/// The events that `runs.events` gives, in the form of a stream's.
async fn stored(caller: &Caller, task: &Task) -> Vec<Event> {
    let page = caller.op("runs.events", json!({"task_id": task.id()})).await;
    assert_eq!(page.result()["next_after"], Value::Null);
    let streamed = |event: &Value| {
        let (name, update) = match event.get("status") {
            Some(status) => ("statusUpdate", json!({"status": status})),
            None => ("artifactUpdate", event["artifact"].clone()),
        };
        let body = json!({name: with(with(update, "taskId", task.id()), "contextId", task.context())});
        Event { id: event["cursor"].as_u64(), body, text: String::new() }
    };
    page.result()["events"].as_array().unwrap().iter().map(streamed).collect()
}

/// Holds what a client streamed against the stored events, the stored task and the effects.
async fn check(job: &Job, client: &A2a, effects: &BTreeMap<(usize, String), usize>) {
    let (task, name) = (client.get(job.id()).await, job.to_string());
    let stored = stored(&client.caller, &task).await;
    let (snapshot, updates) = job.events.split_first().unwrap();
    assert_eq!(numbered(updates), numbered(&stored[snapshot.id.unwrap() as usize..]), "{name}");
    assert_eq!(Task::fold(&job.events).content(), task.content(), "{name}");
    let endings = job.events.iter().filter(|event| event.state().is_some_and(|state| job::is_final(&state)));
    assert_eq!(endings.count(), usize::from(task.is_final()), "{name}");

    if job.uncertain().is_none() {
        assert_eq!(task.state(), job.kind.ending(), "{name}: {}", *task);
    }
    for tool in ["write", "set", "destroy"] {
        let count = effects.get(&(job.n, tool.into())).copied().unwrap_or(0);
        let due = usize::from(job.kind.ending() == "completed" && job.kind.tools().contains(&tool));
        assert!(
            count == due || (count < due && job.uncertain().is_some()),
            "{name}: {tool} ran {count} times"
        );
    }
}

#[tokio::test]
async fn a_thousand_tasks_under_random_kills() {
    // The server outlives each host, so that its journal is whole when the next one starts.
    let (lab, model) = (Lab::start(Era::Modern, Transport::Json).await, Model::start(job::script).await);
    let mut host = Host::start(lab.table("lab") + "trusted = true\n" + &model.table("default")).await;
    let load = Load::new(host.caller("alice").await, host.caller_with("ada", &APPROVER).await);
    let kinds = dice("kinds", Kind::MIX.len() as u64).map(|roll| Kind::MIX[roll as usize]);
    let mut jobs: Vec<_> = (0..TASKS).zip(kinds).map(|(n, kind)| Job::new(n, kind)).collect();

    let work = async {
        each(&mut jobs, async |job| load.drive(job).await).await;
        load.finish();
    };
    let kills = tokio::join!(work, load.harass(&mut host, dice("kills", CALM))).1;
    assert!(kills >= 10, "{kills} kills");

    let (client, ran) = (load.client(0), effects(&lab));
    assert_eq!(total(client).await, TASKS as u64);
    each(&mut jobs, async |job| check(job, load.client(job.n), &ran).await).await;
    let mut waiting: Vec<_> = jobs.iter().filter_map(Job::uncertain).map(|(id, _)| id).collect();
    let mut unsettled = owner(&host, &["effects"]).await["effects"].take();
    // A decision on a plan is a write too, and a kill can cut it short.
    unsettled.as_array_mut().unwrap().retain(|effect| !effect["op"].as_str().unwrap().starts_with("plans."));
    let mut unsettled = column(&unsettled, "id");
    waiting.sort();
    unsettled.sort();
    assert_eq!(waiting, unsettled);
    eprintln!("{kills} kills left {} tasks with an uncertain effect", waiting.len());

    // A person who tells the truth about each brings every task to its end.
    jobs.retain(|job| job.uncertain().is_some());
    each(&mut jobs, async |job| {
        let (id, tool) = job.uncertain().unwrap();
        let outcome = if ran.contains_key(&(job.n, tool)) { "applied" } else { "not-applied" };
        owner(&host, &["effects", "settle", &id, outcome]).await;
        load.go_on(job).await;
        assert_eq!(job.uncertain(), None, "{job}");
    })
    .await;
    let ran = effects(&lab);
    each(&mut jobs, async |job| check(job, load.client(job.n), &ran).await).await;
    assert!(ran.iter().all(|((_, tool), count)| tool == "read" || *count == 1), "{ran:?}");
    assert_eq!(owner(&host, &["audit", "verify"]).await["intact"], true);
}
