//! Writes the list of functions that the host's build script has the linker put together.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::fs;
use std::process::Command;

use anyhow::{Context, Result, ensure};
use nix::sys::signal::Signal;
use serde_json::json;

use crate::client::invoke;
use crate::gateway::{Gateway, Setup};
use crate::lab::{Lab, output, root};
use crate::load::{self, Length, Workload};
use crate::model::AgentRun;
use crate::tasks::SendTask;
use crate::tools::Tool::{SmallRead, Write};
use crate::workload::Call;
use crate::workload::Surface::{Direct, Invoke, Modern, Rest};

const FILE: &str = "adapters/arbora-host/function-order.txt";
const HEADING: &str = "# Written by `cargo xtask bench --order`. See docs/performance.md.";
/// Valgrind hides some instructions and system calls, and the allocator's paths follow the clock.
const UNSEEN: [&str; 5] = ["_R*4sha26sha256*", "_R*4redb*4xxh3*", "_R*12pidfd_reaper*", "mi_*", "_mi_*"];

pub async fn write(lab: &Lab) -> Result<()> {
    let symbols = output(Command::new("nm").arg("--defined-only").arg(&lab.options.binary))?;
    let mut functions: Vec<_> = symbols
        .lines()
        .filter_map(|line| Some(line.split_once(" t ").or(line.split_once(" T "))?.1))
        .collect();
    ensure!(!functions.is_empty(), "the binary is stripped; build it with `-C strip=none`");

    let start = trace(lab, Gateway::prepare(lab, Setup::Plain)?, &[]).await?;
    let known = Gateway::prepare(lab, Setup::Model)?;
    known.start_listed().await?.process.stop().await?;
    let (read, write) = (Call::of(SmallRead), Call { server: "stdio", ..Call::of(Write) });
    let [modern, direct, rest, a2a] = [Modern, Direct, Rest, Invoke].map(|surface| Call { surface, ..read });
    let calls =
        trace(lab, known, &[&read, &write, &modern, &direct, &rest, &a2a, &SendTask::Ping, &AgentRun])
            .await?;

    let mut placed = UNSEEN.join("\n");
    let mut text = format!("{HEADING}\n\n# Start-up code that a trace misses\n{placed}\n");
    for (title, ran) in [("A first start", start), ("A restart, and calls", calls)] {
        let patterns: Vec<_> = placed.lines().collect();
        functions.retain(|name| !patterns.iter().any(|pattern| matches(pattern, name)));
        placed = Vec::from_iter(cover(&functions, &ran)).join("\n");
        text += &format!("\n# {title}\n{placed}\n");
    }
    eprintln!("wrote {FILE}");
    Ok(fs::write(root().join(FILE), text)?)
}

/// The functions that a host runs to start and to serve `workloads`.
async fn trace(lab: &Lab, gateway: Gateway, workloads: &[&dyn Workload]) -> Result<HashSet<String>> {
    let file = lab.folder("trace")?.join("callgrind.out");
    let valgrind = "valgrind --tool=callgrind --demangle=no --compress-strings=no --separate-recs=1";
    let words =
        valgrind.split(' ').map(String::from).chain([format!("--callgrind-out-file={}", file.display())]);
    let proxy = gateway.under(words.collect()).start_listed().await.context("cannot trace with valgrind")?;
    for &workload in workloads {
        load::send(&proxy, workload, 2, Length::calls(50)).await?;
    }
    if !workloads.is_empty() {
        invoke(&proxy.endpoint, "fleet.catalog.search", json!({"query": "count the records"})).await?;
        proxy.process.cpu_once_quiet().await?;
    }
    // The host has no handler for this signal, so the code that stops it stays out of the trace.
    proxy.process.end(Signal::SIGALRM).await?;
    Ok(fs::read_to_string(file)?
        .lines()
        .filter_map(|line| line.strip_prefix("fn="))
        .map(String::from)
        .collect())
}

/// For each function that ran, the widest of its patterns that matches none that did not.
fn cover(functions: &[&str], ran: &HashSet<String>) -> BTreeSet<String> {
    let (hot, cold): (Vec<&str>, Vec<&str>) = functions.iter().partition(|&&name| ran.contains(name));
    let mut exclusive = HashMap::new();
    let widest = |name| {
        let (wider, whole) = patterns(name);
        let is_exclusive = |pattern: &String| !cold.iter().any(|name| matches(pattern, name));
        let found = wider.into_iter().find(|p| *exclusive.entry(p.clone()).or_insert_with_key(is_exclusive));
        found.unwrap_or(whole)
    };
    hot.into_iter().map(widest).collect()
}

/// Globs for a symbol in Rust's v0 mangling: one that ends after each identifier, and one for all of it. They leave
/// out hashes, counters and back references, which change from one build to the next.
fn patterns(symbol: &str) -> (Vec<String>, String) {
    if !symbol.starts_with("_R") {
        return (Vec::new(), symbol.into());
    }
    let mut rest = symbol.split_once('.').map_or(symbol, |(name, _copy)| name);
    let (mut pattern, mut wider) = (String::new(), Vec::new());
    let open = |pattern: &str| format!("{}*", pattern.trim_end_matches('*'));
    while !rest.is_empty() {
        if let Some(name) = identifier(rest) {
            pattern += name;
            wider.push(open(&pattern));
            rest = &rest[name.len()..];
        } else if let Some((_, after)) = rest.strip_prefix(['s', 'B']).and_then(|rest| rest.split_once('_')) {
            (pattern, rest) = (open(&pattern), after);
        } else {
            pattern += &rest[..1];
            rest = &rest[1..];
        }
    }
    (wider, open(&pattern))
}

/// For a pattern that has no `*`, or that ends with one.
fn matches(pattern: &str, name: &str) -> bool {
    let Some((first, others)) = pattern.split_once('*') else { return pattern == name };
    let next = |rest, piece| Some(str::split_once(rest, piece)?.1);
    name.strip_prefix(first).is_some_and(|rest| others.split('*').try_fold(rest, next).is_some())
}

/// The identifier that `text` starts with, and its length before it.
fn identifier(text: &str) -> Option<&str> {
    let digits = text.find(|c: char| !c.is_ascii_digit()).filter(|_| !text.starts_with('0'))?;
    let length: usize = text[..digits].parse().ok()?;
    text.get(..digits + usize::from(text[digits..].starts_with('_')) + length)
}

#[cfg(test)]
mod tests {
    use super::cover;

    #[test]
    fn patterns_hold_no_hash_and_are_as_wide_as_the_trace_allows() {
        let ran = [
            "_RNvNtCs3cUWQIjffbo_4redb4file4open",
            "_RNvNtCs3cUWQIjffbo_4redb4file4sync",
            "_RNvMsl_NtCs3cUWQIjffbo_4redb5btreeNtB5_6Branch3new.1564",
            "_RNvNtCs9_8schemars9___private6insert",
            "start",
        ];
        let unrun = [
            "_RNvMsl_NtCs3cUWQIjffbo_4redb5btreeNtB5_6Branch5split",
            "_RNvNtCs3cUWQIjffbo_4redb2db4drop",
            "_RNvNtCs9_8schemars9___private4drop",
            "start_2",
        ];
        let patterns = cover(&[&ran[..], &unrun].concat(), &ran.map(String::from).into());
        let expected = [
            "_RNvM*NtC*4redb5btreeNt*6Branch3new*",
            "_RNvNtC*4redb4file*",
            "_RNvNtC*8schemars9___private6insert*",
            "start",
        ];
        assert_eq!(Vec::from_iter(patterns), expected);
    }
}
