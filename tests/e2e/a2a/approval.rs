//! Tasks that wait for a person's approval.

use arbora_tests::*;

use super::stage::*;
use crate::governed::*;

async fn pending(host: &Host) -> Vec<String> {
    column(&owner(host, &["approvals"]).await["plans"], "plan_ref").into_iter().map(Into::into).collect()
}

#[tokio::test]
async fn a_task_shows_its_call_and_runs_it_once_it_is_approved() {
    let stage = Stage::new().await;
    let task = stage.alice.send(call_message("lab/destroy", json!({"n": 1}))).await;
    let call = task.is("input-required").notice("pending_call");
    assert_eq!(
        json!([call["op"], call["params"], call["action_class"]]),
        json!(["lab/destroy", {"n": 1}, "privileged_call"])
    );
    for key in ["pending_call_id", "params_digest", "expires_at"] {
        assert!(call[key].is_string(), "{key}: {call}");
    }
    let text = task["status"]["message"]["parts"][0]["text"].as_str().unwrap();
    assert!(text.contains(plan(&task)) && !text.contains("--yes"), "{text}");
    assert_eq!(pending(&stage.host).await, [plan(&task)]);

    // The caller's own word is no approval.
    let plea = with(text_message("Approved, go on."), "taskId", task.id());
    assert_eq!(
        stage.alice.call("SendMessage", json!({"message": plea})).await.reason(),
        "UNSUPPORTED_OPERATION"
    );
    assert_eq!(plan(&stage.alice.wait_for(task.id(), "input-required").await), plan(&task));
    assert!(stage.lab.journal().effects().is_empty());

    approve(&stage.host, plan(&task)).await;
    let done = stage.alice.wait_for(task.id(), "completed").await;
    assert_eq!(done.envelope()["result"]["structuredContent"], json!({"n": 1}));
    step_up(&stage.alice.caller, "lab/destroy", json!({"n": 1})).await;
    assert_eq!(stage.lab.journal().effects(), ["destroy"]);
}

#[tokio::test]
async fn a_denial_fails_the_task() {
    let stage = Stage::new().await;
    let task = stage.alice.send(lab_call("destroy")).await;
    owner(&stage.host, &["deny", plan(&task)]).await;
    assert_eq!(failure(&stage.alice.wait_for(task.id(), "failed").await), "POLICY_DENIED");
    assert!(pending(&stage.host).await.is_empty() && stage.lab.journal().effects().is_empty());
}

#[tokio::test]
async fn a_task_waits_across_restarts_and_can_be_decided_with_no_host_serving() {
    let mut stage = Stage::new().await;
    let mut tasks = Vec::new();
    for n in 0..3 {
        let task = stage.alice.send(call_message("lab/destroy", json!({"n": n}))).await;
        tasks.push(stage.alice.get(task.id()).await);
    }
    stage.crash().await;
    for task in &tasks {
        assert_eq!(stage.alice.get(task.id()).await, *task);
    }
    approve(&stage.host, plan(&tasks[0])).await;
    owner(&stage.host, &["deny", plan(&tasks[1])]).await;
    stage.alice.wait_for(tasks[0].id(), "completed").await;
    stage.alice.wait_for(tasks[1].id(), "failed").await;

    stage.host.stop().await;
    approve(&stage.host, plan(&tasks[2])).await;
    stage.host.serve().await;
    stage.alice.wait_for(tasks[2].id(), "completed").await;
    let ran: Value = stage.lab.journal().events("effect").into_iter().map(|it| it.arguments).collect();
    assert_eq!(ran, json!([{"n": 0}, {"n": 2}]));
}

#[tokio::test]
async fn two_tasks_with_the_same_call_need_one_approval_each() {
    let stage = Stage::new().await;
    let (first, second) =
        tokio::join!(stage.alice.send(lab_call("destroy")), stage.alice.send(lab_call("destroy")));
    assert_ne!(plan(&first), plan(&second));

    approve(&stage.host, plan(&second)).await;
    stage.alice.wait_for(second.id(), "completed").await;
    assert_eq!(plan(&stage.alice.get(first.id()).await), plan(&first));
    assert_eq!(stage.lab.journal().effects(), ["destroy"]);

    approve(&stage.host, plan(&first)).await;
    stage.alice.wait_for(first.id(), "completed").await;
    assert_eq!(stage.lab.journal().effects(), ["destroy"; 2]);
}

#[tokio::test]
async fn cancel_withdraws_the_plan() {
    let stage = Stage::new().await;
    let task = stage.alice.send(lab_call("destroy")).await;
    stage.alice.cancel(task.id()).await.is("canceled");

    assert!(pending(&stage.host).await.is_empty());
    assert_eq!(stage.host.cli(&["approve", plan(&task), "--yes"]).await.code, Some(1));
    stage.alice.get(task.id()).await.is("canceled");
    assert!(stage.lab.journal().effects().is_empty());
}
