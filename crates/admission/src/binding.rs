//! The bytes that a person signs. The host builds them from its store, and never from a request.

use arbora_durable::HostKey;
use arbora_invoke::ActionClass;
use arbora_kernel::{Digest, Json, Timestamp, microseconds};
use base64::prelude::{BASE64_URL_SAFE_NO_PAD as BASE64, Engine as _};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

const DOMAIN: &[u8] = b"arbora.approval.v1\0";
const ATTESTATION: &[u8] = b"arbora.attestation.v1\0";

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum ConfirmationKind {
    ToolAction,
    HeldItem,
}

/// Its members stand in the order of their names, which makes its JSON canonical.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Binding {
    pub action_class: Option<ActionClass>,
    /// Who may sign, or null for any person of the tenant.
    pub approvers: Option<Vec<String>>,
    pub confirmation_kind: ConfirmationKind,
    /// Of the exact bytes of the params, or of the item's content, so that a signer can check what it is shown.
    pub content_sha256: Digest,
    #[serde(serialize_with = "microseconds")]
    pub expires_at: Timestamp,
    pub grant_revision: u64,
    /// The tool or operation, or the item's kind.
    pub op: String,
    pub params_digest: Option<Digest>,
    pub parent_task_ids: Vec<String>,
    pub pending_call_id: Option<String>,
    /// For whom the call is made.
    pub principal: String,
    /// The plan's, or the item's.
    pub reference: String,
    pub task_id: Option<String>,
    pub tenant: String,
    pub trust_mark_ref: Option<String>,
}

/// A binding as it is shown.
#[derive(Serialize, JsonSchema)]
pub struct Attested {
    /// The bytes to sign, in base64url.
    pub binding: String,
    /// The host's signature of them.
    pub attestation: String,
}

impl Binding {
    pub fn bytes(&self) -> Vec<u8> {
        [DOMAIN, Json::of(self).bytes()].concat()
    }

    /// Reads only what [`Binding::bytes`] gives, so that a signer never signs anything else.
    pub fn decode(text: &str) -> Option<Self> {
        let bytes = BASE64.decode(text).ok()?;
        serde_json::from_slice(bytes.strip_prefix(DOMAIN)?)
            .ok()
            .filter(|binding: &Self| binding.bytes() == bytes)
    }

    pub(crate) fn attested(&self, key: &HostKey) -> Attested {
        let bytes = self.bytes();
        let attestation = key.published().sign(&[ATTESTATION, &bytes].concat());
        Attested { binding: BASE64.encode(bytes), attestation }
    }

    /// Whether a request's task is its own, or one that delegated to that.
    pub(crate) fn is_of_task(&self, task_id: Option<&String>) -> bool {
        task_id == self.task_id.as_ref() || task_id.is_some_and(|id| self.parent_task_ids.contains(id))
    }
}
