//! Where a mark goes.

use super::*;

fn within(context: &str, message: Value) -> Value {
    with(message, "contextId", context)
}

/// A new run in this context must have to wait for its first write.
async fn assert_marked(rig: &Rig, context: &str) {
    rig.script([leaks()]);
    let task = rig.alice.send(within(context, go())).await;
    assert_eq!(pending(&task)["trust_mark"]["source"], "web/verbatim", "{context}");
}

#[tokio::test]
async fn a_mark_outlasts_a_crash_within_a_run() {
    let (mut rig, _web) = setup("").await;
    rig.script([browses(), says("Hm").hold(&Gate::default()), leaks()]);
    let mut stream = rig.alice.stream(go()).await;
    stream.until(|event| event.delta() == Some("Hm")).await;
    rig.crash().await;

    let task = rig.alice.wait_for(stream.task().await.id(), "input-required").await;
    assert_eq!((source(&task), rig.ran()), (&json!("web/verbatim"), json!([])));
}

#[tokio::test]
async fn a_mark_follows_its_context_and_holds_up_no_call_of_the_callers_own() {
    let (mut rig, _web) = setup("").await;
    rig.script([browses()]);
    rig.alice.send(within("run", go())).await.is("completed");
    let page = call_message("web/verbatim", json!({"content": []}));
    rig.alice.send(within("call", page)).await.is("completed");
    rig.crash().await;

    for context in ["run", "call"] {
        rig.alice.send(within(context, call_message("lab/set", json!({})))).await.is("completed");
        assert_marked(&rig, context).await;
    }
    assert_eq!(rig.lab.journal().effects(), ["set"; 2]);
    assert_eq!(rig.step(&rig.alice, acts("lab/write", json!({}))).await, ["{}"]);
}

#[tokio::test]
async fn a_clean_task_that_ends_later_does_not_clean_its_context() {
    let ((rig, _web), gate) = (setup("").await, Gate::default());
    rig.script([says("Slow.").hold(&gate), browses()]);
    let slow = rig.alice.start(within("talk", go())).await;
    rig.model.wait_for(1).await;
    rig.alice.send(within("talk", go())).await.is("completed");
    gate.open();
    rig.alice.wait_for(slow.id(), "completed").await;

    assert_marked(&rig, "talk").await;
    assert_eq!(rig.ran(), json!([]));
}

#[tokio::test]
async fn a_mark_stays_when_its_turn_is_shed() {
    let web = Lab::new();
    let rig = Rig::new(&format!("context_tokens = 3000\n{}", web.table("web"))).await;
    rig.script([browses()]);
    for _ in 0..8 {
        rig.alice.send(within("talk", text_message(&"x".repeat(1500)))).await.is("completed");
    }
    assert_marked(&rig, "talk").await;
    assert!(rig.prompt().results().is_empty(), "the page is still in the prompt");
    assert_eq!(rig.ran(), json!([]));
}

#[tokio::test]
async fn a_mark_goes_down_to_a_child_and_comes_up_from_one() {
    let (rig, _web) = setup("").await;
    rig.script([browses(), delegates("fleet", "Help."), leaks()]);
    let lead = rig.alice.send(go()).await;
    approve(&rig.host, plan(&lead)).await;
    let lead = next_wait(&rig, &lead).await;
    let child = rig.child(&lead).await;
    assert_eq!([&pending(&lead)["task_id"], source(&child)], [child.id(), "web/verbatim"]);

    rig.script([delegates("fleet", "Help."), browses(), says("Send it away."), leaks()]);
    let lead = rig.alice.send(go()).await;
    assert_eq!([&pending(&lead)["task_id"], source(&lead)], [lead.id(), "web/verbatim"]);
    assert_eq!(rig.ran(), json!([]));
}

#[tokio::test]
async fn a_mark_goes_to_a_remote_agent_and_comes_from_its_answer() {
    let agent = RemoteAgent::start().await;
    let rig = Rig::new(&agent.table("peer")).await;
    rig.script([sends("one"), sends("two")]);
    let task = rig.alice.send(go()).await;
    assert_eq!(pending(&task)["trust_mark"]["source"], "peer/send");
    approve(&rig.host, plan(&task)).await;
    rig.alice.wait_for(task.id(), "completed").await;
    let sent = agent.journal().events("effect").into_iter().map(|effect| effect.message["metadata"].clone());
    let handed: Vec<_> = sent.map(|metadata| metadata["arboraDelegation"].clone()).collect();
    assert_eq!([&handed[0]["marked"], &handed[1]["marked"]], [false, true]);

    // A host that is handed it marks its own run.
    rig.script([leaks()]);
    let task = rig.alice.send(with(go(), "metadata", json!({"arboraDelegation": handed[1]}))).await;
    assert_eq!((&pending(&task)["trust_mark"]["source"], rig.ran()), (&json!("caller"), json!([])));
}

#[tokio::test]
async fn a_file_that_answers_a_question_marks_each_agent_that_it_is_passed_to() {
    let agent = RemoteAgent::start().await;
    let rig = Rig::new(&(agent.table("peer") + "trusted = true")).await;
    rig.script([delegates("fleet", "Help."), sends("ask"), leaks()]);
    let lead = rig.alice.send(go()).await;
    let lead = rig.alice.send(with(attachment(), "taskId", lead.is("input-required").id())).await;

    assert_eq!(pending(&lead)["task_id"], rig.child(&lead).await.id());
    let answer = agent.wait_for(2, "effect").await;
    assert_eq!(
        (&*answer.name, &answer.message["metadata"]["arboraDelegation"]["marked"]),
        ("blue", &json!(true))
    );
    assert_eq!(rig.ran(), json!([]));
}
