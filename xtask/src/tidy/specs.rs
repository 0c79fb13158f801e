//! Each row of `specs/<area>/requirements.md` names tests that exist, and `status.json` derives from the rows.

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};

use super::Files;

struct Requirement {
    id: String,
    title: String,
}

/// The `status.json` of each sound spec, and the findings in the others.
pub fn statuses(files: &Files) -> (Files, Vec<String>) {
    let (mut statuses, mut findings) = (Files::new(), Vec::new());
    for (path, text) in files {
        let area = path.strip_prefix("specs/").and_then(|path| path.strip_suffix("/requirements.md"));
        let Some(area) = area else { continue };
        let status_path = format!("specs/{area}/status.json");
        match requirements(path, text, files) {
            Ok(requirements) => match status(area, &requirements, files.get(&status_path)) {
                Ok(status) => drop(statuses.insert(status_path, status)),
                Err(error) => {
                    findings.push(format!("{status_path}: {error}; restore it, as it holds evidence"))
                }
            },
            Err(broken) => findings.extend(broken),
        }
    }
    (statuses, findings)
}

fn requirements(path: &str, text: &str, files: &Files) -> Result<Vec<Requirement>, Vec<String>> {
    let (mut found, mut findings) = (Vec::new(), Vec::new());
    let lines: Vec<&str> = text.lines().collect();
    let is_rule = |index: usize| {
        lines.get(index).is_some_and(|line| line.starts_with('|') && line.chars().all(|c| "|-: ".contains(c)))
    };
    for (index, line) in lines.iter().enumerate() {
        if line.starts_with('|') && !is_rule(index) && !is_rule(index + 1) {
            match requirement(line, &found, files) {
                Ok(requirement) => found.push(requirement),
                Err(error) => findings.push(format!("{path}:{}: {error}", index + 1)),
            }
        }
    }
    if found.is_empty() && findings.is_empty() {
        findings.push(format!("{path} has no rows; add a table `| ID | requirement | proof |`"));
    }
    if findings.is_empty() { Ok(found) } else { Err(findings) }
}

fn requirement(row: &str, earlier: &[Requirement], files: &Files) -> Result<Requirement> {
    let row = row.replace(r"\|", "&#124;");
    let cells: Vec<&str> = row.trim().trim_matches('|').split('|').map(str::trim).collect();
    let [id, text, proof] = *cells.as_array().context("write the row as `| ID | requirement | proof |`")?;
    let id = id.trim_matches('`');
    ensure!(earlier.iter().all(|other| other.id != id), "{id} is taken; give this row its own ID");
    let lead = text.strip_prefix("**").and_then(|text| text.split_once("**"));
    let (title, _) = lead.context("start the requirement with its title, in bold")?;

    let quoted = proof.split('`').skip(1).step_by(2);
    let tests: Vec<_> = quoted.filter_map(|code| code.split_once("::")).collect();
    ensure!(!tests.is_empty(), "name a test as the proof, as `path/to/file.rs::test_fn`");
    for (file, name) in tests {
        let exists = files.get(file).is_some_and(|source| has_test(source, name));
        ensure!(exists, "{file} has no test `{name}`; write it, or correct the name");
    }
    Ok(Requirement { id: id.into(), title: title.trim_end_matches('.').into() })
}

fn has_test(source: &str, name: &str) -> bool {
    source.match_indices(&format!("fn {name}(")).any(|(at, _)| {
        let above = source[..at].rsplit('\n').skip(1).map(str::trim);
        above
            .take_while(|line| line.starts_with("#[") || line.starts_with("//"))
            .any(|line| line == "#[test]" || line.starts_with("#[tokio::test"))
    })
}

fn status(area: &str, requirements: &[Requirement], existing: Option<&String>) -> Result<String> {
    let existing: Value = existing.map(|text| serde_json::from_str(text)).transpose()?.unwrap_or_default();
    let evidence =
        |holder: Option<&Value>| holder.and_then(|it| it.get("evidence")).cloned().unwrap_or(json!([]));
    let rows = requirements.iter().map(|Requirement { id, title }| {
        let before = existing["requirements"].as_array().into_iter().flatten().find(|row| row["id"] == *id);
        json!({"id": id, "title": title, "delivery_state": "BUILT", "evidence": evidence(before)})
    });
    let status = json!({
        "schema_version": 1,
        "spec_id": format!("ARBORA-{}-001", area.to_uppercase()),
        "owner_repo": "arbora",
        "requirement_ids": requirements.iter().map(|requirement| &requirement.id).collect::<Vec<_>>(),
        "delivery_state": "BUILT",
        "acceptance_state": "NOT_AUDITED",
        "evidence": evidence(Some(&existing)),
        "requirements": rows.collect::<Vec<_>>(),
    });
    Ok(format!("{status:#}\n"))
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::{Files, statuses};
    use crate::tidy::testing::{assert_finds, files};

    const STATUS: &str = "specs/door/status.json";
    const ROW: &str = "| R1 | **It opens.** By `a \\| b`. | `t.rs::opens`, `t.rs::waits` |\n";

    fn run(rows: &str, status: &str) -> (Files, Vec<String>) {
        statuses(&files(&[
            (
                "specs/door/requirements.md",
                &format!("# Door\n\n| ID | requirement | proof |\n|---|---|---|\n{rows}"),
            ),
            (STATUS, status),
            ("t.rs", "#[test]\nfn opens() {}\nfn helper() {}\n#[tokio::test]\nasync fn waits() {}"),
        ]))
    }

    #[test]
    fn a_row_needs_a_title_and_real_tests() {
        for (rows, expected) in [
            (ROW, None),
            ("", Some("has no rows")),
            (&ROW.repeat(2), Some("requirements.md:6: R1 is taken")),
            ("| R1 | **A.** |", Some("write the row as")),
            ("| R1 | A. | `t.rs::opens` |", Some("in bold")),
            ("| R1 | **A.** | By hand. |", Some("name a test")),
            ("| R1 | **A.** | `t.rs::opens`, `t.rs::open` |", Some("t.rs has no test `open`")),
            ("| R1 | **A.** | `t.rs::helper` |", Some("no test `helper`")),
            ("| R1 | **A.** | `u.rs::opens` |", Some("u.rs has no test")),
        ] {
            assert_finds(rows, &run(rows, "{}").1, expected);
        }
    }

    #[test]
    fn recorded_evidence_is_kept() {
        let before = json!({"evidence": ["whole"], "requirements": [{"id": "R1", "evidence": ["one"]}]});
        let (wanted, _) = run(&format!("| R0 | **New** | `t.rs::opens` |\n{ROW}"), &before.to_string());
        let after: Value = serde_json::from_str(&wanted[STATUS]).unwrap();
        assert_eq!(after["evidence"], json!(["whole"]));
        assert_eq!(
            after["requirements"],
            json!([
                {"id": "R0", "title": "New", "delivery_state": "BUILT", "evidence": []},
                {"id": "R1", "title": "It opens", "delivery_state": "BUILT", "evidence": ["one"]},
            ])
        );
    }

    #[test]
    fn an_unreadable_status_is_not_overwritten() {
        let (wanted, findings) = run(ROW, "{");
        assert!(wanted.is_empty());
        assert_finds("cut short", &findings, Some("restore it"));
    }
}
