//! An HTTP server on loopback, inside the test.

use std::sync::Arc;

use axum::Router;
use axum::body::to_bytes;
use axum::extract::Request;
use axum::http::HeaderMap;
use axum::response::Response;
use parking_lot::Mutex;
use serde_json::Value;
use tokio::net::TcpListener;
use tokio_util::task::AbortOnDropHandle;

use crate::wait::eventually;

/// A request that a server of the test received.
#[derive(Clone, Debug)]
pub struct Received {
    /// How many came before it.
    pub index: usize,
    pub path: String,
    pub headers: HeaderMap,
    /// Null unless it is JSON.
    pub body: Value,
    /// The body as it was sent.
    pub text: String,
}

impl Received {
    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name).map(|value| value.to_str().unwrap())
    }
}

/// Records each request and answers it, until it is dropped.
pub struct Server {
    pub port: u16,
    received: Arc<Mutex<Vec<Received>>>,
    _listener: AbortOnDropHandle<std::io::Result<()>>,
}

impl Server {
    pub async fn start(answer: impl Fn(&Received) -> Response + Send + Sync + 'static) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let port = listener.local_addr().unwrap().port();
        let (received, answer) = (Arc::<Mutex<Vec<Received>>>::default(), Arc::new(answer));
        let log = received.clone();
        let routes = Router::new().fallback(async move |request: Request| {
            let (head, body) = request.into_parts();
            // A killed host leaves half a request.
            let bytes = to_bytes(body, usize::MAX).await.ok().ok_or(())?;
            let text = String::from_utf8_lossy(&bytes).into_owned();
            let (path, body) = (head.uri.to_string(), text.parse().unwrap_or_default());
            let mut log = log.lock();
            let request = Received { index: log.len(), path, headers: head.headers, body, text };
            let response = answer(&request);
            log.push(request);
            Ok::<_, ()>(response)
        });
        let listener = tokio::spawn(axum::serve(listener, routes).into_future());
        Self { port, received, _listener: AbortOnDropHandle::new(listener) }
    }

    pub fn url(&self, path: &str) -> String {
        format!("http://127.0.0.1:{}{path}", self.port)
    }

    /// Every request so far, in order.
    pub fn requests(&self) -> Vec<Received> {
        self.received.lock().clone()
    }

    /// Waits until there are `count` requests, and gives the last of them.
    pub async fn wait_for(&self, count: usize) -> Received {
        eventually(&format!("request {count}"), async || self.received.lock().get(count - 1).cloned()).await
    }
}
