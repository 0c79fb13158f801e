//! Translates the entries of other programs' files into `[servers.NAME]` tables. Unknown keys are theirs, and
//! are ignored.

mod bridge;
mod entry;
pub mod switches;
mod tools;

use crate::{
    Env, Result, dialect,
    node::{Members, Node},
};

pub fn servers(root: &Node, env: Env<'_>, warnings: &mut Vec<String>) -> Result<Members> {
    let keys = root.source().dialect().servers(root);
    let table = root.at(&keys);
    let owner = root.at(&keys[..keys.len().saturating_sub(1)]);
    if !table.is_set() {
        warnings.push(root.error("has no list of MCP servers, such as `mcpServers`").to_string());
    }
    for (_, other) in dialect::tables(root).iter().skip(1) {
        if dialect::holds_servers(&root.at(other)) {
            let advice = "is skipped: only one list of a file is read; copy its servers to the first";
            warnings.push(root.at(other).error(advice).to_string());
        }
    }
    root.source().inputs.get_or_init(|| {
        let default =
            |input: &Node| Some((input.get("id").as_str()?.into(), input.get("default").as_str()?.into()));
        owner.get("inputs").items().unwrap_or_default().iter().filter_map(default).collect()
    });

    let mut servers = Members::new();
    for (name, entry) in table.members()? {
        let is_comment = name.starts_with(['/', '_', '$', '#']) && !entry.is_table();
        if is_comment || !entry.is_set() {
            continue;
        }
        entry.members()?;
        let is_off = switches::is_off(root, &keys, name, env)?;
        let mut draft = match entry::translate(entry, is_off, env)? {
            Ok(draft) => draft,
            Err(reason) => {
                warnings.push(entry.error(format!("is skipped: {reason}")).to_string());
                continue;
            }
        };
        tools::translate(root, name, entry, &mut draft)?;
        draft.insert("disabled", entry.with_text(is_off.to_string()));
        if let [projects, folder, _] = keys.as_slice()
            && projects == "projects"
        {
            draft.entry("cwd").or_insert_with(|| entry.with_text(folder));
        }
        servers.push((
            name.clone(),
            entry.with_members(draft.into_iter().map(|(key, node)| (key.into(), node))),
        ));
    }
    Ok(servers)
}

/// The keys of a `[servers.NAME]` table, each with a node that still knows the harness's own key and line.
type Draft = std::collections::BTreeMap<&'static str, Node>;
