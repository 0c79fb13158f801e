use arbora_kernel::{Json, Object};
use bytes::Bytes;
use rmcp::model::ErrorCode;
use serde::{Deserialize, Serialize, de::IgnoredAny};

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
        let malformed = || match serde_json::from_slice::<IgnoredAny>(bytes) {
            Ok(_) => {
                invalid("a message is one JSON-RPC object in UTF-8, whose params or result is an object")
            }
            Err(error) => RpcError::new(
                ErrorCode::PARSE_ERROR,
                format!("not JSON, at line {} column {}", error.line(), error.column()),
            ),
        };
        let (message, [params, result]) =
            Object::parse_nested(bytes, ["params", "result"]).ok_or_else(malformed)?;
        let payload = |name, split: Option<Object>| match message.get(name) {
            Some(raw) if raw.is_null() => Ok(Some(Object::new())),
            Some(raw) if !raw.is_object() => Err(malformed()),
            _ => Ok(split),
        };
        let (params, result) = (payload("params", params)?.unwrap_or_default(), payload("result", result)?);
        let method: Option<String> =
            message.get("method").map_or(Ok(None), Json::decode).map_err(|_| malformed())?;
        let error: Option<RpcError> =
            message.get("error").map_or(Ok(None), Json::decode).map_err(|_| malformed())?;
        let id = message.get("id").cloned();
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
