//! Writes the list of functions that the host's build script has the linker put together.

use std::collections::{BTreeSet, HashSet};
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

pub async fn write(lab: &Lab) -> Result<()> {
    let symbols = output(Command::new("nm").arg("--defined-only").arg(&lab.options.binary))?;
    let functions: Vec<_> = symbols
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

    let later: Vec<_> = functions.iter().copied().filter(|name| !start.contains(*name)).collect();
    let mut text = String::from("# Written by `cargo xtask bench --order`. See docs/performance.md.\n");
    for (title, functions, ran) in
        [("A first start", functions, start), ("A restart, and calls", later, calls)]
    {
        text += &format!("\n# {title}\n");
        text.extend(cover(&functions, &ran).into_iter().map(|pattern| pattern + "\n"));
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

/// For each function that ran, the widest of its patterns that belongs to none that did not.
fn cover(functions: &[&str], ran: &HashSet<String>) -> BTreeSet<String> {
    let (hot, cold): (Vec<&str>, Vec<&str>) = functions.iter().partition(|&&name| ran.contains(name));
    let shared: HashSet<String> = cold.into_iter().flat_map(patterns).collect();
    let widest = |name| {
        let mut patterns = patterns(name);
        let narrowest = patterns.pop();
        // The first names only a crate, which also appears among the generic arguments of others.
        patterns.into_iter().skip(1).find(|pattern| !shared.contains(pattern)).or(narrowest)
    };
    hot.into_iter().filter_map(widest).collect()
}

/// Globs for a symbol in Rust's v0 mangling, each with one more of its identifiers than the last. They leave out
/// hashes, counters and back references, which change from one build to the next.
fn patterns(symbol: &str) -> Vec<String> {
    let start = symbol.find(|c: char| c == 's' || c.is_ascii_digit()).filter(|_| symbol.starts_with("_R"));
    let Some((kind, mut rest)) = start.map(|start| symbol.split_at(start)) else {
        return vec![symbol.into()];
    };
    let (mut pattern, mut patterns) = (format!("{kind}*"), Vec::new());
    let mut adjacent = false;
    while !rest.is_empty() && !rest.starts_with('.') {
        let Some(name) = identifier(rest) else {
            let number = rest.strip_prefix(['s', 'B']).and_then(|number| number.split_once('_'));
            (rest, adjacent) = (number.map_or(&rest[1..], |(_, after)| after), false);
            continue;
        };
        if adjacent {
            pattern.pop();
        }
        pattern.extend([name, "*"]);
        patterns.push(pattern.clone());
        (rest, adjacent) = (&rest[name.len()..], true);
    }
    patterns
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
            "mi_malloc",
        ];
        let unrun = ["_RNvMsl_NtCs3cUWQIjffbo_4redb5btreeNtB5_6Branch5split", "mi_collect"];
        let patterns = cover(&[&ran[..], &unrun].concat(), &ran.map(String::from).into());
        let expected = [
            "_RNvM*4redb5btree*6Branch3new*",
            "_RNvNtC*4redb4file*",
            "_RNvNtC*8schemars9___private*",
            "mi_malloc",
        ];
        assert_eq!(Vec::from_iter(patterns), expected);
    }
}
