//! What a lab server or a remote agent has seen and done.

use std::fs;
use std::path::Path;

use serde::Deserialize;
use serde_json::Value;

use crate::wait::eventually;

/// One line of a journal.
#[derive(Clone, Debug, Deserialize)]
pub struct Entry {
    /// `start`, `message`, `effect`, `cancelled`, `listening` (for list changes) or `subscribed`.
    pub event: String,
    pub pid: u32,
    /// The method of a message, the tool of an effect or a cancellation, or the URI of a subscription.
    #[serde(default)]
    pub name: String,
    #[serde(default)]
    pub arguments: Value,
    #[serde(default)]
    pub message: Value,
    /// The HTTP headers that came with a message.
    #[serde(default)]
    pub headers: Value,
}

/// A journal as it was when it was read, across all processes of one lab.
pub struct Journal {
    pub text: String,
}

impl Journal {
    pub(crate) fn read(folder: &Path) -> Self {
        Self { text: fs::read_to_string(folder.join("journal.jsonl")).unwrap() }
    }

    pub(crate) async fn wait_for(folder: &Path, count: usize, event: &str) -> Entry {
        let what = format!("`{event}` number {count} in the journal");
        eventually(&what, async || Self::read(folder).events(event).into_iter().nth(count - 1)).await
    }

    pub fn events(&self, event: &str) -> Vec<Entry> {
        // A line without its newline is still being written.
        let lines = self.text.split_inclusive('\n').filter(|line| line.ends_with('\n'));
        let entries = lines.map(|line| serde_json::from_str::<Entry>(line).expect("a journal entry"));
        entries.filter(|entry| entry.event == event).collect()
    }

    pub fn named(&self, event: &str, name: &str) -> Vec<Entry> {
        self.events(event).into_iter().filter(|entry| entry.name == name).collect()
    }

    /// The tools that ran, in order.
    pub fn effects(&self) -> Vec<String> {
        self.events("effect").into_iter().map(|entry| entry.name).collect()
    }

    /// The process that ran each tool, in order.
    pub fn workers(&self) -> Vec<u32> {
        self.events("effect").iter().map(|entry| entry.pid).collect()
    }

    /// Every process that was started, in order.
    pub fn starts(&self) -> Vec<u32> {
        self.events("start").iter().map(|entry| entry.pid).collect()
    }
}
