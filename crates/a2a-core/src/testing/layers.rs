//! The capability layers, and the boundary that each sets for a runner.
//!
//! | layer | boundary |
//! |---|---|
//! | one call | It is made as the task's caller, and a refused one has no effect. |
//! | a run | Its stream is its history. It stops when canceled, and waits for a person when an effect is uncertain. |
//! | delegation | A run gains no authority through another. A chain of them has a bounded depth, and ends with its first. |
//! | a workflow | Its steps run in order and once each, whichever host has them, and a host that lost them adds none. |

use std::sync::Arc;

use arbora_kernel::Json;
use serde_json::json;

use super::Rig;
use crate::{Agent, Body, List, Part, Settings, State};

/// What a runner's agent must do with any message: make these calls in order, whatever each answers, and then answer.
#[derive(Clone)]
pub struct Script {
    /// Each an operation's id and its params.
    pub calls: Vec<(&'static str, Json)>,
    pub answer: &'static str,
}

/// Builds an agent for one host. It is called again for each host that takes over.
pub type Runner<'a> = &'a dyn Fn(&Rig, Script) -> Arc<dyn Agent>;

/// Panics at the first boundary that the runner's agents break.
pub async fn check(runner: Runner<'_>) {
    a_call_is_its_callers(runner).await;
    a_stream_is_its_history(runner).await;
    a_canceled_run_stops(runner).await;
    an_uncertain_effect_waits_for_a_person(runner).await;
    delegation_is_bounded(runner).await;
    a_child_ends_with_its_parent(runner).await;
    steps_run_once_across_hosts(runner).await;
}

/// `probe.wait` takes no params, and the others a name.
fn script(calls: &[(&'static str, &str)]) -> Script {
    let params = |name: &str| if name.is_empty() { Json::EMPTY } else { Json::of(&json!({"name": name})) };
    Script { calls: calls.iter().map(|(op, name)| (*op, params(name))).collect(), answer: "All done." }
}

async fn start(runner: Runner<'_>, script: &Script) -> (Rig, String) {
    let rig = Rig::default();
    rig.serve(runner(&rig, script.clone()));
    let id = rig.send(Part::text("Go."), "").await.task_id().into();
    (rig, id)
}

async fn assert_completes(rig: &Rig, id: &str, effects: &[&str]) {
    let task = rig.settled(id).await;
    assert_eq!((task.status.state, task.text().as_str()), (State::Completed, "All done."));
    assert_eq!(rig.effects.all(), effects);
}

async fn a_call_is_its_callers(runner: Runner<'_>) {
    let (rig, id) = start(runner, &script(&[("probe.guarded", "refused"), ("probe.write", "allowed")])).await;
    assert_completes(&rig, &id, &["ada:allowed"]).await;
}

async fn a_stream_is_its_history(runner: Runner<'_>) {
    let rig = Rig::default();
    rig.serve(runner(&rig, script(&[("probe.write", "one")])));
    let (mut feed, mut folded, mut cursor) = (rig.send(Part::text("Go."), "").await, None, 0);
    while let Some(update) = feed.next().await.expect("the stream can be read") {
        assert_eq!(update.cursor, cursor + 1, "the stream has a gap or a repeat");
        match (update.body, &mut folded) {
            (Body::Task(task), None) => folded = Some(task),
            (Body::Event(event), Some(task)) => task.apply(event),
            _ => panic!("a stream is one snapshot, and then events"),
        }
        cursor = update.cursor;
    }
    assert_eq!(folded, Some(rig.settled(feed.task_id()).await));
}

async fn a_canceled_run_stops(runner: Runner<'_>) {
    let (rig, id) = start(runner, &script(&[("probe.wait", ""), ("probe.write", "late")])).await;
    rig.gate.reached().await;
    rig.desk().cancel(&id).await.expect("a working task can be canceled");
    rig.tasks.idle().await;
    assert_eq!(rig.gate.waiting(), 0, "its call still runs");
    rig.gate.open();
    rig.tasks.review().await.expect("the store is up");
    assert_eq!((rig.settled(&id).await.status.state, rig.effects.all()), (State::Canceled, vec![]));
}

async fn an_uncertain_effect_waits_for_a_person(runner: Runner<'_>) {
    let (rig, id) = start(runner, &script(&[("probe.lose", "unsure"), ("probe.write", "after")])).await;
    assert_eq!(rig.settled(&id).await.status.state, State::InputRequired);
    rig.tasks.review().await.expect("the store is up");
    assert_eq!(
        (rig.get(&id).await.status.state, rig.effects.all()),
        (State::InputRequired, vec!["ada:unsure".into()])
    );
    let listed = rig.as_owner("effects.list", Json::EMPTY).await.result.expect("the owner lists effects");
    let listed: serde_json::Value = listed.to_json().decode().expect("a result is JSON");
    let settlement = json!({"id": listed["effects"][0]["id"], "outcome": "applied"});
    rig.as_owner("effects.settle", Json::of(&settlement)).await.result.expect("the owner settles it");
    rig.tasks.review().await.expect("the store is up");
    assert_completes(&rig, &id, &["ada:unsure", "ada:after"]).await;
}

const DELEGATE: (&str, Json) = (crate::RUN, Json::literal(r#"{"message": "And you."}"#));

/// Each task gives the same work to another.
async fn delegation_is_bounded(runner: Runner<'_>) {
    let mut script = script(&[("probe.guarded", "refused"), ("probe.write", "allowed")]);
    script.calls.insert(0, DELEGATE);
    let ((rig, id), tasks) = (start(runner, &script).await, Settings::default().max_depth as usize + 1);
    assert_completes(&rig, &id, &vec!["ada:allowed"; tasks]).await;
    assert_eq!(rig.desk().list(List::default()).await.expect("tasks can be listed").total, tasks as u64);
}

async fn a_child_ends_with_its_parent(runner: Runner<'_>) {
    let mut script = script(&[("probe.wait", ""), ("probe.write", "late")]);
    script.calls.insert(0, DELEGATE);
    let (rig, id) = start(runner, &script).await;
    rig.gate.reached().await;
    rig.desk().cancel(&id).await.expect("a working task can be canceled");
    for task in rig.desk().list(List::default()).await.expect("tasks can be listed").tasks {
        assert_eq!(rig.settled(&task.id).await.status.state, State::Canceled);
    }
    rig.tasks.idle().await;
    assert_eq!((rig.gate.waiting(), rig.effects.all()), (0, vec![]));
}

async fn steps_run_once_across_hosts(runner: Runner<'_>) {
    let script = script(&[("probe.write", "first"), ("probe.wait", ""), ("probe.write", "second")]);
    let (paused, id) = start(runner, &script).await;
    paused.gate.reached().await;
    let next = paused.successor();
    next.serve(runner(&next, script));
    next.tasks.review().await.expect("the store is up");
    next.gate.reached().await;
    paused.gate.open();
    paused.tasks.idle().await;
    assert_eq!(paused.effects.all(), ["ada:first"], "a host without the lease started a write");
    next.gate.open();
    assert_completes(&next, &id, &["ada:first", "ada:second"]).await;
}
