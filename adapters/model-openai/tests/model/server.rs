//! A loopback server that plays its replies in order.

use std::{
    collections::VecDeque,
    io,
    net::SocketAddr,
    sync::{Arc, Mutex},
    time::Duration,
};

use agent_run::{Completion, Input, Model, Prompt, Turn};
use arbora_kernel::Error;
use axum::{
    body::Body,
    http::{HeaderMap, Response, Uri},
    serve::ListenerExt,
};
use bytes::Bytes;
use futures_util::{Stream, StreamExt, stream};
use model_openai::{OpenAiModel, Settings};
use tokio::net::TcpListener;

pub const KEY: &str = "sk-hush-1234";
pub const STOP: &str = r#"{"choices":[{"delta":{},"finish_reason":"stop"}]}"#;

pub type Reply = Response<Body>;

#[derive(Default)]
pub struct Seen {
    pub connections: usize,
    pub requests: Vec<(Uri, HeaderMap, String)>,
}

pub struct Server {
    pub address: SocketAddr,
    pub seen: Arc<Mutex<Seen>>,
}

impl Server {
    pub async fn start(replies: impl IntoIterator<Item = Reply>) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let server = Self { address: listener.local_addr().unwrap(), seen: Arc::default() };
        let replies = Arc::new(Mutex::new(VecDeque::from_iter(replies)));
        let (accepted, asked) = (server.seen.clone(), server.seen.clone());
        let listener = listener.tap_io(move |_| accepted.lock().unwrap().connections += 1);
        let app = axum::Router::new().fallback(async move |uri: Uri, headers: HeaderMap, body: String| {
            asked.lock().unwrap().requests.push((uri, headers, body));
            replies.lock().unwrap().pop_front().expect("a reply is left")
        });
        tokio::spawn(axum::serve(listener, app).into_future());
        server
    }

    pub fn settings(&self, path: &str) -> Settings {
        Settings {
            url: format!("http://{}{path}", self.address).into(),
            model: "m".into(),
            api_key: Some(KEY.into()),
            max_output_tokens: Some(7),
            timeout: Duration::from_secs(60),
        }
    }

    pub fn model(&self) -> OpenAiModel {
        OpenAiModel::new(self.settings("/v1"))
    }

    pub fn bodies(&self) -> Vec<String> {
        self.seen.lock().unwrap().requests.iter().map(|(.., body)| body.clone()).collect()
    }
}

/// The outcome, and the pieces of text that were given out.
pub async fn ask(model: &OpenAiModel) -> (Result<Completion, Error>, Vec<String>) {
    let prompt = Prompt { turns: &[Turn::User(vec![Input::Text("hi".into())])], functions: &[] };
    let mut pieces = Vec::new();
    (model.complete(prompt, &mut |piece| pieces.push(piece.to_owned())).await, pieces)
}

pub fn text(text: &str) -> String {
    format!(r#"{{"choices":[{{"delta":{{"content":"{text}"}},"finish_reason":null}}],"usage":null}}"#)
}

pub fn framed(events: &[&str]) -> String {
    events.iter().map(|data| format!("data: {data}\n\n")).collect()
}

pub fn events(events: &[&str]) -> Reply {
    streamed(&framed(events), stream::empty())
}

pub fn hello() -> Reply {
    events(&[&text("hello"), STOP, "[DONE]"])
}

/// Sends `body` in pieces that split lines and characters, and then whatever `end` does.
pub fn streamed(body: &str, end: impl Stream<Item = io::Result<Bytes>> + Send + 'static) -> Reply {
    let pieces = Vec::from_iter(body.as_bytes().chunks(3 + body.len() / 1000).map(Bytes::copy_from_slice));
    let body = stream::iter(pieces).map(Ok).chain(end).then(async |piece| {
        tokio::task::yield_now().await;
        piece
    });
    Response::builder().header("content-type", "text/event-stream").body(Body::from_stream(body)).unwrap()
}

pub fn plain(status: u16, headers: &[(&str, &str)], body: &str) -> Reply {
    let reply = headers.iter().fold(Response::builder(), |reply, (name, value)| reply.header(*name, *value));
    reply.status(status).body(body.to_owned().into()).unwrap()
}
