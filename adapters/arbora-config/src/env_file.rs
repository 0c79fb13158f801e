//! Reads `NAME=value` lines. Values are taken as written, since a `$` in one is usually part of a password.

use crate::expand::is_name;

/// The pairs, or the number of the first line that is not one.
pub fn parse(mut text: &str) -> Result<Vec<(String, String)>, usize> {
    let (whole, mut pairs) = (text, Vec::new());
    loop {
        text = text.trim_start();
        if text.is_empty() {
            return Ok(pairs);
        }
        if !text.starts_with('#') {
            let line = || whole[..whole.len() - text.len()].matches('\n').count() + 1;
            let (pair, rest) = pair(text).ok_or_else(line)?;
            pairs.push(pair);
            text = rest;
        }
        text = text.split_once('\n').unwrap_or_default().1;
    }
}

/// The pair that `text` starts with, and the text from its last line on.
fn pair(text: &str) -> Option<((String, String), &str)> {
    let (name, rest) = text.strip_prefix("export ").unwrap_or(text).split_once('=')?;
    let rest = rest.trim_start_matches([' ', '\t']);
    let (value, rest) = if let Some(quoted) = rest.strip_prefix('\'') {
        quoted.split_once('\'').map(|(value, rest)| (value.to_owned(), rest))?
    } else if let Some(quoted) = rest.strip_prefix('"') {
        let (end, _) = quoted.match_indices('"').find(|(at, _)| !quoted[..*at].ends_with('\\'))?;
        (quoted[..end].replace("\\n", "\n").replace("\\\"", "\""), &quoted[end..])
    } else {
        let line = rest.lines().next().unwrap_or_default();
        (line.split_once(" #").map_or(line, |(value, _)| value).trim().to_owned(), rest)
    };
    (is_name(name.trim()) && !value.contains('\0')).then(|| ((name.trim().into(), value), rest))
}
