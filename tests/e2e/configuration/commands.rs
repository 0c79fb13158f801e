//! `doctor`, `servers`, and what exit codes mean.

use arbora_tests::*;

/// The exit code of `doctor`, and what it warns of or finds wrong, each with a fix.
async fn examine(host: &Host) -> (Option<i32>, Vec<String>) {
    let output = host.cli(&["doctor", "--json"]).await;
    let report = output.json();
    let findings =
        report["result"]["checks"].as_array().unwrap().iter().filter(|check| check["status"] != "ok");
    let describe = |check: &Value| {
        assert!(check["fix"].is_string(), "{check}");
        format!("{} {}", check["status"].as_str().unwrap(), check["about"].as_str().unwrap())
    };
    (output.code, findings.map(describe).collect())
}

#[tokio::test]
async fn doctor_warns_until_a_policy_narrows_and_the_host_has_read_it() {
    let lab = Lab::new();
    let host = Host::with_policy(lab.table("lab"), "permit(principal, action, resource);").await;
    assert_eq!(examine(&host).await, (Some(0), vec!["warning policy".into()]));

    host.write("policy.cedar", r#"permit(principal, action, resource) unless { principal.tenant == "x" };"#);
    assert_eq!(examine(&host).await, (Some(0), vec!["warning host".into()]));
    host.cli(&["reload"]).await.success();
    assert_eq!(examine(&host).await, (Some(0), vec![]));
}

#[tokio::test]
async fn doctor_notices_a_change_to_a_file_that_a_server_needs() {
    let lab = Lab::new();
    let mut host = Host::new(lab.table("lab") + "env_file = 'variables'\nenv = { B = '${file:value}' }");
    let files = ["variables", "value"];
    files.iter().for_each(|file| host.write(file, "A=old"));
    host.serve().await;

    for file in files {
        assert_eq!(examine(&host).await.1, ["warning policy"]);
        host.write(file, "A=new");
        assert_eq!(examine(&host).await.1, ["warning policy", "warning host"], "{file}");
        host.cli(&["reload"]).await.success();
    }
}

#[tokio::test]
async fn doctor_names_each_server_that_cannot_run() {
    let lab = Lab::new();
    let broken = "[servers.absent]\ncommand = './absent'\n[servers.needy]\ncommand = '${UNSET}'";
    let (code, findings) = examine(&Host::new(lab.table("lab") + broken)).await;
    assert_eq!(code, Some(1));
    assert_eq!(findings, ["warning policy", "problem server absent", "problem server needy"]);
}

#[tokio::test]
async fn a_server_is_added_disabled_and_enabled_in_its_file_and_a_reload_applies_it() {
    for (file, text) in [("own.toml", "# my note\n"), ("mcp.json", "// my note\n{\"mcpServers\": {}}")] {
        let (lab, mut host) = (Lab::new(), Host::new(""));
        host.write(file, text);
        host.config = host.path(file);
        host.serve().await;
        let apply = async |args: &[&str]| {
            let before = host.server("lab").await["state"] == "running";
            host.cli(&[&["servers"], args].concat()).await.success();
            assert_eq!(
                host.server("lab").await["state"] == "running",
                before,
                "only a reload reads the file"
            );
            host.cli(&["reload"]).await.success();
            host.cli(&["call", "lab/env"]).await
        };

        let script = peer(Lab::SCRIPT);
        let add = ["add", "lab", "--env", "COLOUR=red", "--", "node", &script, lab.folder()];
        assert_eq!(apply(&add).await.json()["COLOUR"], "red");
        assert_eq!(host.cli(&["servers", "add", "lab", "--", "other"]).await.code, Some(2));
        assert_eq!(apply(&["disable", "lab"]).await.code, Some(1));
        until("the child to end", || lab.running().is_empty()).await;
        assert_eq!(apply(&["enable", "lab"]).await.json()["COLOUR"], "red");
        assert_eq!(lab.journal().effects(), ["env", "env"]);
        assert!(std::fs::read_to_string(&host.config).unwrap().contains("my note"));
    }
}

#[tokio::test]
async fn an_a2a_agent_is_added_to_arbora_toml_and_to_no_other_file() {
    let (peer, mut host) = (Host::start("").await, Host::new(""));
    let url = peer.url() + "/a2a/agents/fleet/";
    let header = format!("Authorization: Bearer {}", peer.caller("alice").await.token);
    let add = ["servers", "add", "peer", &url, "--a2a", "--header", &header];
    host.cli(&add).await.success();
    assert!(std::fs::read_to_string(&host.config).unwrap().contains(r#"transport = "a2a""#));
    assert!(host.cli(&["doctor"]).await.success().contains("server peer: 3 tools"));

    let common = r#"{"mcpServers": {}}"#;
    for (file, text, args, advice) in [
        ("mcp.json", common, &add[..], "arbora.toml"),
        ("codex.toml", "[mcp_servers]\n", &add[..], "arbora.toml"),
        ("own.toml", "", &["servers", "add", "peer", "--a2a", "--", "program"], "a URL takes"),
    ] {
        host.write(file, text);
        host.config = host.path(file);
        let refused = host.cli(args).await;
        assert!(refused.code == Some(2) && refused.stderr.contains(advice), "{refused:?}");
        assert_eq!(std::fs::read_to_string(&host.config).unwrap(), text);
    }
}

#[tokio::test]
async fn restart_replaces_a_child_and_logs_show_its_words_without_secrets() {
    let lab = Lab::new();
    let mut host = Host::new("[servers.lab]\ncommand = 'talker'\nenv = { API_KEY = 'hush-hush' }");
    let script = format!("echo \"using $API_KEY\" >&2\nexec node '{}' '{}'", peer(Lab::SCRIPT), lab.folder());
    host.stand_in("talker", &script);
    host.serve().await;
    host.cli(&["call", "lab/set", r#"{"value": 7}"#]).await.success();

    host.cli(&["servers", "restart", "lab"]).await.success();
    wait_for_exit(lab.journal().workers()[0]).await;
    assert_eq!(host.cli(&["call", "lab/get"]).await.json(), json!({"value": null}));
    let logs = host.cli(&["servers", "logs", "lab"]).await;
    assert!(logs.success().contains("using [redacted]") && !logs.stdout.contains("hush"), "{logs:?}");
}

#[tokio::test]
async fn exit_codes_tell_success_from_refusal_from_bad_input() {
    let lab = Lab::new();
    let host = Host::start(lab.table("lab")).await;
    for (line, code) in [
        ("find nothing-like-this", 0),
        ("why lab/destroy", 0),
        (r#"call lab/verbatim {"content":[],"isError":true}"#, 0),
        ("call lab/destroy", 1),
        ("call lab/absent", 1),
        ("servers logs absent", 1),
        ("servers restart absent", 1),
        ("call lab/write {", 2),
        (r#"call ops.ping {"text":1}"#, 2),
        ("servers disable absent", 2),
        ("serve --transport pigeon", 2),
        ("serve --port 65536", 2),
        ("absent", 2),
    ] {
        let output = host.cli(&line.split(' ').collect::<Vec<_>>()).await;
        assert_eq!(output.code, Some(code), "{line}: {output:?}");
        assert!(code == 0 || (output.stdout.is_empty() && !output.stderr.is_empty()), "{line}: {output:?}");
    }
    assert_eq!(lab.journal().effects(), ["verbatim"]);
}
