//! Output. Nothing that a server or a model wrote reaches a terminal unescaped.

use std::{fmt::Display, io::Write as _};

use arbora_kernel::{Json, text::printable};
use serde_json::Value;

use crate::fault::Result;

pub fn say(text: impl Display) -> Result {
    Ok(writeln!(std::io::stdout().lock(), "{}", printable(&text.to_string()))?)
}

/// On one line. The escapes that [`say`] adds are JSON's own.
pub fn json(json: &Json) -> Result {
    say(json.text().replace(['\n', '\r'], ""))
}

/// A value as one line of text, with a list's items parted by spaces.
pub fn plain(value: &Value) -> String {
    match value {
        Value::Null => String::new(),
        Value::String(text) => text.replace(['\n', '\t'], " "),
        Value::Array(items) => items.iter().map(plain).collect::<Vec<_>>().join(" "),
        other => other.to_string(),
    }
}

pub fn items(list: &Value) -> &[Value] {
    list.as_array().map(Vec::as_slice).unwrap_or_default()
}

/// Those members of each row, in aligned columns, or `empty` if there are no rows.
pub fn table(rows: &Value, columns: &[&str], empty: &str) -> Result {
    if items(rows).is_empty() {
        return say(empty);
    }
    let cell = |row: &Value, column: &str| match plain(&row[column]) {
        time if column.ends_with("_at") && !time.is_empty() => {
            format!("{}Z", time.split(['.', 'Z']).next().unwrap_or_default())
        }
        text => printable(&text),
    };
    let heading = columns.iter().map(|column| column.to_uppercase().replace('_', " ")).collect();
    let body = items(rows).iter().map(|row| columns.iter().map(|column| cell(row, column)).collect());
    let lines: Vec<Vec<String>> = [heading].into_iter().chain(body).collect();
    let widths: Vec<usize> = (0..columns.len())
        .map(|at| lines.iter().map(|line| line[at].chars().count()).max().unwrap_or(0))
        .collect();
    lines.iter().try_for_each(|line| {
        let cells: Vec<String> =
            line.iter().zip(&widths).map(|(cell, width)| format!("{cell:0$}", (*width).min(80))).collect();
        say(cells.join("  ").trim_end())
    })
}
