//! Yes-or-no rules about the repository. Each finding says how to mend it.

mod examples;
mod generated;
mod layering;
mod specs;
mod variables;

use std::collections::BTreeMap;
use std::fs;

use anyhow::{Context, Result, ensure};

use crate::ci;
use crate::metadata::Metadata;
use crate::shell::{Run, command, root};

/// Text by its path from the root of the workspace.
type Files = BTreeMap<String, String>;

pub fn run(fix: bool) -> Result<()> {
    let metadata = Metadata::load()?;
    let files = read_files()?;
    let mut findings = layering::check(&metadata);
    findings.extend(examples::check(&files));

    let (mut wanted, broken_specs) = specs::statuses(&files);
    findings.extend(broken_specs);
    match reference(&metadata) {
        Ok(reference) => {
            findings.extend(variables::check(&files, &reference));
            wanted.extend(reference);
        }
        Err(error) => {
            findings.push(format!("{error:#}; the generated pages need a working `arbora reference`"))
        }
    }
    if fix {
        generated::write(root(), &files, &wanted)?;
    } else {
        findings.extend(generated::check(&files, &wanted));
    }

    for finding in &findings {
        eprintln!("tidy: {finding}");
    }
    ensure!(findings.is_empty(), "tidy has {} finding(s)", findings.len());
    Ok(())
}

/// Every text file that Git does not ignore.
fn read_files() -> Result<Files> {
    let list = String::from_utf8(command("git", "ls-files -z --cached --others --exclude-standard").read()?)?;
    let read = |path: &str| Some((path.to_owned(), fs::read_to_string(root().join(path)).ok()?));
    Ok(list.split_terminator('\0').filter_map(read).collect())
}

fn reference(metadata: &Metadata) -> Result<Files> {
    ci::build()?;
    let json = command(metadata.target_directory.join("debug/arbora"), "reference").read()?;
    serde_json::from_slice(&json).context("expected one JSON object of paths and their text")
}

#[cfg(test)]
mod testing {
    use super::Files;

    pub fn files(entries: &[(&str, &str)]) -> Files {
        entries.iter().map(|&(path, text)| (path.into(), text.into())).collect()
    }

    /// Asserts that there is just one finding, with `expected` in it, or none at all.
    #[track_caller]
    pub fn assert_finds(case: &str, findings: &[String], expected: Option<&str>) {
        let as_expected = match (findings, expected) {
            ([], None) => true,
            ([finding], Some(expected)) => finding.contains(expected),
            _ => false,
        };
        assert!(as_expected, "{case}: expected {expected:?}, found {findings:?}");
    }
}
