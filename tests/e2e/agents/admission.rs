//! Runs under the embedder's scripted decider.

use std::fs;

use arbora_tests::*;

use super::rig::*;
use crate::governed::*;

fn questions(rig: &Rig) -> Value {
    let log = fs::read_to_string(rig.host.path("questions")).unwrap_or_default();
    log.lines().map(|line| line.parse::<Value>().unwrap()).collect()
}

/// Has the decider allow `tools`, and gives the configuration that goes with them.
fn decide(rig: &Rig, tools: &Value) -> Value {
    let config = json!({
        "context_policy": "drop_oldest", "summarize_threshold_tokens": null, "input_tokens": 4000,
        "tool_result_tokens": 100, "max_steps": 2, "max_tokens": 5000, "max_seconds": 600,
    });
    rig.host.write("decider", &json!([config, tools]).to_string());
    config
}

#[tokio::test]
async fn each_run_is_one_question_and_its_priority_is_its_callers_kind() {
    let rig = Rig::embedded("context_tokens = 9000").await;
    let mut expected = Vec::new();
    for (kind, priority) in [("human", "interactive"), ("agent", "standard"), ("service", "background")] {
        let client = rig.client(kind, &["--kind", kind]).await;
        let wishes = json!({"priority": "urgent", "task_class": "other", "model_profile_ref": "other"});
        for _ in 0..2 {
            rig.script([acts("lab/read", json!({}))]);
            let task = client.send(with(go(), "metadata", wishes.clone())).await;
            expected.push(json!({
                "task_id": task.is("completed").id(), "tenant": "local", "principal": kind, "task_class": "fleet",
                "model_profile_ref": "default", "context_budget_tokens": 9000, "priority": priority,
            }));
        }
    }
    rig.alice.send(call_message("lab/read", json!({}))).await.is("completed");
    assert_eq!(questions(&rig), json!(expected));
}

#[tokio::test]
async fn the_answer_and_not_the_declaration_is_enforced_and_shown() {
    let rig = Rig::embedded("").await;
    for (tools, functions, calls) in [
        (
            json!({"tools": ["lab/large"]}),
            &["lab__large"][..],
            Completion::new().call("lab__write", json!({})).call("lab__large", json!({"bytes": 1000})),
        ),
        (
            json!({"discover": ["lab/l*"]}),
            &["find", "act"],
            acts("lab/write", json!({})).act("lab/large", json!({"bytes": 1000})),
        ),
    ] {
        let config = decide(&rig, &tools);
        rig.script([calls, acts("lab/large", json!({"bytes": 1}))]);
        let task = rig.alice.send(go()).await;

        assert_eq!(error(&task)["details"]["limit"], "max_steps");
        let (prompt, results) = (rig.prompt(), rig.prompt().results());
        assert_eq!(
            (&*prompt.functions(), code(&results[0]), results[1].len()),
            (functions, "UNKNOWN_TOOL", 300)
        );
        let shown = rig.op("runs.current_plan", json!({"task_id": task.id()})).await;
        let shown = json!([
            shown["harness_config"],
            shown["allowed_tool_subset"],
            shown["provenance"],
            shown["priority"]
        ]);
        assert_eq!(shown, json!([config, tools, "record-7", "standard"]));
    }
    assert_eq!(rig.lab.journal().effects(), ["large"; 2]);
}

#[tokio::test]
async fn a_run_that_resumes_or_is_replayed_keeps_its_answer_and_asks_nothing() {
    let mut rig = Rig::embedded("").await;
    decide(&rig, &json!({"discover": ["lab/destroy"]}));
    rig.script([
        acts("lab/destroy", json!({})).act("lab/write", json!({})),
        Completion::new().hold(&Gate::default()),
    ]);
    let alice = rig.alice.clone();
    let run = async || keyed(alice.caller.prepare("agents.run", json!({"message": "Go."})), "k").await;
    let task = alice.get(run().await.result()["task_id"].as_str().unwrap()).await;

    decide(&rig, &json!({"discover": ["*"]}));
    approve(&rig.host, plan(&task)).await;
    rig.model.wait_for(2).await;
    rig.crash().await;
    assert_eq!(run().await.result()["state"], "completed");
    assert_eq!(codes(&rig.prompt().results()), ["{}", "UNKNOWN_TOOL"]);
    assert_eq!(column(&questions(&rig), "task_id"), [task.id()]);
    assert_eq!(rig.lab.journal().effects(), ["destroy"]);
}

#[tokio::test]
async fn anything_but_a_whole_fresh_answer_refuses_with_its_reason_and_provenance() {
    let rig = Rig::embedded("").await;
    // There is an earlier answer to fall back on.
    rig.alice.send(go()).await.is("completed");
    let cases = [
        ("abstain", "HARNESS_CONFIG_ABSTAINED", "record-7, default roomy"),
        ("down", "HARNESS_CONFIG_UNAVAILABLE", "UNAVAILABLE"),
        ("stale", "HARNESS_CONFIG_UNAVAILABLE", "record-7"),
        ("replayed", "HARNESS_CONFIG_UNAVAILABLE", "record-7"),
        ("no-config", "HARNESS_CONFIG_UNAVAILABLE", "record-7"),
        ("no-threshold", "HARNESS_CONFIG_UNAVAILABLE", "record-7"),
        ("no-tools", "EG_ASSEMBLE_UNAVAILABLE", "record-7"),
    ];
    for (order, reason, record) in cases {
        rig.host.write("decider", order);
        let expected = json!(["ADMISSION_REFUSED", reason, format!("Decider.HarnessConfig {record}")]);
        let (a2a, rest) = (
            rig.refusal(&rig.alice, go()).await,
            rig.alice.caller.op("agents.run", json!({"message": "Go."})).await,
        );
        let (info, error) = (&a2a.info()["metadata"], rest.refusal());
        assert_eq!(json!([a2a.reason(), info["reason"], info["provenance"]]), expected, "{order}");
        assert_eq!(
            json!([error["code"], error["details"]["reason"], error["details"]["provenance"]]),
            expected
        );
    }
    assert_eq!(column(&questions(&rig), "task_id").len(), 1 + 2 * cases.len());
    assert_eq!((rig.asked(), &rig.alice.list(json!({})).await["totalSize"]), (1, &json!(1)));
}

#[tokio::test]
async fn a_missing_budget_refuses_before_the_decider_is_asked() {
    let rig = Rig::embedded("").await;
    for budget in [json!(0), json!(-5), json!(0.5), json!(null), json!("many")] {
        let message = with(go(), "metadata", json!({"arboraContextBudgetTokens": budget}));
        let answer = rig.refusal(&rig.alice, message).await;
        let info = &answer.info()["metadata"];
        assert_eq!(
            [&info["reason"], &info["provenance"]],
            ["CONTEXT_BUDGET_MISSING", "admission"],
            "{budget}"
        );
    }
    let answer =
        rig.alice.caller.op("agents.run", json!({"message": "Go.", "context_budget_tokens": 0})).await;
    assert_eq!(detail(answer.refusal(), "ADMISSION_REFUSED", "reason"), "CONTEXT_BUDGET_MISSING");
    assert_eq!(questions(&rig), json!([]));
}

#[tokio::test]
async fn an_answer_that_names_a_tool_which_cannot_be_offered_is_refused_and_not_trimmed() {
    let rig = Rig::embedded("").await;
    decide(&rig, &json!({"tools": ["lab/read", "lab/absent"]}));
    assert_eq!(rig.refusal(&rig.alice, go()).await.info()["metadata"]["reason"], "EG_ASSEMBLE_UNAVAILABLE");
}
