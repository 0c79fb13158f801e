//! The pipeline's errors as JSON-RPC errors.

use arbora_kernel::{Code, Error, Json, Object};
use mcp_wire::{ErrorCode, ProtocolVersion, RpcError};

pub fn unsupported_version(requested: &str) -> RpcError {
    let data = Object::new()
        .with("supported", Json::of(&supported_versions()))
        .with("requested", Json::of(requested));
    RpcError::new(ErrorCode::UNSUPPORTED_PROTOCOL_VERSION, "Unsupported protocol version")
        .with(data.to_json())
}

pub fn is_supported(version: &str) -> bool {
    ProtocolVersion::KNOWN_VERSIONS.iter().any(|known| known.as_str() == version)
}

/// Newest first.
pub fn supported_versions() -> Vec<ProtocolVersion> {
    ProtocolVersion::KNOWN_VERSIONS.iter().rev().cloned().collect()
}

/// A server's own error, as it sent it.
pub fn relayed(error: &Error) -> Option<RpcError> {
    let code = error.detail("code").filter(|_| error.code == Code::ServerError)?;
    Some(RpcError { code, message: error.message.clone(), data: error.details.get("data").cloned() })
}

pub fn rpc(error: Error) -> RpcError {
    if let Some(relayed) = relayed(&error) {
        return relayed;
    }
    let uri = error.details.get("uri");
    let code = match error.code {
        Code::NotFound if uri.is_some() => ErrorCode::RESOURCE_NOT_FOUND.0,
        Code::InvalidArgument
        | Code::TaskNotCancelable
        | Code::VerbMismatch
        | Code::NotFound
        | Code::UnknownTool
        | Code::UnknownOp => ErrorCode::INVALID_PARAMS.0,
        Code::Unauthenticated => -32001,
        Code::ScopeRequired | Code::PolicyDenied => -32003,
        Code::SurfaceNotAllowed | Code::PrincipalNotAllowed => -32004,
        Code::RateLimited => -32029,
        Code::Unavailable | Code::PolicyUnavailable => -32050,
        Code::Timeout => -32051,
        Code::Indeterminate => -32052,
        _ => ErrorCode::INTERNAL_ERROR.0,
    };
    let data = uri.into_iter().fold(Object::of(&error), |data, uri| data.with("uri", uri.clone()));
    RpcError { code, message: error.message, data: Some(data.to_json()) }
}
