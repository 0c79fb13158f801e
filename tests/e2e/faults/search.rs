//! Search.

use arbora_tests::Era::Modern;
use arbora_tests::*;

async fn serving(tools: Value) -> (Lab, Host, Caller) {
    let lab = Lab::with(json!({"bare": true, "tools": tools}));
    let host = Host::start(lab.table("lab")).await;
    let alice = host.caller("alice").await;
    (lab, host, alice)
}

#[tokio::test]
async fn tools_named_in_the_query_come_first() {
    let similar = (0..20).map(|n| {
        json!({"name": format!("search_graph_trace_path_{n}"), "description": "Search a graph, trace a path"})
    });
    let named = ["search_graph", "trace_path"].map(|name| json!({"name": name, "description": "Walks"}));
    let (_lab, _host, alice) = serving(similar.chain(named).collect()).await;

    let hits = alice.find("search_graph trace_path").await;
    let mut first = column(&hits, "op")[..2].to_vec();
    first.sort_unstable();
    assert_eq!(first, ["lab/search_graph", "lab/trace_path"]);
}

#[tokio::test]
async fn queries_match_in_any_script() {
    let (_lab, _host, alice) = serving(json!([
        {"name": "english", "description": "Shows the weather"},
        {"name": "russian", "description": "Показать портфель"},
        {"name": "chinese", "description": "显示当前投资组合的价值"},
    ]))
    .await;

    for (query, op) in [("портфель", "lab/russian"), ("ПОРТФЕЛЬ", "lab/russian"), ("投资组合", "lab/chinese")]
    {
        assert_eq!(column(&alice.find(query).await, "op"), [op], "{query}");
    }
}

#[tokio::test]
async fn the_id_of_a_hit_is_the_id_to_call() {
    let mut names = ["fetch-page", "fetchPage", "page.fetch", "web/fetch"];
    let lab = Lab::with(
        json!({"bare": true, "tools": names.map(|name| json!({"name": name, "description": "Quokka"}))}),
    );
    let host = Host::start(lab.table("My Docs")).await;
    let alice = host.caller("alice").await;
    let mcp = alice.mcp(Modern).await;

    let hits = alice.find("quokka").await;
    for (op, verb) in column(&hits, "op").into_iter().zip(column(&hits, "verb")) {
        mcp.verb(verb, op, json!({})).await.result();
    }
    let mut ran = lab.journal().effects();
    ran.sort_unstable();
    names.sort_unstable();
    assert_eq!(ran, names);
}

#[tokio::test]
async fn hits_stay_compact_and_the_full_schema_comes_on_request() {
    let field = json!({"type": "string", "description": "A column of the report. ".repeat(8)});
    let properties: Value = (0..20).map(|n| (format!("field_{n}"), field.clone())).collect();
    let schema = json!({"type": "object", "properties": properties});
    let tools = (0..15).map(|n| json!({"name": format!("ledger_{n}"), "inputSchema": schema}));
    let (_lab, _host, alice) = serving(tools.collect()).await;

    let found = alice.search(json!({"query": "ledger", "limit": 15, "kinds": ["tool"]})).await;
    assert_eq!(column(&found["items"], "op").len(), 15);
    let (size, all_schemas) = (found.to_string().len(), 15 * schema.to_string().len());
    assert!(size < all_schemas / 3, "{size} bytes");

    let described = alice.op("ops.describe", json!({"op": found["items"][14]["op"]})).await;
    assert_eq!(described.result()["params_schema"], schema);
}

#[tokio::test]
async fn an_unannotated_tool_is_found_as_a_write_until_the_owner_reclassifies_it() {
    let (lab, host, alice) = serving(json!([{"name": "get_balance"}])).await;
    let marks = async || {
        let hit = &alice.find("balance").await[0];
        json!([hit["op"], hit["verb"], hit["effect"]])
    };
    assert_eq!(marks().await, json!(["lab/get_balance", "act", "write"]));

    host.configure(lab.table("lab") + "effects = { 'get_*' = 'read' }");
    host.cli(&["reload"]).await.success();
    assert_eq!(marks().await, json!(["lab/get_balance", "ask", "read"]));
    alice.mcp(Modern).await.verb("ask", "lab/get_balance", json!({})).await.result();
    assert_eq!(lab.journal().effects(), ["get_balance"]);
}

#[tokio::test]
async fn the_next_search_follows_a_changed_tool_list() {
    for era in Era::BOTH {
        let lab = Lab::start(era, Transport::Stdio).await;
        lab.set(json!({"tools": [{"name": "a", "description": "Quokka"}]}));
        let host = Host::start(lab.table("lab")).await;
        let alice = host.caller("alice").await;
        alice.tool("lab/a", json!({})).await.result();
        assert_eq!(column(&alice.find("quokka").await, "op"), ["lab/a"]);
        let child = lab.journal().workers()[0];
        until("the host to listen", || {
            lab.journal().events("listening").iter().any(|entry| entry.pid == child)
        })
        .await;

        lab.set(json!({"tools": [{"name": "b", "description": "Quokka"}]}));
        alice.tool("lab/announce", json!({"method": "notifications/tools/list_changed"})).await.result();
        assert_eq!(column(&alice.find("quokka").await, "op"), ["lab/b"], "{era:?}");
    }
}
