//! Bearer tokens, and the metadata that tells a client where to get one.

use std::sync::Arc;

use arbora_kernel::{Caller, Code, Error, Identity, Json};
use axum::{extract::Request, response::Response};
use bytes::Bytes;
use futures_util::future::BoxFuture;
use http::{HeaderMap, StatusCode, header, request::Parts};
use http_body_util::{BodyExt, LengthLimitError, Limited};
use identity::Tokens;
use mcp_server::Standing;
use serde_json::json;

use crate::{Api, rest::json_response};

pub const METADATA: &str = "/.well-known/oauth-protected-resource";

fn bearer(headers: &HeaderMap) -> Option<&str> {
    let (scheme, token) = headers.get(header::AUTHORIZATION)?.to_str().ok()?.split_once(' ')?;
    scheme.eq_ignore_ascii_case("bearer").then(|| token.trim())
}

pub struct Recheck(pub Arc<Tokens>);

impl Standing for Recheck {
    fn holds(&self, headers: &HeaderMap) -> BoxFuture<'static, bool> {
        let (tokens, token) = (self.0.clone(), bearer(headers).unwrap_or_default().to_owned());
        Box::pin(async move { tokens.authenticate(&token).await.is_ok() })
    }
}

impl Api {
    /// Reads a body only for a caller with a good token.
    pub(crate) async fn accept(&self, request: Request) -> Result<(Arc<Caller>, Parts, Bytes), Error> {
        let (parts, body) = request.into_parts();
        let missing =
            || Error::new(Code::Unauthenticated, "a bearer token is needed; `arbora token create` makes one");
        let caller = self.tokens.authenticate(bearer(&parts.headers).ok_or_else(missing)?).await?;
        let limit = self.site.load().request_bytes;
        let body = Limited::new(body, limit).collect().await.map_err(|error| {
            match error.is::<LengthLimitError>() {
                true => Error::new(
                    Code::PayloadTooLarge,
                    format!("the request is past the limit of {limit} bytes"),
                )
                .with("limit_bytes", limit),
                false => Error::invalid("the request's body was cut off"),
            }
        })?;
        Ok((caller, parts, body.to_bytes()))
    }

    /// The value of `WWW-Authenticate` for a request to `path`.
    pub(crate) fn challenge(&self, path: &str) -> String {
        let site = self.site.load();
        let path = Some(path)
            .filter(|path| path.starts_with("/mcp") && !path.contains(['"', '\\']))
            .unwrap_or_default();
        match site.issuer {
            Some(_) => format!(r#"Bearer resource_metadata="{}{METADATA}{path}""#, site.url),
            None => r#"Bearer realm="arbora""#.into(),
        }
    }

    /// RFC 9728. It exists only if there is an issuer to send a client to.
    pub(crate) fn resource_metadata(&self, path: &str) -> Result<Response, Error> {
        let site = self.site.load();
        let issuer =
            site.issuer.as_ref().ok_or_else(|| Error::new(Code::NotFound, "this host has no OIDC issuer"))?;
        let metadata = json!({
            "resource": format!("{}{}", site.url, path.strip_prefix(METADATA).unwrap_or_default()),
            "authorization_servers": [issuer],
            "bearer_methods_supported": ["header"],
            "scopes_supported": Identity::DEFAULT_SCOPES,
        });
        Ok(json_response(StatusCode::OK, &Json::of(&metadata)))
    }
}
