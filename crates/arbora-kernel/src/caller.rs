use std::{collections::BTreeSet, ops::Deref};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Digest, Error, Timestamp, limits::NAME_BYTES};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Kind {
    Human,
    #[default]
    Agent,
    Service,
}

impl Kind {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Human => "human",
            Self::Agent => "agent",
            Self::Service => "service",
        }
    }
}

/// What a credential says about its holder.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Identity {
    pub principal: String,
    pub tenant: String,
    pub kind: Kind,
    pub scopes: BTreeSet<String>,
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub groups: BTreeSet<String>,
}

impl Identity {
    pub const LOCAL_TENANT: &str = "local";
    /// The principal of whoever can read the data folder.
    pub const OWNER: &str = "owner";
    pub const DEFAULT_SCOPES: [&str; 4] = ["mcp:discover", "mcp:delegate", "kg:read", "kg:write"];

    /// An agent of the local tenant, with the default scopes.
    pub fn agent(principal: &str) -> Self {
        Self {
            principal: principal.into(),
            tenant: Self::LOCAL_TENANT.into(),
            kind: Kind::Agent,
            scopes: Self::DEFAULT_SCOPES.map(String::from).into(),
            groups: BTreeSet::new(),
        }
    }

    pub fn check_names(&self) -> Result<(), Error> {
        let bad =
            |name: &&String| name.is_empty() || name.len() > NAME_BYTES || name.contains(char::is_control);
        match [&self.principal, &self.tenant].iter().any(bad) {
            true => Err(Error::invalid(format!(
                "a principal and a tenant are 1 to {NAME_BYTES} bytes of printable text"
            ))),
            false => Ok(()),
        }
    }
}

/// The token behind a remote caller.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Credential {
    /// Absent for an outside issuer's.
    pub id: Option<String>,
    pub expires_at: Timestamp,
}

/// A caller as it is stored with work that outlasts its request. Only the host's own store may supply one, and
/// its credential must be checked again before each use.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Warrant {
    identity: Identity,
    local: bool,
    credential: Option<Credential>,
}

impl Warrant {
    pub fn into_caller(self) -> Caller {
        Caller { credential: self.credential, ..Caller::new(self.identity, self.local) }
    }
}

/// An identity that a transport has verified. It cannot be deserialized, so no request body can claim one.
#[derive(Clone, Debug)]
pub struct Caller {
    identity: Identity,
    local: bool,
    credential: Option<Credential>,
    subject: Digest,
    fingerprint: Digest,
}

impl Caller {
    /// The holder of a verified token.
    pub fn remote(identity: Identity) -> Self {
        Self::new(identity, false)
    }

    /// A process that can read the data folder: the owner, or a client that acts for the owner.
    pub fn local(kind: Kind, scopes: BTreeSet<String>) -> Self {
        Self::new(Identity { kind, scopes, ..Identity::agent(Identity::OWNER) }, true)
    }

    fn new(identity: Identity, local: bool) -> Self {
        let subject = Digest::of_parts([&identity.tenant, &identity.principal]);
        let (scopes, groups) = (Digest::of_parts(&identity.scopes), Digest::of_parts(&identity.groups));
        let kind = Digest::of_parts([identity.kind.as_str(), if local { "local" } else { "remote" }]);
        let fingerprint = Digest::of_parts([subject, kind, scopes, groups]);
        Self { identity, local, credential: None, subject, fingerprint }
    }

    #[must_use]
    pub fn holding(self, credential: Credential) -> Self {
        Self { credential: Some(credential), ..self }
    }

    pub fn credential(&self) -> Option<&Credential> {
        self.credential.as_ref()
    }

    pub fn warrant(&self) -> Warrant {
        Warrant { identity: self.identity.clone(), local: self.local, credential: self.credential.clone() }
    }

    pub fn is_local(&self) -> bool {
        self.local
    }

    /// The person at this machine's command line.
    pub fn is_owner(&self) -> bool {
        self.local && self.kind == Kind::Human
    }

    /// Scopes are exact: none implies another.
    pub fn has_scope(&self, scope: &str) -> bool {
        self.scopes.contains(scope)
    }

    /// Equal for all credentials of one principal in one tenant.
    pub fn subject(&self) -> Digest {
        self.subject
    }

    /// Equal only for callers that no rule can tell apart.
    pub fn fingerprint(&self) -> Digest {
        self.fingerprint
    }
}

impl Deref for Caller {
    type Target = Identity;

    fn deref(&self) -> &Identity {
        &self.identity
    }
}
