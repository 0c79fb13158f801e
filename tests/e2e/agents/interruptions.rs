//! Runs that a crash, an approval or a cancel interrupts.

use std::fs;

use arbora_tests::*;

use super::rig::*;
use crate::governed::*;

#[tokio::test]
async fn a_crash_in_mid_stream_doubles_no_text_and_no_effect() {
    let mut rig = Rig::new("").await;
    for (again, expected) in [
        (says("Half ").text("and whole."), json!([["text-1", "First."], ["text-2", "Half and whole."]])),
        (acts("lab/read", json!({})), json!([["text-1", "First."], ["text-2", ""], ["text-3", "Done."]])),
    ] {
        let broken = says("Half ").act("lab/set", json!({})).hold(&Gate::default());
        rig.script([says("First.").act("lab/write", json!({})), broken, again]);
        let mut stream = rig.alice.stream(go()).await;
        stream.until(|event| event.delta() == Some("Half ")).await;
        let (id, before) = (stream.task().await.id().to_owned(), rig.prompt());
        rig.crash().await;

        let rest = rig.alice.resume(&id, stream.cursor()).await.finish().await;
        let task = Task::fold(&[stream.events, rest].concat());
        assert_eq!(texts(task.is("completed")), expected);
        assert_eq!(task.content(), rig.alice.get(&id).await.content());
        assert_eq!(rig.model.requests()[before.index + 1].body, before.body);
    }
    assert_eq!(rig.lab.journal().effects(), ["write", "write", "read"]);
}

#[tokio::test]
async fn a_crash_between_steps_asks_the_model_the_same_again() {
    let mut rig =
        Rig::new("[agents.clerk]\ninstructions = 'Count.'\ntools = ['lab/write', 'lab/read']").await;
    let write = |n| Completion::new().call("lab__write", json!({"n": n}));
    rig.script([write(1), Completion::new().hold(&Gate::default()), write(2)]);
    let task = rig.agent("clerk").start(go()).await;
    let before = rig.model.wait_for(2).await;
    eventually("the result", async || {
        rig.alice.get(task.id()).await.recorded("tool_result").first().map(|_| ())
    })
    .await;
    rig.crash().await;

    let done = rig.alice.wait_for(task.id(), "completed").await;
    assert_eq!(rig.model.requests()[2].body, before.body);
    assert_eq!(rig.ran(), json!([{"n": 1}, {"n": 2}]));
    assert_eq!([done.recorded("tool_call").len(), done.recorded("tool_result").len()], [2, 2]);
    assert_eq!(rig.op("runs.get", json!({"task_id": task.id()})).await["steps"], 3);
}

#[tokio::test]
async fn a_crash_among_a_steps_calls_goes_on_with_the_open_one() {
    let mut rig = Rig::new("").await;
    rig.lab.hold("read");
    rig.script([acts("lab/write", json!({"n": 1}))
        .act("lab/read", json!({"n": 2}))
        .act("lab/set", json!({"n": 3}))]);
    let task = rig.alice.start(go()).await;
    rig.lab.wait_for(2, "effect").await;
    rig.crash().await;
    rig.lab.release();

    rig.alice.wait_for(task.id(), "completed").await;
    assert_eq!(rig.lab.journal().effects(), ["write", "read", "read", "set"]);
    assert_eq!(rig.prompt().results(), [r#"{"n":1}"#, r#"{"n":2}"#, r#"{"n":3}"#]);
    assert_eq!(rig.asked(), 2);
}

#[tokio::test]
async fn a_crash_at_any_point_of_a_write_never_repeats_it() {
    let mut rig = Rig::embedded("").await;
    for (n, (point, settlement)) in [
        ("before-reservation", None),
        ("after-reservation", Some("not-applied")),
        ("before-outcome", Some("applied")),
        ("after-outcome", None),
    ]
    .into_iter()
    .enumerate()
    {
        let gate = Gate::default();
        rig.host.write("crash", &format!("{point} lab/write"));
        rig.script([says("Saving.").hold(&gate).act("lab/write", json!({"n": n}))]);
        let task = rig.alice.start(go()).await;
        gate.open();
        wait_for_exit(rig.host.pid()).await;
        fs::remove_file(rig.host.path("crash")).unwrap();
        rig.crash().await;

        if let Some(settlement) = settlement {
            let waiting = rig.alice.wait_for(task.id(), "input-required").await;
            assert_eq!(rig.asked(), 2 * n + 1, "{point}");
            let effect = waiting.notice("uncertain_effect")["effect_id"].as_str().unwrap();
            owner(&rig.host, &["effects", "settle", effect, settlement]).await;
        }
        let done = rig.alice.wait_for(task.id(), "completed").await;
        assert_eq!(texts(&done), json!([["text-1", "Saving."], ["text-2", "Done."]]), "{point}");
        assert_eq!(done.recorded("tool_result")[0]["ok"], true, "{point}");
        assert_eq!(rig.ran(), (0..=n).map(|n| json!({"n": n})).collect::<Value>(), "{point}");
    }
}

#[tokio::test]
async fn a_run_waits_for_each_approval_and_a_denial_goes_to_the_model() {
    let mut rig = Rig::new("").await;
    let destroy = |step: Completion, n| step.act("lab/destroy", json!({"n": n}));
    rig.script([destroy(destroy(acts("lab/write", json!({"n": 1})), 2), 3).act("lab/set", json!({"n": 4}))]);
    let first = rig.alice.send(go()).await;
    let call = first.is("input-required").notice("pending_call");
    assert_eq!(json!([call["op"], call["params"]]), json!(["lab/destroy", {"n": 2}]));
    let next = rig.op("runs.current_plan", json!({"task_id": first.id()})).await;
    assert_eq!(column(&next["next_calls"], "id"), ["call_2", "call_3", "call_4"]);
    rig.crash().await;
    assert_eq!((rig.ran(), rig.asked()), (json!([{"n": 1}]), 1));

    let mut stream = rig.alice.subscribe(first.id()).await;
    stream.task().await;
    approve(&rig.host, plan(&first)).await;
    let second = Task::fold(&stream.finish().await);
    assert_ne!(plan(&second), plan(&first));
    owner(&rig.host, &["deny", plan(&second)]).await;

    assert_eq!(rig.alice.wait_for(first.id(), "completed").await.text(), "Done.");
    assert_eq!(codes(&rig.prompt().results()), [r#"{"n":1}"#, r#"{"n":2}"#, "POLICY_DENIED", r#"{"n":4}"#]);
    assert_eq!((rig.ran(), rig.asked()), (json!([{"n": 1}, {"n": 2}, {"n": 4}]), 2));
}

#[tokio::test]
async fn an_approval_covers_one_call_of_a_run_and_not_its_repeat() {
    let rig = Rig::new("").await;
    rig.script([acts("lab/destroy", json!({})), acts("lab/destroy", json!({}))]);
    let task = rig.alice.send(go()).await;
    let mut stream = rig.alice.subscribe(task.id()).await;
    stream.task().await;
    approve(&rig.host, plan(&task)).await;

    assert_ne!(plan(&Task::fold(&stream.finish().await)), plan(&task));
    rig.alice.cancel(task.id()).await.is("canceled");
    assert_eq!(owner(&rig.host, &["approvals"]).await["plans"], json!([]));
    assert_eq!(rig.lab.journal().effects(), ["destroy"]);
}

#[tokio::test]
async fn cancel_reaches_the_model_and_the_child_and_nothing_more_runs() {
    let rig = Rig::new("").await;
    rig.script([says("Thinking").act("lab/set", json!({})).hold(&Gate::default())]);
    let mut stream = rig.alice.stream(go()).await;
    stream.until(|event| event.delta().is_some()).await;
    let task = rig.alice.cancel(stream.task().await.id()).await;
    assert_eq!(task.is("canceled").text(), "Thinking");
    rig.model.wait_for_hangups(1).await;
    Task::fold(&stream.finish().await).is("canceled");

    for (tool, count) in [("read", 1), ("write", 2)] {
        rig.lab.hold(tool);
        rig.script([acts(&format!("lab/{tool}"), json!({})).act("lab/set", json!({}))]);
        let task = rig.alice.start(with(go(), "contextId", task.context())).await;
        rig.lab.wait_for(count, "effect").await;
        rig.alice.cancel(task.id()).await.is("canceled");
        assert_eq!(rig.lab.wait_for(count, "cancelled").await.name, tool);
    }

    rig.lab.release();
    rig.alice.send(with(go(), "contextId", task.context())).await.is("completed");
    assert_paired(&rig.prompt());
    assert_eq!(rig.lab.journal().effects(), ["read", "write"]);
    assert_eq!(rig.asked(), 4);
}
