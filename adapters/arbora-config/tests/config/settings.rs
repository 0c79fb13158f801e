use fleet_runtime::ToolRules;
use std::time::Duration;

use arbora_config::{Level, default_config, default_data_dir, inherited_environment, load};
use arbora_kernel::{Effect, limits};

use crate::support::Project;

#[test]
fn a_variable_beats_the_file_which_beats_the_default() {
    let project = Project::new(&[("a.toml", "policy.file = 'p.cedar'\n[http]\nhost = '::1'\nport = 1")]);
    let env = |name: &str| (name == "ARBORA_BIND_PORT").then(|| "2".into());
    let config = load(Some(&project.path("a.toml")), &env).unwrap();
    assert_eq!((config.http.host.as_str(), config.http.port), ("::1", 2));
    assert_eq!((config.limits.request_bytes, config.log.level), (limits::REQUEST_BYTES, Level::Info));
    assert_eq!((config.policy.file, config.auth.oidc), (Some(project.path("p.cedar")), None));
}

#[test]
fn a_table_adds_to_an_imported_server() {
    let imported = r#"{"mcpServers": {
        "a/b": {"command": "./x", "env": {"A": "${UNSET}", "B": "b"}, "disabledTools": ["one"]},
        "moved": {"url": "https://old.test", "headers": {"A": "for-old"}}
    }}"#;
    let own = "import = ['sub/mcp.json', 'later.json']\n\
        [servers.a-b]\nenv.A = 'a'\ndeny = ['two']\nidle_timeout = '1.5m'\n\
        [servers.moved]\nurl = 'https://new.test'";
    let later = r#"{"servers": {"moved": {"command": "y"}}}"#;
    let project = Project::new(&[("a.toml", own), ("sub/mcp.json", imported), ("later.json", later)]);
    assert_eq!(project.servers("a.toml"), "a-b: ROOT/sub/x A=a B=b in ROOT/sub; moved: https://new.test");
    let config = project.load("a.toml").unwrap();
    assert_eq!(["one", "two", "three"].map(|tool| config.servers[0].hides(tool)), [true, true, false]);
    assert_eq!((config.servers[0].idle_timeout, config.warnings.len()), (Some(Duration::from_secs(90)), 2));

    std::fs::write(project.path("later.json"), "{}").unwrap();
    assert_ne!(project.load("a.toml").unwrap().digest, config.digest);
}

#[test]
fn the_most_specific_effect_wins() {
    let text = "[servers.s]\ncommand = 'x'\n\
        effects = {'*' = 'write', 'get*' = 'read', '*all' = 'destructive', getcall = 'write'}";
    let config = Project::new(&[("a.toml", text)]).load("a.toml").unwrap();
    let effects = ["put", "get", "getall", "getcall"].map(|tool| config.servers[0].effect_of(tool).unwrap());
    assert_eq!(effects, [Effect::Write, Effect::Read, Effect::Destructive, Effect::Write]);
}

#[test]
fn a_child_inherits_no_credentials() {
    let host =
        ["PATH", "LC_ALL", "https_proxy", "ARBORA_TOKEN", "GITHUB_TOKEN", "DOCKER_AUTH_CONFIG", "LC_KEY"];
    let kept = inherited_environment(host.into_iter().map(|name| (name.into(), "x".into())));
    assert_eq!(kept.iter().map(|(name, _)| name).collect::<Vec<_>>(), ["PATH", "LC_ALL", "https_proxy"]);
}

#[test]
fn default_places() {
    let project = Project::new(&[("arbora/mcp_config.json", "")]);
    let env = |name: &str| (name == "XDG_CONFIG_HOME").then(|| project.path("").display().to_string());
    assert_eq!(default_config(&env), Some(project.path("arbora/mcp_config.json")));

    let data = |name| default_data_dir(Some(&project.path(name))).unwrap();
    let before_it_exists = data("arbora/../arbora/arbora.toml");
    std::fs::write(project.path("arbora/arbora.toml"), "").unwrap();
    assert_eq!(default_config(&env), Some(project.path("arbora/arbora.toml")));
    assert_eq!(data("arbora/arbora.toml"), before_it_exists);
    assert_ne!(data("arbora/mcp_config.json"), before_it_exists);
}
