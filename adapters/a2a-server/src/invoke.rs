//! Arbora's own methods. Each is one call through the pipeline, with no task.

use admission::CONFIRM;
use arbora_invoke::{Call, Surface};
use arbora_kernel::{Code, Error, Json, Object};

use crate::{
    A2aServer, HttpRequest,
    errors::HISTORY_UNAVAILABLE,
    headers,
    methods::check_tenant,
    params::{Params, snake_case},
};

type Reader = fn(&HttpRequest<'_>, &Params) -> Result<Call, Error>;

/// How the method of this name becomes a call.
pub fn named(name: &str) -> Option<Reader> {
    match name {
        "arbora.op/invoke" => Some(read),
        "arbora.plan/confirm" => Some(confirmation),
        _ => None,
    }
}

/// These methods are Arbora's, and so are their numbers. The envelope beside one has the exact code.
fn number(code: Code) -> i32 {
    match code {
        Code::InvalidArgument | Code::VerbMismatch => -32602,
        Code::UnknownOp | Code::UnknownTool => -32601,
        Code::Internal => -32603,
        Code::Unauthenticated => -32001,
        Code::NotFound => -32002,
        Code::ScopeRequired | Code::PolicyDenied => -32003,
        Code::SurfaceNotAllowed | Code::PrincipalNotAllowed => -32004,
        Code::PlanExpired | Code::PlanMismatch | Code::PlanStale => -32009,
        Code::LoadCapExceeded | Code::IdempotencyConflict => -32009,
        Code::HistoryUnavailable => HISTORY_UNAVAILABLE,
        Code::RateLimited => -32029,
        Code::Unavailable | Code::PolicyUnavailable => -32050,
        Code::Timeout => -32051,
        Code::Indeterminate => -32052,
        _ => -32000,
    }
}

fn read(request: &HttpRequest<'_>, params: &Params) -> Result<Call, Error> {
    params.only(&["op", "params", "planRef", "idempotencyKey"])?;
    check_tenant(params, &request.caller)?;
    let arguments = params.raw("params").cloned().unwrap_or(Json::EMPTY);
    Ok(Call {
        idempotency_key: params.text("idempotencyKey")?.or_else(|| headers::idempotency_key(&request.parts)),
        plan_ref: params.text("planRef")?,
        ..Call::new(request.caller.clone(), Surface::A2a, params.id("op")?, arguments)
    })
}

/// Its params are the operation's, in either case.
fn confirmation(request: &HttpRequest<'_>, params: &Params) -> Result<Call, Error> {
    check_tenant(params, &request.caller)?;
    let mut renamed = Object::new();
    for (name, value) in params.0.iter().filter(|(name, _)| !["tenant", "metadata"].contains(&&**name)) {
        renamed.set(snake_case(&name), value.clone());
    }
    Ok(Call::new(request.caller.clone(), Surface::A2a, CONFIRM, renamed.to_json()))
}

impl A2aServer {
    /// Gives the response's `result` or `error`, under that name.
    pub(crate) async fn invoke(
        &self,
        request: &HttpRequest<'_>,
        read: Reader,
        params: &Params,
    ) -> (&'static str, Json) {
        let pipeline = self.tasks.pipeline();
        let outcome = match read(request, params) {
            Ok(call) => pipeline.invoke(call).await,
            Err(error) => pipeline.refusal(&params.0.string("op").unwrap_or_default(), error),
        };
        let Err(error) = &outcome.result else { return ("result", outcome.envelope()) };
        let error = (Object::new().with("code", Json::of(&number(error.code))))
            .with("message", Json::of(&error.message))
            .with("data", outcome.envelope());
        ("error", error.to_json())
    }
}
