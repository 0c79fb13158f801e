//! Kept-alive connections to one cleartext server that needs no proxy. It is how servers beside the gateway are
//! reached, where the general client's layers would cost as much as governing the call.

use std::{
    collections::VecDeque,
    io,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    time::Duration,
};

use arbora_kernel::net;
use bytes::Bytes;
use http::{HeaderMap, HeaderValue, Method, Request, Response, StatusCode, Uri, header};
use http_body_util::Full;
use hyper::{
    body::Incoming,
    client::conn::http1::{self, SendRequest},
};
use hyper_util::{client::proxy::matcher::Matcher, rt::TokioIo};
use parking_lot::Mutex;
use reqwest::Url;
use tokio::{net::TcpStream, time::Instant};
use tokio_util::task::AbortOnDropHandle;
use url::Position;

/// Common servers close a connection after five idle seconds. One that closes under a write leaves it uncertain.
pub const IDLE: Duration = Duration::from_secs(4);

type Connections = Mutex<VecDeque<(SendRequest<Full<Bytes>>, Instant)>>;

pub struct Pool {
    address: String,
    host: HeaderValue,
    path: Uri,
    /// With the time of each one's last response, latest last. One may still be receiving that response's body.
    connections: Arc<Connections>,
    /// The server redirects, which only the general client follows.
    redirected: AtomicBool,
    _closer: AbortOnDropHandle<()>,
}

pub enum Unanswered {
    /// Nothing was sent.
    Unreached(io::Error),
    Lost(hyper::Error),
}

impl Pool {
    /// Gives none for an address that needs TLS, a proxy or credentials.
    pub fn to(url: &Url) -> Option<Self> {
        let (name, uri) = (url.host_str()?, url.as_str().parse().ok()?);
        if url.scheme() != "http"
            || url.authority().contains('@')
            || !(net::is_loopback(name) || Matcher::from_env().intercept(&uri).is_none())
        {
            return None;
        }
        let connections = Arc::<Connections>::default();
        let kept = connections.clone();
        let closer = tokio::spawn(async move {
            loop {
                tokio::time::sleep(IDLE).await;
                kept.lock().retain(|(_, used)| used.elapsed() < IDLE);
            }
        });
        Some(Self {
            address: format!("{name}:{}", url.port_or_known_default()?),
            host: url.authority().try_into().ok()?,
            path: url[Position::BeforePath..Position::AfterQuery].parse().ok()?,
            connections,
            redirected: false.into(),
            _closer: AbortOnDropHandle::new(closer),
        })
    }

    pub fn is_usable(&self) -> bool {
        !self.redirected.load(Relaxed)
    }

    /// Gives none if the server redirected the request, and so did not run it.
    pub async fn send(
        &self,
        method: Method,
        mut headers: HeaderMap,
        body: Bytes,
    ) -> Result<Option<Response<Incoming>>, Unanswered> {
        headers.entry(header::HOST).or_insert_with(|| self.host.clone());
        let mut request = Request::new(Full::new(body));
        (*request.method_mut(), *request.uri_mut(), *request.headers_mut()) =
            (method, self.path.clone(), headers);
        loop {
            let (mut connection, reused) = match self.free() {
                Some(connection) => (connection, true),
                None => (Box::pin(self.connect()).await.map_err(Unanswered::Unreached)?, false),
            };
            match connection.try_send_request(request).await {
                Ok(response)
                    if matches!(
                        response.status(),
                        StatusCode::TEMPORARY_REDIRECT | StatusCode::PERMANENT_REDIRECT
                    ) =>
                {
                    self.redirected.store(true, Relaxed);
                    return Ok(None);
                }
                Ok(response) => {
                    self.connections.lock().push_back((connection, Instant::now()));
                    return Ok(Some(response));
                }
                // A request comes back only if not a byte of it was written.
                Err(mut error) => match error.take_message() {
                    Some(unsent) if reused => request = unsent,
                    Some(_) => return Err(Unanswered::Unreached(io::Error::other(error.into_error()))),
                    None => return Err(Unanswered::Lost(error.into_error())),
                },
            }
        }
    }

    fn free(&self) -> Option<SendRequest<Full<Bytes>>> {
        let mut connections = self.connections.lock();
        let at = connections.iter().rposition(|(connection, _)| connection.is_ready())?;
        connections.remove(at).filter(|(_, used)| used.elapsed() < IDLE).map(|(connection, _)| connection)
    }

    async fn connect(&self) -> io::Result<SendRequest<Full<Bytes>>> {
        self.connections.lock().retain(|(connection, _)| !connection.is_closed());
        let stream = TcpStream::connect(&self.address).await?;
        stream.set_nodelay(true)?;
        let (connection, driver) = http1::handshake(TokioIo::new(stream)).await.map_err(io::Error::other)?;
        tokio::spawn(driver);
        Ok(connection)
    }
}
