//! Delivers A2A push notifications. A caller chooses the address, so only public ones are reached, besides those
//! that the host's owner allows.

mod guard;
mod public;
mod target;

use std::{
    sync::{Arc, OnceLock},
    time::Duration,
};

use a2a_core::{Dialect, PushConfig, Webhooks};
use arbora_kernel::{
    Code, Error, Json, Timestamp,
    net::{self, Hosts},
};
use async_trait::async_trait;
use reqwest::{Client, Response, redirect};
use tokio::time::timeout;

use crate::{
    guard::{Guard, Refused},
    target::Target,
};

const TIMEOUT: Duration = Duration::from_secs(15);
/// A caller waits for this lookup, and one that fails is made again for each connection.
const CHECK_TIMEOUT: Duration = Duration::from_secs(2);
/// A body is read only to free its connection, so only while that is cheap.
const DRAIN_BYTES: usize = 64 << 10;
const DRAIN_TIMEOUT: Duration = Duration::from_millis(250);

pub struct HttpWebhooks {
    guard: Guard,
    /// For http and for https, each built on first use: only the second loads the system's certificates.
    clients: [OnceLock<Result<Client, Error>>; 2],
}

impl HttpWebhooks {
    pub fn new(allow_private: Vec<Hosts>) -> Self {
        Self { guard: Guard(Arc::from(allow_private)), clients: Default::default() }
    }

    fn client(&self, tls: bool) -> Result<&Client, Error> {
        let client = self.clients[usize::from(tls)].get_or_init(|| {
            // A proxy or a redirect would reach an address that the guard never saw.
            let builder = Client::builder()
                .dns_resolver(self.guard.clone())
                .no_proxy()
                .redirect(redirect::Policy::none())
                .retry(reqwest::retry::never())
                .user_agent(net::USER_AGENT)
                .pool_max_idle_per_host(8)
                .timeout(TIMEOUT);
            let builder = if tls { builder } else { builder.tls_certs_only([]) };
            builder.build().map_err(|error| {
                Error::unavailable(format!("the client for webhooks cannot be built: {}", net::cause(&error)))
            })
        });
        client.as_ref().map_err(Error::clone)
    }
}

#[async_trait]
impl Webhooks for HttpWebhooks {
    async fn check(&self, config: &PushConfig) -> Result<(), Error> {
        let target = Target::of(config, &self.guard)?;
        let Some(name) = target.url.domain() else { return Ok(()) };
        match timeout(CHECK_TIMEOUT, self.guard.lookup(name)).await {
            Ok(Err(error)) if error.is::<Refused>() => Err(Refused.into()),
            _ => Ok(()),
        }
    }

    async fn post(&self, config: &PushConfig, _: Dialect, body: Json) -> Result<(), Error> {
        let Target { url, headers } = Target::of(config, &self.guard)?;
        let request =
            self.client(url.scheme() == "https")?.post(url).headers(headers).body(body.bytes().clone());
        let response = request.send().await.map_err(|error| unreached(&error))?;
        let outcome = outcome(&response);
        timeout(DRAIN_TIMEOUT, drain(response)).await.ok();
        outcome
    }
}

/// The words of a TLS or DNS error may name the host, so only its kind is told.
fn unreached(error: &reqwest::Error) -> Error {
    let cause = net::cause(error);
    if cause.is::<Refused>() {
        return Refused.into();
    }
    Error::unavailable(match cause.downcast_ref::<std::io::Error>() {
        _ if error.is_timeout() => format!("the webhook did not answer within {} seconds", TIMEOUT.as_secs()),
        Some(cause) if cause.raw_os_error().is_some() => {
            format!("the webhook cannot be reached: {}", cause.kind())
        }
        _ if error.is_connect() => {
            "the webhook cannot be reached: its name does not resolve, or TLS failed".into()
        }
        _ => "the webhook gave no HTTP response".into(),
    })
}

fn outcome(response: &Response) -> Result<(), Error> {
    let status = response.status();
    if status.is_success() {
        return Ok(());
    }
    let advice = if status.is_redirection() { ", a redirect, which is not followed" } else { "" };
    let error =
        Error::new(Code::Unavailable, format!("the webhook answered HTTP {}{advice}", status.as_u16()));
    let error =
        Error { retryable: net::is_transient(status.as_u16()), ..error }.with("status", status.as_u16());
    let wait = net::retry_after(|name| response.headers().get(name)?.to_str().ok(), Timestamp::now());
    Err(match wait.filter(|_| error.retryable) {
        Some(wait) => error.with("retry_after_ms", u32::try_from(wait.as_millis()).unwrap_or(u32::MAX)),
        None => error,
    })
}

async fn drain(mut response: Response) {
    let mut read = 0;
    while read <= DRAIN_BYTES
        && let Ok(Some(chunk)) = response.chunk().await
    {
        read += chunk.len();
    }
}
