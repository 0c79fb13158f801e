//! The ways in which harnesses hide a server's tools. Lists that only skip a prompt, such as `autoApprove`, hide
//! nothing.

use std::collections::BTreeSet;

use super::Draft;
use crate::{Result, dialect::Dialect, node::Node};

#[derive(Default)]
struct Lists {
    allow: Option<Vec<String>>,
    deny: Vec<String>,
}

pub fn translate(root: &Node, name: &str, entry: &Node, draft: &mut Draft) -> Result<()> {
    let mut lists = Lists::default();
    match root.source().dialect() {
        Dialect::OpenCode => lists.opencode(root, name),
        Dialect::Zed => lists.zed(root, name),
        _ => {}
    }
    let allowed = entry.any(&["enabled_tools", "enabledTools", "includeTools"]);
    if let Some(list) = allowed.or_else(|| entry.any(&["tools"]).filter(Node::is_list)) {
        lists.allow = Some(names(&list)?);
    }
    for key in ["disabled_tools", "disabledTools", "excludeTools"] {
        lists.deny.extend(names(&entry.get(key))?);
    }
    // Gemini's lists for all servers take a tool's name, alone or after its server's.
    for list in
        [root.at(&["tools", "exclude"]), root.get("excludeTools")].iter().filter(|list| list.is_list())
    {
        for tool in names(list)? {
            let prefixes = [format!("{name}__"), format!("mcp_{name}_")];
            let own = prefixes.iter().find_map(|prefix| tool.strip_prefix(prefix));
            lists.deny.push(own.unwrap_or(&tool).into());
        }
    }
    let globs = |names: Vec<String>| entry.with_items(names.iter().map(|name| entry.with_text(glob(name))));
    draft.extend(lists.allow.map(|names| ("allow", globs(names))));
    draft.insert("deny", globs(lists.deny));
    Ok(())
}

fn names(list: &Node) -> Result<Vec<String>> {
    list.items()?.iter().filter(|item| item.is_set()).map(|item| item.text().map(String::from)).collect()
}

/// Only `*` and `?` are special in a harness's lists.
fn glob(name: &str) -> String {
    globset::escape(name).replace('\\', r"\\").replace("[*]", "*").replace("[?]", "?")
}

impl Lists {
    /// Rules match `SERVER_TOOL`, and the last that matches wins. A tool that is switched back on inside a
    /// pattern narrower than the whole server stays hidden, which errs on the safe side.
    fn opencode(&mut self, root: &Node, name: &str) {
        let prefix = name.replace(|c: char| !c.is_ascii_alphanumeric() && c != '-', "_") + "_";
        for rules in [root.get("tools"), root.get("permission")] {
            for (pattern, verdict) in rules.members().unwrap_or_default() {
                let Some(is_on) = verdict.as_str().map(|it| !matches!(it, "false" | "deny")) else {
                    continue;
                };
                for tools in remainders(pattern, &prefix) {
                    if tools == "*" {
                        *self = Self { allow: (!is_on).then(Vec::new), deny: Vec::new() };
                    } else if is_on {
                        self.deny.retain(|denied| *denied != tools);
                        self.allow.iter_mut().for_each(|allow| allow.push(tools.clone()));
                    } else {
                        self.deny.push(tools);
                    }
                }
            }
        }
    }

    /// Zed keeps tool switches in profiles, of which the default one counts.
    fn zed(&mut self, root: &Node, name: &str) {
        let chosen = root.at(&["agent", "default_profile"]);
        let profile = root.at(&["agent", "profiles", chosen.as_str().unwrap_or("write")]);
        let switches = profile.at(&["context_servers", name, "tools"]);
        let set_to = |value| {
            let all = switches.members().unwrap_or_default().iter();
            all.filter(|(_, switch)| switch.as_str() == Some(value)).map(|(tool, _)| tool.clone()).collect()
        };
        self.deny = set_to("false");
        if profile.get("enable_all_context_servers").as_str() == Some("false") {
            self.allow = Some(set_to("true"));
        }
    }
}

/// The patterns that the rest of a name must match, for `pattern` to match a name that starts with `prefix`.
fn remainders(pattern: &str, prefix: &str) -> Vec<String> {
    let mut open = BTreeSet::from([pattern]);
    for next in prefix.chars() {
        let advance = |pattern| {
            let starred = str::starts_with(pattern, '*').then_some(pattern);
            starred.into_iter().chain(str::trim_start_matches(pattern, '*').strip_prefix([next, '?']))
        };
        open = open.into_iter().flat_map(advance).collect();
    }
    open.into_iter().filter(|rest| !rest.is_empty()).map(String::from).collect()
}
