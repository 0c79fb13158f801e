use std::collections::BTreeMap;

use arbora_kernel::{Kind, net};
use jsonwebtoken::{Algorithm, AlgorithmFamily};
use url::Url;

/// Each `_claim` is the name of a claim, or a dotted path such as `realm_access.roles`.
#[derive(Clone, Debug)]
pub struct Settings {
    pub issuer: String,
    pub audience: String,
    /// Without it, the issuer's discovery document says where the keys are.
    pub jwks_url: Option<String>,
    pub algorithms: Vec<String>,
    pub principal_claim: String,
    /// If set, a token must have it.
    pub tenant_claim: Option<String>,
    /// Every caller's tenant, when there is no `tenant_claim`.
    pub tenant: String,
    pub kind_claim: Option<String>,
    /// The kind of a caller whose token states none.
    pub kind: Kind,
    pub scopes_claim: String,
    pub groups_claim: String,
    /// The scopes that each group adds to its members' own.
    pub group_scopes: BTreeMap<String, Vec<String>>,
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("`{setting}` must {rule}")]
pub struct SettingsError {
    pub setting: &'static str,
    pub rule: &'static str,
}

impl Settings {
    /// Returns the algorithms.
    pub(crate) fn check(&self) -> Result<Vec<Algorithm>, SettingsError> {
        for (setting, url) in [("issuer", Some(&self.issuer)), ("jwks_url", self.jwks_url.as_ref())] {
            if url.is_some_and(|url| !is_protected(url)) {
                return Err(SettingsError { setting, rule: "be an https URL, or an http URL on loopback" });
            }
        }
        if self.audience.is_empty() {
            return Err(SettingsError { setting: "audience", rule: "not be empty" });
        }
        // With a shared secret, anyone who can read the issuer's keys could sign.
        let asymmetric = |algorithm: &Algorithm| algorithm.family() != AlgorithmFamily::Hmac;
        let algorithms: Option<Vec<_>> =
            self.algorithms.iter().map(|name| name.parse().ok().filter(asymmetric)).collect();
        algorithms.filter(|algorithms| !algorithms.is_empty()).ok_or(SettingsError {
            setting: "algorithms",
            rule: "list public-key algorithms, such as RS256, PS256, ES256 or EdDSA",
        })
    }
}

/// Whether nobody on the network can change what this URL answers.
pub fn is_protected(url: &str) -> bool {
    Url::parse(url).is_ok_and(|url| net::is_protected(url.scheme(), url.host_str()))
}
