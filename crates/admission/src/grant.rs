use arbora_durable::{HostKey, key};
use arbora_kernel::{Digest, Json, Timestamp};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{keys::Key, plan::Holder};

const PURPOSE: &str = "grant";
pub const STANDING: &str = "grant";

/// A person's approval of one binding, signed by the host.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Grant {
    pub approver: String,
    /// How it was given: `signature`, `cli`, `rest` or `elicitation`.
    pub via: String,
    /// The approver's key that signed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub key: Option<KeyRef>,
    #[schemars(with = "String")]
    pub granted_at: Timestamp,
    pub signature: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct KeyRef {
    pub id: String,
    pub tenant: String,
}

impl Grant {
    pub(crate) fn sign(
        key: &HostKey,
        binding: Digest,
        approver: &str,
        signed_with: Option<&Key>,
        via: &str,
        granted_at: Timestamp,
    ) -> Self {
        let grant = Self {
            approver: approver.into(),
            via: via.into(),
            key: signed_with.map(|key| KeyRef { id: key.id.clone(), tenant: key.tenant.clone() }),
            granted_at,
            signature: String::new(),
        };
        Self { signature: key.sign(PURPOSE, grant.message(binding).as_ref()), ..grant }
    }

    pub fn covers(&self, key: &HostKey, binding: Digest) -> bool {
        key.public().verifies(PURPOSE, self.message(binding).as_ref(), &self.signature)
    }

    pub fn reference(&self) -> String {
        format!("approval:{:.24}", Digest::of(&self.signature).to_string())
    }

    fn message(&self, binding: Digest) -> Digest {
        Digest::of(Json::of(&(binding, &self.approver, &self.via, &self.key, self.granted_at)).bytes())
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
