//! Who is offered tasks, which calls become one, and who can see it.

use arbora_tests::Era::{Legacy, Modern};
use arbora_tests::*;
use reqwest::Method;

use super::client::*;
use crate::governed::*;

#[tokio::test]
async fn each_era_is_offered_its_own_design() {
    let (_lab, host, alice) = setup().await;
    for era in Era::BOTH {
        for mcp in [alice.mcp(era).await, alice.child(era, "lab").await, host.stdio(era, &[]).await] {
            let (offered, listed) = (&mcp.server["capabilities"], mcp.request("tools/list", json!({})).await);
            let (expected, execution) = match era {
                Legacy => (
                    json!([{"list": {}, "cancel": {}, "requests": {"tools": {"call": {}}}}, null]),
                    json!({"taskSupport": "optional"}),
                ),
                Modern => (json!([null, {EXTENSION: {}}]), Value::Null),
            };
            assert_eq!(json!([offered["tasks"], offered["extensions"]]), expected);
            let tools = listed.result()["tools"].as_array().unwrap();
            assert!(tools.len() >= 6 && tools.iter().all(|tool| tool["execution"] == execution), "{tools:?}");
            assert!(listed.text.len() < 6000, "{} bytes", listed.text.len());
        }
    }
}

#[tokio::test]
async fn older_revisions_and_other_clients_get_no_task() {
    let (lab, host, alice) = setup().await;
    let older = async |method: &str, params: Value| {
        let body = json!({"jsonrpc": "2.0", "id": 1, "method": method, "params": params});
        let request = alice.request(Method::POST, "/mcp").header("mcp-protocol-version", "2025-06-18");
        Envelope::fetch(request.header("content-type", "application/json").body(body.to_string())).await
    };
    let hello = older("initialize", json!({"protocolVersion": "2025-06-18", "capabilities": {}})).await;
    assert_eq!(hello.body["result"]["capabilities"].get("tasks"), None);
    let listed = older("tools/list", json!({})).await.text;
    assert!(listed.contains("manage") && !listed.contains("taskSupport"), "{listed}");
    assert_eq!(older("tasks/list", json!({})).await.body["error"]["code"], -32601);

    let mut call = act("lab/write", json!({"n": 1}));
    call["task"] = json!({});
    assert_eq!(data(&older("tools/call", call.clone()).await.body)["n"], 1);
    assert_eq!(alice.mcp(Modern).await.request("tools/call", call.clone()).await.data()["n"], 1);
    let bob = host.caller_with("alice", &["--scope", "mcp:delegate,kg:read"]).await;
    for era in Era::BOTH {
        let client = Client::new(&bob, era).await;
        assert_eq!(client.plain.server["capabilities"].get("tasks"), None);
        assert_eq!(data(&client.offer(call.clone()).await)["n"], 1);
    }
    assert_eq!((total(&alice).await, lab.journal().effects().len()), (json!(0), 4));

    let undeclared = host.stdio(Modern, &[]).await.request("tasks/get", json!({"taskId": "0"})).await;
    assert_eq!(undeclared.error()["code"], -32021);
    assert_eq!(undeclared.error()["data"], json!({"requiredCapabilities": {"extensions": {EXTENSION: {}}}}));
}

#[tokio::test]
async fn searches_previews_and_planned_calls_are_no_tasks() {
    let (lab, host, alice) = setup().await;
    let plan = step_up(&alice, "lab/destroy", json!({})).await;
    approve(&host, &plan).await;
    let planned = json!({"name": "act", "arguments": {"op": "lab/destroy", "plan_ref": plan}});
    let refused = Client::new(&alice, Legacy).await.offer(planned.clone()).await;
    assert_eq!(refused["error"]["code"], -32602);
    assert!(lab.journal().effects().is_empty());

    let client = Client::new(&alice, Modern).await;
    for call in [
        json!({"name": "find", "arguments": {"intent": "echo"}}),
        json!({"name": "why", "arguments": {"op": "lab/write"}}),
        json!({"name": "act", "arguments": {"op": "lab/write", "execute": false}}),
        json!({"name": "ask", "arguments": {"op": "ops.ping"}}),
        planned,
    ] {
        let result = client.offer(call).await["result"].take();
        assert!(result["resultType"] == "complete" && result["isError"] != true, "{result}");
    }
    assert_eq!((total(&alice).await, lab.journal().effects()), (json!(0), vec!["destroy".into()]));
}

#[tokio::test]
async fn a_task_exists_only_for_its_caller_and_its_server() {
    let lab = Lab::new();
    let host = Host::start(lab.table("lab") + &lab.table("other")).await;
    let (alice, bob) = (host.caller("alice").await, host.caller("bob").await);
    lab.hold("write");
    for era in Era::BOTH {
        let own = Client::of_server(&alice, era, "lab").await;
        let id = own.start(json!({"name": "write"})).await;
        let unknown = own.about("tasks/get", &"0".repeat(32)).await["error"].take();
        assert_eq!(unknown["code"], -32602);
        for stranger in [Client::new(&bob, era).await, Client::of_server(&alice, era, "other").await] {
            let own_method = if era == Legacy { "tasks/result" } else { "tasks/update" };
            for method in ["tasks/get", "tasks/cancel", own_method] {
                assert_eq!(stranger.about(method, &id).await["error"], unknown, "{method}");
            }
            let listed = stranger.request("tasks/list", json!({})).await;
            match era {
                Legacy => assert_eq!(listed["result"], json!({"tasks": []})),
                Modern => assert_eq!(listed["error"]["code"], -32601),
            }
        }
        own.wait_for(&id, "working").await;
        Client::new(&alice, era).await.wait_for(&id, "working").await;
        if era == Modern {
            let misnamed = own.named("another", "tasks/cancel", json!({"taskId": id})).await;
            assert_eq!((misnamed.status, &misnamed.body["error"]["code"]), (400, &json!(-32020)));
        }
    }
    assert!(lab.journal().events("cancelled").is_empty());
}

#[tokio::test]
async fn the_list_has_every_task_in_pages() {
    let (_lab, _host, alice) = setup().await;
    let (client, mut ids) = (Client::new(&alice, Legacy).await, Vec::new());
    for n in 0..51 {
        let tool = if n == 50 { "lab/none" } else { "lab/read" };
        ids.insert(0, client.start(act(tool, json!({}))).await);
        client.ending(&ids[0]).await;
    }
    let page = client.request("tasks/list", json!({})).await["result"].take();
    let rest = client.request("tasks/list", json!({"cursor": page["nextCursor"]})).await["result"].take();
    assert_eq!([column(&page["tasks"], "taskId"), column(&rest["tasks"], "taskId")].concat(), ids);
    assert_eq!(column(&page["tasks"], "status")[..2], ["failed", "completed"]);
    assert_eq!(page["tasks"][0], client.about("tasks/get", &ids[0]).await["result"]);
    assert_eq!(rest.get("nextCursor"), None);
    assert_eq!(client.request("tasks/list", json!({"cursor": "no"})).await["error"]["code"], -32602);
}
