//! Tests on web addresses.

use url::{Host, Url};

pub fn web(text: &str) -> Option<Url> {
    Url::parse(text).ok().filter(|url| matches!(url.scheme(), "http" | "https"))
}

pub fn is_loopback(url: &Url) -> bool {
    url.host().is_some_and(|host| match host {
        Host::Domain(name) => name == "localhost",
        Host::Ipv4(address) => address.is_loopback(),
        Host::Ipv6(address) => address.is_loopback(),
    })
}

/// Nobody on the network can change what this address answers.
pub fn is_protected(text: &str) -> bool {
    web(text).is_some_and(|url| url.scheme() == "https" || is_loopback(&url))
}
