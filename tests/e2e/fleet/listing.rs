//! How the host learns and keeps a server's catalog.

use arbora_tests::Era::Modern;
use arbora_tests::*;

/// Restarts a host that has listed `lab`, and leaves no child running.
async fn restarted_with_a_catalog(lab: &Lab) -> (Host, Caller) {
    let mut host = Host::start(lab.table("lab")).await;
    let alice = host.caller("alice").await;
    assert_eq!(alice.find("verbatim").await[0]["op"], "lab/verbatim");
    host.stop().await;
    until("the child to end", || lab.running().is_empty()).await;
    host.serve().await;
    (host, alice)
}

#[tokio::test]
async fn a_stored_catalog_is_searched_with_no_child_running() {
    let lab = Lab::new();
    let (host, alice) = restarted_with_a_catalog(&lab).await;

    assert_eq!(alice.find("verbatim").await[0]["op"], "lab/verbatim");
    assert_eq!(host.server("lab").await["state"], "idle");
    assert_eq!(lab.journal().starts().len(), 1);

    alice.tool("lab/read", json!({})).await.result();
    let status = host.server("lab").await;
    assert_eq!(status["state"], "running");
    assert_eq!(status["pids"], json!(lab.journal().workers()));
}

#[tokio::test]
async fn a_child_is_listed_again_before_its_first_call_is_decided() {
    for (change, code) in [
        (json!({"tools": [{"name": "read", "annotations": {"destructiveHint": true}}]}), "STEP_UP_REQUIRED"),
        (json!({"tools": [{"name": "read", "inputSchema": {"required": ["id"]}}]}), "INVALID_ARGUMENT"),
        (json!({"bare": true}), "UNKNOWN_TOOL"),
    ] {
        let lab = Lab::new();
        let (_host, alice) = restarted_with_a_catalog(&lab).await;
        lab.set(change);
        assert_eq!(alice.tool("lab/read", json!({})).await.refusal()["code"], code);
        assert!(lab.journal().effects().is_empty(), "{code}");
    }
}

#[tokio::test]
async fn find_names_a_pending_server_and_a_call_waits_for_it() {
    let lab = Lab::with(json!({"hold": ["tools/list"]}));
    let host = Host::start(lab.table("slow") + "start_timeout = 3600").await;
    let alice = host.caller("alice").await;
    let mcp = alice.mcp(Modern).await;
    until("the listing at boot", || !lab.journal().named("message", "tools/list").is_empty()).await;

    let call = mcp.start_tool("ask", json!({"op": "slow/read", "params": {"n": 1}})).await;
    let found = mcp.tool("find", json!({"intent": "verbatim"})).await;
    assert_eq!(found.data()["result"]["pending"], json!(["slow"]));
    assert_eq!(host.server("slow").await["state"], "pending");

    lab.release();
    assert_eq!(call.finish().await.data()["n"], 1);
    assert_eq!(alice.find("verbatim").await[0]["op"], "slow/verbatim");
}

#[tokio::test]
async fn a_faulty_listing_keeps_what_was_read() {
    let tools = json!([{"name": "first"}, {"name": 7}, {"name": "second"}, {"name": "lost"}]);
    let lab = Lab::with(json!({"bare": true, "tools": tools, "pageSize": 3, "failFrom": 3}));
    let host = Host::start(lab.table("lab")).await;
    let alice = host.caller("alice").await;

    alice.tool("lab/first", json!({})).await.result();
    alice.tool("lab/second", json!({})).await.result();
    assert_eq!(alice.tool("lab/lost", json!({})).await.refusal()["code"], "UNKNOWN_TOOL");
    assert_eq!(lab.journal().effects(), ["first", "second"]);
    let status = host.server("lab").await;
    assert_eq!(status["tools"], 2);
    assert!(status["warnings"][0].is_string(), "{status}");
}

#[tokio::test]
async fn a_schema_that_will_not_compile_skips_validation_with_a_warning() {
    let schema =
        |kind: &str| json!({"type": "object", "required": ["n"], "properties": {"n": {"type": kind}}});
    let lab = Lab::with(json!({"tools": [
        {"name": "askew", "inputSchema": schema("whole number")},
        {"name": "sound", "inputSchema": schema("integer")},
    ]}));
    let host = Host::start(lab.table("lab")).await;
    let alice = host.caller("alice").await;

    alice.tool("lab/askew", json!({})).await.result();
    assert_eq!(alice.tool("lab/sound", json!({})).await.refusal()["code"], "INVALID_ARGUMENT");
    assert_eq!(lab.journal().effects(), ["askew"]);
    let warnings = host.server("lab").await["warnings"].to_string();
    assert!(warnings.contains("askew") && !warnings.contains("sound"), "{warnings}");
}
