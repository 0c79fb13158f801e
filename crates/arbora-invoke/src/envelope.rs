use std::sync::Arc;

use arbora_kernel::{Digest, Error, Json, Object};

use crate::Target;

/// The answer to a call, on any surface.
#[derive(Clone)]
pub struct Outcome {
    pub request_id: String,
    pub registry_digest: Digest,
    /// The id that the caller gave.
    pub op: String,
    pub result: Result<Object, Error>,
    /// The result is another server's, untouched.
    pub relayed: bool,
    /// The outcome is that of an earlier call with the same key or plan.
    pub replayed: bool,
    /// What answered. None if the pipeline refused the call.
    pub reached: Option<Arc<Target>>,
}

impl Outcome {
    pub fn http_status(&self) -> u16 {
        self.result.as_ref().map_or_else(|error| error.code.http_status(), |_| 200)
    }

    /// `{"ok", "result" or "error", "meta"}`.
    pub fn envelope(&self) -> Json {
        let mut meta = (Object::new().with("request_id", Json::of(&self.request_id)))
            .with("registry_digest", Json::of(&self.registry_digest))
            .with("api_version", Json::literal(r#""v1""#));
        if self.replayed {
            meta.set("replayed", Json::of(&true));
        }
        let (ok, member, payload) = match &self.result {
            Ok(result) => ("true", "result", result.to_json()),
            Err(error) => ("false", "error", Object::of(error).with("op", Json::of(&self.op)).to_json()),
        };
        Object::new()
            .with("ok", Json::literal(ok))
            .with(member, payload)
            .with("meta", meta.to_json())
            .to_json()
    }
}
