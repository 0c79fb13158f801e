//! Idempotency keys.

use arbora_tests::*;
use futures_util::future::join_all;

use crate::governed::*;

#[tokio::test]
async fn a_key_gives_its_first_outcome_on_each_surface_and_after_a_crash() {
    let (lab, mut host, alice) = setup().await;
    let write = async |arguments| keyed(alice.prepare_tool("lab/write", arguments), "k").await;
    let first = write(json!({"a": 1, "b": 2})).await;
    host.kill().await;
    host.serve().await;

    let again = write(json!({"b": 2, "a": 1})).await;
    assert_eq!(again.result().to_string(), first.result().to_string());
    assert_eq!(again.body["meta"]["replayed"], true);
    for era in Era::BOTH {
        let call = json!({"op": "lab/write", "params": {"a": 1, "b": 2}, "idempotency_key": "k"});
        assert_eq!(alice.mcp(era).await.tool("act", call).await.data(), first.data());
    }
    refused(&write(json!({"a": 1, "b": 3})).await, 409, "IDEMPOTENCY_CONFLICT");
    let other_tool = alice.prepare_tool("lab/set", json!({"a": 1, "b": 2}));
    refused(&keyed(other_tool, "k").await, 409, "IDEMPOTENCY_CONFLICT");
    assert_eq!(lab.journal().effects(), ["write"]);
}

#[tokio::test]
async fn a_key_belongs_to_one_tenant_principal_and_operation() {
    let lab = Lab::new();
    let host = Host::start(lab.table("lab") + "tenants = ['local', 'acme']").await;
    for (principal, tenant, effects) in
        [("alice", "local", 1), ("bob", "local", 2), ("alice", "acme", 3), ("alice", "local", 3)]
    {
        let caller = host.caller_with(principal, &["--tenant", tenant]).await;
        keyed(caller.prepare_tool("lab/write", json!({})), "k").await.result();
        assert_eq!(lab.journal().effects().len(), effects, "{principal} of {tenant}");
    }
    for call in [["lab/write", "{}"], ["access.tokens.create", r#"{"principal":"eve"}"#], ["lab/write", "{}"]]
    {
        owner(&host, &["call", call[0], call[1], "--idempotency-key", "k"]).await;
    }
    assert_eq!(lab.journal().effects().len(), 4);
}

#[tokio::test]
async fn duplicates_in_flight_wait_for_the_first() {
    let (lab, _host, alice) = setup().await;
    lab.hold("write");
    let duplicates = join_all((0..6).map(|_| keyed(alice.prepare_tool("lab/write", json!({"n": 1})), "k")));
    let (answers, ()) = tokio::join!(duplicates, async {
        lab.wait_for(1, "effect").await;
        keyed(alice.prepare_tool("lab/set", json!({})), "another").await.result();
        lab.release();
    });
    assert!(answers.iter().all(|answer| answer.data()["n"] == 1));
    assert_eq!(lab.journal().effects(), ["write", "set"]);
}

#[tokio::test]
async fn refusals_and_reads_leave_a_key_free() {
    let lab =
        Lab::with(json!({"tools": [{"name": "put", "inputSchema": {"type": "object", "required": ["n"]}}]}));
    let host = Host::start(lab.table("lab")).await;
    let alice = host.caller("alice").await;
    let call = async |tool, arguments| keyed(alice.prepare_tool(tool, arguments), "k").await;

    refused(&call("lab/put", json!({})).await, 400, "INVALID_ARGUMENT");
    refused(&call("lab/destroy", json!({})).await, 428, "STEP_UP_REQUIRED");
    for (n, tool) in ["lab/read", "lab/read", "lab/put", "lab/read"].into_iter().enumerate() {
        assert_eq!(call(tool, json!({"n": n})).await.data()["n"], n);
    }
    assert_eq!(lab.journal().effects(), ["read", "read", "put", "read"]);
}

#[tokio::test]
async fn a_key_is_looked_up_after_policy_and_before_confirmation() {
    let lab = Lab::new();
    let host = Host::with_policy(lab.table("lab"), PERMIT_ALL).await;
    let alice = host.caller("alice").await;
    let destroy = async || keyed(alice.prepare_tool("lab/destroy", json!({})), "k").await;
    approve(&host, &step_up(&alice, "lab/destroy", json!({})).await).await;
    destroy().await.result();

    let forbid = r#"forbid(principal, action == Action::"call", resource == Tool::"lab/destroy");"#;
    set_policy(&host, &format!("{PERMIT_ALL} {forbid}")).await;
    refused(&destroy().await, 403, "POLICY_DENIED");
    set_policy(&host, PERMIT_ALL).await;
    destroy().await.result();
    assert_eq!(lab.journal().effects(), ["destroy"]);
}

#[tokio::test]
async fn the_rounds_of_a_question_are_one_reservation() {
    let lab = Lab::start(Era::Modern, Transport::Stdio).await;
    let host = Host::start(lab.table("lab")).await;
    for era in Era::BOTH {
        let client = host.caller(era.revision()).await.mcp(era).await;
        let call = json!({"op": "lab/elicit", "params": {"text": "Who?"}, "idempotency_key": "k"});
        for questions in [1, 0] {
            let reply = client.tool("act", call.clone()).await;
            assert_eq!((reply.questions.len(), &reply.data()["content"]["name"]), (questions, &json!("Ada")));
        }
        let log = records(&host, "principal", era.revision()).await;
        assert_eq!(column(&log, "event"), ["reserved", "outcome", "replayed"]);
    }
    assert_eq!(lab.journal().named("message", "tools/call").len(), 4);
}
