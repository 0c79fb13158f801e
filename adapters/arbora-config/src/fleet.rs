//! Gathers the servers of a file and of those that it imports, as `[servers.NAME]` tables.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs,
    path::{Path, PathBuf},
};

use arbora_kernel::{Digest, limits::NAME_BYTES, net};

use crate::{
    Config, Env, Result, address,
    declare::{Key, Section, Setting, refuse_unknown},
    dialect::Dialect,
    document::{self, Document},
    harness,
    node::{Members, Node},
    server::{HTTP_KEYS, STDIO_KEYS, Server},
};

pub const IMPORT_DEPTH: usize = 8;

/// Every key at the top of `arbora.toml`.
pub fn root_keys() -> Vec<Key> {
    let import =
        "Harness files whose servers are served too. Where two name the same server, the first wins.";
    let servers = "One server: a program to start, or an address to reach. A table that has the name of an \
        imported server adds to it: `env`, `headers`, `effects` and `deny` are merged, and other keys replace. \
        With a `command` or `url` of its own, it keeps nothing of how the imported one is reached.";
    let mut keys = vec![
        Key::new::<Vec<PathBuf>>("import", import).example(r#"["mcp.json"]"#),
        Key::new::<BTreeMap<String, Server>>("servers", servers),
    ];
    keys.extend(Config::keys());
    keys
}

/// A `/` parts server from tool in an id, so a name cannot keep one.
pub fn served_name(written: &str) -> String {
    written.replace('/', "-")
}

#[derive(Default)]
pub struct Fleet {
    pub servers: Members,
    pub warnings: Vec<String>,
    pub digests: Vec<Digest>,
}

impl Fleet {
    pub fn of(document: &Document, env: Env<'_>) -> Result<Self> {
        let mut fleet = Self::default();
        fleet.servers = fleet.gather(document, &[], env)?;
        for (name, table) in fleet.servers.extract_if(.., |(name, table)| is_arbora(name, table)) {
            fleet.warnings.push(table.error(format!("`{name}` is skipped: it is Arbora itself")).to_string());
        }
        for (name, table) in &mut fleet.servers {
            if name.contains('/') {
                *name = served_name(name);
                fleet
                    .warnings
                    .push(table.error(format!("is served as `{name}`: a name cannot hold /")).to_string());
            }
        }
        Ok(fleet)
    }

    fn gather(&mut self, document: &Document, importers: &[PathBuf], env: Env<'_>) -> Result<Members> {
        let root = &document.root;
        self.digests.push(Digest::of(&root.source().text));
        if document.dialect() != Dialect::Arbora {
            let servers = harness::servers(root, env, &mut self.warnings)?;
            return check_names(&servers).map(|()| servers);
        }
        refuse_unknown(root, &root_keys())?;
        if !importers.is_empty()
            && let Some(section) = Config::keys().iter().map(|key| root.get(key.name)).find(Node::is_set)
        {
            return Err(
                section.error("an imported file gives only servers; move this to the file that imports it")
            );
        }
        let mut servers = self.imported(root, importers, env)?;
        let own = root.get("servers");
        check_names(own.members()?)?;
        for (name, table) in own.members()? {
            refuse_unknown(table, &Server::keys())?;
            match servers.iter_mut().find(|(other, _)| served_name(other) == served_name(name)) {
                Some((_, imported)) => *imported = extend(imported, table)?,
                None => servers.push((name.clone(), table.clone())),
            }
        }
        Ok(servers)
    }

    fn imported(&mut self, root: &Node, importers: &[PathBuf], env: Env<'_>) -> Result<Members> {
        let identity = |path: &Path| fs::canonicalize(path).unwrap_or_else(|_| path.into());
        let chain = [importers, &[identity(&root.source().path)]].concat();
        let mut servers = Members::new();
        for import in root.get("import").items()? {
            let path = PathBuf::read(import, env)?;
            if chain.contains(&identity(&path)) {
                return Err(import.error("leads back to a file that imports this one; remove it"));
            }
            if chain.len() > IMPORT_DEPTH {
                return Err(import.error(format!("imports nest deeper than {IMPORT_DEPTH}; import directly")));
            }
            let text = document::read_text(&path)
                .map_err(|error| import.error(format!("names a file that cannot be read: {error}")))?;
            for (name, table) in self.gather(&Document::parse(&path, &text)?, &chain, env)? {
                if servers.iter().any(|(other, _)| *other == name) {
                    self.warnings
                        .push(table.error("is skipped: an earlier import has this name").to_string());
                } else {
                    servers.push((name, table));
                }
            }
        }
        check_names(&servers).map(|()| servers)
    }
}

fn check_names(servers: &[(String, Node)]) -> Result<()> {
    let mut seen = BTreeSet::new();
    for (name, table) in servers {
        if matches!(name.trim(), "" | "." | "..")
            || name.len() > NAME_BYTES
            || name.contains(char::is_control)
        {
            return Err(
                table.error(format!("a server's name must be 1 to {NAME_BYTES} bytes of visible text"))
            );
        }
        if !seen.insert(served_name(name)) {
            return Err(table.error("has the name of another server once each / becomes -; rename one"));
        }
    }
    Ok(())
}

fn extend(imported: &Node, table: &Node) -> Result<Node> {
    let mut members: BTreeMap<String, Node> = imported.members()?.iter().cloned().collect();
    if table.any(&["command", "url"]).is_some() {
        members.retain(|key, _| !STDIO_KEYS.iter().chain(&HTTP_KEYS).any(|reach| reach == key));
    }
    for (key, new) in table.members()? {
        let merged = match (key.as_str(), members.get(key)) {
            ("deny", Some(old)) => new.with_items([old.items()?, new.items()?].concat()),
            ("env" | "headers" | "effects", Some(old)) => {
                let added = new.members()?;
                let is_same =
                    |a: &str, b: &str| if key == "headers" { a.eq_ignore_ascii_case(b) } else { a == b };
                let kept =
                    old.members()?.iter().filter(|(old, _)| !added.iter().any(|(new, _)| is_same(old, new)));
                new.with_members(kept.chain(added).cloned())
            }
            _ => new.clone(),
        };
        members.insert(key.clone(), merged);
    }
    Ok(imported.with_members(members))
}

/// The default address is that of many other servers too, so a URL counts only under Arbora's name.
fn is_arbora(name: &str, table: &Node) -> bool {
    let program = table.get("command");
    let program = program.as_str().and_then(|command| command.rsplit(['/', '\\']).next());
    let url = table.get("url").as_str().and_then(address::web);
    matches!(program, Some("arbora" | "arbora.exe"))
        || name.eq_ignore_ascii_case("arbora")
            && url.is_some_and(|url| url.host_str().is_some_and(net::is_loopback))
}
