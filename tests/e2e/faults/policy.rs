//! Policy and the generic call tools.

use arbora_tests::Era::{Legacy, Modern};
use arbora_tests::*;

#[tokio::test]
async fn search_shows_no_trace_of_a_denied_tool() {
    let lab = Lab::with(json!({"bare": true, "tools": [
        {"name": "drop", "description": "Drop a table, classified"},
        {"name": "drop_all", "description": "Drop every table, classified"},
        {"name": "trim", "description": "Shortens a long history, which may drop some of its oldest rows"},
    ]}));
    let policy =
        r#"permit(principal, action, resource); forbid(principal, action, resource == Tool::"db/drop_all");"#;
    let host = Host::with_policy(lab.table("db") + "deny = ['drop']", policy).await;
    let alice = host.caller("alice").await;

    let best = alice.search(json!({"query": "drop", "limit": 1, "kinds": ["tool"]})).await;
    assert_eq!(column(&best["items"], "op"), ["db/trim"]);
    assert_eq!(alice.op("fleet.status", json!({})).await.result()["servers"][0]["tools"], 1);
    assert_eq!(column(&alice.child(Modern, "db").await.tools().await, "name"), ["trim"]);

    let mcp = alice.mcp(Modern).await;
    for reply in [
        mcp.tool("find", json!({"intent": "drop"})).await,
        mcp.tool("find", json!({})).await,
        mcp.verb("act", "drop", json!({})).await,
        mcp.verb("act", "db/dro", json!({})).await,
    ] {
        assert!(!reply.text.contains("db/drop") && !reply.text.contains("classified"), "{}", reply.text);
    }
    assert!(lab.journal().effects().is_empty());
}

#[tokio::test]
async fn default_deny_keeps_the_verbs_and_judges_their_target() {
    let lab = Lab::with(json!({"tools": [{"name": "now", "annotations": {"readOnlyHint": true}}]}));
    let policy = r#"permit(principal, action, resource == Tool::"time/now");"#;
    let host = Host::with_policy(lab.table("time"), policy).await;
    let mcp = host.caller("alice").await.mcp(Legacy).await;

    assert_eq!(column(&mcp.tools().await, "name")[..6], ["find", "ask", "why", "write", "act", "manage"]);
    mcp.verb("ask", "time/now", json!({})).await.result();
    assert_eq!(mcp.verb("ask", "time/read", json!({})).await.refusal()["code"], "UNKNOWN_TOOL");
    assert_eq!(lab.journal().effects(), ["now"]);
}

#[tokio::test]
async fn act_keeps_a_caller_to_its_servers() {
    let (a, b) = (Lab::new(), Lab::new());
    let policy = r#"permit(principal, action, resource);
        forbid(principal == Caller::"alice", action, resource in Server::"b");"#;
    let host = Host::with_policy(a.table("a") + &b.table("b"), policy).await;
    let alice = host.caller("alice").await.mcp(Modern).await;

    alice.verb("act", "a/write", json!({})).await.result();
    for (op, params) in [("b/write", json!({})), ("fleet.call", json!({"server": "b", "tool": "write"}))] {
        assert_eq!(alice.verb("act", op, params).await.refusal()["code"], "UNKNOWN_TOOL", "{op}");
    }
    assert!(b.journal().named("message", "tools/call").is_empty());

    host.caller("bob").await.tool("b/write", json!({})).await.result();
    assert_eq!(b.journal().effects(), ["write"]);
}

#[tokio::test]
async fn a_hidden_tool_answers_as_an_unknown_one_on_every_path() {
    let lab = Lab::with(json!({"tools": [{"name": "veiled"}]}));
    let host = Host::start(lab.table("lab") + "deny = ['veiled']").await;
    let alice = host.caller("alice").await;

    let mut answers = Vec::new();
    for tool in ["veiled", "missed"] {
        let id = format!("lab/{tool}");
        let mut errors = vec![alice.tool(&id, json!({})).await.refusal().clone()];
        for era in Era::BOTH {
            errors.push(alice.mcp(era).await.verb("act", &id, json!({})).await.refusal().clone());
            errors.push(host.stdio(era, &[]).await.verb("act", &id, json!({})).await.refusal().clone());
            errors.push(alice.child(era, "lab").await.tool(tool, json!({})).await.error().clone());
        }
        assert!(
            errors.iter().all(|error| error["code"] == "UNKNOWN_TOOL" || error["code"] == -32602),
            "{errors:?}"
        );
        let visible = errors.iter().map(|error| [&error["code"], &error["message"], &error["details"]]);
        answers.push(json!(visible.collect::<Vec<_>>()).to_string().replace(tool, "TOOL"));
    }
    assert_eq!(answers[0], answers[1]);
    assert!(lab.journal().effects().is_empty());
}

#[tokio::test]
async fn ask_runs_no_tool_that_may_write() {
    let lab = Lab::with(json!({"tools": [
        {"name": "unmarked"},
        {"name": "marked", "annotations": {"readOnlyHint": false}},
    ]}));
    let host = Host::start(lab.table("lab")).await;
    let mcp = host.caller("alice").await.mcp(Modern).await;

    for (op, params) in [
        ("lab/unmarked", json!({})),
        ("lab/marked", json!({})),
        ("fleet.call", json!({"server": "lab", "tool": "marked"})),
    ] {
        let reply = mcp.verb("ask", op, params).await;
        assert_eq!(reply.refusal()["code"], "VERB_MISMATCH", "{op}");
        let refusal = reply.refusal().to_string();
        assert!(refusal.split(|c: char| !c.is_alphabetic()).any(|word| word == "act"), "{refusal}");
    }
    assert!(lab.journal().effects().is_empty());
}
