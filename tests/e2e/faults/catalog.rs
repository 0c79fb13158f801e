//! The catalog and its names.

use arbora_tests::Era::{Legacy, Modern};
use arbora_tests::*;

#[tokio::test]
async fn every_page_of_a_listing_is_read() {
    let names = ["first", "second", "third"];
    let lab =
        Lab::with(json!({"bare": true, "pageSize": 1, "tools": names.map(|name| json!({"name": name}))}));
    let host = Host::start(lab.table("lab")).await;
    let alice = host.caller("alice").await;

    for name in names {
        let id = format!("lab/{name}");
        assert_eq!(alice.find(name).await[0]["op"], id);
        alice.tool(&id, json!({})).await.result();
    }
    assert_eq!(lab.journal().effects(), names);
}

#[tokio::test]
async fn two_servers_may_offer_one_name() {
    let [a, b] = [(); 2].map(|()| Lab::with(json!({"tools": [{"name": "search"}]})));
    let host = Host::start(a.table("a") + &b.table("b")).await;
    let mcp = host.caller("alice").await.mcp(Modern).await;

    mcp.verb("act", "a/search", json!({"on": "a"})).await.result();
    mcp.verb("act", "b/search", json!({"on": "b"})).await.result();
    let bare = mcp.verb("act", "search", json!({})).await;
    assert_eq!(bare.refusal()["code"], "UNKNOWN_OP");
    assert_eq!(bare.refusal()["details"]["candidates"], json!(["a/search", "b/search"]));

    for (lab, name) in [(a, "a"), (b, "b")] {
        assert_eq!(lab.journal().effects(), ["search"]);
        assert_eq!(lab.journal().events("effect")[0].arguments["on"], name);
    }
}

#[tokio::test]
async fn a_loaded_tool_gets_a_stable_name_that_any_client_accepts() {
    let long = "a_very_long_name.".repeat(6);
    let tools = ["search".into(), "look.up".into(), "look_up".into(), format!("{long}1"), format!("{long}2")];
    let lab = Lab::with(json!({"bare": true, "tools": tools.each_ref().map(|name| json!({"name": name}))}));
    let mut host = Host::start(lab.table("My Docs")).await;
    let alice = host.caller("alice").await;
    let load = async |mcp: &Mcp, tool: &str| {
        let reply =
            mcp.verb("manage", "fleet.tools.load", json!({"items": [format!("My Docs/{tool}")]})).await;
        column(&reply.data()["result"]["loaded"], "name")[0].to_owned()
    };

    let mcp = alice.mcp(Legacy).await;
    let mut names = Vec::new();
    for tool in &tools {
        let name = load(&mcp, tool).await;
        assert!(
            name.len() <= 64 && name.chars().all(|c| c.is_ascii_alphanumeric() || "_-".contains(c)),
            "{name}"
        );
        assert!(column(&mcp.tools().await, "name").contains(&name.as_str()), "{name}");
        names.push(name);
    }
    for name in &names {
        mcp.tool(name, json!({})).await.result();
    }
    assert_eq!(lab.journal().effects(), tools);

    host.stop().await;
    host.serve().await;
    let mcp = alice.mcp(Legacy).await;
    for (tool, name) in tools.iter().zip(names).rev() {
        assert_eq!(load(&mcp, tool).await, name);
    }
}
