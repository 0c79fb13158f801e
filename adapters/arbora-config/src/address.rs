//! Tests on web addresses.

use arbora_kernel::net;
use url::Url;

pub fn web(text: &str) -> Option<Url> {
    Url::parse(text).ok().filter(|url| matches!(url.scheme(), "http" | "https"))
}

/// Nobody on the network can change what this address answers.
pub fn is_protected(text: &str) -> bool {
    web(text).is_some_and(|url| net::is_protected(url.scheme(), url.host_str()))
}
