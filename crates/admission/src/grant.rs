use arbora_durable::{HostKey, key};
use arbora_kernel::{Digest, Timestamp};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::plan::Holder;

const PURPOSE: &str = "grant";
pub const STANDING: &str = "grant";

/// A person's approval of one binding, signed by the host.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Grant {
    pub approver: String,
    /// How it was given: `cli`, `rest` or `elicitation`.
    pub via: String,
    #[schemars(with = "String")]
    pub granted_at: Timestamp,
    pub signature: String,
}

impl Grant {
    pub fn sign(key: &HostKey, binding: Digest, approver: &str, via: &str, granted_at: Timestamp) -> Self {
        let grant = Self { approver: approver.into(), via: via.into(), granted_at, signature: String::new() };
        Self { signature: key.sign(PURPOSE, grant.message(binding).as_ref()), ..grant }
    }

    pub fn covers(&self, key: &HostKey, binding: Digest) -> bool {
        key.public().verifies(PURPOSE, self.message(binding).as_ref(), &self.signature)
    }

    fn message(&self, binding: Digest) -> Digest {
        Digest::of_parts([&binding.to_string(), &self.approver, &self.via, &self.granted_at.to_string()])
    }
}

/// Lets one caller run one tool without asking, until it is revoked or the tool changes.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Standing {
    pub id: String,
    #[serde(flatten)]
    pub holder: Holder,
    pub op: String,
    pub definition_digest: Digest,
    #[serde(flatten)]
    pub grant: Grant,
}

impl Standing {
    pub fn id(holder: &Holder, op: &str) -> String {
        holder.digest(op.as_bytes()).to_string()[..24].into()
    }

    pub fn key(holder: &Holder, op: &str) -> String {
        key(STANDING, &[&holder.tenant, &Self::id(holder, op)])
    }

    pub fn binding(holder: &Holder, op: &str, definition: Digest) -> Digest {
        holder.digest(Digest::of_parts([b"standing", op.as_bytes(), definition.as_ref()]).as_ref())
    }
}
