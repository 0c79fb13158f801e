//! Agent cards say what is served, and where.

use arbora_tests::*;
use reqwest::Response;

use super::stage::*;

const CARD: &str = "/.well-known/agent-card.json";

async fn fetch(url: &str) -> Response {
    http().get(url).send().await.unwrap()
}

async fn json_at(url: &str) -> Value {
    fetch(url).await.error_for_status().unwrap().text().await.unwrap().parse().unwrap()
}

/// Sends a message to each interface of a card, knowing nothing else of the host.
async fn use_interfaces(card: &Value, token: &str, part: Value) -> Vec<Value> {
    let mut tasks = Vec::new();
    for interface in card["supportedInterfaces"].as_array().unwrap() {
        let [url, binding, version] =
            ["url", "protocolBinding", "protocolVersion"].map(|key| interface[key].as_str().unwrap());
        let client = match (binding, version) {
            ("JSONRPC", "1.0") => Binding::JsonRpc,
            ("HTTP+JSON", "1.0") => Binding::HttpJson,
            ("JSONRPC", "0.3") => Binding::V03,
            _ => panic!("{interface}"),
        };
        let task = Caller::new(url, token).a2a(client).at("").send(message(json!([part]))).await;
        tasks.push(json!([task.state(), task["metadata"]["agent"]]));
    }
    tasks
}

#[tokio::test]
async fn the_card_needs_no_token_and_all_that_it_claims_is_served() {
    let stage = Stage::with("[push]\nallow_private = ['127.0.0.1']").await;
    let card = json_at(&(stage.host.url() + CARD)).await;
    for key in ["name", "description", "version"] {
        assert!(card[key].as_str().is_some_and(|text| !text.is_empty()), "{key}: {card}");
    }
    let scheme = card["securityRequirements"][0]["schemes"].as_object().unwrap().keys().next().unwrap();
    assert_eq!(card["securitySchemes"][scheme]["httpAuthSecurityScheme"]["scheme"], "bearer");
    let served = use_interfaces(&card, &stage.alice.caller.token, json!({"text": "hello"})).await;
    assert_eq!(served, vec![json!(["completed", "fleet"]); 3]);

    let task = stage.alice.send(lab_call("destroy")).await;
    let webhook = Webhook::start().await;
    let config = json!({"taskId": task.id(), "url": webhook.url("/")});
    let claimed = |name: &str| card["capabilities"][name] == true;
    assert!(claimed("streaming") && claimed("pushNotifications"), "{card}");
    stage.alice.subscribe(task.id()).await.task().await;
    stage.alice.call("CreateTaskPushNotificationConfig", config).await.result();
    for client in stage.clients() {
        let extended = client.call("GetExtendedAgentCard", json!({})).await;
        assert_eq!(extended.is_ok(), claimed("extendedAgentCard"), "{}", extended.text);
    }
    for mode in card["defaultInputModes"].as_array().unwrap() {
        stage.alice.send(message(json!([{"raw": "e30=", "mediaType": mode}]))).await.is("completed");
    }
}

#[tokio::test]
async fn without_a_model_the_card_offers_only_calls() {
    let host = Host::start("").await;
    let (card, alice) = (json_at(&(host.url() + CARD)).await, host.caller("alice").await);
    assert_eq!(card["defaultInputModes"], json!(["application/json"]));
    let served = use_interfaces(&card, &alice.token, json!({"data": {"op": "ops.ping"}})).await;
    assert!(served.iter().all(|task| task[0] == "completed"), "{served:?}");
    for client in Binding::ALL.map(|binding| alice.a2a(binding)) {
        let answer = client.call("SendMessage", json!({"message": text_message("hello")})).await;
        assert_eq!(answer.reason(), "MODEL_NOT_CONFIGURED");
        assert_eq!(total(&client).await, 3);
    }
}

#[tokio::test]
async fn each_agent_has_its_own_card_and_endpoint() {
    let stage = Stage::with("[agents.poet]\ndescription = 'Writes verse'\ninstructions = 'Rhyme.'").await;
    let base = stage.host.url();
    for (endpoint, agent) in [("/a2a", "fleet"), ("/a2a/agent", "fleet"), ("/a2a/agents/poet", "poet")] {
        let card = json_at(&format!("{base}{endpoint}{CARD}")).await;
        assert_eq!(column(&card["supportedInterfaces"], "url"), [&format!("{base}{endpoint}"); 3]);
        assert_eq!(card["description"] == "Writes verse", agent == "poet", "{card}");
        let served = use_interfaces(&card, &stage.alice.caller.token, json!({"text": "hello"})).await;
        assert_eq!(served, vec![json!(["completed", agent]); 3]);
        let instructions = stage.model.requests().pop().unwrap().texts("system").concat();
        assert_eq!(instructions.contains("Rhyme."), agent == "poet", "{instructions}");
    }

    for endpoint in ["/a2a/agents/absent", "/a2a/agents"] {
        assert_eq!(fetch(&format!("{base}{endpoint}{CARD}")).await.status(), 404, "{endpoint}");
    }
    for client in stage.clients() {
        let params = json!({"message": text_message("hello")});
        let answer = client.at("/a2a/agents/absent").call("SendMessage", params).await;
        assert_eq!((answer.status, answer.reason()), (404, "NOT_FOUND"));
        assert_eq!(answer.body["id"] == 1, client.binding != Binding::HttpJson, "{}", answer.text);
    }
    assert_eq!(total(&stage.alice).await, 9);
}

#[tokio::test]
async fn the_card_can_be_cached_and_its_key_outlives_a_restart() {
    let mut host = Host::start("").await;
    let (url, keys) = (host.url() + CARD, json_at(&(host.url() + "/.well-known/jwks.json")).await);
    let first = fetch(&url).await;
    assert!(first.headers()["cache-control"].to_str().unwrap().contains("max-age="));
    let again = http().get(&url).header("if-none-match", &first.headers()["etag"]).send().await.unwrap();
    assert_eq!(again.status(), 304);
    assert!(keys["keys"][0]["kid"].is_string() && keys["keys"][0].get("d").is_none(), "{keys}");

    host.kill().await;
    host.serve().await;
    assert_eq!(json_at(&(host.url() + "/.well-known/jwks.json")).await, keys);
}

#[tokio::test]
async fn behind_a_proxy_with_a_prefix_every_url_on_a_card_works_from_outside() {
    let mut host = Host::new("");
    let proxy =
        Listener::start("prefix-proxy.ts", &["/gateway", host.path("data/host.json").to_str().unwrap()])
            .await;
    let outside = proxy.url("/gateway");
    host.configure(format!("[http]\npublic_url = '{outside}/'"));
    host.serve().await;
    let token = host.caller("alice").await.token;

    for (path, endpoint) in [("", "/a2a"), ("/a2a/agent", "/a2a/agent")] {
        let card = json_at(&format!("{outside}{path}{CARD}")).await;
        assert!(!card.to_string().contains(&format!("{}/", host.url())), "{card}");
        assert_eq!(column(&card["supportedInterfaces"], "url"), [&format!("{outside}{endpoint}"); 3]);
        let served = use_interfaces(&card, &token, json!({"data": {"op": "ops.ping"}})).await;
        assert!(served.iter().all(|task| task[0] == "completed"), "{served:?}");

        let header =
            jsonwebtoken::decode_header(format!("{}..", column(&card["signatures"], "protected")[0]));
        let header = header.unwrap();
        assert_eq!(header.jku, Some(format!("{outside}/.well-known/jwks.json")));
        assert_eq!(json_at(&header.jku.unwrap()).await["keys"][0]["kid"], header.kid.unwrap());
    }
}

#[tokio::test]
async fn a_client_that_names_no_version_gets_a_card_of_0_3_too() {
    let host = Host::start("").await;
    let both = json_at(&(host.url() + CARD)).await;
    assert_eq!([&both["url"], &both["preferredTransport"]], [&(host.url() + "/a2a"), "JSONRPC"]);
    assert_eq!([&both["protocolVersion"], &both["securitySchemes"]["bearer"]["type"]], ["0.3.0", "http"]);

    let current = Envelope::fetch(http().get(host.url() + CARD).header("a2a-version", "1.0")).await.body;
    assert_eq!(current["supportedInterfaces"], both["supportedInterfaces"]);
    assert!(["url", "protocolVersion", "security"].iter().all(|key| current.get(key).is_none()), "{current}");
}
