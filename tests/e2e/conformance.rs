//! The MCP conformance suite, against the fixture server alone and through `/mcp/servers/{name}`.

use std::fs;
use std::path::Path;

use arbora_tests::Era::{Legacy, Modern};
use arbora_tests::*;

const SUITE: &str = "node_modules/@modelcontextprotocol/conformance";
const FIXTURE: &str = "fixture/main.ts";

/// Scenarios that also pass when their tool is missing, each with words that only the fixture gives.
const PROOFS: [(&str, &str); 4] = [
    ("tools-call-simple-text", "fixture text"),
    ("tools-call-error", "fixture failure"),
    ("input-required-result-missing-input-response", "user_name"),
    ("input-required-result-ignore-extra-params", "fixture heard"),
];

fn scored_scenarios(era: Era) -> Vec<String> {
    let list = fs::read_to_string(peer(&format!("{SUITE}/requirements/{}.yaml", era.revision()))).unwrap();
    let section = list.lines().skip_while(|line| *line != "server:").take_while(|line| *line != "client:");
    section.filter_map(|line| line.strip_prefix("  - ")).map(String::from).collect()
}

/// The suite saves a scenario's checks in a folder named `server-SCENARIO-TIMESTAMP`.
fn checks_of(results: &Path, scenario: &str) -> Value {
    let prefix = format!("server-{scenario}-2");
    let mut folders = fs::read_dir(results).unwrap().map(Result::unwrap);
    let folder = folders.find(|folder| folder.file_name().to_string_lossy().starts_with(&prefix));
    serde_json::from_slice(&fs::read(folder.expect(scenario).path().join("checks.json")).unwrap()).unwrap()
}

/// Stricter than the suite: a warning, a skipped check or a refusal taken for a result is a failure.
fn passed(scenario: &str, checks: &Value) -> bool {
    let (statuses, text) = (column(checks, "status"), checks.to_string());
    statuses.contains(&"SUCCESS")
        && statuses.iter().all(|status| ["SUCCESS", "INFO"].contains(status))
        && text.contains(r#""isError":true"#) == (scenario == "tools-call-error")
        && PROOFS.iter().all(|(name, proof)| *name != scenario || text.contains(proof))
}

async fn assert_conforms(era: Era, url: &str) {
    let results = tempfile::tempdir().unwrap();
    let mut suite = node(&format!("{SUITE}/dist/index.js"));
    suite
        .args(["server", "--url", url, "--requirements", era.revision(), "--output-dir"])
        .arg(results.path());
    let output = run(&mut suite).await;

    let mut passes = 0;
    for scenario in scored_scenarios(era) {
        let checks = checks_of(results.path(), &scenario);
        if passed(&scenario, &checks) {
            passes += 1;
        } else {
            eprintln!("{scenario} failed: {checks}\n");
        }
    }
    assert_eq!(passes, if era == Legacy { 30 } else { 37 });
    output.success();
}

async fn listening_fixture(era: Era) -> Listener {
    Listener::start(FIXTURE, &[json!(era).as_str().unwrap(), "http"]).await
}

async fn assert_gateway_conforms(era: Era, table: String) {
    let host = Host::start(table).await;
    let caller = host.caller("suite").await;
    // Some scenarios give up within a second, so the child is started before they run.
    caller.tool("fixture/test_simple_text", json!({})).await.result();
    let url = host.url();
    let proxy = Listener::start("bearer-proxy.ts", &[url.rsplit(':').next().unwrap(), &caller.token]).await;
    assert_conforms(era, &proxy.url("/mcp/servers/fixture")).await;
}

async fn through_stdio(client: Era, child: Era) {
    let table = server_table("fixture", FIXTURE, &[json!(child).as_str().unwrap(), "stdio"]);
    assert_gateway_conforms(client, table).await;
}

async fn through_http(era: Era) {
    let fixture = listening_fixture(era).await;
    assert_gateway_conforms(era, format!("[servers.fixture]\nurl = '{}'", fixture.url("/mcp"))).await;
}

#[tokio::test]
async fn the_fixture_conforms_with_no_gateway() {
    for era in Era::BOTH {
        let fixture = listening_fixture(era).await;
        let proxy = Listener::start("bearer-proxy.ts", &[&fixture.port.to_string(), "unused"]).await;
        assert_conforms(era, &proxy.url("/mcp")).await;
    }
}

#[tokio::test]
async fn legacy_suite_passes_with_a_legacy_stdio_child() {
    through_stdio(Legacy, Legacy).await;
}

#[tokio::test]
async fn legacy_suite_passes_with_a_modern_stdio_child() {
    through_stdio(Legacy, Modern).await;
}

#[tokio::test]
async fn modern_suite_passes_with_a_modern_stdio_child() {
    through_stdio(Modern, Modern).await;
}

#[tokio::test]
async fn legacy_suite_passes_with_a_legacy_http_child() {
    through_http(Legacy).await;
}

#[tokio::test]
async fn modern_suite_passes_with_a_modern_http_child() {
    through_http(Modern).await;
}
