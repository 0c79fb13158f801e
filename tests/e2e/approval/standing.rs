//! Standing grants, and what ends them.

use arbora_tests::*;

use crate::governed::*;

async fn allow_always(host: &Host, caller: &Caller, tool: &str) {
    let plan = step_up(caller, tool, json!({})).await;
    owner(host, &["approve", &plan, "--yes", "--always"]).await;
}

#[tokio::test]
async fn a_standing_grant_is_for_one_caller_and_tool_until_it_is_revoked() {
    let lab = Lab::with(json!({"tools": [{"name": "delete_all"}]}));
    let mut host = Host::start(lab.table("lab")).await;
    let alice = host.caller("alice").await;
    allow_always(&host, &alice, "lab/destroy").await;
    alice.tool("lab/destroy", json!({})).await.result();
    host.kill().await;
    host.serve().await;
    alice.tool("lab/destroy", json!({"other": true})).await.result();

    step_up(&alice, "lab/delete_all", json!({})).await;
    step_up(&host.caller("bob").await, "lab/destroy", json!({})).await;
    let grants = owner(&host, &["grants"]).await["grants"].take();
    assert_eq!(
        ["principal", "op", "approver"].map(|key| column(&grants, key)),
        [["alice"], ["lab/destroy"], ["owner"]]
    );

    owner(&host, &["grants", "revoke", column(&grants, "id")[0]]).await;
    assert_eq!(owner(&host, &["grants"]).await["grants"], json!([]));
    step_up(&alice, "lab/destroy", json!({})).await;
    assert_eq!(lab.journal().effects(), ["destroy"; 2]);
}

#[tokio::test]
async fn a_changed_tool_loses_its_plans_and_grants_for_good() {
    let tools = |description| json!({"tools": [{"name": "drop", "description": description}]});
    for host_is_down in [false, true] {
        let lab = Lab::with(tools("Drops a table"));
        let mut host = Host::start(lab.table("lab")).await;
        let (alice, bob) = (host.caller("alice").await, host.caller("bob").await);
        allow_always(&host, &alice, "lab/drop").await;
        allow_always(&host, &alice, "lab/destroy").await;
        let waiting = step_up(&bob, "lab/drop", json!({"n": 1})).await;
        let approved = step_up(&bob, "lab/drop", json!({})).await;
        approve(&host, &approved).await;

        for description in ["Drops every table", "Drops a table"] {
            lab.set(tools(description));
            if host_is_down {
                host.stop().await;
                host.serve().await;
            } else {
                owner(&host, &["servers", "restart", "lab"]).await;
            }
            refused(&planned(bob.prepare_tool("lab/drop", json!({})), &approved).await, 409, "PLAN_STALE");
            assert_eq!(host.cli(&["approve", &waiting, "--yes"]).await.code, Some(1));
            step_up(&alice, "lab/drop", json!({})).await;
            assert_eq!(column(&owner(&host, &["grants"]).await["grants"], "op"), ["lab/destroy"]);
        }
        step_up(&bob, "lab/drop", json!({})).await;
        assert!(lab.journal().effects().is_empty());
    }
}
