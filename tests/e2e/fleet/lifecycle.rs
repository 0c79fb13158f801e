//! When children start and stop.

use arbora_tests::*;

#[tokio::test]
async fn a_crashing_child_is_restarted_with_backoff() {
    const CALLS: usize = 30;
    let lab = Lab::new();
    let host = Host::start(lab.table("lab")).await;
    let alice = host.caller("alice").await;
    alice.tool("lab/read", json!({})).await.result();

    lab.set(json!({"crash": true}));
    alice.tool("lab/cut", json!({})).await.refusal();
    let before = lab.journal().starts().len();
    for _ in 0..CALLS {
        assert_eq!(alice.tool("lab/write", json!({})).await.refusal()["code"], "UNAVAILABLE");
    }
    assert!(lab.journal().starts().len() - before < CALLS / 2);

    lab.set(json!({"crash": false}));
    eventually("a restart", async || alice.tool("lab/write", json!({})).await.is_ok().then_some(())).await;
    assert_eq!(lab.journal().effects(), ["read", "cut", "write"]);
}

#[tokio::test]
async fn a_child_that_does_not_start_in_time_is_ended() {
    let lab = Lab::with(json!({"hold": ["*"], "stubborn": true}));
    let host = Host::start(lab.table("lab") + "start_timeout = 3").await;
    let alice = host.caller("alice").await;

    assert_eq!(alice.tool("lab/write", json!({})).await.refusal()["code"], "UNAVAILABLE");
    wait_for_exit(lab.wait_for(1, "start").await.pid).await;
    assert!(lab.journal().effects().is_empty());
}

#[tokio::test]
async fn a_call_that_times_out_is_cancelled_and_only_a_read_may_be_retried() {
    let lab = Lab::with(json!({"hold": ["read", "write"]}));
    let host = Host::start(lab.table("lab") + "call_timeout = 2").await;
    let alice = host.caller("alice").await;

    for (id, code, retryable) in [("lab/read", "TIMEOUT", true), ("lab/write", "INDETERMINATE", false)] {
        let answer = alice.tool(id, json!({})).await;
        assert_eq!(answer.refusal()["code"], code);
        assert_eq!(answer.refusal()["retryable"], retryable);
    }
    lab.wait_for(2, "cancelled").await;
    alice.tool("lab/get", json!({})).await.result();
    assert_eq!(lab.journal().effects(), ["read", "write", "get"]);
}

#[tokio::test]
async fn a_child_that_served_no_call_stops() {
    let lab = Lab::new();
    let host = Host::start(lab.table("lab")).await;

    wait_for_exit(lab.wait_for(1, "start").await.pid).await;
    assert!(host.wait_for_state("lab", "idle").await["tools"].as_u64() > Some(0));
}

#[tokio::test]
async fn an_idle_timeout_stops_a_child_only_between_calls() {
    let (busy, idle) = (Lab::with(json!({"hold": ["read"]})), Lab::new());
    let timeout = "idle_timeout = '300ms'\n";
    let host = Host::start(busy.table("busy") + timeout + &idle.table("idle") + timeout).await;
    let mcp = host.caller("alice").await.mcp(Era::Modern).await;

    let long = mcp.start_tool("ask", json!({"op": "busy/read"})).await;
    busy.wait_for(1, "effect").await;
    mcp.verb("ask", "idle/read", json!({})).await.result();
    wait_for_exit(idle.journal().workers()[0]).await;
    host.wait_for_state("idle", "idle").await;

    busy.release();
    long.finish().await.result();
    mcp.verb("ask", "idle/read", json!({})).await.result();
}

#[tokio::test]
async fn a_stubborn_child_ends_with_a_killed_host() {
    let lab = Lab::with(json!({"stubborn": true}));
    let mut host = Host::start(lab.table("lab")).await;
    host.caller("alice").await.tool("lab/read", json!({})).await.result();
    assert!(!lab.running().is_empty());

    host.kill().await;
    until("every child to end", || lab.running().is_empty()).await;
}

#[tokio::test]
async fn a_disabled_server_never_starts() {
    let (off, on) = (Lab::new(), Lab::new());
    let host = Host::start(off.table("off") + "disabled = true\n" + &on.table("on")).await;
    let alice = host.caller("alice").await;

    alice.tool("on/read", json!({})).await.result();
    alice.tool("off/read", json!({})).await.refusal();
    assert_eq!(host.server("off").await["state"], "disabled");
    assert!(off.journal().starts().is_empty());
}
