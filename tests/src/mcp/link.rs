//! How the client's messages travel: stdio or streamable HTTP.

use std::process::Stdio;
use std::sync::{Arc, OnceLock};

use futures_util::StreamExt;
use reqwest::{Body, Client, Method, RequestBuilder, Response};
use serde_json::Value;
use sse_stream::SseStream;
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::process::{Child, Command};
use tokio::sync::{Mutex, broadcast};
use tokio_util::task::AbortOnDropHandle;

use super::Era;
use crate::caller::http;
use crate::json::encode;
use crate::wait::in_time;

/// The messages that may concern one request: its response body on HTTP, and all messages on stdio.
pub struct Inbox {
    messages: broadcast::Receiver<String>,
    /// Dropping it closes the HTTP response.
    _reader: Option<AbortOnDropHandle<()>>,
}

impl Inbox {
    fn fed_by<F>(read: impl FnOnce(broadcast::Sender<String>) -> F) -> Self
    where
        F: Future<Output = ()> + Send + 'static,
    {
        let (sender, messages) = broadcast::channel(1024);
        Self { messages, _reader: Some(AbortOnDropHandle::new(tokio::spawn(read(sender)))) }
    }

    fn share(&self) -> Self {
        Self { messages: self.messages.resubscribe(), _reader: None }
    }

    pub async fn next(&mut self) -> String {
        self.messages.recv().await.expect("the stream goes on")
    }
}

pub enum Link {
    Stdio { process: Box<Mutex<Child>>, output: Inbox },
    Http(Endpoint),
}

impl Link {
    pub fn stdio(command: &mut Command) -> Self {
        let mut process = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let mut lines = BufReader::new(process.stdout.take().unwrap()).lines();
        let output = Inbox::fed_by(async move |sender| {
            while let Ok(Some(line)) = lines.next_line().await {
                let _ = sender.send(line);
            }
        });
        Self::Stdio { process: Box::new(Mutex::new(process)), output }
    }

    pub fn http(era: Era, url: &str, token: &str) -> Self {
        Self::Http(Endpoint {
            era,
            client: http(),
            url: url.into(),
            token: token.into(),
            session: Arc::default(),
        })
    }

    /// Sends a notification or a response.
    pub async fn tell(&self, message: Value) {
        match self {
            Self::Stdio { process, .. } => {
                let line = frame(message) + "\n";
                process.lock().await.stdin.as_mut().unwrap().write_all(line.as_bytes()).await.unwrap();
            }
            Self::Http(endpoint) => {
                let response = in_time("a POST", endpoint.post(message).send()).await.unwrap();
                assert_eq!(response.status(), 202);
            }
        }
    }

    /// Sends a request.
    pub async fn ask(&self, request: Value) -> Inbox {
        match self {
            Self::Stdio { output, .. } => {
                let inbox = output.share();
                self.tell(request).await;
                inbox
            }
            Self::Http(endpoint) => {
                let (request, session) = (endpoint.post(request), endpoint.session.clone());
                Inbox::fed_by(async move |sender| {
                    let response = request.send().await.expect("the server answers");
                    if let Some(id) = response.headers().get("mcp-session-id") {
                        session.get_or_init(|| id.to_str().unwrap().into());
                    }
                    read(response, sender).await;
                })
            }
        }
    }

    /// The legacy stream of messages that belong to no request.
    pub async fn listen(&self) -> Inbox {
        match self {
            Self::Stdio { output, .. } => output.share(),
            Self::Http(endpoint) => {
                let response = in_time("the GET stream", endpoint.request(Method::GET).send()).await.unwrap();
                assert_eq!(response.status(), 200);
                Inbox::fed_by(|sender| read(response, sender))
            }
        }
    }
}

pub struct Endpoint {
    era: Era,
    client: Client,
    url: String,
    token: String,
    session: Arc<OnceLock<String>>,
}

impl Endpoint {
    fn request(&self, method: Method) -> RequestBuilder {
        let request = self.client.request(method, &self.url).bearer_auth(&self.token);
        let request = request.header("accept", "application/json, text/event-stream");
        let request = request.header("mcp-protocol-version", self.era.revision());
        self.session.get().into_iter().fold(request, |request, id| request.header("mcp-session-id", id))
    }

    fn post(&self, message: Value) -> RequestBuilder {
        let mut request = self.request(Method::POST).header("content-type", "application/json");
        if self.era == Era::Modern {
            request = request.header("mcp-method", message["method"].as_str().unwrap());
            if let Some(name) = message["params"]["name"].as_str().or(message["params"]["uri"].as_str()) {
                request = request.header("mcp-name", name);
            }
        }
        request.body(frame(message))
    }
}

fn frame(mut message: Value) -> String {
    message["jsonrpc"] = "2.0".into();
    encode(&message)
}

async fn read(response: Response, sender: broadcast::Sender<String>) {
    let kind = response.headers().get("content-type");
    if !kind.is_some_and(|kind| kind.as_bytes().starts_with(b"text/event-stream")) {
        let _ = sender.send(response.text().await.expect("a whole body"));
        return;
    }
    let mut events = SseStream::new(Body::from(response));
    while let Some(Ok(event)) = events.next().await {
        if let Some(data) = event.data.filter(|data| !data.is_empty()) {
            let _ = sender.send(data);
        }
    }
}
