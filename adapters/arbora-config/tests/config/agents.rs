use arbora_config::{Config, load};
use arbora_kernel::net::Hosts;
use secrecy::ExposeSecret;

use crate::support::Project;

fn config(text: &str) -> Config {
    Project::new(&[("a.toml", text), ("prompt.md", "Be ${brief}.\n")]).load("a.toml").unwrap()
}

#[test]
fn fleet_is_always_there() {
    let codex = config("[agents]\nmax_threads = 6\n[mcp_servers.s]\ncommand = 'x'");
    assert_eq!(codex.servers.len(), 1);
    for config in [load(None, &|_| None).unwrap(), codex, config("[agents.fleet]\nsummarize = false")] {
        assert_eq!(Vec::from_iter(config.agents.keys()), ["fleet"]);
        let fleet = &config.agents["fleet"];
        assert!(fleet.discover && fleet.tools.matches("git/git_log") && fleet.tools.matches("ops.ping"));
        assert!(fleet.instructions.is_empty() && !fleet.description.is_empty());
        assert_eq!(
            (&fleet.models[..], fleet.max_steps, fleet.max_seconds),
            (&["default".into()][..], 32, 1800)
        );
        assert_eq!((config.tasks.retention_days, config.tasks.file_bytes), (30, 8 << 20));
        assert_eq!(
            (config.push.attempts, config.push.retry_ms, config.push.allow_private),
            (12, 1000, vec![])
        );
    }
}

#[test]
fn an_agent_has_only_what_it_is_given() {
    let config = config(
        "[agents.fleet]\ntools = []\ndiscover = false\n[agents.bare]\n\
        [agents.git]\ntools = ['git/*']\nmodels = ['small', 'default']\ninstructions = '${file:prompt.md}'\n\
        [models.small]\nurl = ' http://localhost:1/v1/ '\nmodel = 'm'\ntenants = ['a']\n\
        [push]\nallow_private = ['Hooks.internal']",
    );
    let reach = |agent: &str| ["git/log", "ops.ping"].map(|id| config.agents[agent].tools.matches(id));
    assert_eq!(["fleet", "bare", "git"].map(reach), [[false, false], [false, false], [true, false]]);
    assert!(config.agents.values().all(|agent| !agent.discover && agent.tenants.is_none()));
    assert_eq!(config.agents["git"].instructions, "Be ${brief}.");
    let small = &config.models["small"];
    assert_eq!((small.url.expose_secret(), &*small.display_name), ("http://localhost:1/v1/", "m"));
    assert_eq!((small.context_tokens, small.max_output_tokens, small.timeout_seconds), (32_768, None, 120));
    assert_eq!(small.tenants, Some(["a".into()].into()));
    assert_eq!(config.push.allow_private, [Hosts::Name("hooks.internal".into())]);
}

#[test]
fn a_key_is_read_or_its_lack_is_a_warning() {
    let unnamed = "needs the variable that api_key_env names, which is not set";
    for (url, variable, key, warning) in [
        ("https://a.test/hush", "KEY", Ok("k-123456"), None),
        ("http://127.0.0.1/hush", "KEY", Ok("k-123456"), None),
        ("http://a.test/hush", "KEY", Ok("k-123456"), Some("line 2: models.m.url: is plain http")),
        ("https://a.test", "GPT4_KEY", Err("needs the variable GPT4_KEY, which is not set"), Some("line 4")),
        ("https://a.test", "EMPTY", Err("needs the variable EMPTY, which is not set"), Some("EMPTY")),
        ("https://a.test", "hush", Err(unnamed), Some(unnamed)),
        ("https://a.test", "HUSH12345", Err(unnamed), Some(unnamed)),
    ] {
        let config = config(&format!("[models.m]\nurl = '{url}'\nmodel = 'm'\napi_key_env = '{variable}'"));
        let read = config.models["m"].api_key.as_ref();
        assert_eq!(read.map(|key| key.as_ref().unwrap().expose_secret()).map_err(String::as_str), key);
        assert_eq!(config.warnings.len(), usize::from(warning.is_some()), "{url} {variable}");
        assert!(config.warnings.concat().contains(warning.unwrap_or_default()), "{:?}", config.warnings);
        let shown = format!("{config:?}").to_lowercase();
        assert!(!shown.contains("hush") && !shown.contains("k-123456"), "{shown}");
    }
}
