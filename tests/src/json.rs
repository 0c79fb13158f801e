//! JSON helpers.

use serde_json::Value;

/// Stands for `token`, which the clients send as it is: a number that [`Value`] would round, say.
pub fn verbatim(token: &str) -> Value {
    format!("⟦{token}⟧").into()
}

/// The string at `key` in each element of an array.
#[track_caller]
pub fn column<'a>(rows: &'a Value, key: &str) -> Vec<&'a str> {
    let cells = rows.as_array().and_then(|rows| rows.iter().map(|row| row[key].as_str()).collect());
    let Some(cells) = cells else { panic!("expected rows with a string `{key}`: {rows}") };
    cells
}

pub(crate) fn encode(value: &Value) -> String {
    value.to_string().replace("\"⟦", "").replace("⟧\"", "")
}

#[track_caller]
pub(crate) fn decode(text: &str) -> Value {
    let Ok(value) = serde_json::from_str(text) else { panic!("expected JSON: {text}") };
    value
}

/// Copies the members of the object `from` over those of `into`.
pub(crate) fn merge(into: &mut Value, from: &Value) {
    for (key, value) in from.as_object().expect("an object") {
        into[key] = value.clone();
    }
}

/// Removes a member of an object. An absent one is null.
pub(crate) fn take(object: &mut Value, key: &str) -> Value {
    object.as_object_mut().expect("an object").shift_remove(key).unwrap_or_default()
}
