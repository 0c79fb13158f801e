//! The configuration with the files that it names, all checked before anything starts.

use std::{
    net::{SocketAddr, ToSocketAddrs},
    path::Path,
    sync::Arc,
};

use arbora_config::{Config, Http, Oidc};
use arbora_kernel::{
    Digest,
    policy::{Class, PermitAll, Policy},
};
use auth_oidc::OidcVerifier;
use http_api::{Site, Tls};
use identity::Issuer;
use policy_cedar::CedarPolicy;

use crate::{
    fault::{Fault, Result},
    folder::read_key,
    variables::{Values, Variables},
};

pub struct Settings {
    pub config: Config,
    pub policy: Arc<dyn Policy>,
    pub issuer: Option<Arc<dyn Issuer>>,
    pub variables: Variables,
    /// The tools that the policy names, each with the place of its rule.
    pub named_tools: Vec<(String, String)>,
}

impl Settings {
    pub fn load(path: Option<&Path>, given: &Values) -> Result<Self> {
        let ((mut config, variables), mut named_tools) = (Variables::load(path, given)?, Vec::new());
        let policy: Arc<dyn Policy> = match &config.policy.file {
            Some(file) => {
                let text = std::fs::read_to_string(file).map_err(Fault::at(file))?;
                let name = file.file_name().unwrap_or_default().to_string_lossy();
                let policy = CedarPolicy::parse(&name, &text).map_err(Fault::usage)?;
                config.warnings.extend(policy.warnings());
                for (place, class, id) in policy.named() {
                    let server =
                        if class == Class::Server { &id } else { id.split('/').next().unwrap_or_default() };
                    if !config.servers.iter().any(|known| *known.name == *server) {
                        config
                            .warnings
                            .push(format!("{place}: this matches nothing, as no server is named {server}"));
                    } else if class == Class::Tool {
                        named_tools.push((place, id));
                    }
                }
                config.digest = Digest::of_parts([config.digest, Digest::of(&text)]);
                Arc::new(policy)
            }
            None => Arc::new(PermitAll),
        };
        config.auth.signing_key_file.as_deref().filter(|file| file.exists()).map(read_key).transpose()?;
        let issuer = config.auth.oidc.clone().map(issuer).transpose()?;
        Ok(Self { config, policy, issuer, variables, named_tools })
    }
}

fn issuer(oidc: Oidc) -> Result<Arc<dyn Issuer>> {
    let settings = auth_oidc::Settings {
        issuer: oidc.issuer,
        audience: oidc.audience,
        jwks_url: oidc.jwks_url,
        algorithms: oidc.algorithms,
        principal_claim: oidc.principal_claim,
        tenant_claim: oidc.tenant_claim,
        tenant: oidc.tenant,
        kind_claim: oidc.kind_claim,
        kind: oidc.kind,
        scopes_claim: oidc.scopes_claim,
        groups_claim: oidc.groups_claim,
        group_scopes: oidc.group_scopes,
    };
    let client = reqwest::Client::builder().build().map_err(Fault::usage)?;
    Ok(Arc::new(OidcVerifier::new(settings, client).map_err(Fault::usage)?))
}

/// Where and how to listen.
#[derive(Clone)]
pub struct Binding {
    pub host: String,
    pub address: SocketAddr,
    pub tls: Option<Tls>,
}

impl Binding {
    pub fn of(http: &Http) -> Result<Self> {
        let address =
            (http.host.trim_matches(['[', ']']), http.port).to_socket_addrs().ok().and_then(|all| all.min());
        let address = address
            .ok_or_else(|| Fault::usage("the host to listen on (--host, or http.host) has no address"))?;
        let tls = http
            .tls_cert_file
            .as_ref()
            .zip(http.tls_key_file.as_ref())
            .map(|(chain, key)| Tls::load(chain, key));
        let tls = tls.transpose().map_err(Fault::usage)?;
        if !address.ip().is_loopback() && tls.is_none() && !http.tls_terminated {
            return Err(Fault::usage(
                "listening beyond loopback needs TLS: set http.tls_cert_file and http.tls_key_file, \
                 or http.tls_terminated = true behind a proxy that ends TLS",
            ));
        }
        Ok(Self { host: http.host.clone(), address, tls })
    }

    /// How this machine reaches the listener.
    pub fn url(&self) -> String {
        let (scheme, port) = (if self.tls.is_some() { "https" } else { "http" }, self.address.port());
        match self.address {
            address if address.ip().is_unspecified() => format!("{scheme}://localhost:{port}"),
            address if self.host.contains(':') => format!("{scheme}://{address}"),
            _ => format!("{scheme}://{}:{port}", self.host),
        }
    }

    pub fn site(&self, config: &Config) -> Site {
        Site {
            url: config
                .http
                .public_url
                .as_deref()
                .map_or_else(|| self.url(), |url| url.trim_end_matches('/').into()),
            hosts: config.http.allowed_hosts.iter().chain([&self.host]).cloned().collect(),
            any_address: !self.address.ip().is_loopback(),
            origins: config.http.allowed_origins.clone(),
            issuer: config.auth.oidc.as_ref().map(|oidc| oidc.issuer.clone()),
            request_bytes: config.limits.request_bytes,
        }
    }
}
