use arbora_kernel::{Digest, Error, Json, Object};

/// The answer to a call, on any surface.
#[derive(Clone, Debug)]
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
}

impl Outcome {
    pub fn http_status(&self) -> u16 {
        self.result.as_ref().map_or_else(|error| error.code.http_status(), |_| 200)
    }

    /// `{"ok", "result" or "error", "meta"}`.
    pub fn envelope(&self) -> Vec<u8> {
        let mut out = Vec::with_capacity(self.result.as_ref().map_or(0, Object::size) + 256);
        match &self.result {
            Ok(result) => {
                out.extend_from_slice(br#"{"ok":true,"result":"#);
                result.write(&mut out);
            }
            Err(error) => {
                out.extend_from_slice(br#"{"ok":false,"error":"#);
                Object::of(error).with("op", Json::of(&self.op)).write(&mut out);
            }
        }
        for part in [
            br#","meta":{"request_id":""#.as_slice(),
            self.request_id.as_bytes(),
            br#"","registry_digest":""#,
            &self.registry_digest.hex(),
            br#"","api_version":"v1""#,
            if self.replayed { br#","replayed":true}}"# } else { b"}}" },
        ] {
            out.extend_from_slice(part);
        }
        out
    }
}
