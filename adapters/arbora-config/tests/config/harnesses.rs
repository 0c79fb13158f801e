use fleet_runtime::ToolRules;
use std::{fs, path::Path};

use crate::support::{Project, describe};

const OFF: &str = "s: (disabled in the configuration)";

fn entry(text: &str) -> Project {
    Project::new(&[
        ("mcp.json", &format!(r#"{{"mcpServers": {{"s": {text}}}}}"#)),
        ("token", "from-file\n"),
        (".env", "# note\r\nexport A=pa$s # why\r\nB=\"two\\nlines\"\r\n\r\nC='x # y'\r\nD=lost"),
    ])
}

#[test]
fn entries() {
    for (text, expected) in [
        (
            r#"{"command": "x", "args": [1.50, true], "env": {"N": 8, "GONE": null}, "cwd": null}"#,
            "x|1.50|true N=8",
        ),
        (r#"{"command": "./bin/x", "cwd": "sub"}"#, "ROOT/bin/x in ROOT/sub"),
        (
            r#"{"command": "~/x", "args": ["~/a", "a~", "${userHome}"]}"#,
            "/home/ada/x|/home/ada/a|a~|/home/ada",
        ),
        (r#"{"command": "npx -y 'a b'"}"#, "npx|-y|a b"),
        (r#"{"command": "/My Apps/x"}"#, "/My Apps/x"),
        (
            r#"{"command": "x", "args": ["${EMPTY:-${KEY}}", "${NESTED}", "$${KEY}", "${file:token}"]}"#,
            "x|k-123456|${KEY}|${KEY}|from-file",
        ),
        (
            r#"{"command": "x", "env": {"A": "pa$$w$KEY${", "B": "$KEY", "C": "$ecret", "D": "{env:KEY}"}}"#,
            "x A=pa$$w$KEY${ B=k-123456 C=$ecret D={env:KEY}",
        ),
        (
            r#"{"command": "sh", "args": ["-c", "${f} ${1} $x ${f%.*} ${A} ${HOME}"], "env": {"A": "a"}}"#,
            "sh|-c|${f} ${1} $x ${f%.*} ${A} /home/ada A=a",
        ),
        (
            r#"{"command": "x", "envFile": "${workspaceFolder}/.env", "env": {"D": "d"}}"#,
            "x A=pa$s B=two\nlines C=x # y D=d",
        ),
        (r#"{"command": "x", "args": ["${env:UNSET}"]}"#, "(needs the variable UNSET, which is not set)"),
        (r#"{"command": "x", "args": ["${input:a-b}"]}"#, "x|typed"),
        (
            r#"{"command": "x", "args": ["${input:pat}"]}"#,
            "(needs the variable ARBORA_INPUT_PAT, which is not set)",
        ),
        (r#"{"command": "x", "args": ["${UNSET}"], "disabled": true}"#, "(disabled in the configuration)"),
        (
            r#"{"command": "", "serverUrl": "https://a.test/m", "type": "streamable-http"}"#,
            "https://a.test/m",
        ),
        (r#"{"transport": {"type": "sse", "url": "https://a.test/e"}}"#, "sse https://a.test/e"),
        (r#"{"httpUrl": "https://a.test/$KEY/$NO"}"#, "https://a.test/k-123456/$NO"),
        (
            r#"{"command": "npx", "args": ["mcp-remote@latest", "https://a.test", "--header", "X:${T}"], "env": {"T": "t"}}"#,
            "https://a.test X=t",
        ),
        (r#"{"command": "npx", "args": ["mcp-remote", "https://a.test"]}"#, "npx|mcp-remote|https://a.test"),
    ] {
        assert_eq!(entry(text).servers("mcp.json"), format!("s: {expected}"), "{text}");
    }
}

#[test]
fn files() {
    for (name, text, expected, warnings) in [
        ("mcp.json", "", "", 1),
        (
            "mcp.json",
            "\u{feff}// c\r\n{\"mcpServers\": {\"//\": \"c\", \"s\": {\"command\": \"x\",},},}\r\n",
            "s: x",
            0,
        ),
        ("mcp.json", r#"{"s": {"command": "x"}}"#, "s: x", 0),
        (
            "mcp.json",
            r#"{"mcpServers": {"@a/b": {"command": "x"}, "時 計": {"command": "y"}}}"#,
            "@a-b: x; 時 計: y",
            1,
        ),
        (
            "mcp.json",
            r#"{"mcpServers": {"me": {"command": "/bin/arbora"}, "w": {"type": "ws", "url": "ws://a"}}}"#,
            "",
            2,
        ),
        (
            "mcp.json",
            r#"{"mcpServers": {"s": {"url": "http://127.0.0.1:8000/mcp"}}}"#,
            "s: http://127.0.0.1:8000/mcp",
            0,
        ),
        (".vscode/mcp.json", r#"{"servers": {"s": {"command": "${workspaceFolder}/x"}}}"#, "s: ROOT/x", 0),
        (
            "settings.json",
            r#"{"mcp": {"inputs": [{"id": "i", "default": "d"}], "servers": {"s": {"command": "${input:i}"}}}}"#,
            "s: d",
            0,
        ),
        ("settings.json", r#"{"mcp.servers": {"s": {"command": "x"}}}"#, "s: x", 0),
        (
            "zed",
            r#"{"context_servers": {"s": {"command": {"path": "x", "args": ["a"]}}, "e": {"settings": {}}}}"#,
            "s: x|a",
            1,
        ),
        (
            "open",
            r#"{"mcp": {"s": {"type": "local", "command": ["x", "{env:KEY}"], "environment": {"A": "b"}}}}"#,
            "s: x|k-123456 A=b",
            0,
        ),
        (
            "open",
            r#"{"mcp": {"servers": {"s": {"type": "local", "command": ["{env:KEY}"]}}}}"#,
            "s: k-123456",
            0,
        ),
        (
            "c.json",
            r#"{"mcpServers": {"s": {"command": "x"}}, "projects": {"/p": {"mcpServers": {"t": {"command": "y"}}}}}"#,
            "s: x",
            1,
        ),
        (
            "c.json",
            r#"{"mcpServers": {}, "projects": {"/p": {"mcpServers": {"t": {"command": "y"}}}}}"#,
            "t: y in /p",
            0,
        ),
        (
            "c.json",
            r#"{"projects": {"/p": {"mcpServers": {"s": {"command": "y"}}, "disabledMcpServers": ["s"]}}}"#,
            OFF,
            0,
        ),
        ("g.json", r#"{"mcp": {"allowed": ["t"]}, "mcpServers": {"s": {"command": "x"}}}"#, OFF, 0),
        ("g.json", r#"{"mcp": {"excluded": ["s"]}, "mcpServers": {"s": {"command": "x"}}}"#, OFF, 0),
        ("codex.json", "[mcp_servers.s]\ncommand = 'x'\nenv_vars = ['KEY', 'UNSET']", "s: x KEY=k-123456", 0),
        (
            "codex",
            "[mcp_servers.s]\nurl = 'https://a.test'\nbearer_token_env_var = 'KEY'\nenv_http_headers = {X = 'KEY', Y = 'UNSET'}",
            "s: https://a.test Authorization=Bearer k-123456 X=k-123456",
            0,
        ),
        ("codex", "[mcp_servers.s]\ncommand = 'x'\nenabled = false", OFF, 0),
    ] {
        let project = Project::new(&[(name, text)]);
        assert_eq!(project.servers(name), expected, "{text}");
        assert_eq!(project.load(name).unwrap().warnings.len(), warnings, "{text}");
    }
}

#[test]
fn tool_lists() {
    let common = |keys| format!(r#"{{"mcpServers": {{"s": {{"command": "x", {keys}}}}}}}"#);
    let opencode = |keys| format!(r#"{{"mcp": {{"s": {{"command": ["x"]}}}}, {keys}}}"#);
    for (text, visible) in [
        (common(r#""disabledTools": ["put", "a[1]"]"#), "get"),
        (common(r#""autoApprove": ["get"], "alwaysAllow": ["get"], "trust": true"#), "get put a[1]"),
        (common(r#""includeTools": ["get", "put"], "excludeTools": ["put"]"#), "get"),
        (common(r#""tools": ["*"]"#), "get put a[1]"),
        (r#"{"mcpServers": {"s": {"command": "x"}}, "tools": {"exclude": ["s__put", "t__get"]}}"#.into(), "get a[1]"),
        ("[mcp_servers.s]\ncommand = 'x'\nenabled_tools = []".into(), ""),
        ("[mcp_servers.s]\ncommand = 'x'\ndisabled_tools = ['get']".into(), "put a[1]"),
        (opencode(r#""tools": {"s*": false, "s_get": true}"#), "get"),
        (opencode(r#""tools": {"*_put": false, "get": false, "t_*": false}"#), "get a[1]"),
        (opencode(r#""permission": {"s_get": "deny", "s_put": "ask", "bash": {"*": "deny"}}"#), "put a[1]"),
        (r#"{"context_servers": {"s": {"command": "x"}}, "agent": {"profiles": {"write": {"context_servers": {"s": {"tools": {"put": false}}}}}}}"#.into(), "get a[1]"),
    ] {
        let config = Project::new(&[("file", &text)]).load("file").unwrap();
        let shown: Vec<_> = ["get", "put", "a[1]"].into_iter().filter(|tool| !config.servers[0].hides(tool)).collect();
        assert_eq!(shown.join(" "), visible, "{text}");
    }
}

#[test]
fn timeout_units() {
    for (keys, milliseconds) in [
        (r#""timeout": 30"#, 30_000),
        (r#""timeout": 30000"#, 30_000),
        (r#""timeout": 1800, "autoApprove": []"#, 1_800_000),
        (r#""timeout": 500, "trust": false"#, 500),
        (r#""timeout": 0"#, 300_000),
    ] {
        let config = entry(&format!(r#"{{"command": "x", {keys}}}"#)).load("mcp.json").unwrap();
        assert_eq!(config.servers[0].call_timeout.as_millis(), milliseconds, "{keys}");
    }
}

#[test]
fn secrets_are_blanked() {
    for (text, said, shown) in [
        (
            r#"{"command": "x", "args": ["${KEY}", "${file:token}", "${HOME}"]}"#,
            "k-123456 from-file /home/ada",
            "_ _ /home/ada",
        ),
        (
            r#"{"command": "x", "args": ["--api-key", "abcdefg", "--token=abcdefgh", "--zone", "Europe"]}"#,
            "abcdefgh abcdefg Europe",
            "_ _ Europe",
        ),
        (
            r#"{"command": "x", "env": {"GH_PAT": "abcdefg", "KEY": "1", "PATH": "/usr/bin", "DB": "pg://u:hunter2@h"}}"#,
            "abcdefg 1 /usr/bin hunter2",
            "_ 1 /usr/bin _",
        ),
        (
            r#"{"url": "https://u:p%40ssword@a.test/?k=abcdefg", "headers": {"A": "Bearer hijklmn"}}"#,
            "p@ssword abcdefg hijklmn",
            "_ _ _",
        ),
    ] {
        let config = entry(text).load("mcp.json").unwrap();
        assert_eq!(config.servers[0].redact(said).replace("[redacted]", "_"), shown, "{text}");
    }
}

/// Samples of ten harnesses may be kept beside the repository.
#[test]
fn samples_beside_the_repository_agree() {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../../shared/configs");
    let files = fs::read_dir(&folder).into_iter().flatten().map(|file| file.unwrap().path());
    for path in files.filter(|path| !path.ends_with("README.md")) {
        let config =
            arbora_config::load(Some(&path), &|name| (name == "DOCS_TOKEN").then(|| "t".into())).unwrap();
        let running: Vec<_> = config.servers.iter().filter(|it| it.transport.is_ok()).map(describe).collect();
        let expected = [
            format!("time: mcp-server-time|--local-timezone|UTC LOG_LEVEL=warn in {}", folder.display()),
            "docs: http://127.0.0.1:19599/mcp Authorization=Bearer t".into(),
        ];
        assert_eq!((running, config.warnings), (expected.into(), vec![]), "{}", path.display());
    }
}
