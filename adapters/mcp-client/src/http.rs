//! A server on HTTP.

use std::{
    collections::BTreeMap,
    sync::{Arc, LazyLock},
    time::Duration,
};

use arbora_invoke::Failure;
use arbora_kernel::{Error, Json, net};
use bytes::Bytes;
use http::{HeaderMap, HeaderName, HeaderValue, Method, StatusCode, header};
use http_body_util::{BodyExt, LengthLimitError, Limited};
use mcp_wire::{Message, headers, meta};
use parking_lot::RwLock;
use reqwest::{Body, Client, Url, redirect};
use secrecy::{ExposeSecret, SecretString};

use crate::{
    calls::Calls,
    faults,
    pool::{self, Pool, Unanswered},
    sse::EventStream,
};

const ACCEPT_BOTH: HeaderValue = HeaderValue::from_static("application/json, text/event-stream");

const USER_AGENT: HeaderValue = HeaderValue::from_static(net::USER_AGENT);

/// Built on first use: loading the system's certificates takes longer than the rest of a start.
static GENERAL: LazyLock<Result<Client, String>> = LazyLock::new(general_client);

fn general_client() -> Result<Client, String> {
    // Only these redirects say that nothing ran, and only the same origin may have the headers.
    let same_origin = redirect::Policy::custom(|attempt| {
        let kept =
            matches!(attempt.status(), StatusCode::TEMPORARY_REDIRECT | StatusCode::PERMANENT_REDIRECT);
        let near = attempt.previous().len() < 4 && attempt.previous()[0].origin() == attempt.url().origin();
        if kept && near { attempt.follow() } else { attempt.stop() }
    });
    let builder = Client::builder().redirect(same_origin).retry(reqwest::retry::never());
    builder.pool_idle_timeout(pool::IDLE).build().map_err(|error| net::cause(&error).to_string())
}

/// What comes back on a message's own response.
pub enum Answers {
    /// Nothing: its answers come on a channel that all calls share.
    Elsewhere,
    One(Message),
    Stream(Box<EventStream>),
}

pub struct Endpoint {
    pub calls: Arc<Calls>,
    pool: Option<Pool>,
    url: Url,
    /// The configured headers, and those of the session.
    headers: RwLock<HeaderMap>,
    /// It takes messages for the older transport, whose answers all come on one stream.
    older: bool,
}

/// The status with which a server refused a message, if it did.
pub fn status_of(error: &Error) -> Option<u16> {
    error.detail("http_status")
}

impl Endpoint {
    pub fn new(
        calls: Arc<Calls>,
        url: &SecretString,
        configured: &BTreeMap<String, SecretString>,
    ) -> Result<Self, String> {
        let url = Url::parse(url.expose_secret()).map_err(|_| "its address is not a URL")?;
        let mut headers = HeaderMap::from_iter([
            (header::CONTENT_TYPE, headers::JSON),
            (header::ACCEPT, ACCEPT_BOTH),
            (header::USER_AGENT, USER_AGENT),
        ]);
        headers.extend(http_client::secret_headers(configured)?);
        Ok(Self { calls, pool: Pool::to(&url), url, headers: headers.into(), older: false })
    }

    /// Where the older transport's stream said to send messages.
    pub fn for_messages(&self, path: &str) -> Result<Self, String> {
        let url = self.url.join(path.trim()).ok().filter(|url| url.origin() == self.url.origin());
        let url = url.ok_or("its stream named an endpoint on another host")?;
        Ok(Self {
            calls: self.calls.clone(),
            pool: Pool::to(&url),
            url,
            headers: self.headers.read().clone().into(),
            older: true,
        })
    }

    pub fn is_streamable(&self) -> bool {
        !self.older
    }

    pub fn session(&self) -> Option<HeaderValue> {
        self.headers.read().get(headers::SESSION).cloned()
    }

    pub fn agree_on(&self, version: &str) {
        self.headers.write().insert(headers::VERSION, headers::encode(version));
    }

    pub async fn send(&self, message: &Message, mirrored: Option<&Json>) -> Result<Answers, Failure> {
        let build = || self.headers_for(message, mirrored);
        let opening = matches!(message, Message::Request { method, .. } if method == "initialize");
        let (response, body) = self.execute(Method::POST, build, message.encode().into()).await?.into_parts();
        if opening && let Some(session) = response.headers.get(headers::SESSION) {
            self.headers.write().insert(headers::SESSION, session.clone());
        }
        let (status, request) = (response.status, matches!(message, Message::Request { .. }));
        if status.is_success() && request && !self.older && is_events(&response.headers) {
            return Ok(Answers::Stream(Box::new(EventStream::new(body, self.calls.result_bytes))));
        }
        let body = self.read(body).await?;
        match Message::parse(&body) {
            _ if status.is_success() && (self.older || !request || status == StatusCode::ACCEPTED) => {
                Ok(Answers::Elsewhere)
            }
            Ok(answer @ Message::Response { .. })
                if status.is_success() || is_answer(status, message, &answer) =>
            {
                Ok(Answers::One(answer))
            }
            _ if status.is_success() => Err(Failure::Uncertain(faults::unreadable())),
            _ => Err(self.refusal(status)),
        }
    }

    fn headers_for(&self, message: &Message, mirrored: Option<&Json>) -> HeaderMap {
        let mut headers = self.headers.read().clone();
        if let Message::Request { method, params, .. } = message {
            if method == "initialize" {
                headers.remove(headers::SESSION);
                headers.remove(headers::VERSION);
            } else if let Some(version) = params.object("_meta").string(meta::VERSION) {
                headers.insert(headers::VERSION, headers::encode(&version));
                headers.insert(headers::METHOD, headers::encode(method));
                headers.extend(
                    headers::name_of(method, params).map(|name| (headers::NAME, headers::encode(&name))),
                );
                if let (Some(schema), Some(arguments)) = (mirrored, params.get("arguments")) {
                    headers::mirror(schema, arguments, &mut headers);
                }
            }
        }
        headers
    }

    /// Opens the stream of messages that belong to no request, or goes on with one that was cut.
    pub async fn events(&self, last_id: Option<&str>) -> Result<EventStream, Failure> {
        let mut headers = self.headers.read().clone();
        headers.remove(header::CONTENT_TYPE);
        headers.insert(header::ACCEPT, headers::EVENTS);
        headers.extend(
            last_id.and_then(|id| Some((HeaderName::from_static("last-event-id"), id.try_into().ok()?))),
        );
        let response = self.execute(Method::GET, || headers.clone(), Bytes::new()).await?;
        if !response.status().is_success() || !is_events(response.headers()) {
            return Err(self.refusal(response.status()));
        }
        Ok(EventStream::new(response.into_body(), self.calls.result_bytes))
    }

    pub async fn end_session(&self) {
        if self.session().is_some() {
            let headers = self.headers.read().clone();
            tokio::time::timeout(
                Duration::from_secs(1),
                self.execute(Method::DELETE, || headers.clone(), Bytes::new()),
            )
            .await
            .ok();
        }
    }

    async fn execute(
        &self,
        method: Method,
        headers: impl Fn() -> HeaderMap,
        body: Bytes,
    ) -> Result<http::Response<Body>, Failure> {
        let calling = method == Method::POST;
        if let Some(pool) = self.pool.as_ref().filter(|pool| pool.is_usable()) {
            match pool.send(method.clone(), headers(), body.clone()).await {
                Ok(Some(response)) => return Ok(response.map(Body::wrap)),
                Ok(None) => {}
                Err(Unanswered::Unreached(error)) => return Err(self.unanswered(&error, true, calling)),
                Err(Unanswered::Lost(error)) => return Err(self.unanswered(&error, false, calling)),
            }
        }
        let mut request = reqwest::Request::new(method, self.url.clone());
        (*request.headers_mut(), *request.body_mut()) = (headers(), calling.then(|| body.into()));
        let response = Box::pin(GENERAL.as_ref().map_err(|why| self.calls.lost(why))?.execute(request)).await;
        let response = response.map_err(reqwest::Error::without_url);
        response.map(Into::into).map_err(|error| self.unanswered(&error, error.is_connect(), calling))
    }

    fn unanswered(
        &self,
        error: &(dyn std::error::Error + 'static),
        unreached: bool,
        calling: bool,
    ) -> Failure {
        let why = net::cause(error).to_string();
        if !unreached {
            return Failure::Uncertain(self.calls.lost(&why));
        }
        if calling {
            self.calls.report_end(&why);
        }
        Failure::NotStarted(self.calls.lost(&why))
    }

    async fn read(&self, body: Body) -> Result<Bytes, Failure> {
        match Limited::new(body, self.calls.result_bytes).collect().await {
            Ok(body) => Ok(body.to_bytes()),
            Err(error) if error.is::<LengthLimitError>() => {
                Err(Failure::Failed(faults::too_large(self.calls.result_bytes)))
            }
            Err(_) => Err(Failure::Uncertain(self.calls.lost("its answer was cut off"))),
        }
    }

    fn refusal(&self, status: StatusCode) -> Failure {
        let hint = if matches!(status.as_u16(), 401 | 403) { "; check its `headers`" } else { "" };
        let error =
            self.calls.lost(&format!("it answered HTTP {status}{hint}")).with("http_status", status.as_u16());
        // A proxy in front of the server can give these after the call has run.
        if status.is_server_error() || status == StatusCode::REQUEST_TIMEOUT {
            Failure::Uncertain(error)
        } else {
            Failure::NotStarted(error)
        }
    }
}

/// Whether an error under a failing status is the server's answer to this request, and not its transport's.
fn is_answer(status: StatusCode, request: &Message, answer: &Message) -> bool {
    let (Message::Request { id, params, .. }, Message::Response { id: answered, .. }) = (request, answer)
    else {
        return false;
    };
    id == answered && (status != StatusCode::NOT_FOUND || params.object("_meta").get(meta::VERSION).is_some())
}

fn is_events(headers: &HeaderMap) -> bool {
    headers
        .get(header::CONTENT_TYPE)
        .is_some_and(|kind| kind.as_bytes().starts_with(headers::EVENTS.as_bytes()))
}
