use std::fmt;

use arbora_kernel::{Json, Object};
use bytes::Bytes;
use rmcp::model::ErrorCode;
use serde::{
    Deserialize, Deserializer, Serialize,
    de::{DeserializeSeed, IgnoredAny, MapAccess, Visitor},
};
use serde_json::value::RawValue;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct RpcError {
    pub code: i32,
    #[serde(default)]
    pub message: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub data: Option<Json>,
}

impl RpcError {
    pub fn new(code: ErrorCode, message: impl Into<String>) -> Self {
        Self { code: code.0, message: message.into(), data: None }
    }

    pub fn invalid_params(message: impl Into<String>) -> Self {
        Self::new(ErrorCode::INVALID_PARAMS, message)
    }

    pub fn no_method() -> Self {
        Self::new(ErrorCode::METHOD_NOT_FOUND, "Method not found")
    }

    #[must_use]
    pub fn with(self, data: Json) -> Self {
        Self { data: Some(data), ..self }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub enum Message {
    Request { id: Json, method: String, params: Object },
    Notification { method: String, params: Object },
    Response { id: Json, outcome: Result<Object, RpcError> },
}

impl Message {
    pub fn notification(method: &str, params: Object) -> Self {
        Self::Notification { method: method.into(), params }
    }

    pub fn error(id: Json, error: RpcError) -> Self {
        Self::Response { id, outcome: Err(error) }
    }

    /// Reads the text once, however large its payload is.
    pub fn parse(bytes: &Bytes) -> Result<Self, RpcError> {
        let invalid = |why| RpcError::new(ErrorCode::INVALID_REQUEST, why);
        let mut deserializer = serde_json::Deserializer::from_slice(bytes);
        let parts = deserializer
            .deserialize_map(Parts::of(bytes))
            .and_then(|parts| deserializer.end().map(|()| parts));
        // The decoder's own message can quote a value.
        let Parts { id, method, params, result, error, .. } =
            parts.map_err(|error| match error.is_data() {
                true => invalid("a message is one JSON-RPC object, whose params or result is an object"),
                false => RpcError::new(
                    ErrorCode::PARSE_ERROR,
                    format!("not JSON, at line {} column {}", error.line(), error.column()),
                ),
            })?;
        let params = params.unwrap_or_default();
        match (id, method, error, result) {
            (Some(id), Some(method), ..) if matches!(id.bytes()[0], b'"' | b'-' | b'0'..=b'9') => {
                Ok(Self::Request { id, method, params })
            }
            (Some(_), Some(_), ..) => Err(invalid("an id is a string or a number")),
            (None, Some(method), ..) => Ok(Self::Notification { method, params }),
            (id, None, Some(error), _) => Ok(Self::error(id.unwrap_or(Json::NULL), error)),
            (Some(id), None, None, Some(result)) => Ok(Self::Response { id, outcome: Ok(result) }),
            _ => Err(invalid("a message has a method, a result or an error")),
        }
    }

    pub fn encode(&self) -> Vec<u8> {
        let (id, method, member, payload) = match self {
            Self::Request { id, method, params } => (Some(id), Some(method), "params", params),
            Self::Notification { method, params } => (None, Some(method), "params", params),
            Self::Response { id, outcome: Ok(result) } => (Some(id), None, "result", result),
            Self::Response { id, outcome: Err(error) } => (Some(id), None, "error", &Object::of(error)),
        };
        let mut out = Vec::with_capacity(payload.size() + 128);
        out.extend_from_slice(br#"{"jsonrpc":"2.0""#);
        if let Some(id) = id {
            out.extend_from_slice(br#","id":"#);
            out.extend_from_slice(id.bytes());
        }
        if let Some(method) = method {
            out.extend_from_slice(br#","method":"#);
            serde_json::to_writer(&mut out, method).expect("text has a JSON form");
        }
        [",\"", member, "\":"].into_iter().for_each(|part| out.extend_from_slice(part.as_bytes()));
        payload.write(&mut out);
        out.push(b'}');
        out
    }

    /// The message on one line, with its line break. In valid JSON a line break is only ever spacing.
    pub fn line(&self) -> Vec<u8> {
        let mut line = self.encode();
        if memchr::memchr2(b'\n', b'\r', &line).is_some() {
            line.retain(|byte| !matches!(byte, b'\n' | b'\r'));
        }
        line.push(b'\n');
        line
    }
}

#[derive(Deserialize)]
#[serde(field_identifier, rename_all = "lowercase")]
enum Member {
    Id,
    Method,
    Params,
    Result,
    Error,
    #[serde(other)]
    Other,
}

struct Parts<'de> {
    source: &'de Bytes,
    id: Option<Json>,
    method: Option<String>,
    params: Option<Object>,
    result: Option<Object>,
    error: Option<RpcError>,
}

impl<'de> Parts<'de> {
    fn of(source: &'de Bytes) -> Self {
        Self { source, id: None, method: None, params: None, result: None, error: None }
    }
}

impl<'de> Visitor<'de> for Parts<'de> {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a message")
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut map: A) -> Result<Self, A::Error> {
        while let Some(member) = map.next_key()? {
            match member {
                Member::Id => self.id = Some(Json::within(self.source, map.next_value::<&RawValue>()?)),
                Member::Method => self.method = map.next_value()?,
                Member::Params => self.params = Some(map.next_value_seed(Payload(self.source))?),
                Member::Result => self.result = Some(map.next_value_seed(Payload(self.source))?),
                Member::Error => self.error = map.next_value()?,
                Member::Other => map.next_value().map(|IgnoredAny| ())?,
            }
        }
        Ok(self)
    }
}

/// An object, or `null` for an empty one.
struct Payload<'de>(&'de Bytes);

impl<'de> DeserializeSeed<'de> for Payload<'de> {
    type Value = Object;

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<Object, D::Error> {
        deserializer.deserialize_option(self)
    }
}

impl<'de> Visitor<'de> for Payload<'de> {
    type Value = Object;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_none<E>(self) -> Result<Object, E> {
        Ok(Object::new())
    }

    fn visit_some<D: Deserializer<'de>>(self, deserializer: D) -> Result<Object, D::Error> {
        Object::seed(self.0).deserialize(deserializer)
    }
}

#[cfg(test)]
mod tests {
    use rmcp::model::{ClientJsonRpcMessage, ServerJsonRpcMessage};
    use serde_json::{Value, from_slice, from_str, to_value};

    use super::*;

    fn relayed(text: &'static str) -> Vec<u8> {
        Message::parse(&Bytes::from(text)).unwrap().line()
    }

    #[test]
    fn a_relayed_message_means_the_same_to_the_typed_sdk() {
        fn same<T: Serialize + serde::de::DeserializeOwned>(text: &'static str) {
            let typed: [Value; 2] = [from_str::<T>(text), from_slice::<T>(&relayed(text))]
                .map(|message| to_value(message.unwrap()).unwrap());
            assert_eq!(typed[0], typed[1], "{text}");
        }
        same::<ClientJsonRpcMessage>(
            r#"{"params":{"name":"a\n","arguments":{"x":[1,{"y":null}]}},"method":"tools/call","id":"7","jsonrpc":"2.0"}"#,
        );
        same::<ClientJsonRpcMessage>(
            r#"{"jsonrpc":"2.0","method":"notifications/cancelled","params":{"requestId":3}}"#,
        );
        same::<ServerJsonRpcMessage>(
            "{\"result\": {\"content\": [\r\n{\"type\":\"text\",\"text\":\"é\\\"\"}\n]},\"jsonrpc\":\"2.0\",\"id\":1}",
        );
        same::<ServerJsonRpcMessage>(
            r#"{"jsonrpc":"2.0","id":1,"error":{"code":-32602,"message":"no","data":{"a":1}}}"#,
        );
    }

    #[test]
    fn digits_order_and_unknown_members_survive() {
        let text =
            r#"{"jsonrpc":"2.0","id":1,"result":{"z\"":1.50,"a":{"n":123456789012345678901234567890}}}"#;
        assert_eq!(relayed(text), format!("{text}\n").as_bytes());
    }

    #[test]
    fn what_is_no_message_is_refused_without_quoting_it() {
        for (text, code) in [
            ("secret", -32700),
            (r#"["secret"]"#, -32600),
            (r#"{"id":1,"method":"m","params":"secret"}"#, -32600),
            (r#"{"level":"secret"}"#, -32600),
        ] {
            let error = Message::parse(&Bytes::from(text)).unwrap_err();
            assert_eq!((error.code, error.message.contains("secret")), (code, false), "{text}");
        }
    }
}
