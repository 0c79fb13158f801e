//! Limits on a run's steps, tokens and time.

use arbora_tests::*;

use super::rig::*;

#[track_caller]
fn assert_exceeded(task: &Task, limit: &str) {
    assert_eq!([&error(task)["code"], &error(task)["details"]["limit"]], ["RUN_LIMIT_EXCEEDED", limit]);
}

fn write() -> Completion {
    acts("lab/write", json!({})).usage(30, 10)
}

#[tokio::test]
async fn a_run_stops_at_its_steps_or_tokens_and_makes_no_call_that_it_could_not_read() {
    let rig = Rig::new("").await;
    for (runs, (limit, value)) in (1..).zip([("max_steps", 3), ("max_tokens", 81), ("max_tokens", 120)]) {
        rig.reload(&format!("[agents.fleet]\n{limit} = {value}")).await;
        rig.script((0..9).map(|_| write()));
        assert_exceeded(&rig.alice.send(go()).await, limit);
        assert_eq!((rig.asked(), rig.lab.journal().effects().len()), (6 * runs - 3, 4 * runs - 2), "{limit}");

        // The last step that it allows can still answer.
        rig.script([write(), write(), says("Just so.").usage(30, 10)]);
        assert_eq!(rig.alice.send(go()).await.is("completed").text(), "Just so.");
    }
}

#[tokio::test]
async fn a_restart_does_not_renew_a_limit() {
    let mut rig = Rig::new("[agents.fleet]\nmax_steps = 2").await;
    rig.script([write(), says("Hm").hold(&Gate::default()), write(), write()]);
    let mut stream = rig.alice.stream(go()).await;
    stream.until(|event| event.delta() == Some("Hm")).await;
    rig.crash().await;

    assert_exceeded(&rig.alice.wait_for(stream.task().await.id(), "failed").await, "max_steps");
    assert_eq!(rig.lab.journal().effects(), ["write"]);
}

#[tokio::test]
async fn a_run_that_is_out_of_time_lets_go_of_the_model_and_the_child() {
    let rig = Rig::new("[agents.fleet]\nmax_seconds = 1").await;
    rig.script([says("Hm").hold(&Gate::default())]);
    assert_exceeded(&rig.alice.send(go()).await, "max_seconds");
    rig.model.wait_for_hangups(rig.asked()).await;

    for tool in ["read", "write"] {
        rig.lab.hold(tool);
        rig.script([acts(&format!("lab/{tool}"), json!({})).act("lab/set", json!({}))]);
        assert_exceeded(&rig.alice.send(go()).await, "max_seconds");
        let count = |event| rig.lab.journal().named(event, tool).len();
        until(&format!("`{tool}` to be cancelled"), || count("cancelled") == count("effect")).await;
    }
    assert!(rig.lab.journal().named("effect", "set").is_empty());
}
