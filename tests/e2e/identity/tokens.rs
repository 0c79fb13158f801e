//! Tokens that the host signs.

use arbora_tests::*;
use reqwest::{Method, RequestBuilder, Response};

use crate::governed::*;

#[tokio::test]
async fn only_a_live_token_of_this_host_opens_any_path() {
    let (lab, mut host, alice) = setup().await;
    let brief = host.caller_with("brief", &["--ttl", "1s"]).await;
    let gone = host.caller("gone").await;
    gone.op("ops.ping", json!({})).await.result();
    let listed = owner(&host, &["token", "list"]).await["tokens"].take();
    assert!(!listed.to_string().contains(&gone.token));
    let at = column(&listed, "principal").iter().position(|name| *name == "gone").unwrap();
    owner(&host, &["token", "revoke", column(&listed, "id")[at]]).await;
    eventually("expiry", async || (!brief.op("ops.ping", json!({})).await.is_ok()).then_some(())).await;

    let mut garbled = alice.token.clone();
    garbled.replace_range(20..21, if &garbled[20..21] == "A" { "B" } else { "A" });
    let foreign = Host::start("").await.caller("alice").await.token;
    let tokens = ["", "arb_", "a.b.c", &alice.token[..40], &garbled, &brief.token, &gone.token, &foreign];
    let client = http();
    for _ in ["before a crash", "after it"] {
        for (method, path) in [
            (Method::POST, "/api/v1/ops/lab/write"),
            (Method::POST, "/mcp"),
            (Method::POST, "/mcp/servers/lab"),
            (Method::GET, "/api/v1/registry"),
            (Method::GET, "/api/v1/openapi.json"),
            (Method::GET, "/metrics"),
        ] {
            let bare = || client.request(method.clone(), host.url() + path);
            for request in tokens.map(|token| bare().bearer_auth(token)).into_iter().chain([bare()]) {
                refused(&Envelope::fetch(request).await, 401, "UNAUTHENTICATED");
            }
        }
        host.kill().await;
        host.serve().await;
    }
    assert!(lab.journal().effects().is_empty());
    alice.op("lab/write", json!({})).await.result();
    for path in ["/health", "/health/ready"] {
        assert_eq!(client.get(host.url() + path).send().await.unwrap().status(), 200);
    }
}

/// The stream on which a client hears that the tools of `lab` changed.
async fn open_stream(caller: &Caller, era: Era) -> Response {
    let request = |method| {
        let request =
            caller.request(method, "/mcp/servers/lab").header("mcp-protocol-version", era.revision());
        request.header("accept", "application/json, text/event-stream")
    };
    let post = |method: &str, params: Value| -> RequestBuilder {
        let body = json!({"jsonrpc": "2.0", "id": 1, "method": method, "params": params}).to_string();
        request(Method::POST)
            .header("content-type", "application/json")
            .header("mcp-method", method)
            .body(body)
    };
    let opening = if era == Era::Modern {
        let meta = json!({
            "io.modelcontextprotocol/protocolVersion": era.revision(),
            "io.modelcontextprotocol/clientCapabilities": {},
        });
        post("subscriptions/listen", json!({"notifications": {"toolsListChanged": true}, "_meta": meta}))
    } else {
        let hello = json!({"protocolVersion": era.revision(), "capabilities": {}});
        let greeted = post("initialize", hello).send().await.unwrap();
        request(Method::GET).header("mcp-session-id", &greeted.headers()["mcp-session-id"])
    };
    opening.send().await.unwrap().error_for_status().unwrap()
}

#[tokio::test]
async fn revoking_a_token_ends_its_open_streams() {
    let (lab, host, alice) = setup().await;
    alice.find("write").await;
    let bob = host.caller("bob").await.child(Era::Modern, "lab").await;
    let mut bobs = bob.listen(&[]).await;
    let streams = [open_stream(&alice, Era::Legacy).await, open_stream(&alice, Era::Modern).await];

    owner(&host, &["token", "revoke", "--principal", "alice"]).await;
    lab.set(json!({"tools": [{"name": "new"}]}));
    owner(&host, &["servers", "restart", "lab"]).await;
    bobs.notification("notifications/tools/list_changed").await;
    for stream in streams {
        let heard = in_time("the stream to end", stream.text()).await.unwrap();
        assert!(!heard.contains("list_changed"), "{heard}");
    }
}

#[tokio::test]
async fn a_token_is_made_with_or_without_a_running_host() {
    let mut host = Host::new("");
    let before = host.caller("before").await;
    host.serve().await;
    for caller in [before, host.caller("after").await] {
        assert!(!caller.token.contains(char::is_whitespace), "{}", caller.token);
        caller.op("fleet.status", json!({})).await.result();
    }
    let tokens = owner(&host, &["token", "list"]).await["tokens"].take();
    assert_eq!([column(&tokens, "kind"), column(&tokens, "tenant")], [["agent"; 2], ["local"; 2]]);
    assert_eq!(tokens[0]["scopes"], json!(["kg:read", "kg:write", "mcp:delegate", "mcp:discover"]));
}

#[tokio::test]
async fn a_blank_scope_is_a_mistake_and_not_the_default_scopes() {
    let host = Host::start("").await;
    let output = host.cli(&["token", "create", "--principal", "alice", "--scope", ""]).await;
    assert_eq!(output.code, Some(2), "{}", output.stderr);
    assert_eq!(owner(&host, &["token", "list"]).await["tokens"], json!([]));
}

#[tokio::test]
async fn a_remote_administrator_cannot_widen_authority() {
    let host = Host::start("").await;
    let alice = host.caller("alice").await;
    let admin =
        host.caller_with("admin", &["--tenant", "acme", "--scope", "access:admin,mcp:discover"]).await;
    for (key, value, code) in [
        ("scopes", json!(["mcp:delegate"]), "SCOPE_REQUIRED"),
        ("scopes", Value::Null, "SCOPE_REQUIRED"),
        ("tenant", json!("local"), "PRINCIPAL_NOT_ALLOWED"),
        ("kind", json!("human"), "PRINCIPAL_NOT_ALLOWED"),
        ("groups", json!(["operators"]), "PRINCIPAL_NOT_ALLOWED"),
        ("principal", json!("owner"), "PRINCIPAL_NOT_ALLOWED"),
    ] {
        let mut request = json!({"principal": "eve", "scopes": []});
        request[key] = value;
        refused(&admin.op("access.tokens.create", request).await, 403, code);
    }
    let revoke = || admin.prepare("access.tokens.revoke", json!({"principal": "alice"}));
    let plan = detail(Envelope::fetch(revoke()).await.refusal(), "CONFIRMATION_REQUIRED", "plan_ref");
    refused(&planned(revoke(), &plan).await, 404, "NOT_FOUND");
    alice.op("ops.ping", json!({})).await.result();
    assert_eq!(
        column(admin.op("access.tokens.list", json!({})).await.result().get("tokens").unwrap(), "principal"),
        ["admin"]
    );
    assert_eq!(column(&owner(&host, &["token", "list"]).await["tokens"], "principal"), ["admin", "alice"]);

    let issued =
        admin.op("access.tokens.create", json!({"principal": "eve", "scopes": ["mcp:discover"]})).await;
    assert_eq!(issued.result()["tenant"], "acme");
}
