//! The errors of talking to a server. None holds an address or a secret.

use arbora_kernel::{Code, Error};
use fleet_runtime::ServerSpec;
use mcp_wire::RpcError;

pub fn too_large(limit: usize) -> Error {
    let size =
        if limit.is_multiple_of(1 << 20) { format!("{} MiB", limit >> 20) } else { format!("{limit} bytes") };
    Error::new(Code::PayloadTooLarge, format!("the call ran, and its result is past the limit of {size}"))
        .with("limit_bytes", limit)
}

pub fn unreadable() -> Error {
    Error::new(Code::ServerError, "the server's answer is not an MCP message")
}

/// The server's own error. `details` has its code and data.
pub fn answered(spec: &ServerSpec, RpcError { code, message, data }: RpcError) -> Error {
    let error = Error::new(Code::ServerError, spec.redact(&message)).with("code", code);
    match data.and_then(|data| arbora_kernel::Json::parse(spec.redact(&data.text()).into()).ok()) {
        Some(data) => error.with("data", data),
        None => error,
    }
}
