//! The ways in which harnesses switch a whole server off.

use crate::{Env, Result, declare::Setting, node::Node};

/// A flag on the entry, with the value that means off.
pub const FLAGS: [(&str, bool); 2] = [("disabled", true), ("enabled", false)];

/// A list of server names.
pub struct List {
    pub keys: Vec<String>,
    /// It names the only servers that are on, rather than those that are off.
    pub allows: bool,
}

/// The lists that, as they stand, keep a server off. `servers` leads to the table that holds it.
pub fn lists_against(root: &Node, servers: &[String], name: &str) -> Result<Vec<List>> {
    let beside = |key: &str| [&servers[..servers.len().saturating_sub(1)], &[key.to_owned()]].concat();
    let mut against = Vec::new();
    for (keys, allows) in [
        (vec!["mcp".into(), "allowed".into()], true),
        (vec!["mcp".into(), "excluded".into()], false),
        (beside("allowMCPServers"), true),
        (beside("excludeMCPServers"), false),
        (beside("disabledMcpServers"), false),
    ] {
        let list = root.at(&keys);
        let names = list.items()?;
        if !names.is_empty() && names.iter().any(|item| item.as_str() == Some(name)) != allows {
            against.push(List { keys, allows });
        }
    }
    Ok(against)
}

pub fn is_off(root: &Node, servers: &[String], name: &str, env: Env<'_>) -> Result<bool> {
    for (flag, off) in FLAGS {
        if Option::read(&root.at(servers).at(&[name, flag]), env)? == Some(off) {
            return Ok(true);
        }
    }
    Ok(!lists_against(root, servers, name)?.is_empty())
}
