//! Every `ARBORA_*` variable that the product names is documented.

use std::collections::BTreeSet;

use super::Files;

const PAGE: &str = "docs/configuration.md";
const PREFIX: &str = "ARBORA_";

pub fn check(files: &Files, reference: &Files) -> Vec<String> {
    let documented = reference.get(PAGE).map(|page| variables(page)).unwrap_or_default();
    let mut findings = Vec::new();
    for (path, source) in files.iter().filter(|(path, _)| is_product_source(path)) {
        let product = source.split_once("#[cfg(test)]\nmod tests {").map_or(&**source, |(before, _)| before);
        findings.extend(variables(product).difference(&documented).map(|name| {
            format!("{path} names {name}, which {PAGE} lacks; add it to what `arbora reference` prints")
        }));
    }
    findings
}

fn is_product_source(path: &str) -> bool {
    (path.starts_with("crates/") || path.starts_with("adapters/"))
        && path.ends_with(".rs")
        && path.contains("/src/")
        && !path.split('/').any(|part| matches!(part, "tests" | "tests.rs"))
}

fn variables(text: &str) -> BTreeSet<&str> {
    text.split(|c: char| !c.is_ascii_alphanumeric() && c != '_')
        .filter(|word| word.starts_with(PREFIX) && !word.ends_with('_'))
        .collect()
}

#[cfg(test)]
mod tests {
    use super::{PAGE, check};
    use crate::tidy::testing::{assert_finds, files};

    #[test]
    fn a_variable_must_be_documented() {
        let reference = files(&[(PAGE, "| `ARBORA_DATA_DIR` | the data folder |")]);
        let source = "adapters/a/src/lib.rs";
        for (case, file, expected) in [
            ("documented", (source, r#"var("ARBORA_DATA_DIR")"#), None),
            ("the start of another", (source, r#"var("ARBORA_DATA")"#), Some("names ARBORA_DATA,")),
            ("the bare prefix", (source, r#"starts_with("ARBORA_")"#), None),
            ("below a test file's `mod`", (source, "#[cfg(test)]\nmod tests;\nARBORA_X"), Some("ARBORA_X")),
            ("in a test module", (source, "#[cfg(test)]\nmod tests { ARBORA_X }"), None),
            ("in a test file", ("adapters/a/src/tests.rs", "ARBORA_X"), None),
        ] {
            assert_finds(case, &check(&files(&[file]), &reference), expected);
        }
    }
}
