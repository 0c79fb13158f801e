//! Recorded sequences of calls.

use arbora_tests::*;

use super::{named, reference, seen, verifier};
use crate::agents::rig::*;
use crate::governed::*;
use crate::signed::person::*;

const THRESHOLDS: &str = "[approvals]\nprogram_passes = 2\nprogram_failures = 2\n";

/// Alice compiles, Vera and Vic verify, and Ada admits.
struct Shop {
    rig: Rig,
    ada: Person,
    verifiers: [Caller; 2],
}

impl Shop {
    async fn new() -> Self {
        let rig = Rig::embedded(THRESHOLDS).await;
        let (ada, vera, vic) = tokio::join!(
            Person::new(&rig.host, "ada"),
            verifier(&rig.host, "vera"),
            verifier(&rig.host, "vic")
        );
        Self { rig, ada, verifiers: [vera, vic] }
    }

    /// The item, as its approver sees it.
    async fn record(&self, source: Value) -> Value {
        let item = self.rig.op("programs.record", with(source, "name", "chores")).await;
        self.ada.client.caller.op("held.get", named(&item)).await.result().clone()
    }

    async fn admit(&self, item: &Value) -> Value {
        for verifier in &self.verifiers {
            verifier.op("held.verify", with(seen(item), "passed", true)).await.result();
        }
        self.ada.confirm(self.ada.admission(item)).await
    }

    async fn admitted(&self, tools: &[&str]) -> Value {
        let item = self.record(calls(tools)).await;
        assert_eq!(ending(&self.admit(&item).await), "admitted");
        item
    }

    async fn run(&self, item: &Value) -> Value {
        self.rig.alice.caller.op("programs.run", named(item)).await.body
    }

    /// The task of a run that waits for a person.
    async fn waiting(&self, item: &Value) -> Task {
        self.rig.alice.get(self.run(item).await["result"]["task_id"].as_str().unwrap()).await
    }
}

fn calls(tools: &[&str]) -> Value {
    let call = |tool| json!({"op": format!("lab/{tool}"), "params": {"text": SECRET}});
    json!({"calls": tools.iter().map(call).collect::<Value>()})
}

#[tokio::test]
async fn a_finished_run_becomes_a_program_that_is_admitted_once_and_runs_again() {
    let shop = Shop::new().await;
    let (rig, ada, params) = (&shop.rig, &shop.ada, json!({"text": SECRET}));
    let search = Completion::new().call("find", json!({"intent": "write"}));
    rig.script([search, acts("no.such", json!({})).act("lab/write", params.clone())]);
    let task = rig.alice.send(go()).await;
    let item = shop.record(json!({"task_id": task.is("completed").id()})).await;
    assert_eq!(item["content"]["calls"], calls(&["write"])["calls"]);
    assert_eq!(ending(&shop.run(&item).await), "HELD");

    let answer = shop.admit(&item).await;
    assert_eq!(ending(&answer), "admitted");
    assert_eq!(ending(&ada.confirm(ada.admission(&item)).await), "PLAN_STALE");
    let asked = rig.asked();
    for _ in 0..2 {
        assert_eq!(shop.run(&item).await["result"]["state"], "completed");
    }
    assert_eq!(
        (rig.ran(), rig.asked(), verdicts(&rig.host).len()),
        (json!([params, params, params]), asked, 1)
    );

    let records = rulings(&rig.host, &item["item_ref"]).await;
    assert_eq!(reasons(&records), ["approved", "PLAN_STALE"]);
    for name in ["verdict_ref", "verification_ref", "approval_ref"] {
        assert_eq!(records[0]["evidence"][name], answer["result"][name].as_str().unwrap(), "{name}");
    }
    assert_eq!(records[0]["evidence"]["item_kind"], "stored_run_program");
}

#[tokio::test]
async fn each_named_refusal_leaves_a_program_held_and_unrunnable() {
    let shop = Shop::new().await;
    let (rig, ada, [vera, vic]) = (&shop.rig, &shop.ada, &shop.verifiers);
    let (compiler, passes) = (&verifier(&rig.host, "alice").await, [(vera, true), (vic, true)]);
    let digest = json!("0".repeat(64));
    for (findings, order, change, config, reason) in [
        (&passes[..], "admit", Some(("itemKind", json!("run_output_proposal"))), THRESHOLDS, "ITEM_UNKNOWN"),
        (&passes, "admit", Some(("contentDigest", digest)), THRESHOLDS, "DIGEST_MISMATCH"),
        (&[(compiler, true), (compiler, true)], "admit", None, THRESHOLDS, "VERIFIER_NOT_INDEPENDENT"),
        (&[], "admit", None, THRESHOLDS, "PASSES_INSUFFICIENT"),
        (&[(compiler, true), (vera, true), (vic, false)], "admit", None, THRESHOLDS, "PASSES_INSUFFICIENT"),
        (&[(vera, false), (vic, false), passes[0], passes[1]], "admit", None, THRESHOLDS, "RETIRED"),
        (&passes, "admit", None, "", "POLICY_EVIDENCE_MISSING"),
        (&[passes[0], passes[1], (vic, false)], "admit", None, THRESHOLDS, "PASSES_INSUFFICIENT"),
        (&passes, "abstain", None, THRESHOLDS, "ABSTAINED"),
        (&passes, "down", None, THRESHOLDS, "ENGINE_UNAVAILABLE"),
    ] {
        rig.reload(config).await;
        rig.host.write("verdict", order);
        let item = shop.record(calls(&["write"])).await;
        for (verifier, passed) in findings {
            verifier.op("held.verify", with(seen(&item), "passed", *passed)).await.result();
        }
        let params =
            change.into_iter().fold(ada.admission(&item), |params, (name, value)| with(params, name, value));
        assert_eq!(ending(&ada.confirm(params).await), reason);
        assert_eq!(ending(&shop.run(&item).await), "HELD", "{reason}");
        let records = rulings(&rig.host, &item["item_ref"]).await;
        assert_eq!(reasons(&records), [reason]);
        assert_eq!(records[0]["evidence"]["content_digest"], item["content_digest"]);
    }
    assert_eq!(rig.ran(), json!([]));
}

#[tokio::test]
async fn a_crash_in_a_program_repeats_no_write() {
    let mut shop = Shop::new().await;
    let item = shop.admitted(&["write", "read", "set"]).await;
    let rig = &mut shop.rig;
    rig.lab.hold("read");
    let started = rig.op("programs.run", with(named(&item), "wait", false)).await;
    rig.lab.wait_for(2, "effect").await;
    rig.crash().await;
    rig.lab.release();
    let task = rig.alice.wait_for(started["task_id"].as_str().unwrap(), "completed").await;
    assert_eq!(column(&task["artifacts"], "artifactId"), ["call-1", "call-2", "call-3"]);
    assert_eq!(rig.lab.journal().effects(), ["write", "read", "read", "set"]);
}

#[tokio::test]
async fn a_destructive_step_waits_each_time_and_a_denial_ends_the_program() {
    let shop = Shop::new().await;
    let (rig, item) = (&shop.rig, shop.admitted(&["write", "destroy", "set"]).await);
    let task = shop.waiting(&item).await;
    assert_eq!(rig.lab.journal().effects(), ["write"]);
    assert_eq!(ending(&shop.ada.confirm(shop.ada.approval(&task)).await), "admit");
    rig.alice.wait_for(task.id(), "completed").await;

    let task = shop.waiting(&item).await;
    owner(&rig.host, &["deny", plan(&task)]).await;
    assert_eq!(error(&rig.alice.wait_for(task.id(), "failed").await)["code"], "POLICY_DENIED");
    assert_eq!(rig.lab.journal().effects(), ["write", "destroy", "set", "write"]);
}

#[tokio::test]
async fn a_program_stops_for_good_once_retired_denied_or_without_its_key() {
    let shop = Shop::new().await;
    let (rig, ada) = (&shop.rig, &shop.ada);
    for (reason, state) in [("RETIRED", "retired"), ("DENIED", "denied"), ("KEY_REVOKED", "void")] {
        let item = shop.admitted(&["destroy"]).await;
        let task = shop.waiting(&item).await;
        match state {
            "retired" => {
                rig.op("programs.retire", named(&item)).await;
                assert_eq!(ending(&rig.host.cli(&["deny", reference(&item), "--json"]).await.json()), reason);
            }
            "denied" => _ = owner(&rig.host, &["deny", reference(&item)]).await,
            _ => {
                ada.revoke(&rig.host).await;
                ada.register(&rig.host, &[]).await;
            }
        }
        assert_eq!(ada.confirm(ada.admission(&item)).await["ok"], false);
        assert_eq!(ending(&shop.run(&item).await), reason);
        approve(&rig.host, plan(&task)).await;
        assert_eq!(error(&rig.alice.wait_for(task.id(), "failed").await)["details"]["reason"], reason);
        assert!(column(&rig.op("programs.list", json!({})).await["programs"], "state").contains(&state));
    }
    assert_eq!(rig.ran(), json!([]));
}

#[tokio::test]
async fn failures_retire_a_program_that_was_admitted() {
    let shop = Shop::new().await;
    let item = shop.admitted(&["write"]).await;
    for verifier in &shop.verifiers {
        assert_eq!(shop.run(&item).await["result"]["state"], "completed");
        verifier.op("held.verify", with(seen(&item), "passed", false)).await.result();
    }
    assert_eq!(ending(&shop.run(&item).await), "RETIRED");
    assert_eq!(shop.rig.lab.journal().effects(), ["write"; 2]);
}

#[tokio::test]
async fn another_principal_sees_nothing_of_a_program() {
    let shop = Shop::new().await;
    let (rig, item) = (&shop.rig, shop.admitted(&["write"]).await);
    let source = json!({"name": "copy", "task_id": rig.alice.send(go()).await.id()});
    for (name, flags) in [("bob", &[][..]), ("alice", &["--tenant", "acme"])] {
        let other = rig.host.caller_with(name, flags).await;
        assert_eq!(other.op("programs.list", json!({})).await.result()["programs"], json!([]));
        for op in ["programs.run", "programs.retire"] {
            assert_eq!(ending(&other.op(op, named(&item)).await.body), "ITEM_UNKNOWN");
        }
        refused(&other.op("programs.record", source.clone()).await, 404, "NOT_FOUND");
    }
    assert_eq!(rig.ran(), json!([]));
    assert_eq!(column(&rig.op("programs.list", json!({})).await["programs"], "state"), ["admitted"]);
}

#[tokio::test]
async fn only_a_finished_run_or_a_bounded_list_of_calls_is_recorded() {
    let rig = Rig::new("").await;
    rig.script([acts("lab/destroy", json!({}))]);
    let (waiting, idle) = (rig.alice.send(go()).await, rig.alice.send(go()).await);
    for source in [
        json!({}),
        calls(&[]),
        calls(&["write"; 257]),
        with(calls(&["write"]), "task_id", idle.id()),
        json!({"task_id": waiting.id()}),
        json!({"task_id": idle.id()}),
    ] {
        refused(
            &rig.alice.caller.op("programs.record", with(source, "name", "chores")).await,
            400,
            "INVALID_ARGUMENT",
        );
    }
    assert_eq!(rig.op("programs.list", json!({})).await["programs"], json!([]));
}
