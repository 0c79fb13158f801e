//! Accepts connections, with or without TLS.

use std::{convert::Infallible, path::Path, pin::pin, sync::Arc, time::Duration};

use hyper::{server::conn::http1, service::service_fn};
use hyper_util::rt::{TokioIo, TokioTimer};
use tokio::{
    io::{AsyncRead, AsyncWrite},
    net::TcpListener,
    time::{sleep, timeout},
};
use tokio_rustls::{
    TlsAcceptor,
    rustls::{
        ServerConfig,
        crypto::aws_lc_rs,
        pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject},
    },
};
use tokio_util::{sync::CancellationToken, task::TaskTracker};

use crate::{Api, routes::Routes};

/// How long a connection may take to send its next request's headers.
const IDLE: Duration = Duration::from_secs(120);
const HANDSHAKE: Duration = Duration::from_secs(10);

#[derive(Clone)]
pub struct Tls(TlsAcceptor);

impl Tls {
    /// Reads a certificate chain and its key, both in PEM.
    pub fn load(chain: &Path, key: &Path) -> Result<Self, String> {
        let unreadable =
            |path: &Path, what| format!("{}: this is not a readable PEM file with {what}", path.display());
        let certificates =
            CertificateDer::pem_file_iter(chain).and_then(Iterator::collect::<Result<Vec<_>, _>>);
        let certificates = certificates
            .ok()
            .filter(|all| !all.is_empty())
            .ok_or_else(|| unreadable(chain, "a certificate"))?;
        let private =
            PrivateKeyDer::from_pem_file(key).map_err(|_| unreadable(key, "an unencrypted private key"))?;
        let config = ServerConfig::builder_with_provider(aws_lc_rs::default_provider().into())
            .with_safe_default_protocol_versions()
            .and_then(|config| config.with_no_client_auth().with_single_cert(certificates, private));
        let config = config
            .map_err(|error| format!("{}: this key does not fit the certificate: {error}", key.display()))?;
        Ok(Self(Arc::new(config).into()))
    }
}

/// Serves until `stopping` is cancelled and the requests under way have been answered.
pub async fn serve(api: Arc<Api>, listener: TcpListener, tls: Option<Tls>, stopping: CancellationToken) {
    let (routes, connections) = (Arc::new(Routes::new(api)), TaskTracker::new());
    while let Some(accepted) = stopping.run_until_cancelled(listener.accept()).await {
        let stream = match accepted {
            Ok((stream, _)) => stream,
            Err(error) => {
                tracing::warn!("a connection could not be accepted: {error}");
                sleep(Duration::from_millis(200)).await;
                continue;
            }
        };
        stream.set_nodelay(true).ok();
        // A token of its own, so that connections do not contend for one lock each time they are polled.
        let (routes, stopping) = (routes.clone(), stopping.child_token());
        match tls.clone() {
            None => connections.spawn(converse(stream, routes, stopping)),
            Some(Tls(acceptor)) => connections.spawn(async move {
                if let Ok(Ok(stream)) = timeout(HANDSHAKE, acceptor.accept(stream)).await {
                    converse(stream, routes, stopping).await;
                }
            }),
        };
    }
    drop(listener);
    connections.close();
    connections.wait().await;
}

async fn converse(
    stream: impl AsyncRead + AsyncWrite + Unpin,
    routes: Arc<Routes>,
    stopping: CancellationToken,
) {
    let service = service_fn(|request| async { Ok::<_, Infallible>(routes.answer(request).await) });
    let mut connection = pin!(
        http1::Builder::new()
            .timer(TokioTimer::new())
            .header_read_timeout(IDLE)
            .serve_connection(TokioIo::new(stream), service)
    );
    if stopping.run_until_cancelled(connection.as_mut()).await.is_none() {
        connection.as_mut().graceful_shutdown();
        connection.await.ok();
    }
}
