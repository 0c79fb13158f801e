//! What a child shares with the host, and what callers share with each other.

use arbora_tests::Era::{Legacy, Modern};
use arbora_tests::*;

#[tokio::test]
async fn a_child_serves_one_principal_unless_it_is_shared() {
    let (private, shared) = (Lab::new(), Lab::new());
    let host = Host::start(private.table("private") + &shared.table("shared") + "shared = true").await;
    let (alice, bob) = (host.caller("alice").await, host.caller("bob").await);

    for (server, seen_by_bob) in [("private", json!(null)), ("shared", json!(1))] {
        alice.tool(&format!("{server}/set"), json!({"value": 1})).await.result();
        assert_eq!(bob.tool(&format!("{server}/get"), json!({})).await.data()["value"], seen_by_bob);
        assert_eq!(alice.tool(&format!("{server}/get"), json!({})).await.data()["value"], 1);
    }
}

#[tokio::test]
async fn an_http_session_serves_one_principal() {
    let lab = Lab::start(Legacy, Transport::Http).await;
    let host = Host::start(lab.table("lab")).await;

    for principal in ["alice", "bob", "alice"] {
        host.caller(principal).await.tool("lab/read", json!({})).await.result();
    }
    let calls = lab.journal().named("message", "tools/call");
    let session = |call: usize| &calls[call].headers["mcp-session-id"];
    assert_ne!(session(0), session(1));
    assert_eq!(session(0), session(2));
}

#[tokio::test]
async fn the_owners_clients_count_as_one_principal() {
    let lab = Lab::new();
    let host = Host::start(lab.table("lab")).await;

    host.cli(&["call", "lab/set", r#"{"value":1}"#]).await.success();
    for era in Era::BOTH {
        assert_eq!(host.stdio(era, &[]).await.verb("ask", "lab/get", json!({})).await.data()["value"], 1);
    }
}

#[tokio::test]
async fn a_shared_childs_logs_and_questions_reach_no_other_caller() {
    for (era, transport) in
        [(Legacy, Transport::Stdio), (Legacy, Transport::Http), (Modern, Transport::Stdio)]
    {
        let lab = Lab::start(era, transport).await;
        lab.hold("read");
        let host = Host::start(lab.table("lab") + "shared = true").await;
        let mut alice = host.caller("alice").await.child(Legacy, "lab").await;
        let mut bob = host.caller("bob").await.child(Legacy, "lab").await;
        alice.set_log_level("debug").await;
        bob.set_log_level("debug").await;

        let waiting = alice.start_tool("read", json!({})).await;
        lab.wait_for(1, "effect").await;
        bob.tool("log", json!({"text": "for Bob"})).await.result();
        let asked = bob.tool("elicit", json!({"text": "for Bob"})).await;
        // A legacy stdio child does not say whose question it asks, so there the host may refuse it.
        assert!(asked.is_ok() || (era, transport) == (Legacy, Transport::Stdio), "{}", asked.text);

        lab.release();
        let reply = waiting.finish().await;
        assert!(reply.is_ok() && reply.notifications.is_empty() && reply.questions.is_empty(), "{reply:?}");
    }
}

#[tokio::test]
async fn a_resource_update_reaches_only_its_subscribers() {
    const UPDATED: &str = "notifications/resources/updated";
    let lab = Lab::new();
    let host = Host::start(lab.table("lab") + "shared = true").await;
    let alice = host.caller("alice").await.child(Legacy, "lab").await;
    let bob = host.caller("bob").await.child(Modern, "lab").await;
    let uris = ["lab://items/alice", "lab://items/bob"];
    let mut streams = [alice.listen(&uris[..1]).await, bob.listen(&uris[1..]).await];
    lab.wait_for(2, "subscribed").await;

    for uri in uris.repeat(2) {
        alice.tool("announce", json!({"method": UPDATED, "params": {"uri": uri}})).await.result();
    }
    for (stream, uri) in streams.iter_mut().zip(uris) {
        assert_eq!(stream.notification(UPDATED).await["uri"], uri);
        assert_eq!(stream.notification(UPDATED).await["uri"], uri);
    }
}

#[tokio::test]
async fn a_child_gets_ordinary_and_declared_variables_and_no_others() {
    let lab = Lab::new();
    let mut host = Host::new(lab.table("lab") + "env = { DECLARED = '${SOURCE}' }");
    host.write("empty", "");
    let inert = host.path("empty").display().to_string();
    let ordinary = [("LANG", "C.UTF-8"), ("LC_TIME", "C"), ("NO_PROXY", "*"), ("DISPLAY", "none")];
    host.env.extend(ordinary.map(|(name, value)| (name.into(), value.into())));
    host.env.extend(
        ["NODE_EXTRA_CA_CERTS", "SSH_AUTH_SOCK", "DOCKER_CONFIG"].map(|name| (name.into(), inert.clone())),
    );
    let passed = host.env.clone();
    host.env.extend([("SOURCE".into(), "expanded".into()), ("CLOUD_API_KEY".into(), "private".into())]);
    host.serve().await;
    let alice = host.caller("alice").await;

    let answer = alice.tool("lab/env", json!({})).await;
    let env = answer.data();
    for (name, value) in passed {
        assert_eq!(env[&name], value, "{name}");
    }
    assert_eq!(env["DECLARED"], "expanded");
    assert!(env["SOURCE"].is_null() && env["CLOUD_API_KEY"].is_null(), "{env}");
    assert!(!answer.text.contains(&alice.token) && !lab.journal().text.contains(&alice.token));
}

#[tokio::test]
async fn an_http_child_gets_its_declared_headers_and_never_a_callers_token() {
    for (era, transport) in [(Legacy, Transport::Http), (Legacy, Transport::Sse), (Modern, Transport::Http)] {
        let lab = Lab::start(era, transport).await;
        let host = Host::start(lab.table("lab") + "headers = { X-Team = 'blue' }").await;
        let alice = host.caller("alice").await;

        alice.child(era, "lab").await.tool("read", json!({})).await.result();
        let journal = lab.journal();
        assert_eq!(journal.named("message", "tools/call")[0].headers["x-team"], "blue");
        assert!(!journal.text.contains(&alice.token));
    }
}
