//! One approval runs one exact call, once.

use arbora_tests::*;
use futures_util::future::join_all;

use crate::governed::*;

#[tokio::test]
async fn the_person_sees_the_exact_call_and_the_server_gets_it() {
    let (lab, host, alice) = setup().await;
    let arguments = |id| json!({"id": verbatim(id), "path": "a\u{1b}[2J\u{202e}\nApproved."});
    let (id, neighbour) = ("100000000000000000000000000001", "100000000000000000000000000002");
    let answer = alice.tool("lab/destroy", arguments(id)).await;
    refused(&answer, 428, "STEP_UP_REQUIRED");
    assert!(answer.text.contains("Ask the user") && !answer.text.contains("--yes"), "{}", answer.text);
    let plan = detail(answer.refusal(), "STEP_UP_REQUIRED", "plan_ref");
    assert_eq!(column(&owner(&host, &["approvals"]).await["plans"], "plan_ref"), [&plan]);

    let unanswered = host.cli(&["approve", &plan]).await;
    assert_eq!(unanswered.code, Some(1));
    for part in ["alice", "lab/destroy", id, r#""a\u001b[2J\u202e\nApproved.""#] {
        assert!(unanswered.stdout.contains(part), "{part}: {}", unanswered.stdout);
    }
    assert_eq!(step_up(&alice, "lab/destroy", arguments(id)).await, plan);

    approve(&host, &plan).await;
    assert_ne!(step_up(&alice, "lab/destroy", arguments(neighbour)).await, plan);
    assert!(lab.journal().effects().is_empty());
    assert_eq!(alice.tool("lab/destroy", arguments(id)).await.data()["path"], arguments(id)["path"]);
    assert_eq!(lab.journal().effects(), ["destroy"]);
}

#[tokio::test]
async fn racing_repeats_have_one_effect() {
    let (lab, host, alice) = setup().await;
    for (round, with_reference) in [0, 4, 8].into_iter().enumerate() {
        let arguments = json!({"round": round});
        let plan = step_up(&alice, "lab/destroy", arguments.clone()).await;
        approve(&host, &plan).await;
        let answers = join_all((0..8).map(async |racer| {
            let request = alice.prepare_tool("lab/destroy", arguments.clone());
            if racer < with_reference {
                planned(request, &plan).await
            } else {
                Envelope::fetch(request).await
            }
        }))
        .await;

        let ran = answers.iter().filter(|answer| answer.is_ok() && answer.body["meta"]["replayed"] != true);
        assert_eq!(ran.count(), 1, "{answers:?}");
        assert!(answers[..with_reference].iter().all(|answer| answer.data() == &arguments));
        assert!(answers.iter().all(|answer| matches!(answer.status, 200 | 428)), "{answers:?}");
        assert_ne!(step_up(&alice, "lab/destroy", arguments).await, plan);
        assert_eq!(lab.journal().effects().len(), round + 1);
    }
}

#[tokio::test]
async fn an_approval_serves_no_other_params_tool_or_caller() {
    let lab = Lab::with(json!({"tools": [{"name": "delete_all"}]}));
    let host = Host::start(lab.table("lab") + "tenants = ['local', 'acme']").await;
    let alice = host.caller("alice").await;
    let plan = step_up(&alice, "lab/destroy", json!({"n": 1})).await;
    approve(&host, &plan).await;

    for (caller, tool, n) in [
        (alice.clone(), "lab/destroy", 2),
        (alice.clone(), "lab/delete_all", 1),
        (host.caller("bob").await, "lab/destroy", 1),
        (host.caller_with("alice", &["--tenant", "acme"]).await, "lab/destroy", 1),
        (host.caller_with("alice", &["--kind", "service"]).await, "lab/destroy", 1),
    ] {
        refused(&planned(caller.prepare_tool(tool, json!({"n": n})), &plan).await, 409, "PLAN_MISMATCH");
        assert_ne!(step_up(&caller, tool, json!({"n": n})).await, plan);
    }
    assert!(lab.journal().effects().is_empty());
    planned(alice.prepare_tool("lab/destroy", json!({"n": 1})), &plan).await.result();
}

#[tokio::test]
async fn a_denial_is_final_and_takes_back_an_unused_approval() {
    let (lab, host, alice) = setup().await;
    for approved in [false, true] {
        let plan = step_up(&alice, "lab/destroy", json!({})).await;
        if approved {
            approve(&host, &plan).await;
        }
        owner(&host, &["deny", &plan]).await;
        assert_eq!(owner(&host, &["approvals"]).await["plans"], json!([]));
        assert_eq!(host.cli(&["approve", &plan, "--yes"]).await.code, Some(1));
        refused(&planned(alice.prepare_tool("lab/destroy", json!({})), &plan).await, 403, "POLICY_DENIED");
        assert_ne!(step_up(&alice, "lab/destroy", json!({})).await, plan);
    }
    assert!(lab.journal().effects().is_empty());
}

#[tokio::test]
async fn a_plan_its_approval_and_its_use_each_outlast_a_crash() {
    let (lab, mut host, alice) = setup().await;
    let plan = step_up(&alice, "lab/destroy", json!({})).await;
    host.kill().await;
    host.serve().await;
    approve(&host, &plan).await;
    for replayed in [Value::Null, true.into()] {
        host.kill().await;
        host.serve().await;
        let answer = planned(alice.prepare_tool("lab/destroy", json!({})), &plan).await;
        answer.result();
        assert_eq!(answer.body["meta"]["replayed"], replayed);
    }
    assert_ne!(step_up(&alice, "lab/destroy", json!({})).await, plan);
    assert_eq!(lab.journal().effects(), ["destroy"]);
}

#[tokio::test]
async fn an_approval_does_not_carry_over_to_another_policy() {
    let lab = Lab::new();
    let host = Host::with_policy(lab.table("lab"), PERMIT_ALL).await;
    let alice = host.caller("alice").await;
    let plan = step_up(&alice, "lab/destroy", json!({})).await;
    approve(&host, &plan).await;

    set_policy(&host, &format!(r#"{PERMIT_ALL} forbid(principal == Caller::"bob", action, resource);"#))
        .await;
    refused(&planned(alice.prepare_tool("lab/destroy", json!({})), &plan).await, 409, "PLAN_STALE");
    assert_ne!(step_up(&alice, "lab/destroy", json!({})).await, plan);
    assert!(lab.journal().effects().is_empty());
}

#[tokio::test]
async fn a_call_that_cannot_reach_its_server_keeps_its_approval() {
    let (lab, host, alice) = setup().await;
    let plan = step_up(&alice, "lab/destroy", json!({})).await;
    approve(&host, &plan).await;
    let repeat = async || keyed(alice.prepare_tool("lab/destroy", json!({})), "k").await;

    lab.set(json!({"crash": true}));
    host.cli(&["servers", "restart", "lab"]).await;
    refused(&repeat().await, 503, "UNAVAILABLE");
    assert!(lab.journal().effects().is_empty());

    lab.set(json!({"crash": false}));
    owner(&host, &["servers", "restart", "lab"]).await;
    repeat().await.result();
    assert_eq!(lab.journal().effects(), ["destroy"]);
}
