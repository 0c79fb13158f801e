//! The verbs, the instructions and the `arbora://` resources.

use arbora_tests::Era::Modern;
use arbora_tests::*;

#[tokio::test]
async fn http_and_stdio_list_the_same_small_tools() {
    let lab = Lab::new();
    let host = Host::start(lab.table("lab")).await;
    let alice = host.caller("alice").await;
    let tools = alice.mcp(Modern).await.tools().await;
    assert_eq!(column(&tools, "name"), ["find", "ask", "why", "write", "act", "manage"]);
    assert!(
        tools[1]["annotations"]["readOnlyHint"] == true && tools[4]["annotations"]["destructiveHint"] == true
    );

    for era in Era::BOTH {
        for mcp in [alice.mcp(era).await, host.stdio(era, &[]).await] {
            let listed = mcp.request("tools/list", json!({})).await;
            let mut same = listed.result()["tools"].clone();
            for tool in same.as_array_mut().unwrap() {
                // Only the older era says tool by tool that a call can be a task.
                let support = tool.as_object_mut().unwrap().shift_remove("execution");
                assert!(support.is_none() || era != Modern);
            }
            assert_eq!(same, tools);
            assert!(listed.text.len() < 6000, "{} bytes", listed.text.len());
        }
    }
}

#[tokio::test]
async fn instructions_name_the_digest_and_only_visible_servers() {
    let lab = Lab::new();
    let config = lab.table("maple") + &lab.table("birch") + &lab.table("cedar") + "tenants = ['other']";
    let policy = r#"permit(principal, action, resource) unless { resource in Server::"birch" };"#;
    let host = Host::with_policy(config, policy).await;
    let alice = host.caller("alice").await;
    let blind = host.caller_with("bob", &["--scope", "mcp:delegate"]).await;
    let digest = alice.op("ops.ping", json!({})).await.body["meta"]["registry_digest"].take();

    for era in Era::BOTH {
        for (mcp, visible) in
            [(alice.mcp(era).await, true), (host.stdio(era, &[]).await, true), (blind.mcp(era).await, false)]
        {
            let text = mcp.server["instructions"].as_str().unwrap();
            let named = [digest.as_str().unwrap(), "maple", "birch", "cedar"].map(|word| text.contains(word));
            assert_eq!(named, [true, visible, false, false], "{text}");
        }
    }
}

#[tokio::test]
async fn resources_hold_what_the_operations_give() {
    let lab = Lab::new();
    let host = Host::start(lab.table("lab")).await;
    let alice = host.caller("alice").await;
    alice.tool("lab/read", json!({})).await.result();
    let blind = host.caller_with("bob", &["--scope", "mcp:delegate"]).await;

    for era in Era::BOTH {
        let mcp = alice.mcp(era).await;
        let listed = mcp.request("resources/list", json!({})).await;
        assert_eq!(column(&listed.result()["resources"], "uri"), ["arbora://registry", "arbora://fleet"]);
        for (uri, op, params) in [
            ("arbora://registry", "ops.registry", json!({})),
            ("arbora://fleet", "fleet.status", json!({})),
            ("arbora://ops/ops.ping", "ops.describe", json!({"op": "ops.ping"})),
            ("arbora://ops/lab/write", "ops.describe", json!({"op": "lab/write"})),
        ] {
            let read = mcp.request("resources/read", json!({"uri": uri})).await;
            let contents: Value =
                serde_json::from_str(column(&read.result()["contents"], "text")[0]).unwrap();
            let mut expected = alice.op(op, params).await.result().clone();
            if let Some(Value::Array(operations)) = expected.get_mut("operations") {
                operations.retain(|operation| operation["administrative"] == false);
            }
            assert_eq!(contents, expected, "{uri}");
        }
        let refused = blind.mcp(era).await.request("resources/read", json!({"uri": "arbora://fleet"})).await;
        assert_eq!(refused.error()["data"]["code"], "SCOPE_REQUIRED");
    }
}

#[tokio::test]
async fn a_preview_gives_the_decision_and_leaves_no_effect_and_no_plan() {
    let lab = Lab::new();
    let host = Host::start(lab.table("lab")).await;
    let mcp = host.caller("alice").await.mcp(Modern).await;

    for (op, decision) in
        [("lab/read", "allow"), ("lab/write", "allow"), ("lab/destroy", "approve"), ("lab/no", "deny")]
    {
        let reply = mcp.tool("act", json!({"op": op, "params": {"n": 1}, "execute": false})).await;
        let preview = &reply.data()["result"];
        assert_eq!(
            json!([preview["preview"], preview["decision"], preview["params"]]),
            json!([true, decision, {"n": 1}])
        );
    }
    assert!(lab.journal().effects().is_empty());
    assert_eq!(host.cli(&["approvals", "--json"]).await.json()["result"]["plans"], json!([]));
}
