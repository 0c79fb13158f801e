//! Streamable HTTP. The caller has been authenticated, and the body read.

use std::{convert::Infallible, sync::Arc, time::Duration};

use arbora_kernel::{Caller, Json, Object};
use axum::{body::Body, response::Response};
use bytes::Bytes;
use futures_util::{Stream, StreamExt, future::BoxFuture, stream};
use http::{HeaderMap, HeaderValue, Method, StatusCode, header};
use mcp_wire::{ErrorCode, LATEST_LEGACY, MODERN, Message, RpcError, headers, meta};
use tokio_util::sync::CancellationToken;

use crate::{
    McpServer,
    client::Client,
    errors::{is_supported, unsupported_version},
    exchange::check_modern,
    notices::Notices,
};

const KEEP_ALIVE: Duration = Duration::from_secs(15);

/// Says whether the credential of a request still holds, so that a stream ends with its token.
pub trait Standing: Send + Sync + 'static {
    fn holds(&self, headers: &HeaderMap) -> BoxFuture<'static, bool>;
}

pub struct HttpRequest<'a> {
    pub method: Method,
    pub headers: HeaderMap,
    pub body: Bytes,
    pub caller: Arc<Caller>,
    /// The one server of `/mcp/servers/{name}`.
    pub server: Option<Arc<str>>,
    pub standing: &'a Arc<dyn Standing>,
}

type Refusal = (StatusCode, RpcError);

impl McpServer {
    pub async fn serve_http(self: &Arc<Self>, request: HttpRequest<'_>) -> Response {
        let mut id = Json::NULL;
        let answered = match request.method {
            Method::POST => self.post(request, &mut id).await,
            _ => self.manage_session(request),
        };
        answered.unwrap_or_else(|(status, error)| json(status, &Message::error(id, error)))
    }

    /// None if the request names no session.
    fn session(&self, request: &HttpRequest<'_>) -> Result<Option<Arc<Client>>, Refusal> {
        let Some(id) = request.headers.get(headers::SESSION) else { return Ok(None) };
        let client = id.to_str().ok().and_then(|id| self.sessions.get(request.caller.subject(), id));
        let unknown =
            || (StatusCode::NOT_FOUND, RpcError::new(ErrorCode::INVALID_REQUEST, "Session not found"));
        client.filter(|client| client.server == request.server).map(Some).ok_or_else(unknown)
    }

    async fn post(
        self: &Arc<Self>,
        request: HttpRequest<'_>,
        request_id: &mut Json,
    ) -> Result<Response, Refusal> {
        let (id, method, mut params) = match Message::parse(&request.body).map_err(bad_request)? {
            Message::Request { id, method, params } => (id, method, params),
            other => {
                match (other, self.session(&request)?) {
                    (Message::Notification { method, params }, Some(client)) => {
                        client.notified(&method, &params)
                    }
                    (Message::Response { id, outcome }, Some(client)) => client.answered(&id, outcome),
                    _ => {}
                }
                return Ok(empty(StatusCode::ACCEPTED));
            }
        };
        *request_id = id.clone();
        let meta = params.take("_meta").map(|meta| Object::split(&meta)).unwrap_or_default();
        let modern = check_era(&request.headers, &method, &params, &meta).map_err(bad_request)?;
        let (opening, endless) = (!modern && method == "initialize", method == "subscriptions/listen");
        let session = if modern || opening { None } else { self.session(&request)? };
        let client = session.unwrap_or_else(|| {
            let client = Client::new(request.server.clone());
            // With no session, only the header names the revision.
            if !modern && request.headers.get(headers::VERSION).is_some_and(|named| named == LATEST_LEGACY) {
                client.state.lock().tasks = true;
            }
            client
        });

        let mut exchange = self.exchange(client.clone(), request.caller.clone(), id, method, params, meta);
        let first = exchange.next().await;
        let Some(response @ Message::Response { outcome, .. }) = &first else {
            let rest =
                stream::unfold(exchange, async |mut exchange| Some((exchange.next().await?, exchange)));
            return Ok(events(stream::iter(first).chain(rest), endless.then_some(request)));
        };
        let status = match outcome.as_ref().map_err(|error| ErrorCode(error.code)) {
            Err(ErrorCode::METHOD_NOT_FOUND) if modern => StatusCode::NOT_FOUND,
            Err(ErrorCode(-32022..=-32020)) if modern => StatusCode::BAD_REQUEST,
            _ => StatusCode::OK,
        };
        let mut answer = json(status, response);
        if opening && outcome.is_ok() {
            let id = self.entropy.hex(16);
            answer.headers_mut().insert(headers::SESSION, headers::encode(&id));
            self.sessions.insert(request.caller.subject(), id, client);
        }
        Ok(answer)
    }

    /// GET opens a session's stream of notices, and DELETE ends the session.
    fn manage_session(self: &Arc<Self>, request: HttpRequest<'_>) -> Result<Response, Refusal> {
        match (&request.method, self.session(&request)?) {
            (&Method::GET, Some(client)) => {
                // Each message goes to one stream, so a new one replaces the last.
                let replaced = CancellationToken::new();
                client.state.lock().listening.replace(replaced.clone()).inspect(CancellationToken::cancel);
                let notices = Notices::new(self, &client, &request.caller);
                let notices = stream::unfold(notices, async |mut notices| {
                    Some((notices.next_legacy().await?, notices))
                });
                Ok(events(notices.take_until(replaced.cancelled_owned()), Some(request)))
            }
            (&Method::DELETE, Some(_)) => {
                self.sessions.remove(
                    request.caller.subject(),
                    request.headers[headers::SESSION].to_str().unwrap_or_default(),
                );
                Ok(empty(StatusCode::OK))
            }
            _ => {
                let mut response = empty(StatusCode::METHOD_NOT_ALLOWED);
                response.headers_mut().insert(header::ALLOW, HeaderValue::from_static("POST"));
                Ok(response)
            }
        }
    }
}

fn bad_request(error: RpcError) -> Refusal {
    (StatusCode::BAD_REQUEST, error)
}

/// Returns whether the request is modern, whose headers must repeat its body.
fn check_era(sent: &HeaderMap, method: &str, params: &Object, meta: &Object) -> Result<bool, RpcError> {
    let header = |name| sent.get(name).and_then(headers::decode);
    let (version, claimed) = (header(headers::VERSION), meta.string(meta::VERSION));
    if claimed.is_none() && version.as_deref() != Some(MODERN) && method != "server/discover" {
        let unknown = |version: &&str| method != "initialize" && !is_supported(version);
        return version
            .as_deref()
            .filter(unknown)
            .map_or(Ok(false), |version| Err(unsupported_version(version)));
    }
    let mismatch = |name| {
        Err(RpcError::new(
            ErrorCode::HEADER_MISMATCH,
            format!("the {name} header is missing, or differs from the body"),
        ))
    };
    if claimed.is_some() && version != claimed {
        return mismatch("MCP-Protocol-Version");
    }
    check_modern(meta)?;
    if header(headers::METHOD).as_deref() != Some(method) {
        return mismatch("Mcp-Method");
    }
    match headers::name_of(method, params) {
        name @ Some(_) if name != header(headers::NAME) => mismatch("Mcp-Name"),
        _ => Ok(true),
    }
}

fn empty(status: StatusCode) -> Response {
    let mut response = Response::default();
    *response.status_mut() = status;
    response
}

fn json(status: StatusCode, message: &Message) -> Response {
    let mut response = empty(status).map(|_| Body::from(message.encode()));
    response.headers_mut().insert(header::CONTENT_TYPE, headers::JSON);
    response
}

/// With `recheck`, the stream ends once that request's credential no longer holds.
fn events(
    messages: impl Stream<Item = Message> + Send + 'static,
    recheck: Option<HttpRequest<'_>>,
) -> Response {
    let recheck = recheck.map(|request| (request.standing.clone(), request.headers));
    let comment = || Bytes::from_static(b":\n\n");
    let frames = stream::unfold((messages.boxed(), recheck), move |(mut messages, recheck)| async move {
        let frame = match tokio::time::timeout(KEEP_ALIVE, messages.next()).await {
            Ok(message) => [b"event: message\ndata: ", &message?.line()[..], b"\n"].concat().into(),
            Err(_) => comment(),
        };
        if let Some((standing, headers)) = &recheck {
            standing.holds(headers).await.then_some(())?;
        }
        Some((frame, (messages, recheck)))
    });
    let mut response =
        Response::new(Body::from_stream(stream::iter([comment()]).chain(frames).map(Ok::<_, Infallible>)));
    response.headers_mut().insert(header::CONTENT_TYPE, headers::EVENTS);
    response.headers_mut().insert(header::CACHE_CONTROL, HeaderValue::from_static("no-cache"));
    response.headers_mut().insert("x-accel-buffering", HeaderValue::from_static("no"));
    response
}
