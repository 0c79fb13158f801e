use serde_json::Value;
use toml_edit::{DocumentMut, Item, Table, TableLike};

use super::{Change, Changes};

pub fn apply(text: &str, changes: Changes) -> Option<String> {
    let mut document: DocumentMut = text.parse().ok()?;
    // Comments with no key below them would otherwise end up under the first table.
    let mut out = String::new();
    if document.is_empty() && !text.trim().is_empty() {
        (out, document) = (format!("{}\n\n", text.trim_end()), DocumentMut::new());
    }
    for (keys, change) in changes {
        let (Change::Set(value), Some((key, parents))) = (change, keys.split_last()) else { return None };
        let (mut table, mut is_inline): (&mut dyn TableLike, _) = (document.as_table_mut(), false);
        for parent in parents {
            if !table.contains_key(parent) {
                let mut new = Table::new();
                new.set_implicit(true);
                table.insert(parent, if is_inline { new.into_inline_table().into() } else { new.into() });
            }
            let item = table.get_mut(parent)?;
            is_inline = item.is_inline_table();
            table = item.as_table_like_mut()?;
        }
        match (input(value)?, table.get_mut(key).and_then(Item::as_value_mut)) {
            (mut new, Some(old)) => {
                *new.decor_mut() = old.decor().clone();
                *old = new;
            }
            (toml_edit::Value::InlineTable(new), None) if !is_inline => {
                drop(table.insert(key, new.into_table().into()))
            }
            (new, None) => drop(table.insert(key, new.into())),
        }
    }
    out += &document.to_string();
    Some(if text.contains("\r\n") { out.replace("\r\n", "\n").replace('\n', "\r\n") } else { out })
}

fn input(value: Value) -> Option<toml_edit::Value> {
    match value {
        Value::Bool(flag) => Some(flag.into()),
        Value::String(text) => Some(text.into()),
        Value::Array(items) => items.into_iter().map(input).collect(),
        Value::Object(members) => {
            members.into_iter().map(|(key, value)| Some((key, input(value)?))).collect()
        }
        Value::Null | Value::Number(_) => None,
    }
}
