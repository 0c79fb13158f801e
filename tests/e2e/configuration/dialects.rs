//! The files of other programs, served as they are.

use std::fs;

use arbora_tests::Era::Modern;
use arbora_tests::*;

/// Stands in a sample for the address of its remote server.
const ADDRESS: &str = "127.0.0.1:19599";

/// Each has a program `time`, given the zone `UTC` and `LOG_LEVEL`, and a remote `docs` that needs `DOCS_TOKEN`.
const SAMPLES: [(&str, &str); 8] = [
    (
        "claude.json",
        r#"{"mcpServers": {"docs": {"type": "http", "url": "@URL", "headers": {"Authorization": "Bearer ${DOCS_TOKEN}"}},
            "time": {"command": "mcp-server-time", "args": ["${ZONE:-UTC}"], "env": {"LOG_LEVEL": "warn"}}}}"#,
    ),
    (
        "bridged.json",
        r#"{"mcpServers": {"time": {"command": "mcp-server-time UTC", "env": {"LOG_LEVEL": "warn"}},
            "docs": {"command": "npx", "args": ["mcp-remote", "@URL", "--header", "Authorization: Bearer ${DOCS_TOKEN}"]}}}"#,
    ),
    (
        "cascade.json",
        r#"{"mcpServers": {"docs": {"serverUrl": "@URL", "headers": {"Authorization": "Bearer ${env:DOCS_TOKEN}"}},
            "time": {"command": "mcp-server-time", "args": ["UTC"], "env": {"LOG_LEVEL": "warn"}, "autoApprove": []},
            "old": {"command": "${env:UNSET}", "disabled": true}}}"#,
    ),
    (
        "gemini.json",
        r#"{"mcpServers": {"docs": {"httpUrl": "@URL", "headers": {"Authorization": "Bearer $DOCS_TOKEN"}},
            "time": {"command": "mcp-server-time", "args": ["UTC"], "env": {"LOG_LEVEL": "warn"}, "trust": true}}}"#,
    ),
    (
        "code.json",
        r#"{"servers": {"docs": {"url": "@URL", "headers": {"Authorization": "Bearer ${env:DOCS_TOKEN}"}}, // remote
            "time": {"command": "mcp-server-time", "args": ["${input:zone}"], "env": {"LOG_LEVEL": "warn"}},},
            "inputs": [{"id": "zone", "default": "UTC"}]}"#,
    ),
    (
        "open.jsonc",
        r#"{"mcp": {"docs": {"type": "remote", "url": "@URL", "headers": {"Authorization": "Bearer {env:DOCS_TOKEN}"}},
            "time": {"type": "local", "command": ["mcp-server-time", "UTC"], "environment": {"LOG_LEVEL": "warn"}}}}"#,
    ),
    (
        "zed.json",
        r#"{"context_servers": {"docs": {"url": "@URL", "headers": {"Authorization": "Bearer ${DOCS_TOKEN}"}},
            "time": {"command": {"path": "mcp-server-time", "args": ["UTC"], "env": {"LOG_LEVEL": "warn"}}}}}"#,
    ),
    (
        "codex.toml",
        "[mcp_servers]\ndocs = { url = '@URL', bearer_token_env_var = 'DOCS_TOKEN' }\n\
         time = { command = 'mcp-server-time', args = ['UTC'], env = { LOG_LEVEL = 'warn' } }",
    ),
];

/// A host whose configuration is this file, in which the program `mcp-server-time` is the lab.
fn host_of(name: &str, text: &str, lab: &Lab) -> Host {
    let mut host = Host::new("");
    let script = format!("ARGS=\"$*\" exec node '{}' '{}'", peer(Lab::SCRIPT), lab.folder());
    host.stand_in("mcp-server-time", &script);
    host.stand_in("npx", "exit 1");
    host.write(name, text);
    host.config = host.path(name);
    host
}

#[tokio::test]
async fn every_dialect_serves_a_program_and_a_remote_server() {
    let own =
        SAMPLES.map(|(name, text)| (name.into(), text.replace("@URL", &format!("http://{ADDRESS}/mcp"))));
    // More samples may be kept beside the repository.
    let beside =
        fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/../../shared/configs")).into_iter().flatten();
    let beside = beside.map(Result::unwrap).filter(|file| file.file_name() != "README.md");
    let beside = beside
        .map(|file| (file.file_name().into_string().unwrap(), fs::read_to_string(file.path()).unwrap()));
    let (time, docs) = (Lab::new(), Lab::start(Modern, Transport::Json).await);

    for (at, (name, text)) in own.into_iter().chain(beside).enumerate() {
        let text = text.replace(ADDRESS, &format!("127.0.0.1:{}", docs.port()));
        let mut host = host_of(&name, &text, &time);
        host.env.push(("DOCS_TOKEN".into(), format!("token-{at}")));
        let editor = host.stdio(Modern, &[]).await;

        let env = editor.verb("ask", "time/env", json!({})).await.data().clone();
        assert!(env["ARGS"].as_str().unwrap().ends_with("UTC"), "{name}: {env}");
        assert_eq!([&env["LOG_LEVEL"], &env["DOCS_TOKEN"]], [&json!("warn"), &json!(null)], "{name}");
        editor.verb("ask", "docs/read", json!({})).await.result();
        let call = docs.journal().named("message", "tools/call").remove(at);
        assert_eq!(call.headers["authorization"], format!("Bearer token-{at}"), "{name}");
    }
}

#[tokio::test]
async fn lists_of_enabled_and_disabled_tools_are_honoured() {
    let entry = |keys| format!(r#"{{"mcpServers": {{"s": {{"command": "mcp-server-time", {keys}}}}}}}"#);
    for text in [
        entry(r#""disabledTools": ["shut"], "autoApprove": ["shut", "delete"]"#),
        entry(r#""includeTools": ["open", "delete"], "trust": true"#),
        entry(r#""excludeTools": ["shut"]"#),
        "[mcp_servers.s]\ncommand = 'mcp-server-time'\nenabled_tools = ['open', 'delete']".into(),
        "[mcp_servers.s]\ncommand = 'mcp-server-time'\ndisabled_tools = ['shut']".into(),
        r#"{"mcp": {"s": {"type": "local", "command": ["mcp-server-time"]}}, "tools": {"s_shut": false}}"#
            .into(),
    ] {
        let lab = Lab::with(
            json!({"bare": true, "tools": [{"name": "delete"}, {"name": "open"}, {"name": "shut"}]}),
        );
        let mut host = host_of("file", &text, &lab);
        host.serve().await;
        let alice = host.caller("alice").await;

        assert_eq!(
            column(&alice.child(Modern, "s").await.tools().await, "name"),
            ["delete", "open"],
            "{text}"
        );
        assert_eq!(alice.tool("s/shut", json!({})).await.refusal()["code"], "UNKNOWN_TOOL", "{text}");
        assert_eq!(alice.tool("s/delete", json!({})).await.refusal()["code"], "STEP_UP_REQUIRED", "{text}");
        assert!(lab.journal().effects().is_empty());
    }
}

#[tokio::test]
async fn an_entry_for_arbora_itself_is_skipped() {
    let lab = Lab::new();
    let text = r#"{"mcpServers": {"time": {"command": "mcp-server-time"},
        "gateway": {"command": "arbora", "args": ["serve", "--transport", "stdio"]}}}"#;
    let mut host = host_of("mcp.json", text, &lab);
    host.stand_in("arbora", "touch ~/started");

    let listed = host.cli(&["servers", "--wait", "--json"]).await.json();
    assert_eq!(column(&listed["result"]["servers"], "name"), ["time"]);
    assert!(host.cli(&["doctor"]).await.success().contains("gateway"));
    assert!(!host.path("started").exists());
}
