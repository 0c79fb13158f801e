//! From a pending call, through a signature, to one effect.

use arbora_tests::*;
use ed25519_dalek::{Signature, VerifyingKey};
use futures_util::future::join_all;

use super::person::*;
use crate::agents::rig::*;

#[tokio::test]
async fn a_signature_lets_a_call_and_a_run_go_on_across_a_crash() {
    let mut rig = Rig::new("").await;
    let (ada, params) = (Person::new(&rig.host, "ada").await, json!({"password": SECRET}));
    rig.script([acts("lab/destroy", params.clone())]);
    let tasks = [ada.waiting().await, ada.client.send(go()).await];
    rig.crash().await;

    for (done, task) in tasks.iter().enumerate() {
        let call = pending(task);
        assert_eq!(pending(&ada.client.get(task.id()).await), call);
        assert_eq!(rig.ran(), json!(vec![&params; done]));
        let confirmed = ada.confirm(ada.approval(task)).await;
        assert_eq!(ending(&confirmed), "admit");
        ada.client.wait_for(task.id(), "completed").await;

        let records = rulings(&rig.host, &call["plan_ref"]).await;
        assert_eq!(reasons(&records), ["approved"]);
        assert_eq!([&records[0]["principal"], &records[0]["consent"]], ["ada", "signature"]);
        let evidence = &records[0]["evidence"];
        for name in ["task_id", "pending_call_id", "action_class", "params_digest"] {
            assert_eq!(evidence[name], call[name], "{name}");
        }
        assert_eq!(evidence["decision_ref"], "admit_unmarked");
        assert_eq!(evidence["approval_ref"], confirmed["result"]["approval_ref"].as_str().unwrap());
        assert_eq!(ending(&ada.confirm(ada.approval(task)).await), "NOT_FOUND");
    }
    assert_eq!((rig.ran(), rig.asked()), (json!([params, params]), 2));
}

#[tokio::test]
async fn the_binding_names_the_exact_call_and_the_published_key_attests_it() {
    let rig = Rig::new("[approvals]\napprovers = ['bob', 'acme/eve']").await;
    let task = Person::new(&rig.host, "ada").await.waiting().await;
    let (call, signed) = (pending(&task), bytes(&pending(&task)["binding"]));
    assert_eq!([&call["op"], &call["action_class"]], ["lab/destroy", "privileged_call"]);
    assert_eq!(call["params"], json!({"password": SECRET}));

    let mut binding: Value =
        serde_json::from_slice(signed.strip_prefix(b"arbora.approval.v1\0").unwrap()).unwrap();
    assert!(binding.as_object().unwrap().keys().is_sorted());
    let time = |at: &Value| at.as_str().unwrap().parse::<arbora_kernel::Timestamp>().unwrap();
    assert_eq!(
        time(&binding["expires_at"].take()).as_millisecond(),
        time(&call["expires_at"]).as_millisecond()
    );
    let expected = json!({
        "action_class": "privileged_call",
        "approvers": ["ada", "bob"],
        "confirmation_kind": "tool_action",
        "content_sha256": arbora_kernel::Digest::of(call["params"].to_string()),
        "expires_at": null,
        "grant_revision": 1,
        "op": "lab/destroy",
        "params_digest": call["params_digest"].as_str().unwrap(),
        "parent_task_ids": [],
        "pending_call_id": call["pending_call_id"].as_str().unwrap(),
        "principal": "ada",
        "reference": call["plan_ref"].as_str().unwrap(),
        "task_id": task.id(),
        "tenant": "local",
        "trust_mark_ref": null,
    });
    assert_eq!(binding, expected);

    let keys = Envelope::fetch(http().get(format!("{}/.well-known/jwks.json", rig.host.url()))).await.body;
    let key = VerifyingKey::try_from(&bytes(&keys["keys"][0]["x"])[..]).unwrap();
    let attestation = Signature::from_slice(&bytes(&call["attestation"])).unwrap();
    key.verify_strict(&[b"arbora.attestation.v1\0", &signed[..]].concat(), &attestation).unwrap();
}

#[tokio::test]
async fn a_hundred_racing_confirmations_cause_one_effect() {
    let rig = Rig::new("").await;
    let ada = Person::new(&rig.host, "ada").await;
    let task = ada.waiting().await;
    let answers =
        join_all(vec![ada.approval(&task); 100].into_iter().map(|params| ada.confirm(params))).await;
    let (won, lost): (Vec<_>, Vec<_>) = answers.iter().map(ending).partition(|it| *it == "admit");
    assert_eq!(won.len(), 1);
    assert!(lost.iter().all(|it| ["PLAN_STALE", "NOT_FOUND"].contains(it)), "{lost:?}");

    ada.client.wait_for(task.id(), "completed").await;
    assert_eq!(rig.lab.journal().effects(), ["destroy"]);
    let records = rulings(&rig.host, &pending(&task)["plan_ref"]).await;
    assert_eq!((records.len(), records.iter().filter(|it| it["event"] == "approved").count()), (100, 1));
}

#[tokio::test]
async fn a_delegated_call_is_confirmed_through_the_task_that_delegated() {
    let rig = Rig::new("[agents.helper]\ntools = ['lab/*']\ndiscover = true").await;
    let ada = Person::new(&rig.host, "ada").await;
    rig.script([
        acts("agents.run", json!({"agent": "helper", "message": "Go."})),
        acts("lab/destroy", json!({})),
    ]);
    let parent = ada.client.send(go()).await;
    assert_ne!(pending(&parent)["task_id"], parent.id());
    assert_eq!(ending(&ada.confirm(ada.approval(&parent)).await), "admit");
    ada.client.wait_for(parent.id(), "completed").await;
    assert_eq!(rig.lab.journal().effects(), ["destroy"]);
}
