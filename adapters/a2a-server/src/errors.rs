//! Arbora's errors in A2A's terms.

use std::collections::BTreeMap;

use arbora_kernel::{Code, Error, Json};
use http::StatusCode;
use serde_json::json;

/// An error that the protocol defines: its JSON-RPC code, its reason, and its status in HTTP+JSON.
#[derive(Clone, Copy)]
struct Defined(i32, &'static str, u16, &'static str);

const PARSE: Defined = Defined(-32700, "PARSE_ERROR", 400, "INVALID_ARGUMENT");
const REQUEST: Defined = Defined(-32600, "INVALID_REQUEST", 400, "INVALID_ARGUMENT");
const METHOD: Defined = Defined(-32601, "METHOD_NOT_FOUND", 404, "NOT_FOUND");
const PARAMS: Defined = Defined(-32602, "INVALID_PARAMS", 400, "INVALID_ARGUMENT");
const INTERNAL: Defined = Defined(-32603, "INTERNAL_ERROR", 500, "INTERNAL");
const NO_TASK: Defined = Defined(-32001, "TASK_NOT_FOUND", 404, "NOT_FOUND");
const FINISHED: Defined = Defined(-32002, "TASK_NOT_CANCELABLE", 400, "FAILED_PRECONDITION");
const NO_PUSH: Defined = Defined(-32003, "PUSH_NOTIFICATION_NOT_SUPPORTED", 400, "FAILED_PRECONDITION");
const UNSUPPORTED: Defined = Defined(-32004, "UNSUPPORTED_OPERATION", 400, "FAILED_PRECONDITION");
const CONTENT: Defined = Defined(-32005, "CONTENT_TYPE_NOT_SUPPORTED", 400, "INVALID_ARGUMENT");
const VERSION: Defined = Defined(-32009, "VERSION_NOT_SUPPORTED", 400, "FAILED_PRECONDITION");

pub const HISTORY_UNAVAILABLE: i32 = -32012;
/// Any other refusal of Arbora's is this less its HTTP status, which is outside the range that A2A reserves.
const OWN: i32 = -31000;

pub struct Fault {
    pub error: Error,
    /// None for a refusal of Arbora's own.
    defined: Option<Defined>,
}

impl From<Error> for Fault {
    fn from(error: Error) -> Self {
        let defined = match error.code {
            Code::InvalidArgument => PARAMS,
            Code::Internal => INTERNAL,
            Code::NotFound => NO_TASK,
            Code::TaskNotCancelable => FINISHED,
            Code::ContentTypeNotSupported => CONTENT,
            Code::UnsupportedOperation => match error.detail::<String>("reason").as_deref() {
                Some("PUSH_NOT_SUPPORTED") => NO_PUSH,
                _ => UNSUPPORTED,
            },
            _ => return Self::own(error),
        };
        Self { error, defined: Some(defined) }
    }
}

impl Fault {
    pub fn own(error: Error) -> Self {
        Self { error, defined: None }
    }

    fn new(defined: Defined, message: impl Into<String>) -> Self {
        Self { error: Error::invalid(message), defined: Some(defined) }
    }

    pub fn not_json(error: &serde_json::Error) -> Self {
        Self::new(PARSE, format!("the body is not JSON, at line {} column {}", error.line(), error.column()))
    }

    pub fn request(message: &str) -> Self {
        Self::new(REQUEST, message)
    }

    pub fn no_method() -> Self {
        Self::new(METHOD, "there is no such method")
    }

    pub fn version(message: &str) -> Self {
        Self::new(VERSION, message)
    }

    /// The body is of the wrong type, and not just one of its parts.
    pub fn body_type(error: Error) -> Self {
        Self { error, defined: Some(Defined(CONTENT.0, CONTENT.1, 415, CONTENT.3)) }
    }

    fn terms(&self) -> Defined {
        let (code, status) = (self.error.code, self.error.code.http_status());
        let number =
            if code == Code::HistoryUnavailable { HISTORY_UNAVAILABLE } else { OWN - i32::from(status) };
        let name = match status {
            400 => "INVALID_ARGUMENT",
            401 => "UNAUTHENTICATED",
            403 => "PERMISSION_DENIED",
            404 => "NOT_FOUND",
            409 => "ABORTED",
            413 | 429 => "RESOURCE_EXHAUSTED",
            428 => "FAILED_PRECONDITION",
            499 => "CANCELLED",
            502 | 503 => "UNAVAILABLE",
            504 => "DEADLINE_EXCEEDED",
            _ => "UNKNOWN",
        };
        self.defined.unwrap_or(Defined(number, code.as_str(), status, name))
    }

    pub fn http_status(&self) -> StatusCode {
        StatusCode::from_u16(self.terms().2).unwrap_or(StatusCode::INTERNAL_SERVER_ERROR)
    }

    /// A list with one `google.rpc.ErrorInfo`, whose metadata can hold only text.
    fn details(&self) -> serde_json::Value {
        let details = self.error.details.iter();
        let metadata: BTreeMap<_, _> = details
            .map(|(name, value)| (name.as_str(), value.as_str().unwrap_or_else(|| value.text())))
            .chain(self.error.retryable.then(|| ("retryable", "true".into())))
            .collect();
        json!([{
            "@type": "type.googleapis.com/google.rpc.ErrorInfo",
            "reason": self.terms().1,
            "domain": if self.defined.is_some() { "a2a-protocol.org" } else { "arbora" },
            "metadata": metadata,
        }])
    }

    /// The `error` of a JSON-RPC response.
    pub fn rpc(&self) -> Json {
        Json::of(&json!({"code": self.terms().0, "message": self.error.message, "data": self.details()}))
    }

    /// The body of an HTTP+JSON response.
    pub fn rest(&self) -> Json {
        let (Defined(.., code, status), message) = (self.terms(), &self.error.message);
        Json::of(
            &json!({"error": {"code": code, "status": status, "message": message, "details": self.details()}}),
        )
    }
}

#[cfg(test)]
mod tests {
    use serde_json::Value;

    use super::*;

    #[test]
    fn a_refusal_of_arboras_keeps_its_code_and_details() {
        let error = Error::new(Code::RateLimited, "slow down").with("retry_after_ms", 250).with("op", "a.b");
        let details = json!([{
            "@type": "type.googleapis.com/google.rpc.ErrorInfo",
            "reason": "RATE_LIMITED",
            "domain": "arbora",
            "metadata": {"retry_after_ms": "250", "op": "a.b", "retryable": "true"},
        }]);
        let fault = Fault::from(error);
        let rpc = json!({"code": -31429, "message": "slow down", "data": details});
        let rest =
            json!({"code": 429, "status": "RESOURCE_EXHAUSTED", "message": "slow down", "details": details});
        assert_eq!(fault.rpc().decode::<Value>().unwrap(), rpc);
        assert_eq!(fault.rest().decode::<Value>().unwrap(), json!({"error": rest}));
    }

    #[test]
    fn only_what_the_protocol_defines_takes_its_codes() {
        let numbered = Code::ALL.iter().map(|&code| (code, Fault::from(Error::new(code, "")).terms().0));
        let reserved: Vec<_> = numbered.filter(|(_, number)| *number <= -32000).collect();
        let expected = [
            (Code::InvalidArgument, -32602),
            (Code::UnsupportedOperation, -32004),
            (Code::NotFound, -32001),
            (Code::TaskNotCancelable, -32002),
            (Code::ContentTypeNotSupported, -32005),
            (Code::Internal, -32603),
            (Code::HistoryUnavailable, -32012),
        ];
        assert_eq!(reserved, expected);
        let no_push = Error::new(Code::UnsupportedOperation, "").with("reason", "PUSH_NOT_SUPPORTED");
        assert_eq!(Fault::from(no_push).terms().0, -32003);
    }
}
