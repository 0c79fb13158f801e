//! The HTTP+JSON binding.

use a2a_core::Dialect;
use arbora_kernel::Json;
use axum::response::Response;
use http::{Method as Verb, StatusCode};

use crate::{
    A2aServer, HttpRequest, Refusal,
    endpoint::decode,
    errors::Fault,
    headers,
    methods::{Answer, Method, check_tenant},
    params::Params,
    rpc,
};

const CONFIGS: &str = "pushNotificationConfigs";
const MOST_IN_QUERY: usize = 256;

type Route<'a> = (Method, Vec<(&'static str, &'a str)>);

/// The method at a path, and the params that the path holds.
fn route<'a>(verb: &Verb, segments: &[&'a str]) -> Option<Route<'a>> {
    Some(match (verb, segments) {
        (&Verb::POST, ["message:send"]) => (Method::Send, vec![]),
        (&Verb::POST, ["message:stream"]) => (Method::Stream, vec![]),
        (&Verb::GET, ["extendedAgentCard"]) => (Method::ExtendedCard, vec![]),
        (&Verb::GET, ["tasks"]) => (Method::List, vec![]),
        (_, &["tasks", task]) => match (verb, task.rsplit_once(':')) {
            (&Verb::POST, Some((id, "cancel"))) => (Method::Cancel, vec![("id", id)]),
            // The specification's prose says POST, and its proto file GET.
            (&Verb::POST | &Verb::GET, Some((id, "subscribe"))) => (Method::Subscribe, vec![("id", id)]),
            (&Verb::GET, _) => (Method::Get, vec![("id", task)]),
            _ => return None,
        },
        (&Verb::POST, &["tasks", task, CONFIGS]) => (Method::SetPush, vec![("taskId", task)]),
        (&Verb::GET, &["tasks", task, CONFIGS]) => (Method::ListPush, vec![("taskId", task)]),
        (&Verb::GET, &["tasks", task, CONFIGS, id]) => (Method::GetPush, vec![("taskId", task), ("id", id)]),
        (&Verb::DELETE, &["tasks", task, CONFIGS, id]) => {
            (Method::DeletePush, vec![("taskId", task), ("id", id)])
        }
        _ => return None,
    })
}

/// Any route may stand below a tenant.
fn route_of<'a>(verb: &Verb, path: &'a str) -> Option<Route<'a>> {
    let segments: Vec<&str> = path.split('/').skip(1).collect();
    route(verb, &segments).or_else(|| {
        let (tenant, below) = segments.split_first()?;
        let (method, mut in_path) = route(verb, below)?;
        in_path.push(("tenant", tenant));
        Some((method, in_path))
    })
}

fn read(request: &HttpRequest<'_>) -> Result<(Method, Params), Fault> {
    let HttpRequest { parts, body, .. } = request;
    let (method, in_path) = route_of(&parts.method, request.endpoint.below).ok_or_else(Fault::no_method)?;
    if headers::dialect(parts)? != Dialect::V1 {
        return Err(Fault::version("HTTP+JSON needs the header A2A-Version: 1.0"));
    }
    let mut params = Params::default();
    if body.trim_ascii().is_empty() {
        let query = headers::query(parts).take(MOST_IN_QUERY);
        query.for_each(|(name, value)| params.0.set(name.into_owned(), Json::of(&value)));
    } else {
        headers::check_body_type(parts).map_err(Fault::body_type)?;
        params.0 = rpc::split(body, [])?.0;
    }
    // The path's params replace the others, and that must not hide a foreign tenant.
    check_tenant(&params, &request.caller)?;
    for (name, value) in in_path {
        params.0.set(name, Json::of(&decode(value)));
    }
    Ok((method, params))
}

pub fn refusal(media_type: &'static str, fault: Fault) -> Box<Refusal> {
    let response = headers::respond(fault.http_status(), media_type, &fault.rest());
    Box::new(Refusal { response, error: fault.error })
}

impl A2aServer {
    pub(crate) async fn serve_rest(&self, request: &HttpRequest<'_>) -> Result<Response, Box<Refusal>> {
        let media_type = headers::answer_type(&request.parts);
        let (method, params) = read(request).map_err(|fault| refusal(media_type, fault))?;
        match Box::pin(self.answer(request, method, Dialect::V1, params)).await {
            Ok(Answer::Json(json)) => Ok(headers::respond(StatusCode::OK, media_type, &json)),
            Ok(Answer::Events(events)) => {
                Ok(events.respond(&self.stopping, |content| content.unwrap_or_else(|fault| fault.rest())))
            }
            Err(error) => Err(refusal(media_type, error.into())),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_path_gives_a_method_and_params() {
        for (verb, path, expected) in [
            (Verb::POST, "/message:send", Some((Method::Send, vec![]))),
            (Verb::GET, "/message:send", None),
            (Verb::GET, "/tasks/t:subscribe", Some((Method::Subscribe, vec![("id", "t")]))),
            (Verb::POST, "/tasks/t:subscribe", Some((Method::Subscribe, vec![("id", "t")]))),
            (Verb::GET, "/tasks/a:b", Some((Method::Get, vec![("id", "a:b")]))),
            (Verb::DELETE, "/tasks/t", None),
            (
                Verb::POST,
                "/acme/tasks/t:cancel",
                Some((Method::Cancel, vec![("id", "t"), ("tenant", "acme")])),
            ),
            (Verb::GET, "/a/b/tasks", None),
            (
                Verb::DELETE,
                "/tasks/t/pushNotificationConfigs/c",
                Some((Method::DeletePush, vec![("taskId", "t"), ("id", "c")])),
            ),
        ] {
            assert_eq!(route_of(&verb, path), expected, "{verb} {path}");
        }
    }
}
