//! Tasks as work items, and their leases.

use arbora_tests::*;

use super::stage::*;
use crate::governed::*;

const READER: [&str; 2] = ["--scope", "work:read"];

#[tokio::test]
async fn each_turn_of_a_task_has_a_new_lease_that_is_spent_once() {
    let mut stage = Stage::new().await;
    let reader = stage.host.caller_with("alice", &READER).await;
    let item =
        async |task: &Task| reader.op("work.items.get", json!({"task_id": task.id()})).await.result().clone();
    let lease =
        |item: &Value| json!([item["lease"]["fence"], item["lease"]["cause"], item["lease"]["spent"]]);

    let task = stage.alice.send(lab_call("destroy")).await;
    let waiting = item(&task).await;
    assert_eq!([&waiting["kind"], &waiting["tenant"], &waiting["created_by"]], ["call", "local", "alice"]);
    assert_eq!(
        json!([lease(&waiting), waiting["waits_for"]]),
        json!([[1, "request", true], {"approval": plan(&task)}])
    );

    stage.lab.hold("destroy");
    approve(&stage.host, plan(&task)).await;
    stage.lab.wait_for(1, "effect").await;
    let working = item(&task).await;
    assert_eq!(json!([lease(&working), working["waits_for"]]), json!([[2, "decision", false], null]));

    stage.crash().await;
    let task = stage.alice.wait_for(task.id(), "input-required").await;
    let taken = item(&task).await;
    assert_eq!(
        json!([lease(&taken), taken["waits_for"]]),
        json!([[3, "takeover", true], {"settlement": effect(&task)}])
    );
    assert_ne!(taken["lease"]["holder"], working["lease"]["holder"]);
    assert_eq!(stage.lab.journal().effects(), ["destroy"]);
}

#[tokio::test]
async fn items_take_their_own_scope_show_no_content_and_are_their_owners_alone() {
    let stage = Stage::new().await;
    let run = stage.alice.send(text_message("private")).await;
    let call = stage.alice.send(call_message("lab/destroy", json!({"text": "private"}))).await;
    let (reader, bob) =
        (stage.host.caller_with("alice", &READER).await, stage.host.caller_with("bob", &READER).await);

    let listed = reader.op("work.items.list", json!({})).await;
    assert_eq!(column(&listed.result()["items"], "task_id"), [call.id(), run.id()]);
    assert_eq!(column(&listed.result()["items"], "kind"), ["call", "run"]);
    assert!(!listed.text.contains("private"), "{}", listed.text);
    let completed = reader.op("work.items.list", json!({"state": "completed"})).await;
    assert_eq!(column(&completed.result()["items"], "task_id"), [run.id()]);

    refused(&stage.alice.caller.op("work.items.list", json!({})).await, 403, "SCOPE_REQUIRED");
    refused(&bob.op("work.items.get", json!({"task_id": run.id()})).await, 404, "NOT_FOUND");
    assert_eq!(bob.op("work.items.list", json!({})).await.result()["items"], json!([]));
}
