//! Writes the example files from the declaration of the settings.

use serde_json::json;

use crate::{
    VARIABLES,
    declare::{self, Key, Shape},
    fleet,
    server::HTTP_KEYS,
};

/// Each example's path from the top of the repository, and its text.
pub fn examples() -> Vec<(&'static str, String)> {
    let client = |entry| format!("{:#}\n", json!({"mcpServers": {"arbora": entry}}));
    let defaults = crate::load(None, &|_| None).expect("the defaults are valid").http;
    let stdio = json!({
        "command": "arbora",
        "args": ["serve", "--transport", "stdio"],
        "env": {"ARBORA_CONFIG": "/path/to/arbora.toml"},
    });
    let http = json!({
        "type": "http",
        "url": format!("http://{}:{}/mcp", defaults.host, defaults.port),
        "headers": {"Authorization": "Bearer ${ARBORA_TOKEN}"},
    });
    vec![
        ("examples/config/arbora.toml", settings()),
        ("examples/config/stdio/mcp.json", client(stdio)),
        ("examples/config/http/mcp.json", client(http)),
    ]
}

fn settings() -> String {
    let mut out = comment(
        "Every setting of Arbora, generated from its declaration. To use a line, remove the single # before it \
         and before its table.",
    );
    let root = fleet::root_keys();
    out.extend(root.iter().filter_map(setting));
    for (name, about, keys) in declare::tables("", &root) {
        out += &format!("\n{}", comment(about));
        if name == "servers" {
            let (remote, local): (Vec<_>, Vec<_>) =
                keys.iter().partition(|key| HTTP_KEYS.contains(&key.name));
            out += "# [servers.git]\n";
            out.extend(local.into_iter().filter_map(setting));
            out += "\n# [servers.docs]\n";
            out.extend(remote.into_iter().filter_map(setting));
        } else {
            let member = match &*name {
                "models" => ".default",
                "agents" => ".reviewer",
                _ => "",
            };
            out += &format!("# [{name}{member}]\n");
            out.extend(keys.iter().filter_map(setting));
        }
    }
    out += &format!("\n{}", comment("The variables that Arbora reads, all optional:"));
    out.extend(VARIABLES.iter().map(|variable| comment(&format!("{}: {}", variable.name, variable.about))));
    out
}

fn setting(key: &Key) -> Option<String> {
    let Shape::Value(_) = key.shape else { return None };
    let (value, note) = match key.example {
        Some(example) => (example, ""),
        None => (key.default.as_deref()?, " # the default"),
    };
    Some(format!("\n{}# {} = {value}{note}\n", comment(&key.about), key.name))
}

fn comment(text: &str) -> String {
    let mut lines = vec![String::from("##")];
    for word in text.split(' ') {
        match lines.last_mut().filter(|line| line.len() + word.len() < 100) {
            Some(line) => *line += &format!(" {word}"),
            None => lines.push(format!("## {word}")),
        }
    }
    lines.join("\n") + "\n"
}
