//! The client's resolver, so the addresses that are checked are the ones that are connected to.

use std::{
    net::{IpAddr, SocketAddr},
    sync::Arc,
};

use arbora_kernel::{Error, net::Hosts};
use reqwest::dns::{Addrs, Name, Resolve, Resolving};

use crate::public::is_public;

/// Holds what is allowed though it is not public.
#[derive(Clone)]
pub struct Guard(pub Arc<[Hosts]>);

#[derive(Debug, thiserror::Error)]
#[error(
    "the webhook is at a loopback, private or reserved address; the host's `push.allow_private` can allow it"
)]
pub struct Refused;

impl From<Refused> for Error {
    fn from(refused: Refused) -> Self {
        Self::invalid(refused.to_string())
    }
}

impl Guard {
    pub fn allows(&self, address: IpAddr) -> bool {
        is_public(address)
            || self.0.iter().any(|hosts| matches!(hosts, Hosts::Range(range) if range.contains(address)))
    }

    pub async fn lookup(
        &self,
        name: &str,
    ) -> Result<Vec<SocketAddr>, Box<dyn std::error::Error + Send + Sync>> {
        Ok(self.allowed(name, tokio::net::lookup_host((name, 0)).await?.collect())?)
    }

    fn allowed(&self, name: &str, mut addresses: Vec<SocketAddr>) -> Result<Vec<SocketAddr>, Refused> {
        let name = name.strip_suffix('.').unwrap_or(name);
        if !self.0.iter().any(|hosts| matches!(hosts, Hosts::Name(allowed) if allowed == name)) {
            addresses.retain(|address| self.allows(address.ip()));
        }
        if addresses.is_empty() { Err(Refused) } else { Ok(addresses) }
    }
}

impl Resolve for Guard {
    fn resolve(&self, name: Name) -> Resolving {
        let guard = self.clone();
        Box::pin(async move { Ok(Box::new(guard.lookup(name.as_str()).await?.into_iter()) as Addrs) })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_keeps_only_its_allowed_addresses() {
        let guard = Guard(["Hooks.Internal", "10.1.0.0/16"].map(|it| Hosts::parse(it).unwrap()).into());
        let addresses = |list: &str| -> Vec<_> {
            list.split(' ').map(|address| SocketAddr::new(address.parse().unwrap(), 0)).collect()
        };
        for (name, resolved, kept) in [
            ("a.test", "127.0.0.1 8.8.8.8 ::1", Some("8.8.8.8")),
            ("a.test", "10.2.0.1 10.1.0.1", Some("10.1.0.1")),
            ("hooks.internal.", "192.168.0.1 fd00::1", Some("192.168.0.1 fd00::1")),
            ("a.hooks.internal", "192.168.0.1", None),
        ] {
            assert_eq!(
                guard.allowed(name, addresses(resolved)).ok(),
                kept.map(addresses),
                "{name} {resolved}"
            );
        }
    }
}
