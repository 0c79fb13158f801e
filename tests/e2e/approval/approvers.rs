//! Who may approve and administer, and on which surface.

use arbora_tests::*;

use crate::governed::*;

#[tokio::test]
async fn only_a_human_approver_of_the_tenant_decides_over_rest() {
    let (lab, host, alice) = setup().await;
    let reference = json!({"plan_ref": step_up(&alice, "lab/destroy", json!({})).await});
    for (flags, status, code) in [
        (&APPROVER[2..], 403, "PRINCIPAL_NOT_ALLOWED"),
        (&["--kind", "service", "--scope", "plan:approve"], 403, "PRINCIPAL_NOT_ALLOWED"),
        (&["--kind", "human", "--scope", "admin"], 403, "SCOPE_REQUIRED"),
        (&["--kind", "human", "--scope", "plan:approve", "--tenant", "acme"], 404, "NOT_FOUND"),
    ] {
        let caller = host.caller_with("alice", flags).await;
        for op in ["plans.get", "plans.approve", "plans.deny"] {
            refused(&caller.op(op, reference.clone()).await, status, code);
        }
    }
    assert_eq!(step_up(&alice, "lab/destroy", json!({})).await, reference["plan_ref"]);
    assert!(lab.journal().effects().is_empty());

    let ada = host.caller_with("ada", &APPROVER).await;
    let grant = ada.op("plans.approve", reference).await.result()["grant"].clone();
    assert_eq!([&grant["approver"], &grant["via"]], ["ada", "rest"]);
    alice.tool("lab/destroy", json!({})).await.result();
}

#[tokio::test]
async fn a_call_by_or_for_a_person_is_not_anothers_to_approve() {
    let (lab, host, _) = setup().await;
    let (ada, eve) = (host.caller_with("ada", &APPROVER).await, host.caller_with("eve", &APPROVER).await);
    let adas = step_up(&ada, "lab/destroy", json!({})).await;
    let owners = host.cli(&["call", "lab/destroy", "--json"]).await.json();
    for plan in [&adas, &detail(&owners["error"], "STEP_UP_REQUIRED", "plan_ref")] {
        refused(&eve.op("plans.approve", json!({"plan_ref": plan})).await, 404, "NOT_FOUND");
    }
    assert_eq!(eve.op("plans.list", json!({})).await.result()["plans"], json!([]));
    assert_eq!(step_up(&ada, "lab/destroy", json!({})).await, adas);
    assert!(lab.journal().effects().is_empty());

    ada.op("plans.approve", json!({"plan_ref": adas})).await.result();
    ada.tool("lab/destroy", json!({})).await.result();
}

#[tokio::test]
async fn a_remote_administrator_confirms_and_the_owner_need_not() {
    let host = Host::start("").await;
    let (alice, bob) = (host.caller("alice").await, host.caller("bob").await);
    let admin = host.caller_with("admin", &["--scope", "access:admin"]).await;
    let revoke = |principal| admin.prepare("access.tokens.revoke", json!({"principal": principal}));

    let plan = detail(Envelope::fetch(revoke("alice")).await.refusal(), "CONFIRMATION_REQUIRED", "plan_ref");
    refused(&Envelope::fetch(revoke("alice")).await, 428, "CONFIRMATION_REQUIRED");
    refused(&planned(revoke("bob"), &plan).await, 409, "PLAN_MISMATCH");
    for caller in [&alice, &bob] {
        caller.op("ops.ping", json!({})).await.result();
    }

    planned(revoke("alice"), &plan).await.result();
    owner(&host, &["call", "access.tokens.revoke", r#"{"principal":"bob"}"#]).await;
    for caller in [&alice, &bob] {
        refused(&caller.op("ops.ping", json!({})).await, 401, "UNAUTHENTICATED");
    }
}

#[tokio::test]
async fn mcp_refuses_administration_whatever_the_scopes() {
    let (lab, scopes) = (Lab::new(), ["plan:approve", "access:admin", "effects:settle", "audit:read"]);
    let host = Host::start(format!("{}[auth]\nstdio_scopes = {scopes:?}", lab.table("lab"))).await;
    let (alice, ada) = (
        host.caller("alice").await,
        host.caller_with("ada", &["--kind", "human", "--scope", &scopes.join(",")]).await,
    );
    let plan = step_up(&alice, "lab/destroy", json!({})).await;
    let tokens = owner(&host, &["token", "list"]).await;

    for era in Era::BOTH {
        for client in [host.stdio(era, &[]).await, ada.mcp(era).await] {
            for (op, params) in [
                ("plans.approve", json!({"plan_ref": plan, "always": true})),
                ("plans.deny", json!({"plan_ref": plan})),
                ("grants.revoke", json!({"id": "any"})),
                ("access.tokens.create", json!({"principal": "eve", "scopes": []})),
                ("access.tokens.revoke", json!({"principal": "alice"})),
                ("effects.settle", json!({"id": "any", "outcome": "applied"})),
            ] {
                assert_eq!(
                    client.verb("manage", op, params).await.refusal()["code"],
                    "SURFACE_NOT_ALLOWED",
                    "{op}"
                );
            }
        }
    }
    assert_eq!(owner(&host, &["token", "list"]).await, tokens);
    assert_eq!(step_up(&alice, "lab/destroy", json!({})).await, plan);
    assert!(lab.journal().effects().is_empty());
}
