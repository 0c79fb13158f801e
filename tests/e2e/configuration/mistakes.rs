//! What a mistake in the configuration stops, and what it leaves alone.

use std::net::TcpListener;

use arbora_tests::*;

#[tokio::test]
async fn a_mistake_is_named_without_its_value_before_anything_starts() {
    // A host that tried to listen first would report this port instead of the mistake.
    let taken = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = taken.local_addr().unwrap().port().to_string();
    let (import, policy) = ("import = ['other']", "policy.file = 'other'");
    for (first_lines, other, port_variable, named) in [
        ("\nlog.level = hush", "", "0", ["arbora.toml", "line 2"]),
        ("\nlog.levle = 'hush'", "", "0", ["arbora.toml", "line 2: log.levle"]),
        ("\nhttp.port = 'hush'", "", "0", ["arbora.toml", "line 2: http.port"]),
        ("http.host = 'hush'\nhttp.host = 'hush'", "", "0", ["arbora.toml", "line 2"]),
        (import, "{\"mcpServers\":\n{\"s\": hush}}", "0", ["other", "line 2"]),
        (import, "{\"mcpServers\": {\"s\": {\"command\": \"hush\"},\n\"s\": {}}}", "0", ["other", "line 2"]),
        ("", "", "hush", ["variable", "ARBORA_BIND_PORT"]),
        (policy, "permit(principal, action, resource);\nforbid(principal;", "0", ["other", ":2:"]),
        ("policy.file = 'absent.cedar'", "", "0", ["absent.cedar", "No such file"]),
    ] {
        let lab = Lab::new();
        let mut host = Host::new(format!("{first_lines}\n{}", lab.table("lab")));
        host.write("other", other);
        host.env.push(("ARBORA_BIND_PORT".into(), port_variable.into()));

        for args in
            [&["serve", "--port", &port][..], &["serve", "-t", "stdio"], &["call", "lab/write"], &["doctor"]]
        {
            let output = host.cli(args).await;
            let said = if args == ["doctor"] { &output.stdout } else { &output.stderr };
            assert_eq!(output.code, Some(2), "{args:?} {output:?}");
            assert!(named.iter().all(|words| said.contains(words)), "{named:?} {args:?} {output:?}");
            assert!(!format!("{output:?}").contains("hush"), "{output:?}");
        }
        assert!(!host.path("data/host.sock").exists() && !host.path("data/host.json").exists());
        assert!(lab.journal().starts().is_empty());
    }
}

#[tokio::test]
async fn a_mistake_in_a_policy_quotes_no_value() {
    let host = Host::new("policy.file = 'policy.cedar'");
    host.write(
        "policy.cedar",
        r#"permit(principal, action, resource) when { context.arguments.key "hush" };"#,
    );
    let output = host.cli(&["serve", "--port", "0"]).await;
    assert_eq!(output.code, Some(2));
    assert!(output.stderr.contains("policy.cedar:1") && !output.stderr.contains("hush"), "{output:?}");
}

#[tokio::test]
async fn an_unset_variable_disables_only_the_server_that_needs_it() {
    let (good, needy) = (Lab::new(), Lab::new());
    let host =
        Host::start(good.table("good") + &needy.table("needy") + "env = { KEY = '${MISSING_KEY}' }").await;

    let status = host.server("needy").await;
    assert_eq!(status["state"], "disabled");
    assert!(status["error"].as_str().unwrap().contains("MISSING_KEY"), "{status}");
    assert_eq!(host.cli(&["call", "needy/write"]).await.code, Some(1));
    host.cli(&["call", "good/write"]).await.success();
    assert!(needy.journal().starts().is_empty());
}

#[tokio::test]
async fn a_flag_beats_a_variable_which_beats_the_file() {
    let taken = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = taken.local_addr().unwrap().port().to_string();
    let mut host = Host::new(format!("http.port = {port}"));
    let refused = async |host: &Host| host.cli(&["serve"]).await.stderr.contains(&format!(":{port}"));
    assert!(refused(&host).await);

    host.env.push(("ARBORA_BIND_PORT".into(), "0".into()));
    host.serve_with(&[]).await;
    host.stop().await;

    host.configure("http.port = 0");
    host.env.push(("ARBORA_BIND_PORT".into(), port.clone()));
    assert!(refused(&host).await);
    host.serve_with(&["--port", "0"]).await;
}

#[tokio::test]
async fn a_flag_beats_a_variable_which_beats_the_users_own_configuration() {
    let mut host = Host::new("");
    std::fs::create_dir_all(host.path(".config/arbora")).unwrap();
    for (file, name) in [(".config/arbora/arbora.toml", "user"), ("v.toml", "variable"), ("f.toml", "flag")] {
        host.write(file, &format!("[servers.{name}]\ncommand = 'x'\ndisabled = true"));
    }
    let server = async |host: &Host, flags: &[&str]| {
        run(host.bare_command(&["servers", "--json"]).args(flags)).await.json()["result"]["servers"][0]["name"].take()
    };

    assert_eq!(server(&host, &[]).await, "user");
    host.env.extend([("ARBORA_CONFIG".into(), "v.toml".into()), ("ARBORA_DATA_DIR".into(), "v".into())]);
    assert_eq!(server(&host, &["--config", "f.toml", "--data-dir", "f"]).await, "flag");
    assert!(host.path("f").exists() && !host.path("v").exists());
    assert_eq!(server(&host, &[]).await, "variable");
    assert!(host.path("v").exists());
}
