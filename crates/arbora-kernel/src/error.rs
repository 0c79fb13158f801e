use std::{collections::BTreeMap, fmt};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::Json;

/// Declares each code once, with its HTTP status.
macro_rules! codes {
    ($($name:ident $status:literal $text:literal,)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
        pub enum Code {
            $(#[serde(rename = $text)] $name,)*
        }

        impl Code {
            pub const ALL: &[Self] = &[$(Self::$name),*];

            pub fn as_str(self) -> &'static str {
                match self { $(Self::$name => $text,)* }
            }

            pub fn http_status(self) -> u16 {
                match self { $(Self::$name => $status,)* }
            }
        }
    };
}

codes! {
    InvalidArgument 400 "INVALID_ARGUMENT",
    VerbMismatch 400 "VERB_MISMATCH",
    UnsupportedOperation 400 "UNSUPPORTED_OPERATION",
    Unauthenticated 401 "UNAUTHENTICATED",
    ScopeRequired 403 "SCOPE_REQUIRED",
    PolicyDenied 403 "POLICY_DENIED",
    SurfaceNotAllowed 403 "SURFACE_NOT_ALLOWED",
    PrincipalNotAllowed 403 "PRINCIPAL_NOT_ALLOWED",
    AdmissionRefused 403 "ADMISSION_REFUSED",
    UnknownOp 404 "UNKNOWN_OP",
    UnknownTool 404 "UNKNOWN_TOOL",
    NotFound 404 "NOT_FOUND",
    PlanExpired 409 "PLAN_EXPIRED",
    PlanMismatch 409 "PLAN_MISMATCH",
    PlanStale 409 "PLAN_STALE",
    LoadCapExceeded 409 "LOAD_CAP_EXCEEDED",
    IdempotencyConflict 409 "IDEMPOTENCY_CONFLICT",
    TaskNotCancelable 409 "TASK_NOT_CANCELABLE",
    RunLimitExceeded 409 "RUN_LIMIT_EXCEEDED",
    PayloadTooLarge 413 "PAYLOAD_TOO_LARGE",
    ContentTypeNotSupported 415 "CONTENT_TYPE_NOT_SUPPORTED",
    ConfirmationRequired 428 "CONFIRMATION_REQUIRED",
    StepUpRequired 428 "STEP_UP_REQUIRED",
    RateLimited 429 "RATE_LIMITED",
    Cancelled 499 "CANCELLED",
    Internal 500 "INTERNAL",
    Indeterminate 500 "INDETERMINATE",
    ServerError 502 "SERVER_ERROR",
    ModelError 502 "MODEL_ERROR",
    Unavailable 503 "UNAVAILABLE",
    PolicyUnavailable 503 "POLICY_UNAVAILABLE",
    ModelNotConfigured 503 "MODEL_NOT_CONFIGURED",
    HistoryUnavailable 503 "TRANSITION_HISTORY_UNAVAILABLE",
    Timeout 504 "TIMEOUT",
}

impl fmt::Display for Code {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.as_str())
    }
}

/// Whose error it is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Source {
    Arbora,
    Fleet,
}

/// A refusal or failure as every surface reports it. Its message never holds a secret.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema, thiserror::Error)]
#[error("{code}: {message}")]
pub struct Error {
    pub code: Code,
    #[serde(rename = "source")]
    pub origin: Source,
    pub message: String,
    pub retryable: bool,
    pub details: BTreeMap<String, Json>,
}

impl Error {
    pub fn new(code: Code, message: impl Into<String>) -> Self {
        Self {
            code,
            origin: if code == Code::ServerError { Source::Fleet } else { Source::Arbora },
            message: message.into(),
            retryable: matches!(code, Code::RateLimited | Code::PolicyUnavailable | Code::Timeout),
            details: BTreeMap::new(),
        }
    }

    pub fn invalid(message: impl Into<String>) -> Self {
        Self::new(Code::InvalidArgument, message)
    }

    /// A dependency is down and nothing ran, so the same call may be tried again.
    pub fn unavailable(message: impl Into<String>) -> Self {
        Self { retryable: true, ..Self::new(Code::Unavailable, message) }
    }

    #[must_use]
    pub fn with(mut self, key: &str, value: impl Serialize) -> Self {
        self.details.insert(key.into(), Json::of(&value));
        self
    }

    /// A member of `details`, if it is there and has that type.
    pub fn detail<T: serde::de::DeserializeOwned>(&self, key: &str) -> Option<T> {
        self.details.get(key)?.decode().ok()
    }
}
