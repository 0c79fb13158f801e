use jsonc_parser::cst::{CstInputValue, CstRootNode};
use serde_json::Value;

use super::{Change, Changes};
use crate::document::json_options;

pub fn apply(text: &str, changes: Changes) -> Option<String> {
    let root = CstRootNode::parse(text, &json_options()).ok()?;
    for (keys, change) in changes {
        let (key, parents) = keys.split_last()?;
        let object =
            parents.iter().fold(root.object_value_or_set(), |object, key| object.object_value_or_set(key));
        match (change, object.get(key)) {
            (Change::Set(value), Some(member)) => member.set_value(input(value)),
            (Change::Set(value), None) => drop(object.append(key, input(value))),
            (Change::List { name, present: true }, _) => {
                drop(object.array_value_or_set(key).append(name.into()))
            }
            (Change::List { name, present: false }, _) => {
                for item in object.array_value(key)?.elements() {
                    if item
                        .as_string_lit()
                        .is_some_and(|text| text.decoded_value().is_ok_and(|it| it == name))
                    {
                        item.remove();
                    }
                }
            }
        }
    }
    Some(root.to_string())
}

fn input(value: Value) -> CstInputValue {
    match value {
        Value::Null => CstInputValue::Null,
        Value::Bool(flag) => flag.into(),
        Value::Number(number) => CstInputValue::Number(number.to_string()),
        Value::String(text) => text.into(),
        Value::Array(items) => CstInputValue::Array(items.into_iter().map(input).collect()),
        Value::Object(all) => {
            CstInputValue::Object(all.into_iter().map(|(key, it)| (key, input(it))).collect())
        }
    }
}
