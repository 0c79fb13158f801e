//! A pure crate shows how it is used alone, in an example that `cargo test` compiles.

use super::Files;

pub fn check(files: &Files) -> Vec<String> {
    files
        .iter()
        .filter(|(path, text)| {
            path.starts_with("crates/") && path.ends_with("/src/lib.rs") && !has_example(text)
        })
        .map(|(path, _)| {
            format!("{path} has no crate-level example; add a Rust code block to its `//!` comment")
        })
        .collect()
}

fn has_example(source: &str) -> bool {
    let fences = source.lines().filter_map(|line| line.strip_prefix("//! ```"));
    fences.step_by(2).any(|language| matches!(language, "" | "rust" | "no_run"))
}

#[cfg(test)]
mod tests {
    use super::check;
    use crate::tidy::testing::{assert_finds, files};

    #[test]
    fn a_pure_crate_needs_an_example_that_compiles() {
        let missing = Some("no crate-level example");
        for (case, file, expected) in [
            ("an example", ("crates/a/src/lib.rs", "//! ```\n//! a::f();\n//! ```"), None),
            ("prose alone", ("crates/a/src/lib.rs", "//! Does things."), missing),
            ("never compiled", ("crates/a/src/lib.rs", "//! ```ignore\n//! a::f();\n//! ```"), missing),
            ("on an item", ("crates/a/src/lib.rs", "/// ```\n/// a::f();\n/// ```"), missing),
            ("an adapter", ("adapters/a/src/lib.rs", ""), None),
        ] {
            assert_finds(case, &check(&files(&[file])), expected);
        }
    }
}
