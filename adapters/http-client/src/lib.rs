//! How adapters reach an address that the configuration names.

use std::{collections::BTreeMap, time::Duration};

use arbora_kernel::net;
use hyper_util::client::proxy::matcher::Matcher;
use reqwest::{
    Client, ClientBuilder, Url,
    header::{HeaderMap, HeaderName, HeaderValue},
    redirect,
};
use secrecy::{ExposeSecret, SecretString};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);

/// The way to an address. Addresses with the same route can share a client.
#[derive(Clone, Copy)]
pub enum Route {
    /// Its client does without the system's certificates, which are slow to load.
    Cleartext,
    Tls,
    Proxied,
}

impl Route {
    pub const COUNT: usize = 3;

    pub fn to(url: &Url) -> Self {
        let is_direct = url.host_str().is_some_and(net::is_loopback)
            || url.as_str().parse().is_ok_and(|uri| Matcher::from_env().intercept(&uri).is_none());
        match (is_direct, url.scheme()) {
            (true, "http") => Self::Cleartext,
            (true, _) => Self::Tls,
            (false, _) => Self::Proxied,
        }
    }

    /// Its client follows no redirect, and sends nothing twice.
    pub fn builder(self) -> ClientBuilder {
        let builder = Client::builder()
            .user_agent(net::USER_AGENT)
            .redirect(redirect::Policy::none())
            .retry(reqwest::retry::never())
            .tcp_nodelay(true)
            .connect_timeout(CONNECT_TIMEOUT);
        match self {
            Self::Cleartext => builder.no_proxy().tls_certs_only([]),
            Self::Tls => builder.no_proxy(),
            Self::Proxied => builder,
        }
    }
}

/// A server's configured headers, marked so that no debug output shows them.
pub fn secret_headers(configured: &BTreeMap<String, SecretString>) -> Result<HeaderMap, String> {
    let header = |(name, value): (&String, &SecretString)| {
        let unusable = || format!("its header {name} cannot be sent");
        let mut value = HeaderValue::from_str(value.expose_secret()).map_err(|_| unusable())?;
        value.set_sensitive(true);
        Ok((HeaderName::try_from(name).map_err(|_| unusable())?, value))
    };
    configured.iter().map(header).collect()
}
