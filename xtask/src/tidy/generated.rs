//! A generated file holds what its generator gives now.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result};

use super::Files;

pub fn check(files: &Files, wanted: &Files) -> Vec<String> {
    stale(files, wanted)
        .map(|(path, _)| format!("{path} is out of date; run `cargo xtask tidy --fix`"))
        .collect()
}

pub fn write(root: &Path, files: &Files, wanted: &Files) -> Result<()> {
    for (path, text) in stale(files, wanted) {
        let file = root.join(path);
        fs::create_dir_all(file.parent().unwrap_or(root))
            .and_then(|()| fs::write(&file, text))
            .with_context(|| format!("cannot write {path}"))?;
        eprintln!("wrote {path}");
    }
    Ok(())
}

fn stale<'a>(files: &Files, wanted: &'a Files) -> impl Iterator<Item = (&'a String, &'a String)> {
    wanted.iter().filter(|&(path, text)| files.get(path) != Some(text))
}

#[cfg(test)]
mod tests {
    use super::check;
    use crate::tidy::testing::{assert_finds, files};

    #[test]
    fn a_generated_file_must_be_current() {
        for (case, present, expected) in [
            ("current", ("docs/a.md", "new"), None),
            ("edited", ("docs/a.md", "old"), Some("docs/a.md is out of date")),
            ("missing", ("docs/b.md", "new"), Some("docs/a.md is out of date")),
        ] {
            assert_finds(case, &check(&files(&[present]), &files(&[("docs/a.md", "new")])), expected);
        }
    }
}
