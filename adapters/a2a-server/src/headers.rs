//! What a request says outside its body, and the headers of a plain answer.

use std::borrow::Cow;

use a2a_core::Dialect;
use arbora_kernel::{Code, Error, Json};
use axum::response::{IntoResponse, Response};
use http::{HeaderValue, StatusCode, header, request::Parts};
use url::form_urlencoded;

use crate::errors::Fault;

pub const JSON: &str = "application/json";
pub const A2A_JSON: &str = "application/a2a+json";
const VERSION: &str = "a2a-version";

/// None if it is absent or empty.
pub fn text<'a>(parts: &'a Parts, name: &str) -> Option<Cow<'a, str>> {
    let value = parts.headers.get(name).filter(|value| !value.is_empty())?;
    Some(String::from_utf8_lossy(value.as_bytes()))
}

pub fn idempotency_key(parts: &Parts) -> Option<String> {
    text(parts, "idempotency-key").map(Into::into)
}

pub fn query(parts: &Parts) -> form_urlencoded::Parse<'_> {
    form_urlencoded::parse(parts.uri.query().unwrap_or_default().as_bytes())
}

/// A request that names no version speaks 0.3. A patch number makes no difference.
pub fn dialect(parts: &Parts) -> Result<Dialect, Fault> {
    let in_query = || query(parts).find(|(name, _)| name.eq_ignore_ascii_case(VERSION));
    let version = text(parts, VERSION).or_else(|| Some(in_query()?.1)).unwrap_or_default();
    let mut numbers = version.split('.');
    match (numbers.next(), numbers.next()) {
        (Some("1"), Some("0")) => Ok(Dialect::V1),
        (Some("0"), Some("3")) | (Some(""), None) => Ok(Dialect::V03),
        _ => Err(Fault::version("this host speaks A2A-Version 1.0 and 0.3")),
    }
}

fn names(list: &str, media_type: &str) -> bool {
    list.split([',', ';']).any(|named| named.trim().eq_ignore_ascii_case(media_type))
}

pub fn check_body_type(parts: &Parts) -> Result<(), Error> {
    match text(parts, "content-type") {
        Some(sent) if !names(&sent, JSON) && !names(&sent, A2A_JSON) => {
            Err(Error::new(Code::ContentTypeNotSupported, format!("the Content-Type must be {JSON}")))
        }
        _ => Ok(()),
    }
}

/// Release 1.0.1 prefers its own media type, which older clients do not know. They name the plain one alone.
pub fn answer_type(parts: &Parts) -> &'static str {
    let lists = ["accept", "content-type"].map(|header| text(parts, header).unwrap_or_default());
    let knows = |media_type| lists.iter().any(|list| names(list, media_type));
    if knows(JSON) && !knows(A2A_JSON) { JSON } else { A2A_JSON }
}

pub fn respond(status: StatusCode, media_type: &'static str, json: &Json) -> Response {
    let body = axum::body::Body::from(json.bytes().clone());
    (status, [(header::CONTENT_TYPE, HeaderValue::from_static(media_type))], body).into_response()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_version_comes_from_the_header_or_the_query() {
        for (header, uri, expected) in [
            ("", "/a2a", Some(Dialect::V03)),
            ("0.3.0", "/a2a", Some(Dialect::V03)),
            ("1.0", "/a2a?A2A-Version=0.3", Some(Dialect::V1)),
            ("1.0.1", "/a2a", Some(Dialect::V1)),
            ("", "/a2a?A2A-Version=1.0", Some(Dialect::V1)),
            ("1.01", "/a2a", None),
            ("1", "/a2a", None),
            ("99.0", "/a2a", None),
        ] {
            let (parts, ()) = http::Request::post(uri).header(VERSION, header).body(()).unwrap().into_parts();
            assert_eq!(dialect(&parts).ok(), expected, "{header} {uri}");
        }
    }
}
