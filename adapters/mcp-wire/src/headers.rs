//! The HTTP headers of MCP.

use std::borrow::Cow;

use arbora_kernel::{Json, Object};
use base64::prelude::{BASE64_STANDARD, Engine as _};
use http::{HeaderMap, HeaderName, HeaderValue};

pub const SESSION: HeaderName = HeaderName::from_static("mcp-session-id");
pub const VERSION: HeaderName = HeaderName::from_static("mcp-protocol-version");
pub const METHOD: HeaderName = HeaderName::from_static("mcp-method");
pub const NAME: HeaderName = HeaderName::from_static("mcp-name");
pub const JSON: HeaderValue = HeaderValue::from_static("application/json");
pub const EVENTS: HeaderValue = HeaderValue::from_static("text/event-stream");
const BASE64_HEADER_PREFIX: &str = "=?base64?";
const BASE64_HEADER_SUFFIX: &str = "?=";
const MIRROR_DEPTH: usize = 16;

/// What `Mcp-Name` repeats, for a method that has one.
pub fn name_of<'a>(method: &str, params: &'a Object) -> Option<Cow<'a, str>> {
    match method {
        "tools/call" | "prompts/get" => params.string("name"),
        "resources/read" => params.string("uri"),
        "tasks/get" | "tasks/update" | "tasks/cancel" => params.string("taskId"),
        _ => None,
    }
}

fn encoded(text: &str) -> Option<&str> {
    text.strip_prefix(BASE64_HEADER_PREFIX)?.strip_suffix(BASE64_HEADER_SUFFIX)
}

/// Any text as a header's value.
pub fn encode(text: &str) -> HeaderValue {
    let plain = text.bytes().all(|byte| matches!(byte, b' '..=b'~'))
        && text.trim() == text
        && encoded(text).is_none();
    let value = match plain {
        true => HeaderValue::from_str(text),
        false => {
            format!("{BASE64_HEADER_PREFIX}{}{BASE64_HEADER_SUFFIX}", BASE64_STANDARD.encode(text)).try_into()
        }
    };
    value.expect("printable ASCII is a header's value")
}

pub fn decode(value: &HeaderValue) -> Option<Cow<'_, str>> {
    let text = value.to_str().ok()?.trim();
    match encoded(text) {
        Some(base64) => String::from_utf8(BASE64_STANDARD.decode(base64).ok()?).ok().map(Cow::Owned),
        None => Some(text.into()),
    }
}

/// Adds `Mcp-Param-*` for each argument that `schema` marks with `x-mcp-header`.
pub fn mirror(schema: &Json, arguments: &Json, headers: &mut HeaderMap) {
    let mut levels = vec![(Object::split(schema), Object::split(arguments), 0)];
    while let Some((schema, arguments, depth)) = levels.pop() {
        for (key, property) in schema.object("properties").iter() {
            let (property, Some(value)) = (Object::split(property), arguments.get(&key)) else { continue };
            if value.is_object() && depth < MIRROR_DEPTH {
                levels.push((property, Object::split(value), depth + 1));
            } else if let Some(name) = property.string("x-mcp-header").filter(|_| !value.is_null())
                && let Ok(name) = HeaderName::try_from(format!("mcp-param-{name}"))
            {
                headers.insert(name, encode(&value.as_str().unwrap_or_else(|| value.text())));
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_text_crosses_a_header() {
        for text in ["plain text", "", " padded ", "line\r\nX-Evil: 1", "世界", "=?base64?aGk=?="] {
            assert_eq!(decode(&encode(text)).unwrap(), text);
        }
    }

    #[test]
    fn marked_arguments_are_mirrored_unless_null() {
        let schema = r#"{"properties":{"a":{"x-mcp-header":"A"},"n":{"x-mcp-header":"N"},"o":{"properties":{"b":{"x-mcp-header":"B"}}}}}"#;
        let mut headers = HeaderMap::new();
        mirror(
            &Json::literal(schema),
            &Json::literal(r#"{"a":"eu","n":null,"o":{"b":42},"c":1}"#),
            &mut headers,
        );
        let sent: Vec<_> =
            headers.iter().map(|(name, value)| (name.as_str(), value.to_str().unwrap())).collect();
        assert_eq!(sent, [("mcp-param-a", "eu"), ("mcp-param-b", "42")]);
    }
}
