//! `agents.run`, and what can be read of runs.

use arbora_tests::*;

use super::rig::*;
use crate::governed::*;

/// The result of `agents.run` with a key, as alice or as the owner.
async fn run_on(rig: &Rig, surface: &str, params: &Value) -> Value {
    let alice = &rig.alice.caller;
    match surface {
        "rest" => keyed(alice.prepare("agents.run", params.clone()), surface).await.result().clone(),
        "cli" => {
            owner(&rig.host, &["call", "agents.run", &params.to_string(), "--idempotency-key", surface]).await
        }
        _ => {
            let era = if surface == "legacy" { Era::Legacy } else { Era::Modern };
            let call = json!({"op": "agents.run", "params": params, "idempotency_key": surface});
            alice.mcp(era).await.tool("act", call).await.data()["result"].clone()
        }
    }
}

#[tokio::test]
async fn a_key_runs_once_on_each_surface_and_across_a_crash() {
    let (mut rig, params, mut answers) = (Rig::new("").await, json!({"message": "Go."}), Vec::new());
    for surface in ["rest", "cli", "legacy", "modern"] {
        rig.script([acts("lab/write", json!({})), says(surface)]);
        let answer = run_on(&rig, surface, &params).await;
        assert_eq!([&answer["state"], &answer["text"]], ["completed", surface]);
        assert_eq!(run_on(&rig, surface, &params).await, answer);
        answers.push((surface, answer));
    }
    rig.crash().await;
    for (surface, answer) in &answers {
        assert_eq!(run_on(&rig, surface, &params).await, *answer);
    }
    let other = rig.alice.caller.prepare("agents.run", json!({"message": "Stop."}));
    refused(&keyed(other, "rest").await, 409, "IDEMPOTENCY_CONFLICT");
    assert_eq!((rig.asked(), rig.lab.journal().effects().len()), (8, 4));
    assert_eq!(rig.alice.get(answers[0].1["task_id"].as_str().unwrap()).await.text(), "rest");
}

#[tokio::test]
async fn a_caller_that_lost_its_host_gets_the_same_run_by_its_key() {
    let (mut rig, params) = (Rig::new("").await, json!({"message": "Go."}));
    rig.script([acts("lab/write", json!({})), Completion::new().hold(&Gate::default())]);
    let request = rig.alice.caller.prepare("agents.run", params.clone()).header("idempotency-key", "rest");
    let (lost, ()) = tokio::join!(Envelope::try_fetch(request), async {
        rig.model.wait_for(2).await;
        rig.crash().await;
    });
    assert!(lost.is_err());

    assert_eq!(run_on(&rig, "rest", &params).await["text"], "Done.");
    assert_eq!(rig.alice.list(json!({})).await["totalSize"], 1);
    assert_eq!(rig.lab.journal().effects(), ["write"]);
}

#[tokio::test]
async fn a_run_takes_an_agent_a_context_and_a_profile_and_need_not_be_waited_for() {
    let rig =
        Rig::new("[models.big]\nurl = 'URL'\nmodel = 'big-1'\n[agents.poet]\nmodels = ['default', 'big']")
            .await;
    let gate = Gate::default();
    rig.script([says("Roses").hold(&gate)]);
    let first = rig.op("agents.run", json!({"message": "One.", "agent": "poet", "wait": false})).await;
    assert_eq!(first["state"], "submitted");
    gate.open();
    rig.alice.wait_for(first["task_id"].as_str().unwrap(), "completed").await;

    let context = &first["context_id"];
    rig.op(
        "agents.run",
        json!({"message": "Two.", "agent": "poet", "context_id": context, "model_profile": "big"}),
    )
    .await;
    assert_eq!(rig.prompt().texts("user"), ["One.", "Two."]);
    assert_eq!(rig.prompt().body["model"], "big-1");

    let reader = rig.host.caller_with("reader", &["--scope", "kg:read"]).await;
    refused(&reader.op("agents.run", json!({"message": "Go."})).await, 403, "SCOPE_REQUIRED");
    for params in [
        json!({"message": " "}),
        json!({"message": "Go.", "agent": "unknown"}),
        json!({"message": "Go.", "priority": "interactive"}),
    ] {
        refused(&rig.alice.caller.op("agents.run", params).await, 400, "INVALID_ARGUMENT");
    }
    assert_eq!(rig.asked(), 2);
}

#[tokio::test]
async fn a_run_that_fails_or_waits_says_why_and_not_what_its_model_last_said() {
    let rig = Rig::new("").await;
    for (script, state, said) in [
        (vec![says("On it.").act("lab/destroy", json!({}))], "input-required", "arbora approve"),
        (
            vec![says("On it.").act("lab/read", json!({})), Completion::error(400, "too odd")],
            "failed",
            "too odd",
        ),
    ] {
        rig.script(script);
        let answer = rig.op("agents.run", json!({"message": "Go."})).await;
        assert!(answer["state"] == state && answer["text"].as_str().unwrap().contains(said), "{answer}");
    }
}

#[tokio::test]
async fn a_run_can_be_read_by_its_caller_alone() {
    let rig = Rig::new("").await;
    rig.script([
        acts("lab/write", json!({})).act("lab/none", json!({})).usage(100, 7),
        says("So.").usage(200, 3),
    ]);
    let task = rig.alice.send(go()).await;
    let id = json!({"task_id": task.id()});

    let mut overview = rig.op("runs.get", id.clone()).await;
    assert!(overview["worked_ms"].take().is_u64());
    let expected = json!({
        "task_id": task.id(), "context_id": task.context(), "agent": "fleet", "model_profile": "default",
        "state": "completed", "steps": 2, "usage": {"input_tokens": 300, "output_tokens": 10}, "worked_ms": null,
    });
    assert_eq!(overview, expected);

    let graph = rig.op("runs.execution_graph", id.clone()).await;
    assert_eq!(column(&graph["nodes"], "kind"), ["message", "model", "call", "call", "answer"]);
    assert_eq!([&graph["nodes"][2]["ok"], &graph["nodes"][3]["ok"]], [true, false]);
    let edges = json!([["message", "1"], ["1", "1.1"], ["1", "1.2"], ["1.1", "answer"], ["1.2", "answer"]]);
    assert_eq!(graph["edges"], edges);

    let streamed = rig.alice.resume(task.id(), 2).await.finish().await;
    let page = rig.op("runs.events", json!({"task_id": task.id(), "after": 2})).await;
    let cursors = page["events"].as_array().unwrap().iter().map(|event| event["cursor"].as_u64());
    assert!(cursors.eq(streamed.iter().map(|event| event.id)) && page.to_string().contains("So."), "{page}");

    let admitted = rig.op("runs.current_plan", id.clone()).await;
    assert_eq!(
        json!([admitted["allowed_tool_subset"], admitted["next_calls"]]),
        json!([{"discover": ["*"]}, []])
    );

    let (bob, namesake) =
        tokio::join!(rig.host.caller("bob"), rig.host.caller_with("alice", &["--tenant", "other"]));
    for op in ["runs.get", "runs.events", "runs.execution_graph", "runs.current_plan"] {
        refused(&bob.op(op, id.clone()).await, 404, "NOT_FOUND");
        refused(&namesake.op(op, id.clone()).await, 404, "NOT_FOUND");
    }
    let call = rig.alice.send(call_message("ops.ping", json!({}))).await;
    refused(&rig.alice.caller.op("runs.get", json!({"task_id": call.id()})).await, 404, "NOT_FOUND");
}

#[tokio::test]
async fn usage_is_counted_by_caller_and_outlasts_a_crash() {
    let mut rig = Rig::new("").await;
    let bob = rig.client("bob", &["--scope", "kg:read,kg:write,usage:read"]).await;
    rig.script([
        says("A").usage(1000, 100),
        acts("ops.ping", json!({})).usage(20, 2),
        says("B").usage(30, 3),
    ]);
    rig.alice.send(go()).await;
    bob.send(go()).await;
    rig.crash().await;

    let totals =
        |report: &Value| json!([report["requests"], report["input_tokens"], report["output_tokens"]]);
    let own = bob.caller.op("usage.read", json!({})).await.result().clone();
    assert_eq!((totals(&own), &own["rows"][0]["profile"]), (json!([2, 50, 5]), &json!("default")));
    assert!(!own.to_string().contains("alice"), "{own}");
    assert_eq!(totals(&owner(&rig.host, &["call", "usage.read"]).await), json!([3, 1050, 105]));
    refused(&rig.alice.caller.op("usage.read", json!({})).await, 403, "SCOPE_REQUIRED");
    refused(&bob.caller.op("usage.read", json!({"days": 0})).await, 400, "INVALID_ARGUMENT");
}

#[tokio::test]
async fn doctor_checks_that_tasks_are_kept() {
    let report = owner(&Host::start("").await, &["doctor"]).await;
    let check = report["checks"].as_array().unwrap().iter().find(|check| check["about"] == "a2a_persistence");
    assert_eq!(check.unwrap()["status"], "ok");
}
