//! A task has its caller's authority, as that is when the task acts.

use arbora_tests::*;

use super::stage::*;
use crate::governed::*;

#[tokio::test]
async fn revoking_a_token_stops_its_running_and_waiting_tasks() {
    let stage = Stage::new().await;
    stage.lab.hold("read");
    let bob = stage.host.caller("bob").await.a2a(Binding::JsonRpc);
    let bobs = bob.send(lab_call("destroy")).await;
    let waiting = stage.alice.send(lab_call("destroy")).await;
    let (call, run) =
        (stage.alice.start(lab_call("read")).await, stage.alice.start(text_message("count")).await);
    stage.lab.wait_for(1, "effect").await;
    stage.wait_for_text(run.id(), "12").await;

    owner(&stage.host, &["token", "revoke", "--principal", "alice"]).await;
    stage.lab.wait_for(1, "cancelled").await;
    stage.model.wait_for_hangups(1).await;
    let again = stage.host.caller("alice").await.a2a(Binding::JsonRpc);
    for task in [&waiting, &call, &run] {
        assert_eq!(failure(&again.wait_for(task.id(), "failed").await), "UNAUTHENTICATED");
    }
    assert_eq!(column(&owner(&stage.host, &["approvals"]).await["plans"], "plan_ref"), [plan(&bobs)]);
    bob.get(bobs.id()).await.is("input-required");
    assert_eq!(stage.lab.journal().effects(), ["read"]);
}

#[tokio::test]
async fn a_task_that_outlived_a_restart_still_stops_with_its_token() {
    let mut stage = Stage::new().await;
    let task = stage.alice.send(lab_call("destroy")).await;
    stage.crash().await;
    owner(&stage.host, &["token", "revoke", "--principal", "alice"]).await;
    stage.host.cli(&["approve", plan(&task), "--yes"]).await;
    let again = stage.host.caller("alice").await.a2a(Binding::JsonRpc);
    assert_eq!(failure(&again.wait_for(task.id(), "failed").await), "UNAUTHENTICATED");
    assert!(stage.lab.journal().effects().is_empty());
}

#[tokio::test]
async fn a_task_whose_token_has_expired_does_not_run_even_if_it_is_approved() {
    let stage = Stage::new().await;
    // A slow machine may let a token expire before it is used.
    let (brief, task) = eventually("a task of a brief token", async || {
        let brief = stage.host.caller_with("alice", &["--ttl", "3s"]).await.a2a(Binding::JsonRpc);
        let answer = brief.call("SendMessage", json!({"message": lab_call("destroy")})).await;
        answer.is_ok().then(|| (brief, answer.task()))
    })
    .await;
    eventually("expiry", async || (brief.call("ListTasks", json!({})).await.status == 401).then_some(()))
        .await;
    let waiting = stage.alice.get(task.id()).await;
    if !waiting.is_final() {
        stage.host.cli(&["approve", plan(&waiting), "--yes"]).await;
    }
    assert_eq!(failure(&stage.alice.wait_for(task.id(), "failed").await), "UNAUTHENTICATED");
    assert!(stage.lab.journal().effects().is_empty());
}

#[tokio::test]
async fn the_policy_at_execution_decides() {
    let mut stage = Stage::new().await;
    let forbid =
        |tool| format!(r#"forbid(principal, action == Action::"call", resource == Tool::"lab/{tool}");"#);
    stage.lab.hold("read");
    let (waiting, running) =
        (stage.alice.send(lab_call("destroy")).await, stage.alice.start(lab_call("read")).await);
    stage.lab.wait_for(1, "effect").await;

    stage.host.write("policy.cedar", &format!("{PERMIT_ALL}{}{}", forbid("destroy"), forbid("read")));
    stage.crash().await;
    stage.host.cli(&["approve", plan(&waiting), "--yes"]).await;
    for task in [waiting, running] {
        assert_eq!(failure(&stage.alice.wait_for(task.id(), "failed").await), "POLICY_DENIED");
    }
    assert_eq!(stage.lab.journal().effects(), ["read"]);
}

#[tokio::test]
async fn reading_tasks_takes_one_scope_and_changing_them_another() {
    let stage = Stage::with("[push]\nallow_private = ['127.0.0.1']").await;
    let (task, webhook) = (stage.alice.send(lab_call("destroy")).await, Webhook::start().await);
    let (id, config) = (json!({"id": task.id()}), json!({"taskId": task.id(), "url": webhook.url("/")}));
    let reader = stage.host.caller_with("alice", &["--scope", "kg:read"]).await;
    let writer = stage.host.caller_with("alice", &["--scope", "kg:write"]).await;
    for (caller, method, params) in [
        (&writer, "GetTask", id.clone()),
        (&writer, "ListTasks", json!({})),
        (&writer, "SubscribeToTask", id.clone()),
        (&reader, "CancelTask", id),
        (&reader, "CreateTaskPushNotificationConfig", config),
        (&reader, "SendMessage", json!({"message": text_message("hello")})),
        (&reader, "SendMessage", json!({"message": lab_call("read")})),
    ] {
        for binding in Binding::ALL {
            assert_eq!(
                caller.a2a(binding).call(method, params.clone()).await.reason(),
                "SCOPE_REQUIRED",
                "{method}"
            );
        }
    }
    assert_eq!(reader.a2a(Binding::JsonRpc).get(task.id()).await.content(), task.content());
    assert_eq!((total(&stage.alice).await, stage.model.requests().len()), (1, 0));
}

#[tokio::test]
async fn a_task_shows_a_model_nothing_that_is_kept_from_models() {
    let stage = Stage::with("[push]\nallow_private = ['127.0.0.1']").await;
    let (task, webhook) = (stage.alice.send(lab_call("destroy")).await, Webhook::start().await);
    let config = json!({"taskId": task.id(), "url": webhook.url("/"), "token": "hush"});
    stage.alice.call("CreateTaskPushNotificationConfig", config).await.result();
    let listing = call_message("agents.push.list", json!({"task_id": task.id()}));
    stage.alice.call("SendMessage", json!({"message": listing})).await;

    let mcp = stage.alice.caller.mcp(Era::Modern).await;
    let direct = mcp.verb("ask", "agents.push.list", json!({"task_id": task.id()})).await;
    assert_eq!(direct.refusal()["code"], "SURFACE_NOT_ALLOWED");
    let tasks = mcp.verb("ask", "agents.tasks.list", json!({"include_artifacts": true})).await;
    assert!(tasks.is_ok() && !tasks.text.contains("hush"), "{}", tasks.text);
}
