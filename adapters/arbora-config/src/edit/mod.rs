//! Changes a file in its own dialect, keeping its comments, layout, line endings, mode and links.

mod json;
mod toml;

use std::{
    collections::BTreeMap,
    fs,
    io::{self, Write},
    path::Path,
};

use serde_json::{Value, json};

use crate::{
    ConfigError, Result,
    dialect::Dialect,
    document::{self, BOM, Document},
    fleet::{Fleet, served_name},
    folders::real_path,
    harness::switches,
    server,
};

/// Values are written as they are, so a `${NAME}` in one stays a reference.
#[derive(Clone)]
pub enum NewServer {
    Stdio {
        command: String,
        args: Vec<String>,
        env: BTreeMap<String, String>,
    },
    Http {
        url: String,
        headers: BTreeMap<String, String>,
    },
    /// A remote A2A agent.
    Agent {
        url: String,
        headers: BTreeMap<String, String>,
    },
}

/// What to do at the end of a path of keys.
enum Change {
    Set(Value),
    /// Puts a name on a list, or takes it off.
    List {
        name: String,
        present: bool,
    },
}

type Changes = Vec<(Vec<String>, Change)>;

/// Adds a server, to a new file if there is none. An entry that would not load is refused.
pub fn add_server(path: &Path, name: &str, server: NewServer) -> Result<()> {
    let text = match document::read_text(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => String::new(),
        text => text.map_err(|error| document::unreadable(path, &error))?,
    };
    let document = Document::parse(path, &text)?;
    if written_name(&document, name)?.is_some() {
        return Err(ConfigError::of_file(
            path,
            format!("already has a server `{name}`; choose another name"),
        ));
    }
    let keys = [document.dialect().servers(&document.root), vec![name.into()]].concat();
    let entry = server.spelled(document.dialect()).ok_or_else(|| {
        ConfigError::of_file(
            path,
            "can hold only MCP servers; add an A2A agent to an arbora.toml, which can import this file",
        )
    })?;
    let text = apply(&document, &text, vec![(keys, Change::Set(entry))])?;
    let fleet = Fleet::of(&Document::parse(path, &text)?, &env)?;
    let (_, table) = (fleet.servers.iter().find(|(served, _)| *served == served_name(name)))
        .ok_or_else(|| ConfigError::of_file(path, "Arbora cannot be its own server; name another"))?;
    server::resolve(name, table, &env, &mut Vec::new())?;
    save(path, &text)
}

/// Switches a server off or on. One that `arbora.toml` imports gets a table there, and its own file is left alone.
pub fn set_disabled(path: &Path, name: &str, disabled: bool) -> Result<()> {
    let text = document::read_text(path).map_err(|error| document::unreadable(path, &error))?;
    let document = Document::parse(path, &text)?;
    let (root, dialect) = (&document.root, document.dialect());
    let name = written_name(&document, name)?.ok_or_else(|| {
        ConfigError::of_file(path, format!("has no server `{name}`; `arbora servers` lists them"))
    })?;
    let servers = dialect.servers(root);
    if dialect != Dialect::Arbora && switches::is_off(root, &servers, &name, &env)? == disabled {
        return Ok(());
    }
    let flag_keys = |flag: &str| [servers.clone(), vec![name.clone(), flag.into()]].concat();
    let set = |(flag, off): (&str, bool)| (flag_keys(flag), Change::Set((off == disabled).into()));
    let list = |keys, present| (keys, Change::List { name: name.clone(), present });
    let [by_disabled, by_enabled] = switches::FLAGS;
    let present = switches::FLAGS.into_iter().filter(|(flag, _)| root.at(&flag_keys(flag)).is_set());
    let mut changes: Changes = present.map(set).collect();
    match dialect {
        Dialect::Arbora => changes.push(set(by_disabled)),
        _ if !disabled => {
            let against = switches::lists_against(root, &servers, &name)?;
            changes.extend(against.into_iter().map(|it| list(it.keys, it.allows)));
        }
        Dialect::Gemini => changes.push(list(vec!["mcp".into(), "excluded".into()], true)),
        Dialect::Codex | Dialect::OpenCode | Dialect::Zed => changes.push(set(by_enabled)),
        Dialect::Common | Dialect::VsCode => changes.push(set(by_disabled)),
    }
    save(path, &apply(&document, &text, changes)?)
}

fn env(name: &str) -> Option<String> {
    std::env::var(name).ok()
}

/// How the file spells a server that it has or imports.
fn written_name(document: &Document, name: &str) -> Result<Option<String>> {
    let own = document.root.at(&document.dialect().servers(&document.root));
    let fleet = Fleet::of(document, &env)?;
    let mut names = own.members()?.iter().chain(&fleet.servers).map(|(name, _)| name);
    Ok(names.find(|written| served_name(written) == served_name(name)).cloned())
}

impl NewServer {
    /// None if the dialect has no way to say it.
    fn spelled(self, dialect: Dialect) -> Option<Value> {
        let mut entry = match (self, dialect) {
            (Self::Stdio { command, args, env }, Dialect::OpenCode) => {
                json!({"type": "local", "command": ([vec![command], args].concat()), "environment": env})
            }
            (Self::Stdio { command, args, env }, Dialect::VsCode) => {
                json!({"type": "stdio", "command": command, "args": args, "env": env})
            }
            (Self::Stdio { command, args, env }, _) => json!({"command": command, "args": args, "env": env}),
            (Self::Http { url, headers }, _) => match dialect {
                Dialect::Arbora | Dialect::Zed => json!({"url": url, "headers": headers}),
                Dialect::Common | Dialect::VsCode => json!({"type": "http", "url": url, "headers": headers}),
                Dialect::OpenCode => json!({"type": "remote", "url": url, "headers": headers}),
                Dialect::Gemini => json!({"httpUrl": url, "headers": headers}),
                Dialect::Codex => json!({"url": url, "http_headers": headers}),
            },
            (Self::Agent { url, headers }, Dialect::Arbora) => {
                json!({"url": url, "transport": "a2a", "headers": headers})
            }
            (Self::Agent { .. }, _) => return None,
        };
        if let Value::Object(members) = &mut entry {
            members.retain(|_, value| *value != json!({}));
        }
        Some(entry)
    }
}

fn apply(document: &Document, text: &str, changes: Changes) -> Result<String> {
    let body = &document.root.source().text;
    let edited = if document.is_json { json::apply(body, changes) } else { toml::apply(body, changes) };
    let edited = edited.ok_or_else(|| document.root.error("cannot be changed safely; edit it by hand"))?;
    Ok(if text.starts_with(BOM) { format!("{BOM}{edited}") } else { edited })
}

/// Replaces the file in one step. A new one is readable only by its owner, as it may hold secrets.
fn save(path: &Path, text: &str) -> Result<()> {
    let target = real_path(path)?;
    let folder = target.parent().unwrap_or(&target);
    // A link whose target is still to be made is not resolved above.
    let target = fs::read_link(&target).map_or_else(|_| target.clone(), |next| folder.join(next));
    let write = || {
        let folder = target.parent().unwrap_or(&target);
        fs::create_dir_all(folder)?;
        let mut file = tempfile::NamedTempFile::new_in(folder)?;
        file.write_all(text.as_bytes())?;
        if let Ok(old) = fs::metadata(&target) {
            file.as_file().set_permissions(old.permissions())?;
        }
        file.as_file().sync_all()?;
        file.persist(&target).map(drop).map_err(io::Error::from)
    };
    write().map_err(|error| ConfigError::of_file(path, format!("cannot be written: {error}")))
}
