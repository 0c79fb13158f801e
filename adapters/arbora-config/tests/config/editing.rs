use arbora_config::edit::{NewServer, add_server, set_disabled};

use crate::support::Project;

fn stdio() -> NewServer {
    NewServer::Stdio {
        command: "y".into(),
        args: vec!["a \"b\"".into()],
        env: [("A".into(), "${KEY}".into())].into(),
    }
}

fn http(url: &str) -> NewServer {
    NewServer::Http { url: url.into(), headers: [("H".into(), "h".into())].into() }
}

#[test]
fn each_dialect_is_edited_in_its_own_words() {
    for (text, words) in [
        (
            "// keep\n{\n\t\"mcpServers\": {\n\t\t\"s\": {\"command\": \"x\"},\n\t},\n}\n",
            ["\t\t\t\"type\": \"http\"", "\"disabled\": true"],
        ),
        (
            "\u{feff}// keep\r\n{\r\n  \"servers\": {\"s\": {\"command\": \"x\"}}\r\n}\r\n",
            ["\"stdio\"", "\u{feff}//"],
        ),
        (
            r#"/* keep */ {"mcpServers": {"s": {"command": "x", "trust": true}}}"#,
            ["httpUrl", r#""excluded": ["s"]"#],
        ),
        (
            r#"/* keep */ {"mcp": {"s": {"type": "local", "command": ["x"]}}}"#,
            ["environment", r#""enabled": false"#],
        ),
        (
            r#"/* keep */ {"context_servers": {"s": {"command": "x", "enabled": true}}}"#,
            ["\"url\"", r#""enabled": false"#],
        ),
        (
            "[mcp_servers.s]\r\ncommand = 'x'\r\nenabled = true # keep\r\n",
            ["http_headers", "enabled = false # keep"],
        ),
        ("[servers.s] # keep\ncommand = 'x'\n\n[log]\n", ["[servers.\"new one\"]", "disabled = true"]),
        ("servers = {s = {command = 'x'}} # keep\n", ["headers", "disabled = true"]),
        ("servers.s.command = 'x' # keep\n", ["headers", "disabled = true"]),
        ("import = ['mcp.json'] # keep\n", ["headers", "[servers.s]\ndisabled = true"]),
    ] {
        let imported = r#"{"mcpServers": {"s": {"command": "x"}}}"#;
        let project = Project::new(&[("file", text), ("mcp.json", imported)]);
        let path = project.path("file");
        add_server(&path, "new one", stdio()).unwrap();
        add_server(&path, "web", http("https://a.test")).unwrap();
        set_disabled(&path, "s", true).unwrap();
        let added = r#"new one: y|a "b" A=k-123456; web: https://a.test H=h"#;
        assert_eq!(project.servers("file"), format!("s: (disabled in the configuration); {added}"));
        let edited = project.read("file");
        assert!(edited.contains("keep") && words.iter().all(|word| edited.contains(word)), "{edited}");
        let crlf = if text.contains('\r') { edited.matches('\n').count() } else { 0 };
        assert_eq!(edited.matches("\r\n").count(), crlf, "{edited:?}");

        set_disabled(&path, "s", false).unwrap();
        assert_eq!(project.servers("file"), format!("s: x; {added}"));
        assert_eq!(project.read("mcp.json"), imported);
    }
}

#[test]
fn a_missing_file_is_made_in_the_dialect_of_its_place() {
    for (name, key) in [
        ("new/arbora.toml", "[servers.s]"),
        (".codex/config.toml", "[mcp_servers.s]"),
        (".vscode/mcp.json", "\"servers\""),
        ("opencode.json", "\"remote\""),
        (".mcp.json", "\"mcpServers\""),
    ] {
        let project = Project::new(&[]);
        add_server(&project.path(name), "s", http("https://a.test")).unwrap();
        assert_eq!(project.servers(name), "s: https://a.test H=h");
        assert!(project.read(name).contains(key), "{name}");
    }
}

#[test]
fn a_refused_edit_changes_nothing() {
    let text = r#"{"mcpServers": {"a/b": {"command": "x"}}}"#;
    let project = Project::new(&[("mcp.json", text)]);
    let path = project.path("mcp.json");
    for (result, expected) in [
        (add_server(&path, "a-b", stdio()), "already has a server"),
        (add_server(&path, "", stdio()), "a server's name"),
        (add_server(&path, "s", http("a.test")), "must be a URL"),
        (add_server(&path, "arbora", http("http://localhost:8000/mcp")), "its own server"),
        (set_disabled(&path, "s", true), "has no server"),
    ] {
        assert!(result.unwrap_err().message.contains(expected), "{expected}");
    }
    assert_eq!(project.read("mcp.json"), text);
}

#[cfg(unix)]
#[test]
fn links_modes_and_leading_comments_survive() {
    use std::{
        fs,
        os::unix::fs::{PermissionsExt, symlink},
    };

    let project = Project::new(&[("real.toml", "# mine\n")]);
    fs::set_permissions(project.path("real.toml"), fs::Permissions::from_mode(0o640)).unwrap();
    symlink("real.toml", project.path("link.toml")).unwrap();
    add_server(&project.path("link.toml"), "s", stdio()).unwrap();
    assert!(project.path("link.toml").is_symlink());
    assert_eq!(fs::metadata(project.path("real.toml")).unwrap().permissions().mode() & 0o777, 0o640);
    assert!(project.read("real.toml").starts_with("# mine\n\n[servers.s]\n"));
}
