//! What `[approvals]` changes.

use arbora_tests::*;

use super::person::*;
use crate::agents::rig::*;
use crate::governed::*;

#[tokio::test]
async fn a_named_approver_signs_for_others_while_named() {
    let rig = Rig::new("[approvals]\napprovers = ['bob', 'acme/eve']").await;
    let host = &rig.host;
    let (ada, bob, eve) =
        tokio::join!(Person::new(host, "ada"), Person::new(host, "bob"), Person::new(host, "eve"));
    let (first, second) = (ada.waiting().await, ada.waiting().await);
    assert_eq!(ending(&eve.confirm(eve.approval(&first)).await), "NOT_FOUND");
    assert_eq!(ending(&bob.confirm(bob.approval(&first)).await), "admit");
    ada.client.wait_for(first.id(), "completed").await;

    rig.reload("[approvals]\napprovers = ['eve']").await;
    assert_eq!(ending(&bob.confirm(bob.approval(&second)).await), "NOT_FOUND");
    assert_eq!(ending(&eve.confirm(eve.approval(&second)).await), "APPROVER_NOT_BOUND");
    assert_eq!(rig.lab.journal().effects(), ["destroy"]);
}

#[tokio::test]
async fn require_signature_refuses_a_token_alone() {
    let rig = Rig::new("[approvals]\nrequire_signature = true").await;
    let ada = Person::new(&rig.host, "ada").await;
    let tasks = [ada.waiting().await, ada.waiting().await];
    for always in [false, true] {
        let params = json!({"plan_ref": plan(&tasks[0]), "always": always});
        assert_eq!(ending(&ada.client.caller.op("plans.approve", params).await.body), "SIGNATURE_REQUIRED");
    }
    assert_eq!(rig.ran(), json!([]));

    assert_eq!(ending(&ada.confirm(ada.approval(&tasks[0])).await), "admit");
    approve(&rig.host, plan(&tasks[1])).await;
    for task in tasks {
        ada.client.wait_for(task.id(), "completed").await;
    }
}

#[tokio::test]
async fn a_call_and_a_run_end_cleanly_when_their_wait_expires() {
    let rig = Rig::new("[approvals]\nlifetime = '1s'").await;
    let ada = Person::new(&rig.host, "ada").await;
    rig.script([acts("lab/destroy", json!({}))]);
    for task in [ada.waiting().await, ada.client.send(go()).await] {
        assert_eq!(error(&ada.client.wait_for(task.id(), "failed").await)["code"], "PLAN_EXPIRED");
        assert_eq!(ending(&ada.confirm(ada.approval(&task)).await), "PLAN_EXPIRED");
    }
    assert_eq!((rig.ran(), rig.asked()), (json!([]), 1));
    assert_eq!(owner(&rig.host, &["approvals"]).await["total"], 0);
}
