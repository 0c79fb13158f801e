//! `why`.

use arbora_tests::*;

use crate::governed::*;

#[tokio::test]
async fn why_explains_a_decision_and_starts_nothing() {
    let lab = Lab::new();
    let rule = r#"@id("no-force") forbid(principal, action, resource) when { context.arguments has force };"#;
    let mut host =
        Host::with_policy(lab.table("lab") + "deny = ['set']", &format!("{PERMIT_ALL} {rule}")).await;
    let alice = host.caller("alice").await;
    alice.find("write").await;
    host.stop().await;
    host.serve().await;
    let client = alice.mcp(Era::Modern).await;

    for (tool, params, decision, code) in [
        ("lab/write", json!({}), "allow", None),
        ("lab/write", json!({"force": true}), "deny", Some("POLICY_DENIED")),
        ("lab/destroy", json!({}), "approve", Some("STEP_UP_REQUIRED")),
        ("lab/set", json!({}), "deny", Some("UNKNOWN_TOOL")),
    ] {
        let why = client.verb("why", tool, params.clone()).await.data()["result"].clone();
        assert_eq!(
            json!([why["decision"], why["code"], why["allowed"]]),
            json!([decision, code, code.is_none()])
        );
        assert_eq!(why["rules"] == json!(["no-force"]), code == Some("POLICY_DENIED"), "{why}");
        assert_eq!(owner(&host, &["why", tool, &params.to_string()]).await, why);
    }
    assert_eq!(owner(&host, &["approvals"]).await["plans"], json!([]));
    assert_eq!(lab.journal().starts().len(), 1);
    assert!(lab.journal().effects().is_empty());
}

#[tokio::test]
async fn why_sees_an_approval_and_does_not_spend_it() {
    let (lab, host, alice) = setup().await;
    approve(&host, &step_up(&alice, "lab/destroy", json!({})).await).await;
    assert_eq!(alice.op("access.explain", json!({"op": "lab/destroy"})).await.result()["decision"], "allow");
    assert!(lab.journal().effects().is_empty());
    alice.tool("lab/destroy", json!({})).await.result();
}
