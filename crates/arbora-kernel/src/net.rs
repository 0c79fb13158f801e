//! What every HTTP client and listener agrees on: which hosts are near, and when to ask again.

use std::{
    iter,
    net::{IpAddr, Ipv4Addr, Ipv6Addr},
    time::Duration,
};

use jiff::fmt::rfc2822::DateTimeParser;

use crate::Timestamp;

pub const USER_AGENT: &str = concat!("arbora/", env!("CARGO_PKG_VERSION"));

/// The address that `host` is, if it is no name. IPv6 may be in brackets.
pub fn literal(host: &str) -> Option<IpAddr> {
    host.strip_circumfix('[', ']').unwrap_or(host).parse().ok()
}

pub fn is_loopback(host: &str) -> bool {
    literal(host).map_or_else(|| host.eq_ignore_ascii_case("localhost"), |address| address.is_loopback())
}

/// Whether nobody on the network can read or change what goes to a URL with these parts.
pub fn is_protected(scheme: &str, host: Option<&str>) -> bool {
    scheme == "https" || (scheme == "http" && host.is_some_and(is_loopback))
}

/// The addresses that share their first bits with one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Range(IpAddr, u32);

impl Range {
    pub const fn v4([a, b, c]: [u8; 3], prefix: u32) -> Self {
        Self(IpAddr::V4(Ipv4Addr::new(a, b, c, 0)), prefix)
    }

    pub const fn v6([a, b]: [u16; 2], prefix: u32) -> Self {
        Self(IpAddr::V6(Ipv6Addr::new(a, b, 0, 0, 0, 0, 0, 0)), prefix)
    }

    /// An IPv4 address that is mapped into IPv6 counts as itself.
    pub fn contains(self, address: IpAddr) -> bool {
        match (self.0, address.to_canonical()) {
            (IpAddr::V4(own), IpAddr::V4(other)) => {
                (own.to_bits() ^ other.to_bits()).leading_zeros() >= self.1
            }
            (IpAddr::V6(own), IpAddr::V6(other)) => {
                (own.to_bits() ^ other.to_bits()).leading_zeros() >= self.1
            }
            _ => false,
        }
    }
}

/// One entry of a list of hosts.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Hosts {
    /// In lower case, with no final dot.
    Name(String),
    Range(Range),
}

impl Hosts {
    /// Reads a host name, an address or a CIDR range.
    pub fn parse(text: &str) -> Option<Self> {
        let (host, prefix) = text.split_once('/').map_or((text, None), |(host, bits)| (host, Some(bits)));
        if let Some(address) = literal(host) {
            let bits = if address.is_ipv4() { 32 } else { 128 };
            let rest = u32::checked_sub(bits, prefix.map_or(Some(bits), |prefix| prefix.parse().ok())?)?;
            let prefix = if address.to_canonical().is_ipv4() { 32_u32 } else { 128 }.checked_sub(rest)?;
            return Some(Self::Range(Range(address.to_canonical(), prefix)));
        }
        let name = text.strip_suffix('.').unwrap_or(text);
        let is_label = |label: &str| {
            !label.is_empty() && label.chars().all(|c| c.is_ascii_alphanumeric() || matches!(c, '-' | '_'))
        };
        // What ends in a number is a mistyped address.
        let is_name = name.split('.').all(is_label) && name.rsplit('.').next()?.parse::<u64>().is_err();
        is_name.then(|| Self::Name(name.to_ascii_lowercase()))
    }
}

/// Whether the same request may succeed later.
pub fn is_transient(status: u16) -> bool {
    matches!(status, 408 | 429 | 500..)
}

/// How long a response asks its client to wait. `header` gives the value of one of its headers.
pub fn retry_after<'a>(header: impl Fn(&str) -> Option<&'a str>, now: Timestamp) -> Option<Duration> {
    let number = |name, unit: f64| {
        let seconds = header(name)?.parse::<f64>().ok().filter(|it| *it >= 0.0)? / unit;
        Some(Duration::try_from_secs_f64(seconds).unwrap_or(Duration::MAX))
    };
    number("retry-after-ms", 1000.0).or_else(|| number("retry-after", 1.0)).or_else(|| {
        let date =
            DateTimeParser::new().relaxed_weekday(true).parse_timestamp(header("retry-after")?).ok()?;
        Some(date.duration_since(now).try_into().unwrap_or_default())
    })
}

/// The innermost cause, which is the one that names a refused connection or a bad certificate.
pub fn cause<'a>(error: &'a (dyn std::error::Error + 'static)) -> &'a (dyn std::error::Error + 'static) {
    iter::successors(Some(error), |error| error.source()).last().unwrap_or(error)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_tls_and_loopback_are_protected() {
        for (scheme, host, protected) in [
            ("https", "example.com", true),
            ("http", "LocalHost", true),
            ("http", "127.9.9.9", true),
            ("http", "[::1]", true),
            ("http", "localhost.example.com", false),
            ("http", "10.0.0.1", false),
            ("ftp", "localhost", false),
        ] {
            assert_eq!(is_protected(scheme, Some(host)), protected, "{scheme} {host}");
        }
    }

    #[test]
    fn a_range_holds_what_shares_its_prefix() {
        for (range, inside, outside) in [
            ("10.1.2.3", "::ffff:10.1.2.3", "10.1.2.2"),
            ("172.16.9.9/12", "172.31.255.255", "172.32.0.0"),
            ("0.0.0.0/0", "255.255.255.255", "::1"),
            ("[::1]", "::1", "::"),
            ("fd00::/8", "fdff::1", "fc00::1"),
            ("::ffff:10.0.0.0/104", "10.255.0.1", "11.0.0.0"),
        ] {
            let Some(Hosts::Range(parsed)) = Hosts::parse(range) else { panic!("{range}") };
            assert_eq!(
                [inside, outside].map(|it| parsed.contains(it.parse().unwrap())),
                [true, false],
                "{range}"
            );
        }
    }

    #[test]
    fn a_host_is_a_name_or_a_range() {
        assert_eq!(Hosts::parse("Hooks.Internal."), Some(Hosts::Name("hooks.internal".into())));
        for text in
            ["", "10.0.0.0/33", "10.0.0.0/", "10.0.0/8", "10.0.0.256", "a/8", "a:80", "*.a", "http://a"]
        {
            assert_eq!(Hosts::parse(text), None, "{text}");
        }
    }

    #[test]
    fn a_wait_is_milliseconds_seconds_or_a_date() {
        let now = "2015-10-21T07:28:00Z".parse().unwrap();
        for (millis, after, expected) in [
            (Some("250"), "9", Some(Duration::from_millis(250))),
            (Some("-1"), "1.5", Some(Duration::from_millis(1500))),
            (None, "1e99", Some(Duration::MAX)),
            (None, "Wed, 21 Oct 2015 07:28:30 GMT", Some(Duration::from_secs(30))),
            (None, "Wed, 21 Oct 2015 07:00:00 GMT", Some(Duration::ZERO)),
            (None, "soon", None),
        ] {
            let header = |name: &str| if name == "retry-after" { Some(after) } else { millis };
            assert_eq!(retry_after(header, now), expected, "{after}");
        }
    }
}
