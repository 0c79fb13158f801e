//! What a Cedar file decides, and what it cannot.

use arbora_tests::Era::Modern;
use arbora_tests::*;

async fn governed(rules: &str) -> (Lab, Host, Caller) {
    let lab = Lab::new();
    let host =
        Host::with_policy(lab.table("lab"), &format!("permit(principal, action, resource); {rules}")).await;
    let alice = host.caller("alice").await;
    (lab, host, alice)
}

#[tokio::test]
async fn discover_load_and_call_are_judged_apart() {
    let (lab, _host, alice) = governed(
        r#"forbid(principal, action == Action::"discover", resource == Tool::"lab/set");
           forbid(principal, action == Action::"load", resource == Tool::"lab/read");
           forbid(principal, action == Action::"call", resource == Tool::"lab/write");"#,
    )
    .await;
    let found = alice.search(json!({"server": "lab", "limit": 100})).await;

    for (tool, expected) in [
        ("lab/set", json!([false, "UNKNOWN_TOOL", "UNKNOWN_TOOL"])),
        ("lab/read", json!([true, "POLICY_DENIED", null])),
        ("lab/write", json!([true, null, "POLICY_DENIED"])),
    ] {
        let load = alice.op("fleet.tools.load", json!({"items": [tool]})).await.body;
        let call = alice.tool(tool, json!({})).await.body;
        let seen = column(&found["items"], "op").contains(&tool);
        assert_eq!(json!([seen, load["error"]["code"], call["error"]["code"]]), expected, "{tool}");
    }
    let mcp = alice.mcp(Modern).await;
    let tools = mcp.tools().await;
    let loaded: Vec<_> = column(&tools, "name").into_iter().filter(|name| name.starts_with("lab")).collect();
    assert_eq!(loaded.len(), 1, "{loaded:?}");
    assert_eq!(mcp.tool(loaded[0], json!({})).await.refusal()["code"], "POLICY_DENIED");
    assert_eq!(lab.journal().effects(), ["read"]);
}

#[tokio::test]
async fn each_call_is_judged_on_its_own_arguments_and_a_forbid_that_errs_forbids() {
    let (lab, _host, alice) = governed(
        r#"forbid(principal, action == Action::"call", resource == Tool::"lab/write")
               when { context.arguments.amount > 100 };"#,
    )
    .await;

    alice.tool("lab/write", json!({"amount": 100})).await.result();
    for amount in
        [json!(101), json!("1"), json!(1.5), json!(null), json!([1]), verbatim("99999999999999999999")]
    {
        let answer = alice.tool("lab/write", json!({"amount": amount})).await;
        assert_eq!(answer.refusal()["code"], "POLICY_DENIED", "{amount}");
    }
    assert_eq!(alice.tool("lab/write", json!({})).await.refusal()["code"], "POLICY_DENIED");
    alice.tool("lab/write", json!({"amount": 1})).await.result();
    assert_eq!(lab.journal().effects(), ["write", "write"]);
}

#[tokio::test]
async fn a_permit_gives_no_scope_no_tenant_and_no_approval() {
    let (lab, host, alice) = governed(r#"permit(principal, action, resource in Server::"lab");"#).await;
    let finder = host.caller_with("finder", &["--scope", "mcp:discover"]).await;
    let stranger = host.caller_with("stranger", &["--tenant", "other"]).await;

    for (caller, code) in
        [(finder, "SCOPE_REQUIRED"), (stranger, "UNKNOWN_TOOL"), (alice, "STEP_UP_REQUIRED")]
    {
        assert_eq!(caller.tool("lab/destroy", json!({})).await.refusal()["code"], code);
    }
    assert!(lab.journal().effects().is_empty());
}
