//! The registry, the OpenAPI document and the metrics.

use std::collections::BTreeSet;

use arbora_tests::*;
use reqwest::Method;

const REGISTRY: &str = "/api/v1/registry";
const OPENAPI: &str = "/api/v1/openapi.json";

async fn get(caller: &Caller, path: &str) -> Value {
    Envelope::fetch(caller.request(Method::GET, path)).await.body
}

#[tokio::test]
async fn the_registry_lists_only_what_its_caller_may_use() {
    let policy =
        r#"permit(principal, action, resource); forbid(principal, action, resource == Op::"fleet.status");"#;
    let host = Host::with_policy("", policy).await;
    for (flags, expected) in [
        (&[][..], [true, true, true, false, false]),
        (&["--scope", "mcp:discover"], [true, true, false, false, false]),
        (&["--scope", "admin"], [true, false, false, false, false]),
        (&["--scope", "plan:approve"], [true, false, false, false, false]),
        (&["--scope", "plan:approve", "--kind", "human"], [true, false, false, true, false]),
    ] {
        let caller = host.caller_with("alice", flags).await;
        let (registry, document) = (get(&caller, REGISTRY).await, get(&caller, OPENAPI).await);
        let listed = column(&registry["operations"], "op");
        let probes = ["ops.ping", "fleet.catalog.search", "fleet.call", "plans.approve", "fleet.status"];
        assert_eq!(probes.map(|op| listed.contains(&op)), expected, "{flags:?}");
        let documented = document["paths"].as_object().unwrap().keys();
        assert_eq!(
            documented.filter_map(|path| path.strip_prefix("/api/v1/ops/")).collect::<Vec<_>>(),
            listed
        );
    }
}

#[tokio::test]
async fn the_registrys_etag_is_its_digest_which_only_other_operations_change() {
    let mut host = Host::start("").await;
    let alice = host.caller("alice").await;
    let etag = async || {
        let digest = alice.op("ops.ping", json!({})).await.body["meta"]["registry_digest"].take();
        let response = alice.request(Method::GET, REGISTRY).send().await.unwrap();
        assert_eq!(response.headers()["etag"], digest.to_string());
        assert_eq!(response.headers()["cache-control"], "no-store", "the list differs by caller");
        digest
    };
    let first = etag().await;

    for (program, same) in [(host.program.clone(), true), (env!("CARGO_BIN_EXE_embedder").into(), false)] {
        host.stop().await;
        host.program = program;
        host.serve().await;
        assert_eq!(etag().await == first, same);
    }
}

/// Compiles a schema of the document, which checks it and resolves its references.
fn validator(document: &Value, holder: &Value) -> jsonschema::Validator {
    let holder = holder["$ref"].as_str().map_or(holder, |path| document.pointer(&path[1..]).unwrap());
    let mut schema = holder["content"]["application/json"]["schema"].clone();
    schema["components"] = document["components"].clone();
    jsonschema::draft202012::new(&schema).unwrap_or_else(|error| panic!("{error} in {holder}"))
}

#[tokio::test]
async fn openapi_is_well_formed_and_fits_real_calls() {
    let lab = Lab::new();
    let host = Host::start(lab.table("lab")).await;
    let all = host.cli(&["call", "ops.registry", "--json"]).await.json();
    let all = all["result"]["operations"].as_array().unwrap();
    let scopes: BTreeSet<_> = all.iter().filter_map(|op| op["scope"].as_str()).collect();
    let scopes = scopes.into_iter().flat_map(|scope| ["--scope", scope]);
    let root = host.caller_with("root", &scopes.chain(["--kind", "human"]).collect::<Vec<_>>()).await;
    let document = get(&root, OPENAPI).await;
    assert!(
        document["openapi"].as_str().unwrap().starts_with("3.1.") && document["info"]["version"].is_string()
    );
    assert_eq!(document["servers"][0]["url"], host.url());

    let plan = root.tool("lab/destroy", json!({})).await.refusal()["details"]["plan_ref"].clone();
    let samples = json!({
        "access.explain": {"op": "lab/destroy"},
        "fleet.call": {"server": "lab", "tool": "write"},
        "fleet.prompts.get": {"server": "lab", "name": "greet", "arguments": {"who": "me"}},
        "fleet.prompts.list": {"server": "lab"},
        "fleet.resources.read": {"server": "lab", "uri": "lab://note"},
        "fleet.servers.logs": {"server": "lab"},
        "fleet.tools.list": {"server": "lab"},
        "fleet.tools.load": {"items": ["lab/read"]},
        "ops.describe": {"op": "lab/read"},
        "plans.get": {"plan_ref": plan},
    });
    for id in all.iter().map(|op| op["op"].as_str().unwrap()) {
        let post = &document["paths"][format!("/api/v1/ops/{id}")]["post"];
        assert_eq!(post["operationId"], id);
        let [request, result, refusal] =
            [&post["requestBody"], &post["responses"]["200"], &post["responses"]["default"]]
                .map(|holder| validator(&document, holder));
        let params = samples.get(id).cloned().unwrap_or(json!({}));
        let answer = root.op(id, params.clone()).await;
        assert!(answer.is_ok() || samples.get(id).is_none(), "{}", answer.text);
        assert!(request.is_valid(&params) || !answer.is_ok(), "{id} took params that its schema refuses");
        let (fitting, other) = if answer.is_ok() { (result, refusal) } else { (refusal, result) };
        fitting.validate(&answer.body).unwrap_or_else(|error| panic!("{id}: {error} in {}", answer.text));
        assert!(!other.is_valid(&answer.body), "{id}");
    }
}

#[tokio::test]
async fn only_health_needs_no_token_and_metrics_count_calls() {
    let host = Host::start("").await;
    for (path, status) in
        [("/health", 200), ("/health/ready", 200), ("/metrics", 401), (REGISTRY, 401), (OPENAPI, 401)]
    {
        assert_eq!(http().get(host.url() + path).send().await.unwrap().status(), status, "{path}");
    }
    let alice = host.caller("alice").await;
    alice.op("ops.absent", json!({})).await.refusal();
    let metrics = alice.request(Method::GET, "/metrics").send().await.unwrap().text().await.unwrap();
    assert!(metrics.lines().any(|line| line == r#"arbora_calls_total{outcome="UNKNOWN_OP"} 1"#), "{metrics}");
}
