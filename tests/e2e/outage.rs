//! A host that a program embeds, and what it does when its policy or its store fails.

use arbora_tests::Era::Modern;
use arbora_tests::*;
use reqwest::Method;

async fn embedded() -> (Lab, Host, Caller) {
    let lab = Lab::new();
    let mut host = Host::new(lab.table("lab"));
    host.program = env!("CARGO_BIN_EXE_embedder").into();
    host.serve().await;
    host.cli(&["servers", "--wait"]).await.success();
    let alice = host.caller("alice").await;
    (lab, host, alice)
}

async fn probe(host: &Host, path: &str) -> u16 {
    http().get(host.url() + path).send().await.unwrap().status().as_u16()
}

async fn wait_for_readiness(host: &Host, status: u16) {
    let reached = async || (probe(host, "/health/ready").await == status).then_some(());
    eventually(&format!("/health/ready to answer {status}"), reached).await;
}

async fn repair(host: &Host, fault: &str) {
    std::fs::remove_file(host.path(fault)).unwrap();
    wait_for_readiness(host, 200).await;
}

#[tokio::test]
async fn a_failing_policy_refuses_each_action_until_it_returns() {
    for (action, verb, op, params) in [
        ("discover", "find", "fleet.catalog.search", json!({"query": "records"})),
        ("load", "manage", "fleet.tools.load", json!({"items": ["lab/write"]})),
        ("call", "act", "fleet.call", json!({"server": "lab", "tool": "write"})),
    ] {
        let (lab, host, alice) = embedded().await;
        let mcp = alice.mcp(Modern).await;
        let listed = mcp.tools().await;
        // A new caller, so that no verdict is remembered from the handshake.
        let bob = host.caller("bob").await;

        host.write("policy-down", action);
        let refused = bob.op(op, params.clone()).await;
        assert_eq!(
            (refused.status, &refused.refusal()["code"]),
            (503, &json!("POLICY_UNAVAILABLE")),
            "{action}"
        );
        assert!(!refused.text.contains("lab/"), "{}", refused.text);
        assert_eq!(mcp.verb(verb, op, params.clone()).await.refusal()["code"], "POLICY_UNAVAILABLE");
        assert!(lab.journal().effects().is_empty());

        repair(&host, "policy-down").await;
        assert_eq!(mcp.tools().await, listed);
        bob.op(op, params).await.result();
    }
}

#[tokio::test]
async fn a_failing_policy_stops_a_call_that_it_allowed_before() {
    let (lab, host, alice) = embedded().await;
    alice.tool("lab/write", json!({})).await.result();
    host.write("policy-down", "discover load call");
    assert_eq!(alice.tool("lab/write", json!({})).await.refusal()["code"], "POLICY_UNAVAILABLE");
    assert_eq!(lab.journal().effects(), ["write"]);
}

#[tokio::test]
async fn a_failing_policy_stops_a_load_that_it_allowed_before() {
    let (_lab, host, alice) = embedded().await;
    let load = || alice.op("fleet.tools.load", json!({"items": ["lab/write"]}));
    load().await.result();
    host.write("policy-down", "discover load");
    assert_eq!(load().await.refusal()["code"], "POLICY_UNAVAILABLE");
}

#[tokio::test]
async fn a_failing_policy_shows_in_readiness() {
    let (_lab, host, alice) = embedded().await;
    host.write("policy-down", "discover load call");
    assert_eq!(alice.op("ops.ping", json!({})).await.refusal()["code"], "POLICY_UNAVAILABLE");
    assert_eq!((probe(&host, "/health").await, probe(&host, "/health/ready").await), (200, 503));
    repair(&host, "policy-down").await;
}

#[tokio::test]
async fn a_failing_store_or_audit_writer_runs_nothing_until_it_returns() {
    for keys in ["", "audit/"] {
        let (lab, host, alice) = embedded().await;
        let write =
            || Envelope::fetch(alice.prepare_tool("lab/write", json!({})).header("idempotency-key", "k"));

        host.write("store-down", keys);
        let first = write().await;
        assert_eq!(
            (&first.refusal()["code"], &first.refusal()["retryable"]),
            (&json!("UNAVAILABLE"), &json!(true))
        );
        wait_for_readiness(&host, 503).await;
        assert_eq!(probe(&host, "/health").await, 200);
        assert_eq!(alice.tool("lab/read", json!({})).await.refusal()["code"], "UNAVAILABLE");
        assert_eq!(host.cli(&["call", "lab/write", "--json"]).await.json()["error"]["code"], "UNAVAILABLE");
        assert!(lab.journal().effects().is_empty());

        repair(&host, "store-down").await;
        write().await.result();
        assert_eq!(lab.journal().effects(), ["write"]);
        host.cli(&["audit", "verify"]).await.success();
        let log = host.cli(&["audit", "export"]).await.lines();
        let refused = log.iter().find(|record| record["request_id"] == first.body["meta"]["request_id"]);
        assert_eq!(refused.expect("a record of the refusal")["outcome"], "UNAVAILABLE");
    }
}

#[tokio::test]
async fn a_write_whose_outcome_cannot_be_stored_is_uncertain_and_never_repeated() {
    let (lab, host, alice) = embedded().await;
    let write = || Envelope::fetch(alice.prepare_tool("lab/write", json!({})).header("idempotency-key", "k"));
    lab.hold("write");
    let (answer, ()) = tokio::join!(write(), async {
        lab.wait_for(1, "effect").await;
        host.write("store-down", "");
        lab.release();
    });
    assert_eq!(answer.refusal()["code"], "INDETERMINATE");

    repair(&host, "store-down").await;
    assert_eq!(write().await.refusal()["code"], "INDETERMINATE");
    let listed = host.cli(&["effects", "--json"]).await.json();
    assert_eq!(column(&listed["result"]["effects"], "target"), ["lab/write"]);
    assert_eq!(lab.journal().effects(), ["write"]);
}

#[tokio::test]
async fn an_embedders_operation_is_on_every_surface() {
    let (_lab, host, alice) = embedded().await;
    let (op, params) = ("demo.greet", json!({"text": "Hi"}));

    assert_eq!(alice.op(op, params.clone()).await.result()["text"], "Hi, alice");
    let local = host.cli(&["call", op, &params.to_string(), "--json"]).await.json();
    assert_eq!(local["result"]["text"], "Hi, owner");
    for era in Era::BOTH {
        for (mcp, text) in [(alice.mcp(era).await, "Hi, alice"), (host.stdio(era, &[]).await, "Hi, owner")] {
            assert_eq!(mcp.verb("ask", op, params.clone()).await.data()["result"]["text"], text);
        }
    }
    assert_eq!(alice.find("salute").await[0]["op"], op);
    for path in ["/api/v1/registry", "/api/v1/openapi.json"] {
        assert!(Envelope::fetch(alice.request(Method::GET, path)).await.text.contains(op), "{path}");
    }

    assert_eq!(alice.op(op, json!({"text": 1})).await.refusal()["code"], "INVALID_ARGUMENT");
    let unscoped = host.caller_with("bob", &["--scope", "mcp:discover"]).await;
    assert_eq!(unscoped.op(op, params).await.refusal()["code"], "SCOPE_REQUIRED");
}
