use crate::support::Project;

#[test]
fn errors_name_the_place_and_never_the_value() {
    let json = |entry: &str| format!("{{\"mcpServers\": {{\"s\":\n{entry}}}}}");
    let server = |keys| format!("[servers.s]\n{keys}");
    let model = |keys| format!("[models.m]\nurl = 'https://a.test/hush'\nmodel = 'm'\n{keys}");
    for (text, expected) in [
        (json(r#"{"command": "hush", "command": "hush"}"#), "line 2: mcpServers.s.command: is given twice"),
        (json(r#"{"command": "x", "args": ["hush" "b"]}"#), "line 2: not valid JSON"),
        (json(r#"{"command": "C:\uhush"}"#), "line 2: not valid JSON"),
        (json(r#"{"command": "x", "args": "hush"}"#), "line 2: mcpServers.s.args: must be a list"),
        (json(r#"{"command": "x", "env": {"A=hush": ""}}"#), "line 2: mcpServers.s.env.…: is not a variable"),
        (json(r#"{"comand": "hush"}"#), "line 1: mcpServers.s: needs a command or a url"),
        (json(r#"{"type": "hush", "url": "https://a.test"}"#), "line 2: mcpServers.s.type: must be"),
        (json(r#"{"serverUrl": "hush"}"#), "line 2: mcpServers.s.serverUrl: must be a URL"),
        (json(r#"{"url": "https://a.test", "headers": {"A": "hush\nb"}}"#), "headers.A: must be one line"),
        (json(r#"{"url": "https://a.test", "headers": {"A: hush": ""}}"#), "is not a header's name"),
        (
            json(r#"{"url": "https://a.test", "headers": {"A": "hush", "a": "b"}}"#),
            "headers.a: is given twice",
        ),
        (json(r#"{"command": "x", "envFile": "file"}"#), "envFile: line 1 of the file"),
        (json(&"[".repeat(9999)), "nesting depth"),
        (
            r#"{"servers": {"a/b": {"command": "x"}, "a-b": {"command": "x"}}}"#.into(),
            "servers.a-b: has the name of",
        ),
        (r#"{"servers": {"": {"command": "x"}}}"#.into(), "a server's name must be"),
        (
            "[mcp_servers.s]\nurl = 'https://a.test'\nbearer_token_env_var = 'sk-hush'".into(),
            "must name a variable",
        ),
        (server("command = hush"), "line 2: not valid TOML"),
        (server("command = 'hush'\ncommand = 'hush'"), "line 3: command: is given twice"),
        (server("comand = 'hush'"), "line 2: servers.s.comand: unknown key; did you mean `command`?"),
        (server("deny = ['x']"), "line 1: servers.s: needs a command or a url"),
        (server("command = 'x'\nurl = 'https://hush'"), "line 2: servers.s.command: does not go with `url`"),
        (server("command = 'x'\ndeny = [\n'[hush']"), "line 4: servers.s.deny: is not a valid glob"),
        (server("command = 'x'\neffects = {a = 'hush'}"), "effects.a: must be read, write or destructive"),
        (server("command = 'x'\ncall_timeout = 1e30"), "call_timeout: must be seconds"),
        (format!("a = {}", "[".repeat(9999)), "not valid TOML"),
        ("\n[polcy]".into(), "line 2: polcy: unknown key; did you mean `policy`?"),
        ("[policy]\n[mcp_servers.s]".into(), "line 2: mcp_servers: unknown key"),
        (
            "[approvals]\nprogram_passes = 1".into(),
            "line 2: approvals.program_passes: needs program_failures",
        ),
        ("[approvals]\napprovers = ['hush/']".into(), "line 2: approvals.approvers: must list each as"),
        ("[agents.a]\ncritic = 'default'".into(), "line 2: agents.a.critic: needs the questions"),
        (server("command = 'x'\ntrusted = 'hush'"), "line 3: servers.s.trusted: must be true, false, or"),
        ("policy = 'hush'".into(), "line 1: policy: must be a table"),
        ("[policy]\nfile = '${UNSET}/hush'".into(), "line 2: policy.file: needs the variable UNSET"),
        ("[http]\nport = 65536".into(), "line 2: http.port: must be a whole number"),
        ("[http]\nhost = 'hush:80'".into(), "http.host: must be an IP address"),
        ("[http]\ntls_key_file = 'hush'".into(), "line 2: http.tls_key_file: needs tls_cert_file"),
        ("[auth.oidc]\nissuer = 'http://hush'".into(), "auth.oidc.issuer: must be an https URL"),
        ("[auth.oidc]\nissuer = 'http://[::1]'".into(), "line 1: auth.oidc.audience: is missing"),
        (
            "[auth.oidc]\nissuer = 'https://a'\naudience = 'a'\nalgorithms = ['HS256']".into(),
            "must list public-key",
        ),
        ("[store]\nurl = 'postgres://u:hush@h'".into(), "store.url: an external store is not supported"),
        ("[search]\nmodel = 'hush'".into(), "search.model: search models are not supported"),
        ("[models.m]\nurl = 'hush:8080/v1'".into(), "line 2: models.m.url: must be a URL"),
        ("[models.m]\nurl = 'http://hush'".into(), "line 1: models.m.model: is missing"),
        ("[models]\nurl = 'http://hush'".into(), "line 2: models.url: must be a table"),
        (model("api_key_env = 'sk-hush'"), "line 4: models.m.api_key_env: must name a variable"),
        (model("api_key_env = 'gsk_hush0123456789abcdefghij'"), "api_key_env: must name a variable"),
        (model("api_key_env = '${KEY}'"), "write the bare name"),
        (model("api_key = 'hush'"), "did you mean `api_key_env`?"),
        (model("max_output_tokens = 0"), "line 4: models.m.max_output_tokens: must be above zero"),
        (model("[agents.a]\nmodels = ['m',\n'hush']"), "line 6: agents.a.models: names a model profile that"),
        ("[agents.a]\nmodels = []".into(), "line 2: agents.a.models: must name at least one"),
        ("[agents.fleet]\ntools = [\n'[hush']".into(), "line 3: agents.fleet.tools: is not a valid glob"),
        ("\n[agents.'a/b']".into(), "line 2: agents.a/b: an agent's name must be"),
        ("[agents.a]\nmax_steps = 0".into(), "line 2: agents.a.max_steps: must be above zero"),
        ("[agents.a]\nmax_seconds = 99999999999".into(), "max_seconds: must be above zero and up to a year"),
        ("[tasks]\nfile_bytes = 0".into(), "line 2: tasks.file_bytes: must be above zero"),
        (
            "[push]\nallow_private = [\n'10.0.0.0/33']".into(),
            "line 3: push.allow_private: must be a host name",
        ),
        ("import = ['hush']".into(), "line 1: import: names a file that cannot be read"),
        ("import = ['back.toml']".into(), "back.toml, line 1: import: leads back"),
        ("import = ['rules.toml']".into(), "rules.toml, line 1: policy: an imported file gives only servers"),
    ] {
        let project =
            Project::new(&[("file", &text), ("back.toml", "import = ['file']"), ("rules.toml", "[policy]")]);
        let error = project.load("file").expect_err(&text);
        assert!(error.to_string().contains(expected), "{error}\nlacks {expected}");
        assert!(!format!("{error:?}").contains("hush"), "{error}");
    }
}

#[test]
fn a_bad_override_names_its_variable() {
    let error =
        arbora_config::load(None, &|name| (name == "ARBORA_BIND_PORT").then(|| "hush".into())).unwrap_err();
    assert_eq!(error.to_string(), "the variable ARBORA_BIND_PORT: must be a whole number up to 65535");
}

#[test]
fn a_huge_file_is_refused() {
    let project = Project::new(&[]);
    std::fs::File::create(project.path("big")).unwrap().set_len(65 << 20).unwrap();
    assert!(project.load("big").unwrap_err().message.contains("larger than 64 MiB"));
}

#[test]
fn json_pasted_with_its_fence_is_explained() {
    let error = Project::new(&[("mcp.json", "```json\n{}\n```")]).load("mcp.json").unwrap_err();
    assert!(error.message.contains("before the first {"), "{error}");
}
