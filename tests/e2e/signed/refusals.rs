//! Confirmations that must cause nothing.

use arbora_tests::*;

use super::person::*;
use crate::agents::rig::*;
use crate::governed::*;

#[tokio::test]
async fn a_wrong_confirmation_is_refused_alike_on_a2a_and_rest_with_one_record() {
    let rig = Rig::new("").await;
    let (ada, eve) = (Person::new(&rig.host, "ada").await, Person::new(&rig.host, "eve").await);
    let [mut agent, mut unscoped] = [ada.clone(), ada.clone()];
    agent.client = rig.client("ada", &["--scope", SCOPES]).await;
    unscoped.client = rig.client("ada", &["--kind", "human"]).await;
    let (task, twin) = (ada.waiting().await, ada.waiting().await);
    let other = ada.client.send(call_message("lab/destroy", json!({"all": true}))).await;
    let (good, signed) = (ada.approval(&task), bytes(&pending(&task)["binding"]));
    let altered = String::from_utf8(signed.clone()).unwrap().replace("lab/destroy", "lab/read");
    let changed = |name: &str, value: Value| with(good.clone(), name, value);
    let signature = |text: String| changed("signature", text.into());
    let mut kindless = good.clone();
    kindless.as_object_mut().unwrap().shift_remove("confirmation_kind");
    let item = format!("arbora_item:{}", "0".repeat(32));

    let (mut expected, invalid, mismatch) = (Vec::new(), "SIGNATURE_INVALID", "PLAN_MISMATCH");
    for (what, by, params, reason) in [
        (
            "another call's signature",
            &ada,
            changed("signature", ada.approval(&other)["signature"].take()),
            invalid,
        ),
        (
            "an equal call's signature",
            &ada,
            changed("signature", ada.approval(&twin)["signature"].take()),
            invalid,
        ),
        ("an altered binding", &ada, signature(ada.sign(altered.as_bytes())), invalid),
        (
            "the host's attestation",
            &ada,
            changed("signature", pending(&task)["attestation"].clone()),
            invalid,
        ),
        ("no signature", &ada, signature(String::new()), invalid),
        ("another person's key", &ada, eve.approval(&task), invalid),
        ("another digest", &ada, changed("paramsDigest", pending(&other)["params_digest"].clone()), mismatch),
        ("another task", &ada, changed("taskId", twin.id().into()), mismatch),
        ("no task", &ada, changed("taskId", Value::Null), mismatch),
        (
            "another pending call",
            &ada,
            changed("pendingCallId", pending(&twin)["pending_call_id"].clone()),
            mismatch,
        ),
        ("another person", &eve, eve.approval(&task), "NOT_FOUND"),
        ("another person, with her signature", &eve, good.clone(), "NOT_FOUND"),
        ("an agent's token", &agent, good.clone(), "PRINCIPAL_NOT_ALLOWED"),
        ("no scope", &unscoped, good.clone(), "SCOPE_REQUIRED"),
        (
            "a key in the request",
            &ada,
            with(eve.approval(&task), "publicKey", eve.public_key()),
            "INVALID_ARGUMENT",
        ),
        ("params in the request", &ada, changed("params", json!({"all": true})), "INVALID_ARGUMENT"),
        ("no kind", &ada, kindless, "INVALID_ARGUMENT"),
        ("an unknown kind", &ada, changed("confirmation_kind", "elevation".into()), "INVALID_ARGUMENT"),
        ("the other kind", &ada, changed("confirmation_kind", "held_item".into()), "INVALID_ARGUMENT"),
        ("mixed kinds", &ada, changed("itemRef", item.into()), "INVALID_ARGUMENT"),
    ] {
        assert_eq!(ending(&by.confirm(params.clone()).await), reason, "{what}");
        assert_eq!(ending(&by.confirm_on_rest(params).await), reason, "{what}, on REST");
        expected.extend([reason; 2]);
    }
    for era in Era::BOTH {
        let reply =
            ada.client.caller.mcp(era).await.verb("manage", "plans.confirm", snake_case(good.clone())).await;
        assert_eq!(reply.refusal()["code"], "SURFACE_NOT_ALLOWED");
        expected.push("SURFACE_NOT_ALLOWED");
    }
    let records = rulings(&rig.host, &pending(&task)["plan_ref"]).await;
    let mut recorded = reasons(&records);
    recorded.sort_unstable();
    expected.sort_unstable();
    assert_eq!(recorded, expected);
    assert_eq!(pending(&ada.client.get(task.id()).await), pending(&task));
    assert_eq!(rig.ran(), json!([]));

    assert_eq!(ending(&ada.confirm_on_rest(good).await), "admit");
    ada.client.wait_for(task.id(), "completed").await;
    assert_eq!(rig.ran(), json!([{"password": SECRET}]));
}

#[tokio::test]
async fn an_unregistered_revoked_or_expired_key_approves_nothing() {
    let rig = Rig::new("").await;
    let ada = Person::unregistered(&rig.host, "ada").await;
    let task = ada.waiting().await;
    let refused = async || assert_eq!(ending(&ada.confirm(ada.approval(&task)).await), "KEY_NOT_REGISTERED");
    refused().await;
    ada.register(&rig.host, &[]).await;
    ada.revoke(&rig.host).await;
    refused().await;
    ada.register(&rig.host, &["--ttl", "1s"]).await;
    let is_gone = async || (owner(&rig.host, &["keys", "list"]).await["keys"] == json!([])).then_some(());
    eventually("the key to expire", is_gone).await;
    refused().await;
    assert_eq!((pending(&ada.client.get(task.id()).await), rig.ran()), (pending(&task), json!([])));
}

#[tokio::test]
async fn a_denied_or_canceled_call_cannot_be_confirmed() {
    let rig = Rig::new("").await;
    let ada = Person::new(&rig.host, "ada").await;
    let (denied, canceled) = (ada.waiting().await, ada.waiting().await);
    owner(&rig.host, &["deny", plan(&denied)]).await;
    ada.client.cancel(canceled.id()).await;
    for (task, reason, state) in [(denied, "denied", "failed"), (canceled, "NOT_FOUND", "canceled")] {
        assert_eq!(ending(&ada.confirm(ada.approval(&task)).await), reason);
        ada.client.wait_for(task.id(), state).await;
    }
    assert_eq!(rig.ran(), json!([]));
}

#[tokio::test]
async fn an_unused_approval_ends_with_a_denial_or_with_its_key() {
    let (lab, host, alice) = setup().await;
    let ada = Person::new(&host, "ada").await;
    let approved = async || {
        let plan = step_up(&alice, "lab/destroy", json!({})).await;
        let shown = ada.client.caller.op("plans.get", json!({"plan_ref": plan})).await;
        let signature = ada.sign(&bytes(&shown.result()["binding"]));
        let params = json!({"confirmation_kind": "tool_action", "planRef": plan, "signature": signature});
        assert_eq!(ending(&ada.confirm(params.clone()).await), "admit");
        (plan, params)
    };
    let used = async |plan: &str| planned(alice.prepare_tool("lab/destroy", json!({})), plan).await;

    let (plan, _) = approved().await;
    owner(&host, &["deny", &plan]).await;
    refused(&used(&plan).await, 403, "POLICY_DENIED");

    let (plan, params) = approved().await;
    // Approving again does not put an unsigned grant in the place of the signed one.
    approve(&host, &plan).await;
    ada.revoke(&host).await;
    ada.register(&host, &[]).await;
    refused(&used(&plan).await, 409, "PLAN_STALE");
    assert_eq!(ending(&ada.confirm(params).await), "PLAN_STALE");
    assert_ne!(step_up(&alice, "lab/destroy", json!({})).await, plan);
    assert!(lab.journal().effects().is_empty());
}

#[tokio::test]
async fn a_task_asks_again_if_the_key_goes_between_approval_and_use() {
    let rig = Rig::embedded("").await;
    let ada = Person::new(&rig.host, "ada").await;
    let task = ada.waiting().await;
    rig.host.write("store-down", "task");
    assert_eq!(ending(&ada.confirm(ada.approval(&task)).await), "admit");
    ada.revoke(&rig.host).await;
    lift(&rig.host, "store-down");

    let again = eventually("a new plan", async || {
        Some(ada.client.wait_for(task.id(), "input-required").await).filter(|now| plan(now) != plan(&task))
    })
    .await;
    ada.register(&rig.host, &[]).await;
    let replayed = with(ada.approval(&task), "planRef", plan(&again));
    assert_eq!(ending(&ada.confirm(replayed).await), "SIGNATURE_INVALID");
    assert_eq!(rig.ran(), json!([]));
}
