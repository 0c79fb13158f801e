//! A configuration that does not mean what its user thinks.

use arbora_tests::{Era, Host, Lab, json};

fn with_variable(host: &mut Host, value: &str) {
    host.env.retain(|(name, _)| name != "TARGET");
    host.env.push(("TARGET".into(), value.into()));
}

/// A server that is whichever lab `TARGET` names.
fn switchable(lab: &Lab) -> Host {
    Host::new(lab.table("lab").replace(lab.folder(), "${TARGET}"))
}

#[tokio::test]
async fn commands_in_a_row_each_run_with_their_own_variables() {
    let labs = [Lab::new(), Lab::new()];
    let mut host = switchable(&labs[0]);
    for lab in labs.iter().cycle().take(8) {
        with_variable(&mut host, lab.folder());
        host.cli(&["call", "lab/write"]).await.success();
    }
    assert_eq!(labs.map(|lab| lab.journal().effects().len()), [4, 4]);
}

#[tokio::test]
async fn a_call_with_other_variables_than_its_host_is_refused_until_a_reload_takes_them() {
    let (first, second) = (Lab::new(), Lab::new());
    let mut host = switchable(&first);
    with_variable(&mut host, first.folder());
    let _editor = host.stdio(Era::Legacy, &[]).await;

    with_variable(&mut host, second.folder());
    for command in [&["call", "lab/write"][..], &["serve", "--transport", "stdio"]] {
        let refused = host.cli(command).await;
        assert_eq!(refused.code, Some(2));
        assert!(
            refused.stderr.contains("TARGET") && !refused.stderr.contains(second.folder()),
            "{refused:?}"
        );
    }
    assert!(first.journal().effects().is_empty());

    host.cli(&["reload"]).await.success();
    host.cli(&["call", "lab/write"]).await.success();
    assert_eq!((first.journal().effects().len(), second.journal().effects().len()), (0, 1));
}

#[tokio::test]
async fn a_reload_brings_a_variable_that_the_editors_host_lacked() {
    let lab = Lab::new();
    let mut host = switchable(&lab);
    let editor = host.stdio(Era::Legacy, &[]).await;
    with_variable(&mut host, lab.folder());
    assert_eq!(host.server("lab").await["state"], "disabled");
    host.cli(&["reload"]).await.success();
    editor.verb("act", "lab/write", json!({})).await;
    assert_eq!(lab.journal().effects(), ["write"]);
}

#[tokio::test]
async fn doctor_names_restrictions_that_match_nothing() {
    let lab = Lab::new();
    let rules = "deny = ['read', 'raed']\neffects = { write = 'destructive', wirte = 'destructive' }\n";
    let forbid = |resource: &str| format!("forbid (principal, action, resource in {resource});\n");
    let resources =
        [r#"Server::"lba""#, r#"Tool::"lab/wriet""#, r#"Tool::"lab/write""#, r#"Tool::"lab/read""#];
    let policy = resources.map(forbid).concat() + "permit (principal, action, resource);";
    let host = Host::with_policy(lab.table("lab") + rules, &policy).await;

    let report = host.cli(&["doctor"]).await;
    let warnings: Vec<&str> = report.success().lines().filter(|line| line.starts_with("warning")).collect();
    assert_eq!(warnings.len(), 4, "{warnings:#?}");
    for typo in ["raed", "wirte", "lba", "lab/wriet"] {
        assert!(warnings.iter().any(|warning| warning.contains(typo)), "{typo}: {warnings:#?}");
    }
    let status = host.caller("alice").await.op("fleet.status", json!({})).await;
    assert!(status.is_ok() && !status.text.contains("raed"), "{}", status.text);
}

#[tokio::test]
async fn doctor_names_the_patterns_of_agents_and_of_trust_that_match_nothing() {
    let lab = Lab::new();
    let more = "trusted = ['read', 'raed', 'file:///unlisted/*']\nclosed_world = ['wri*', 'wir*']\n\
        [servers.off]\ncommand = 'absent'\ndisabled = true\n\
        [agents.clerk]\ntools = ['lab/re*', 'ops.ping', 'off/*', 'lba/*', 'lab/wriet', 'ops.pnig']";
    let report = Host::new(lab.table("lab") + more).cli(&["doctor"]).await;
    let warnings: Vec<&str> = report.success().lines().filter(|line| line.contains("pattern")).collect();
    let of_lab = ["raed", "wir*"]
        .map(|typo| format!("warning  server lab: the configured pattern {typo} matches none of its tools"));
    let of_clerk = ["lba/*", "lab/wriet", "ops.pnig"].map(|typo| {
        format!("warning  agent clerk: the configured pattern {typo} matches no tool or operation")
    });
    assert_eq!(warnings, [&of_lab[..], &of_clerk].concat());
}

#[tokio::test]
async fn a_lost_signing_key_is_named_and_not_replaced() {
    let host = Host::new("");
    let mut served = Host::start("").await;
    served.stop().await;
    std::fs::create_dir(host.path("data")).unwrap();
    std::fs::copy(served.path("data/arbora.redb"), host.path("data/arbora.redb")).unwrap();
    let refused = host.cli(&["audit", "verify"]).await;
    assert_eq!(refused.code, Some(2));
    assert!(refused.stderr.contains("host.key") && !host.path("data/host.key").exists(), "{refused:?}");
}
