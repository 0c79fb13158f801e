//! Under which names the host may be reached, and from which pages.

use std::net::IpAddr;

use arbora_kernel::{Code, Error, net::is_loopback};
use http::{HeaderMap, header};
use url::Url;

#[derive(Clone, Debug, Default)]
pub struct Site {
    /// The base URL that clients use, with no trailing slash.
    pub url: String,
    /// Besides the host of `url` and the loopback names.
    pub hosts: Vec<String>,
    /// The listener is open to other machines, so they may name it by any of its addresses.
    pub any_address: bool,
    /// Besides the origin of `url`.
    pub origins: Vec<String>,
    /// The OIDC issuer whose tokens are accepted.
    pub issuer: Option<String>,
    pub request_bytes: usize,
}

fn without_port(authority: &str) -> &str {
    let host = authority.rsplit_once(':').filter(|(_, port)| port.bytes().all(|byte| byte.is_ascii_digit()));
    host.map_or(authority, |(host, _)| host).trim_start_matches('[').trim_end_matches(']')
}

impl Site {
    /// A page that rebinds its own name to this machine sends a matching Host and Origin, so each has its own list.
    pub(crate) fn check(&self, headers: &HeaderMap) -> Result<(), Error> {
        let text =
            |name| headers.get(name).map(|value: &http::HeaderValue| value.to_str().unwrap_or_default());
        let refuse = |header, setting| {
            Err(Error::new(
                Code::SurfaceNotAllowed,
                format!("this {header} is not allowed; the host's `http.{setting}` can add it"),
            ))
        };
        if !text(header::HOST).is_some_and(|host| self.allows_host(without_port(host))) {
            return refuse("Host", "allowed_hosts");
        }
        if !text(header::ORIGIN).is_none_or(|origin| self.allows_origin(origin)) {
            return refuse("Origin", "allowed_origins");
        }
        Ok(())
    }

    fn allows_host(&self, host: &str) -> bool {
        let same = |allowed: &str| without_port(allowed).eq_ignore_ascii_case(host);
        is_loopback(host)
            || (self.any_address && host.parse::<IpAddr>().is_ok())
            || self.hosts.iter().any(|allowed| same(allowed))
            || Url::parse(&self.url).is_ok_and(|url| url.host_str().is_some_and(same))
    }

    fn allows_origin(&self, origin: &str) -> bool {
        let (Ok(origin), Ok(own)) = (Url::parse(origin), Url::parse(&self.url)) else { return false };
        let local = |url: &Url| url.host_str().is_some_and(|host| is_loopback(without_port(host)));
        let parts = |url: &Url| {
            (url.scheme().to_owned(), url.host_str().map(str::to_owned), url.port_or_known_default())
        };
        parts(&origin) == parts(&own)
            || (local(&origin)
                && local(&own)
                && (origin.scheme(), origin.port()) == (own.scheme(), own.port()))
            || self
                .origins
                .iter()
                .any(|allowed| Url::parse(allowed).is_ok_and(|allowed| parts(&allowed) == parts(&origin)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_listed_hosts_and_origins_pass() {
        let (hosts, origins) = (vec!["arbora.internal".into()], vec!["https://app.example.com/".into()]);
        let site = Site { url: "http://127.0.0.1:8000".into(), hosts, origins, ..Site::default() };
        for (host, origin, allowed) in [
            ("127.0.0.1:8000", None, true),
            ("[::1]:8000", Some("http://localhost:8000"), true),
            ("Arbora.Internal", Some("https://app.example.com:443"), true),
            ("evil.example:8000", Some("http://evil.example:8000"), false),
            ("localhost.evil.example", None, false),
            ("192.0.2.1:8000", None, false),
            ("localhost:8000", Some("http://localhost:3000"), false),
            ("localhost:8000", Some("http://app.example.com"), false),
            ("localhost:8000", Some("null"), false),
        ] {
            let headers = [Some((header::HOST, host)), origin.map(|origin| (header::ORIGIN, origin))];
            let headers =
                headers.into_iter().flatten().map(|(name, value)| (name, value.parse().unwrap())).collect();
            assert_eq!(site.check(&headers).is_ok(), allowed, "{host} {origin:?}");
        }
    }
}
