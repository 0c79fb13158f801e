//! Tasks whose write has an unknown outcome.

use arbora_tests::*;

use super::stage::*;
use crate::governed::*;

#[tokio::test]
async fn a_write_that_loses_its_connection_waits_and_is_not_sent_again() {
    let mut stage = Stage::new().await;
    let task = stage.alice.send(lab_call("cut")).await;
    assert_eq!(task.notice("uncertain_effect")["op"], "lab/cut");
    assert!(task["status"]["message"]["parts"][0]["text"].as_str().unwrap().contains("arbora effects"));
    assert_eq!(column(&owner(&stage.host, &["effects"]).await["effects"], "id"), [effect(&task)]);

    stage.crash().await;
    let plea = with(text_message("Try again."), "taskId", task.id());
    assert_eq!(
        stage.alice.call("SendMessage", json!({"message": plea})).await.reason(),
        "UNSUPPORTED_OPERATION"
    );
    stage.alice.send(lab_call("read")).await.is("completed");
    assert_eq!(effect(&stage.alice.wait_for(task.id(), "input-required").await), effect(&task));
    assert_eq!(stage.lab.journal().effects(), ["cut", "read"]);
}

#[tokio::test]
async fn after_a_crash_in_a_write_a_person_settles_it_either_way() {
    let mut stage = Stage::new().await;
    stage.lab.hold("write");
    let mut tasks = Vec::new();
    for (count, name) in (1..).zip(["done", "lost"]) {
        tasks.push(stage.alice.start(call_message("lab/write", json!({"name": name}))).await);
        stage.lab.wait_for(count, "effect").await;
    }
    stage.crash().await;
    stage.lab.release();
    let done = stage.alice.wait_for(tasks[0].id(), "input-required").await;
    let lost = stage.alice.wait_for(tasks[1].id(), "input-required").await;
    stage.crash().await;

    owner(&stage.host, &["effects", "settle", effect(&done), "applied"]).await;
    assert_eq!(stage.alice.wait_for(done.id(), "completed").await.envelope()["result"]["settled"], "applied");
    assert_eq!(effect(&stage.alice.get(lost.id()).await), effect(&lost));
    assert_eq!(stage.lab.journal().effects().len(), 2);

    owner(&stage.host, &["effects", "settle", effect(&lost), "not-applied"]).await;
    let again = stage.alice.wait_for(lost.id(), "completed").await;
    assert_eq!(again.envelope()["result"]["structuredContent"], json!({"name": "lost"}));
    let ran: Value = stage.lab.journal().events("effect").into_iter().map(|it| it.arguments).collect();
    assert_eq!(column(&ran, "name"), ["done", "lost", "lost"]);
}

#[tokio::test]
async fn an_approved_call_that_did_not_apply_needs_a_new_approval() {
    let mut stage = Stage::new().await;
    stage.lab.hold("destroy");
    let task = stage.alice.send(lab_call("destroy")).await;
    approve(&stage.host, plan(&task)).await;
    stage.lab.wait_for(1, "effect").await;
    stage.crash().await;
    stage.lab.release();

    let mut stream =
        stage.alice.subscribe(stage.alice.wait_for(task.id(), "input-required").await.id()).await;
    owner(&stage.host, &["effects", "settle", effect(&stream.task().await), "not-applied"]).await;
    let again = Task::fold(&stream.finish().await);
    assert_eq!(stage.lab.journal().effects(), ["destroy"]);
    approve(&stage.host, plan(&again)).await;
    stage.alice.wait_for(task.id(), "completed").await;
    assert_eq!(stage.lab.journal().effects(), ["destroy"; 2]);
}
