//! Tasks that run one call.

use arbora_tests::*;

use super::stage::*;
use crate::governed::*;

#[tokio::test]
async fn a_call_runs_once_with_no_model_and_its_artifact_is_the_envelope() {
    let stage = Stage::new().await;
    for (op, params) in [
        ("lab/read", json!({"n": 1})),
        ("lab/write", json!({"n": 1})),
        ("fleet.call", json!({"server": "lab", "tool": "write", "arguments": {"n": 1}})),
    ] {
        let task = stage.alice.send(call_message(op, params)).await;
        let envelope = task.is("completed").envelope();
        assert_eq!(json!([envelope["ok"], envelope["result"]["structuredContent"]]), json!([true, {"n": 1}]));
        let audited =
            records(&stage.host, "request_id", envelope["meta"]["request_id"].as_str().unwrap()).await;
        assert_eq!([&audited[0]["principal"], &audited[0]["surface"]], ["alice", "a2a"]);
    }
    let result = json!({"content": [], "isError": true});
    let task = stage.alice.send(call_message("lab/verbatim", result.clone())).await;
    assert_eq!(task.is("completed").envelope()["result"], result);
    assert_eq!(stage.lab.journal().effects(), ["read", "write", "write", "verbatim"]);
    assert!(stage.model.requests().is_empty());
}

#[tokio::test]
async fn only_a_message_of_one_such_part_is_a_call() {
    let stage = Stage::new().await;
    let call = json!({"data": {"op": "lab/write", "params": {}}});
    for (count, parts) in (1..).zip([
        json!([{"text": "What would this do?"}, call]),
        json!([call, call]),
        json!([{"data": {"params": {}}}]),
        json!([{"text": call["data"].to_string()}]),
    ]) {
        stage.alice.send(message(parts)).await.is("completed");
        assert_eq!(stage.model.requests().len(), count);
    }
    assert!(stage.lab.journal().effects().is_empty());
}

#[tokio::test]
async fn the_task_id_is_the_idempotency_key() {
    let mut stage = Stage::new().await;
    let task = stage.alice.send(call_message("lab/write", json!({"n": 1}))).await;
    stage.crash().await;
    let write =
        async |n| keyed(stage.alice.caller.prepare_tool("lab/write", json!({"n": n})), task.id()).await;
    assert_eq!(write(1).await.result(), &task.envelope()["result"]);
    refused(&write(2).await, 409, "IDEMPOTENCY_CONFLICT");
    assert_eq!(stage.lab.journal().effects(), ["write"]);
}

#[tokio::test]
async fn a_refused_call_fails_its_task_and_has_no_effect() {
    let stage = Stage::new().await;
    let rule = r#"forbid(principal, action == Action::"call", resource == Tool::"lab/set");"#;
    set_policy(&stage.host, &format!("{PERMIT_ALL}{rule}")).await;
    for (op, params, code) in [
        ("lab/absent", json!({}), "UNKNOWN_TOOL"),
        ("ops.absent", json!({}), "UNKNOWN_OP"),
        ("lab/set", json!({}), "POLICY_DENIED"),
        ("lab/write", json!([1]), "INVALID_ARGUMENT"),
        ("audit.verify", json!({}), "SCOPE_REQUIRED"),
    ] {
        let task = stage.alice.send(call_message(op, params)).await;
        assert_eq!(json!([task.envelope()["ok"], task.envelope()["error"]["code"]]), json!([false, code]));
        assert_eq!(failure(&task), code);
    }
    assert!(stage.lab.journal().effects().is_empty());
}

#[tokio::test]
async fn cancel_reaches_the_child() {
    let stage = Stage::new().await;
    stage.lab.set(json!({"hold": ["read", "write"]}));
    for (count, tool) in (1..).zip(["read", "write"]) {
        let task = stage.alice.start(lab_call(tool)).await;
        stage.lab.wait_for(count, "effect").await;
        stage.alice.cancel(task.id()).await.is("canceled");
        assert_eq!(stage.lab.wait_for(count, "cancelled").await.name, tool);
    }
    // The write may have happened, and a person still has to say whether it did.
    let unsettled = async || owner(&stage.host, &["effects"]).await["effects"].get(0).cloned();
    let id = eventually("the uncertain write", unsettled).await["id"].take();
    owner(&stage.host, &["effects", "settle", id.as_str().unwrap(), "not-applied"]).await;
    stage.lab.release();
    stage.alice.send(lab_call("get")).await;
    assert_eq!(stage.alice.list(json!({"status": "TASK_STATE_CANCELED"})).await["totalSize"], 2);
    assert_eq!(stage.lab.journal().effects(), ["read", "write", "get"]);
}

#[tokio::test]
async fn a_host_that_restarts_takes_up_a_read_unasked() {
    let mut stage = Stage::new().await;
    stage.lab.hold("read");
    let task = stage.alice.start(call_message("lab/read", json!({"n": 1}))).await;
    stage.lab.wait_for(1, "effect").await;
    stage.crash().await;
    stage.lab.wait_for(2, "effect").await;
    stage.lab.release();
    let task = stage.alice.wait_for(task.id(), "completed").await;
    assert_eq!(task.envelope()["result"]["structuredContent"], json!({"n": 1}));
}
