//! The JSON-RPC binding.

use arbora_kernel::{Code, Error, Json, Object};
use axum::response::{IntoResponse, Response};
use bytes::Bytes;
use http::{StatusCode, header};
use serde::de::IgnoredAny;

use crate::{
    A2aServer, HttpRequest, Refusal,
    errors::Fault,
    headers::{self, JSON},
    invoke,
    methods::{Answer, Method},
    params::Params,
};

/// A response whose `member` is `result` or `error`.
fn reply(id: Json, member: &'static str, content: Json) -> Json {
    Object::new().with("jsonrpc", Json::literal(r#""2.0""#)).with("id", id).with(member, content).to_json()
}

pub fn refusal(status: StatusCode, id: Json, fault: Fault) -> Box<Refusal> {
    let response = headers::respond(status, JSON, &reply(id, "error", fault.rpc()));
    Box::new(Refusal { response, error: fault.error })
}

/// The members of a body, and those of the objects in it that `nested` names.
pub fn split<const N: usize>(
    body: &Bytes,
    nested: [&str; N],
) -> Result<(Object, [Option<Object>; N]), Fault> {
    let body = body.slice_ref(body.strip_prefix("\u{feff}".as_bytes()).unwrap_or(body));
    let malformed = || match serde_json::from_slice::<IgnoredAny>(&body) {
        Ok(_) => Fault::request("the body must be one JSON object, in UTF-8"),
        Err(error) => Fault::not_json(&error),
    };
    Object::parse_nested(&body, nested).ok_or_else(malformed)
}

/// Gives the method's name and its params. `id` is set as soon as it is known.
fn read(body: &Bytes, id: &mut Json) -> Result<(Json, Params), Fault> {
    let (mut message, [params]) = split(body, ["params"])?;
    let is_id = |id: &Json| matches!(id.bytes()[0], b'"' | b'-' | b'0'..=b'9' | b'n');
    *id = (message.remove("id").filter(is_id))
        .ok_or_else(|| Fault::request("a request needs an id, which is a string or a number"))?;
    if message.string("jsonrpc").as_deref() != Some("2.0") {
        return Err(Fault::request(r#"a request says "jsonrpc": "2.0""#));
    }
    let method = message.take("method").filter(|method| method.bytes().starts_with(b"\""));
    let method = method.ok_or_else(|| Fault::request("a request names its method"))?;
    if message.take("params").is_some_and(|params| !params.is_object()) {
        return Err(Error::invalid("the params must be an object").into());
    }
    Ok((method, Params(params.unwrap_or_default())))
}

/// Null if the body has none.
pub fn id(body: &Bytes) -> Json {
    let mut id = Json::NULL;
    read(body, &mut id).ok();
    id
}

impl A2aServer {
    pub(crate) async fn serve_rpc(&self, request: &HttpRequest<'_>) -> Result<Response, Box<Refusal>> {
        if request.parts.method != http::Method::POST {
            return Ok((StatusCode::METHOD_NOT_ALLOWED, [(header::ALLOW, "POST")]).into_response());
        }
        let mut id = Json::NULL;
        self.call(request, &mut id).await.map_err(|fault| match fault.error.code {
            Code::Unauthenticated => refusal(StatusCode::UNAUTHORIZED, id, fault),
            _ => refusal(StatusCode::OK, id, fault),
        })
    }

    async fn call(&self, request: &HttpRequest<'_>, id: &mut Json) -> Result<Response, Fault> {
        let read = read(&request.body, id);
        headers::check_body_type(&request.parts)?;
        let (method, params) = read?;
        let (name, dialect) = (method.as_str().unwrap_or_default(), headers::dialect(&request.parts)?);
        let (member, content) = if let Some(read) = invoke::named(&name) {
            self.invoke(request, read, &params).await
        } else {
            // Boxed, so that an invocation does not carry the room that a task's methods need.
            match Box::pin(self.answer(request, Method::named(&name, dialect)?, dialect, params)).await? {
                Answer::Json(result) => ("result", result),
                Answer::Events(events) => {
                    let id = id.clone();
                    return Ok(events.respond(&self.stopping, move |content| match content {
                        Ok(result) => reply(id.clone(), "result", result),
                        Err(fault) => reply(id.clone(), "error", fault.rpc()),
                    }));
                }
            }
        };
        Ok(headers::respond(StatusCode::OK, JSON, &reply(id.clone(), member, content)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_is_no_request_is_refused_under_its_id_and_not_quoted() {
        for (body, code, expected_id) in [
            ("secret", "-32700", "null"),
            (r#"["secret"]"#, "-32600", "null"),
            (r#"{"jsonrpc":"2.0","method":"secret"}"#, "-32600", "null"),
            (r#"{"jsonrpc":"2.0","id":["secret"],"method":"m"}"#, "-32600", "null"),
            (r#"{"id":1,"method":"secret"}"#, "-32600", "1"),
            (r#"{"jsonrpc":"2.0","id":"a","method":["secret"]}"#, "-32600", r#""a""#),
            (r#"{"jsonrpc":"2.0","id":1.50,"method":"m","params":["secret"]}"#, "-32602", "1.50"),
        ] {
            let mut id = Json::NULL;
            let error = read(&body.into(), &mut id).err().unwrap().rpc();
            let found = (Object::split(&error).take("code"), id, error.text().contains("secret"));
            assert_eq!(found, (Some(Json::literal(code)), Json::literal(expected_id), false), "{body}");
        }
    }
}
