//! Tells whose file this is, and where it keeps its servers.

use crate::{fleet, node::Node};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Dialect {
    Arbora,
    /// Claude, Cursor, Windsurf, Cline and the many others that write `mcpServers`.
    Common,
    Codex,
    Gemini,
    OpenCode,
    VsCode,
    Zed,
}

/// A dialect's first row is where a new file gets its servers.
const TABLES: [(Dialect, &[&str]); 10] = [
    (Dialect::Common, &["mcpServers"]),
    (Dialect::Gemini, &["mcpServers"]),
    (Dialect::VsCode, &["servers"]),
    (Dialect::VsCode, &["mcp", "servers"]),
    (Dialect::VsCode, &["mcp.servers"]),
    (Dialect::VsCode, &["customizations", "vscode", "mcp", "servers"]),
    (Dialect::Zed, &["context_servers"]),
    (Dialect::Codex, &["mcp_servers"]),
    (Dialect::OpenCode, &["mcp"]),
    (Dialect::Arbora, &["servers"]),
];

/// The keys that lead to each table of servers in a JSON file, those that hold servers first.
pub fn tables(root: &Node) -> Vec<(Dialect, Vec<String>)> {
    let mut found = Vec::new();
    for (dialect, keys) in TABLES {
        let table = root.at(keys);
        let is_meant = match dialect {
            Dialect::Arbora | Dialect::Gemini => false,
            // Gemini and VS Code keep other things under `mcp`.
            Dialect::OpenCode => {
                table.is_table()
                    && table.any(&["servers", "inputs", "allowed", "excluded", "serverCommand"]).is_none()
            }
            _ => table.is_set(),
        };
        if is_meant {
            found.push((dialect, keys.iter().map(|key| key.to_string()).collect()));
        }
    }
    for (folder, project) in root.get("projects").members().unwrap_or_default() {
        if holds_servers(&project.get("mcpServers")) {
            found.push((Dialect::Common, vec!["projects".into(), folder.clone(), "mcpServers".into()]));
        }
    }
    let is_server = |(_, node): &(_, Node)| node.any(&["command", "url"]).is_some();
    if found.is_empty() && root.members().is_ok_and(|all| !all.is_empty() && all.iter().all(is_server)) {
        found.push((Dialect::Common, Vec::new()));
    }
    found.sort_by_key(|(_, keys)| !holds_servers(&root.at(keys)));
    found
}

pub fn holds_servers(table: &Node) -> bool {
    !table.members().is_ok_and(<[_]>::is_empty)
}

impl Dialect {
    pub fn of(root: &Node, is_json: bool) -> Self {
        let source = root.source();
        if !is_json {
            // Codex has an `agents` table too.
            let is_ours =
                fleet::root_keys().iter().any(|key| key.name != "agents" && root.get(key.name).is_set());
            let is_codex = root.get("mcp_servers").is_set() || source.is_in(".codex");
            return if is_codex && !is_ours { Self::Codex } else { Self::Arbora };
        }
        match tables(root).first() {
            Some((Self::Common, _)) | None if is_gemini(root) => Self::Gemini,
            Some((Self::VsCode, keys)) if keys[0] == "mcp" && is_opencode(&root.at(keys)) => Self::OpenCode,
            Some((dialect, _)) => *dialect,
            None if source.is_in(".vscode") => Self::VsCode,
            None if source.is_in(".zed") || source.is_in("zed") => Self::Zed,
            None if source.path.file_stem().is_some_and(|stem| stem == "opencode") => Self::OpenCode,
            None => Self::Common,
        }
    }

    /// The keys that lead to the file's servers, or to where it would have them.
    pub fn servers(self, root: &Node) -> Vec<String> {
        let found = tables(root).into_iter().next().filter(|_| self != Self::Arbora);
        found.map(|(_, keys)| keys).unwrap_or_else(|| {
            let usual = TABLES.iter().filter(|(dialect, _)| *dialect == self).take(1);
            usual.flat_map(|(_, keys)| keys.iter().map(|key| key.to_string())).collect()
        })
    }
}

fn is_gemini(root: &Node) -> bool {
    let marks =
        |(_, entry): &(_, Node)| entry.any(&["httpUrl", "trust", "includeTools", "excludeTools"]).is_some();
    root.source().is_in(".gemini")
        || root.get("mcp").any(&["allowed", "excluded"]).is_some()
        || root.get("mcpServers").members().is_ok_and(|entries| entries.iter().any(marks))
}

fn is_opencode(servers: &Node) -> bool {
    let marks = |(_, entry): &(_, Node)| matches!(entry.get("type").as_str(), Some("local" | "remote"));
    servers.members().is_ok_and(|entries| entries.iter().any(marks))
}
