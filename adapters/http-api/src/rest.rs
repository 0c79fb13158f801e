//! `POST /api/v1/ops/{op}` and the registry.

use arbora_invoke::{Call, Outcome, REGISTRY, Surface};
use arbora_kernel::{Code, Error, Json, Object};
use axum::{body::Body, extract::Request, response::Response};
use http::{HeaderMap, HeaderValue, StatusCode, header};

use crate::Api;

pub fn json_response(status: StatusCode, json: &Json) -> Response {
    let mut response = Response::new(Body::from(json.bytes().clone()));
    *response.status_mut() = status;
    response.headers_mut().insert(header::CONTENT_TYPE, HeaderValue::from_static("application/json"));
    response
}

fn text(headers: &HeaderMap, name: &'static str) -> Result<Option<String>, Error> {
    let text = headers.get(name).map(|value| str::from_utf8(value.as_bytes())).transpose();
    Ok(text
        .map_err(|_| Error::invalid(format!("the {name} header is not text")))?
        .filter(|text| !text.is_empty())
        .map(Into::into))
}

impl Api {
    pub(crate) async fn call(&self, op: String, request: Request) -> Response {
        let call = self.accept(request).await.and_then(|(caller, parts, body)| {
            let body =
                body.slice_ref(body.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&body).trim_ascii_end());
            let params = match body.is_empty() {
                true => Json::EMPTY,
                false => Json::parse(body)
                    .map_err(|error| Error::invalid(format!("the body is not JSON: {error}")))?,
            };
            let (idempotency_key, plan_ref) =
                (text(&parts.headers, "idempotency-key")?, text(&parts.headers, "arbora-plan-ref")?);
            Ok(Call { idempotency_key, plan_ref, ..Call::new(caller, Surface::Rest, &op, params) })
        });
        match call {
            Ok(call) => self.respond(&self.pipeline.invoke(call).await, ""),
            Err(error) => self.respond(&self.pipeline.refusal(&op, error), ""),
        }
    }

    /// What `ops.registry` gives this request's caller.
    pub(crate) async fn published(&self, request: Request) -> Result<Object, Error> {
        let (caller, ..) = self.accept(request).await?;
        self.pipeline.invoke(Call::new(caller, Surface::Rest, REGISTRY, Json::EMPTY)).await.result
    }

    pub(crate) async fn registry(&self, request: Request) -> Result<Response, Error> {
        let mut response = json_response(StatusCode::OK, &self.published(request).await?.to_json());
        let tag = HeaderValue::try_from(format!("\"{}\"", self.pipeline.registry().digest()));
        response.headers_mut().extend(tag.map(|tag| (header::ETAG, tag)));
        // The list differs by caller, and the tag does not.
        response.headers_mut().insert(header::CACHE_CONTROL, HeaderValue::from_static("no-store"));
        Ok(response)
    }

    pub(crate) fn or_refuse(&self, path: &str, response: Result<Response, Error>) -> Response {
        response.unwrap_or_else(|error| self.refuse(path, error))
    }

    pub(crate) fn refuse(&self, path: &str, error: Error) -> Response {
        self.respond(&self.pipeline.refusal("", error), path)
    }

    fn respond(&self, outcome: &Outcome, path: &str) -> Response {
        let status = StatusCode::from_u16(outcome.http_status()).unwrap_or(StatusCode::INTERNAL_SERVER_ERROR);
        let response = json_response(status, &outcome.envelope());
        match &outcome.result {
            Ok(_) => response,
            Err(error) => self.advise(response, error, path),
        }
    }

    /// Adds to a refusal how to authenticate, or when to try again.
    pub(crate) fn advise(&self, mut response: Response, error: &Error, path: &str) -> Response {
        let advice = || match error.code {
            Code::Unauthenticated => Some((header::WWW_AUTHENTICATE, self.challenge(path).try_into().ok()?)),
            _ => Some((header::RETRY_AFTER, error.detail::<u64>("retry_after_ms")?.div_ceil(1000).into())),
        };
        response.headers_mut().extend(advice());
        response
    }
}
