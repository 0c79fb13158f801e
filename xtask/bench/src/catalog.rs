//! A generated catalog to search. Every word of a query matches hundreds of tools or more, and just one tool
//! matches them all.

use serde_json::Value;

use crate::tools;

const VERBS: [&str; 20] = [
    "archive", "assign", "compare", "copy", "count", "create", "export", "fetch", "import", "inspect",
    "label", "merge", "move", "publish", "rename", "restore", "review", "share", "validate", "watch",
];
const AREAS: [&str; 20] = [
    "billing",
    "calendar",
    "cluster",
    "customer",
    "design",
    "finance",
    "hiring",
    "incident",
    "inventory",
    "legal",
    "mail",
    "marketing",
    "network",
    "payroll",
    "release",
    "research",
    "sales",
    "security",
    "travel",
    "warehouse",
];
const NOUNS: [&str; 25] = [
    "account",
    "alert",
    "attachment",
    "branch",
    "budget",
    "channel",
    "comment",
    "contact",
    "contract",
    "dashboard",
    "document",
    "event",
    "folder",
    "image",
    "invoice",
    "message",
    "metric",
    "note",
    "page",
    "project",
    "report",
    "schedule",
    "task",
    "template",
    "ticket",
];

pub const SIZE: usize = VERBS.len() * AREAS.len() * NOUNS.len();

fn words(index: usize) -> [&'static str; 3] {
    let (verb, rest) = (index % VERBS.len(), index / VERBS.len());
    [VERBS[verb], AREAS[rest / NOUNS.len()], NOUNS[rest % NOUNS.len()]]
}

pub fn name(index: usize) -> String {
    words(index).join("_")
}

pub fn query(index: usize) -> String {
    let [verb, area, noun] = words(index);
    format!("{verb} the {noun} for {area}")
}

pub fn definition(index: usize) -> Value {
    let [verb, area, noun] = words(index);
    let description = format!(
        "Use this to {verb} one {noun} of the {area} team. It takes a query and optional filters, and returns \
         the {noun} with its owner, its status and a link for the next call."
    );
    tools::definition(&name(index), &description, true)
}
