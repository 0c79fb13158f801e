//! Each protocol feature, between clients and children of every era and transport.
//! The `direct` routes have no gateway, and show that the lab and the client agree by themselves.

use arbora_tests::Era::{Legacy, Modern};
use arbora_tests::Transport::{Http, Json, Sse, Stdio};
use arbora_tests::*;

struct Route {
    mcp: Mcp,
    client_era: Era,
    /// What the gateway puts before a child's question.
    label: &'static str,
    _host: Option<Host>,
    lab: Lab,
}

impl Route {
    async fn new(client: (Era, Transport), child: (Era, Transport)) -> Self {
        let lab = Lab::start(child.0, child.1).await;
        let host = Host::start(lab.table("lab")).await;
        let mcp = match client {
            (era, Stdio) => host.stdio(era, &["--server", "lab"]).await,
            (era, _) => host.caller("alice").await.child(era, "lab").await,
        };
        Self { mcp, client_era: client.0, label: "[lab] ", _host: Some(host), lab }
    }

    async fn direct(era: Era, transport: Transport) -> Self {
        let lab = Lab::start(era, transport).await;
        Self { mcp: lab.direct().await, client_era: era, label: "", _host: None, lab }
    }
}

async fn results(Route { mcp, lab, .. }: &mut Route) {
    assert!(column(&mcp.tools().await, "name").contains(&"verbatim"));
    let sent = json!({"content": [], "isError": true, "x-vendor": [1], "_meta": {"com.example/tag": 2}});
    let got = &mcp.tool("verbatim", sent.clone()).await.message["result"];
    for pointer in ["/content", "/isError", "/x-vendor", "/_meta/com.example~1tag"] {
        assert_eq!(got.pointer(pointer), sent.pointer(pointer), "{got}");
    }
    let error = json!({"code": -31999, "message": "broken", "data": {"part": 7}});
    assert_eq!(mcp.tool("fail", json!({})).await.error(), &error);
    assert_eq!(lab.journal().effects(), ["verbatim", "fail"]);
}

async fn prompts_and_completion(Route { mcp, .. }: &mut Route) {
    assert_eq!(column(&mcp.request("prompts/list", json!({})).await.result()["prompts"], "name"), ["greet"]);
    let prompt = mcp.request("prompts/get", json!({"name": "greet", "arguments": {"who": "Ada"}})).await;
    assert_eq!(prompt.result()["messages"][0]["content"]["text"], "Greet Ada");

    let partial =
        json!({"ref": {"type": "ref/prompt", "name": "greet"}, "argument": {"name": "who", "value": "a"}});
    let completed = mcp.request("completion/complete", partial).await;
    assert_eq!(completed.result()["completion"]["values"], json!(["ada", "alan"]));
}

async fn resources_and_templates(Route { mcp, client_era, .. }: &mut Route) {
    let resources = mcp.request("resources/list", json!({})).await;
    assert_eq!(column(&resources.result()["resources"], "uri"), ["lab://note"]);
    let templates = mcp.request("resources/templates/list", json!({})).await;
    assert_eq!(column(&templates.result()["resourceTemplates"], "uriTemplate"), ["lab://items/{id}"]);

    for uri in ["lab://note", "lab://items/7"] {
        let read = mcp.request("resources/read", json!({"uri": uri})).await;
        assert_eq!(column(&read.result()["contents"], "text"), [format!("contents of {uri}")]);
        if *client_era == Modern {
            assert!(
                read.result()["ttlMs"].is_u64() && read.result()["cacheScope"] == "private",
                "{}",
                read.text
            );
        }
    }
    let absent = mcp.request("resources/read", json!({"uri": "lab://absent"})).await;
    assert_eq!(absent.error()["code"], if *client_era == Modern { -32602 } else { -32002 });
}

async fn cancellation(Route { mcp, lab, .. }: &mut Route) {
    lab.hold("write");
    let call = mcp.start_tool("write", json!({})).await;
    lab.wait_for(1, "effect").await;
    call.cancel().await;
    assert_eq!(lab.wait_for(1, "cancelled").await.name, "write");
    mcp.tool("read", json!({})).await.result();
    assert_eq!(lab.journal().effects(), ["write", "read"]);
}

async fn progress(Route { mcp, .. }: &mut Route) {
    let reply =
        mcp.request("tools/call", json!({"name": "progress", "_meta": {"progressToken": "mine"}})).await;
    assert_eq!(reply.notified("notifications/progress", "progress"), json!([1, 2, 3]));
    assert_eq!(reply.notified("notifications/progress", "progressToken"), json!(["mine", "mine", "mine"]));
    assert_eq!(
        mcp.tool("progress", json!({})).await.notified("notifications/progress", "progress"),
        json!([])
    );
}

async fn logging(Route { mcp, client_era, .. }: &mut Route) {
    let logged = async |mcp: &Mcp| {
        mcp.tool("log", json!({"text": "low disk"})).await.notified("notifications/message", "data")
    };
    if *client_era == Modern {
        assert_eq!(logged(mcp).await, json!([]));
    }
    mcp.set_log_level("debug").await;
    assert_eq!(logged(mcp).await, json!(["low disk"]));
}

async fn elicitation(Route { mcp, lab, label, .. }: &mut Route) {
    for answer in [mcp.answer.clone(), json!({"action": "decline"})] {
        mcp.answer = answer;
        let reply = mcp.tool("elicit", json!({"text": "Who?"})).await;
        assert_eq!(reply.data(), &mcp.answer);
        assert_eq!(reply.questions.len(), 1);
        assert_eq!(reply.questions[0]["params"]["message"], format!("{label}Who?"));
    }
    assert_eq!(lab.journal().effects(), ["elicit"; 2]);
}

async fn sampling(Route { mcp, .. }: &mut Route) {
    let reply = mcp.tool("sample", json!({"text": "Six times seven?"})).await;
    assert_eq!(reply.data()["content"]["text"], Mcp::SAMPLE);
    assert_eq!(reply.questions[0]["params"]["messages"][0]["content"]["text"], "Six times seven?");
}

async fn resource_updates(Route { mcp, lab, .. }: &mut Route) {
    let mut changes = mcp.listen(&["lab://note"]).await;
    assert_eq!(lab.wait_for(1, "subscribed").await.name, "lab://note");
    let update = json!({"method": "notifications/resources/updated", "params": {"uri": "lab://note"}});
    assert_eq!(announce(mcp, &mut changes, update).await["uri"], "lab://note");
}

async fn tool_list_changes(Route { mcp, lab, .. }: &mut Route) {
    mcp.tool("read", json!({})).await.result();
    let mut changes = mcp.listen(&[]).await;
    lab.set(json!({"tools": [{"name": "added"}]}));
    announce(mcp, &mut changes, json!({"method": "notifications/tools/list_changed"})).await;
    assert!(column(&mcp.tools().await, "name").contains(&"added"));
}

/// Has the lab send a notification until the client hears it: the stream to the child may still be opening.
async fn announce(mcp: &Mcp, changes: &mut Call<'_>, notification: Value) -> Value {
    let repeat = eventually("the notification", async || {
        mcp.tool("announce", notification.clone()).await.result();
        None
    });
    tokio::select! {
        params = changes.notification(notification["method"].as_str().unwrap()) => params,
        never = repeat => never,
    }
}

macro_rules! features {
    ($route:expr; $($feature:ident),*) => {$(
        #[tokio::test]
        async fn $feature() {
            super::$feature(&mut $route.await).await;
        }
    )*};
}

/// A `plain` route has a child that answers in JSON, and so sends nothing but answers.
macro_rules! routes {
    (@plain $route:expr) => {
        features!($route; results, prompts_and_completion, resources_and_templates, cancellation);
    };
    (@streaming $route:expr) => {
        routes!(@plain $route);
        features!($route; progress, logging, elicitation, sampling, resource_updates, tool_list_changes);
    };
    ($($kind:ident $name:ident: $route:expr;)*) => {$(
        mod $name {
            use super::*;
            routes!(@$kind $route);
        }
    )*};
}

routes! {
    streaming legacy_to_legacy_stdio: Route::new((Legacy, Http), (Legacy, Stdio));
    streaming legacy_to_legacy_http: Route::new((Legacy, Http), (Legacy, Http));
    streaming legacy_to_legacy_sse: Route::new((Legacy, Http), (Legacy, Sse));
    streaming legacy_to_modern_stdio: Route::new((Legacy, Http), (Modern, Stdio));
    streaming legacy_to_modern_http: Route::new((Legacy, Http), (Modern, Http));
    streaming modern_to_legacy_stdio: Route::new((Modern, Http), (Legacy, Stdio));
    streaming modern_to_legacy_http: Route::new((Modern, Http), (Legacy, Http));
    streaming modern_to_legacy_sse: Route::new((Modern, Http), (Legacy, Sse));
    streaming modern_to_modern_stdio: Route::new((Modern, Http), (Modern, Stdio));
    streaming modern_to_modern_http: Route::new((Modern, Http), (Modern, Http));
    streaming legacy_stdio_to_modern_stdio: Route::new((Legacy, Stdio), (Modern, Stdio));
    streaming modern_stdio_to_legacy_stdio: Route::new((Modern, Stdio), (Legacy, Stdio));
    plain legacy_to_modern_json: Route::new((Legacy, Http), (Modern, Json));
    plain modern_to_legacy_json: Route::new((Modern, Http), (Legacy, Json));

    streaming direct_legacy_stdio: Route::direct(Legacy, Stdio);
    streaming direct_legacy_http: Route::direct(Legacy, Http);
    streaming direct_modern_stdio: Route::direct(Modern, Stdio);
    streaming direct_modern_http: Route::direct(Modern, Http);
    plain direct_legacy_json: Route::direct(Legacy, Json);
    plain direct_modern_json: Route::direct(Modern, Json);
}
