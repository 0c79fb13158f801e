//! Calls that overlap.

use arbora_tests::Era::{Legacy, Modern};
use arbora_tests::*;

fn ask(op: &str, text: &str) -> Value {
    json!({"name": "ask", "arguments": {"op": op, "params": {"text": text}}})
}

#[tokio::test]
async fn overlapping_requests_with_one_id_each_get_their_own_answer() {
    let lab = Lab::with(json!({"hold": ["read"]}));
    let host = Host::start(lab.table("lab")).await;
    let alice = host.caller("alice").await;
    let (session, other, stateless) =
        (alice.mcp(Legacy).await, alice.mcp(Legacy).await, alice.mcp(Modern).await);

    let mut calls = Vec::new();
    for (client, text) in [(&session, "a"), (&other, "b"), (&session, "c"), (&stateless, "d")] {
        calls.push((client.start_as(json!(1), "tools/call", ask("lab/read", text)).await, text));
    }
    lab.wait_for(4, "effect").await;
    let upstream = lab.journal().named("message", "tools/call");
    let ids: std::collections::HashSet<_> = upstream.iter().map(|entry| &entry.message["id"]).collect();
    assert_eq!(ids.len(), 4);

    lab.release();
    for (call, text) in calls {
        assert_eq!(call.finish().await.data()["text"], text);
    }
}

#[tokio::test]
async fn callers_with_one_progress_token_each_see_only_their_own_progress() {
    let lab = Lab::with(json!({"hold": ["progress"]}));
    let host = Host::start(lab.table("lab") + "shared = true").await;
    let alice = host.caller("alice").await.mcp(Legacy).await;
    let bob = host.caller("bob").await.mcp(Modern).await;

    let mut calls = Vec::new();
    for (client, name) in [(&alice, "alice"), (&bob, "bob")] {
        let mut params = ask("lab/progress", name);
        params["_meta"] = json!({"progressToken": 1, "com.example/tag": name});
        calls.push((client.start("tools/call", params).await, name));
        lab.wait_for(calls.len(), "effect").await;
    }
    lab.release();

    for ((call, name), upstream) in calls.into_iter().zip(lab.journal().named("message", "tools/call")) {
        let reply = call.finish().await;
        assert_eq!(reply.notified("notifications/progress", "message"), json!([name, name, name]));
        assert_eq!(reply.notified("notifications/progress", "progressToken"), json!([1, 1, 1]));
        assert_eq!(upstream.message["params"]["_meta"]["com.example/tag"], name);
    }
}

#[tokio::test]
async fn a_cancel_reaches_the_owning_server_under_the_upstream_id() {
    let [owner, bystander] = [(); 2].map(|()| Lab::with(json!({"hold": ["read"]})));
    let host = Host::start(bystander.table("bystander") + &owner.table("owner")).await;
    let mcp = host.stdio(Legacy, &[]).await;

    let kept = mcp.start("tools/call", ask("bystander/read", "kept")).await;
    let cancelled = mcp.start_as(json!("mine"), "tools/call", ask("owner/read", "cancelled")).await;
    bystander.wait_for(1, "effect").await;
    owner.wait_for(1, "effect").await;
    cancelled.cancel().await;
    assert_eq!(owner.wait_for(1, "cancelled").await.name, "read");

    bystander.release();
    assert_eq!(kept.finish().await.data()["text"], "kept");
    assert!(bystander.journal().named("message", "notifications/cancelled").is_empty());
}

#[tokio::test]
async fn a_question_to_the_user_never_hangs() {
    let lab = Lab::new();
    let host = Host::start(lab.table("lab")).await;
    let alice = host.caller("alice").await;

    for era in Era::BOTH {
        let mcp = alice.mcp(era).await;
        let elicit = async |text: &str| mcp.verb("act", "lab/elicit", json!({"text": text})).await;
        for text in ["First?", "Second?"] {
            let reply = elicit(text).await;
            assert_eq!(reply.questions[0]["params"]["message"], format!("[lab] {text}"));
            assert_eq!(reply.data(), &mcp.answer);
        }
        // Nothing on stdio ties a question to one of two calls, so a refusal is right too.
        for reply in <[Reply; 2]>::from(tokio::join!(elicit("Third?"), elicit("Fourth?"))) {
            if reply.is_ok() {
                assert_eq!(reply.data(), &mcp.answer);
            } else {
                reply.refusal();
            }
        }
    }
    // A REST caller cannot be asked.
    assert_eq!(alice.tool("lab/elicit", json!({"text": "Fifth?"})).await.refusal()["code"], "SERVER_ERROR");
}

#[tokio::test]
async fn a_question_outlasts_the_quick_calls_that_its_client_makes_beside_it() {
    let lab = Lab::new();
    let host = Host::start(lab.table("lab")).await;
    let mcp = host.caller("alice").await.mcp(Era::Legacy).await;
    for _ in 0..10 {
        let quick = || mcp.verb("ask", "lab/read", json!({}));
        let (asked, ..) =
            tokio::join!(mcp.verb("act", "lab/elicit", json!({"text": "Go on?"})), quick(), quick());
        assert_eq!(asked.data(), &mcp.answer);
    }
}
