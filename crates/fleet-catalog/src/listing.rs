use std::collections::{BTreeMap, HashSet};

use arbora_kernel::{Digest, Json, Object, policy::Class};
use serde::{Deserialize, Serialize};

/// The four lists of an MCP server.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum List {
    Tools,
    Prompts,
    Resources,
    Templates,
}

impl List {
    pub const ALL: [Self; 4] = [Self::Tools, Self::Prompts, Self::Resources, Self::Templates];

    pub const fn method(self) -> &'static str {
        ["tools/list", "prompts/list", "resources/list", "resources/templates/list"][self as usize]
    }

    /// The member of the result that holds the items.
    pub const fn member(self) -> &'static str {
        ["tools", "prompts", "resources", "resourceTemplates"][self as usize]
    }

    /// The member of an item that identifies it.
    pub const fn key(self) -> &'static str {
        ["name", "name", "uri", "uriTemplate"][self as usize]
    }

    pub const fn capability(self) -> &'static str {
        ["tools", "prompts", "resources", "resources"][self as usize]
    }

    pub const fn class(self) -> Class {
        [Class::Tool, Class::Prompt, Class::Resource, Class::Resource][self as usize]
    }

    /// The notification that says that it changed.
    pub const fn changed(self) -> &'static str {
        match self {
            Self::Tools => "notifications/tools/list_changed",
            Self::Prompts => "notifications/prompts/list_changed",
            Self::Resources | Self::Templates => "notifications/resources/list_changed",
        }
    }
}

/// What a server says of itself when it is first reached.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Greeting {
    pub capabilities: BTreeMap<String, Json>,
    pub instructions: Option<String>,
}

/// Everything that a server listed, each item as it was sent. This is what is stored.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Listing {
    pub greeting: Greeting,
    lists: [Vec<Json>; 4],
    /// Of each tool's definition, in order.
    fingerprints: Vec<Digest>,
    /// What went wrong in reading each list.
    warnings: [Vec<String>; 4],
}

impl Listing {
    pub fn items(&self, list: List) -> &[Json] {
        &self.lists[list as usize]
    }

    pub fn tools(&self) -> impl Iterator<Item = (&Json, Digest)> {
        self.items(List::Tools).iter().zip(self.fingerprints.iter().copied())
    }

    pub fn tool_names(&self) -> Vec<String> {
        self.items(List::Tools).iter().map(name).collect()
    }

    /// The name or address of everything that is listed.
    pub fn names(&self) -> Vec<String> {
        let of = |list: List| {
            self.items(list)
                .iter()
                .filter_map(move |item| Some(Object::split(item).string(list.key())?.into_owned()))
        };
        List::ALL.into_iter().flat_map(of).collect()
    }

    /// Replaces a list. An item with no name, or with the name of an earlier one, is left out with a warning.
    pub fn set(&mut self, list: List, mut items: Vec<Json>) {
        let (mut seen, listed) = (HashSet::new(), items.len());
        items.retain(|item| {
            Object::split(item)
                .string(list.key())
                .is_some_and(|name| !name.is_empty() && seen.insert(name.into_owned()))
        });
        self.warnings[list as usize].clear();
        if items.len() < listed {
            self.warn(
                list,
                format!(
                    "{} of its {} have no {} or repeat one",
                    listed - items.len(),
                    list.member(),
                    list.key()
                ),
            );
        }
        if list == List::Tools {
            let fingerprint =
                |tool: &Json| tool.decode().map_or_else(|_| Digest::of(tool.bytes()), Digest::of_value);
            self.fingerprints = items.iter().map(fingerprint).collect();
        }
        self.lists[list as usize] = items;
    }

    pub fn warn(&mut self, list: List, warning: String) {
        self.warnings[list as usize].push(warning);
    }

    pub fn warnings(&self) -> impl Iterator<Item = &String> {
        self.warnings.iter().flatten()
    }

    /// The tools that `newer` defines otherwise, and with `and_gone` those that it lacks.
    pub fn changed_tools(&self, newer: &Self, and_gone: bool) -> Vec<String> {
        if self.fingerprints == newer.fingerprints {
            return Vec::new();
        }
        let newer: BTreeMap<String, Digest> =
            newer.tools().map(|(tool, fingerprint)| (name(tool), fingerprint)).collect();
        let changed = |(name, old): &(String, Digest)| newer.get(name).map_or(and_gone, |new| new != old);
        self.tools()
            .map(|(tool, fingerprint)| (name(tool), fingerprint))
            .filter(changed)
            .map(|(name, _)| name)
            .collect()
    }
}

fn name(tool: &Json) -> String {
    Object::split(tool).string("name").unwrap_or_default().into_owned()
}
