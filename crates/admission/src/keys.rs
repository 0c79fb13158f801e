//! The public keys that people sign approvals with.

use arbora_durable::{PublicKey, Stored, key, prefix};
use arbora_kernel::{
    Caller, Code, Error, Timestamp,
    store::{Batch, StoreError},
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Approvals, Binding, grant::Grant};

const KEYS: &str = "approver-key";

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Key {
    /// New each time that a key is added, so that adding a revoked key again revives none of its approvals.
    pub id: String,
    pub tenant: String,
    pub principal: String,
    pub public_key: String,
    pub added_by: String,
    #[schemars(with = "String")]
    pub added_at: Timestamp,
    #[schemars(with = "Option<String>")]
    pub expires_at: Option<Timestamp>,
}

impl Key {
    pub fn address(tenant: &str, principal: &str, id: &str) -> String {
        key(KEYS, &[tenant, principal, id])
    }
}

impl Approvals {
    /// The live keys of all tenants, of `[tenant]` or of `[tenant, principal]`.
    pub(crate) async fn keys(&self, of: &[&str]) -> Result<Vec<Stored<Key>>, StoreError> {
        let now = self.base.clock.now();
        self.base.list(&prefix(KEYS, of), |key: &Key| key.expires_at.is_none_or(|at| now < at)).await
    }

    /// None if the key that signed for a grant is no longer live. Otherwise, the check that fails a commit if that
    /// key is revoked first.
    pub(crate) async fn key_check(&self, grant: &Grant) -> Result<Option<Batch>, StoreError> {
        let mut check = Batch::default();
        if let Some(used) = &grant.key {
            let live = self.keys(&[&used.tenant, &grant.approver]).await?;
            let Some(key) = live.into_iter().find(|key| key.record.id == used.id) else { return Ok(None) };
            check.check(key.key, key.unchanged);
        }
        Ok(Some(check))
    }

    /// The key of `person` that made this signature.
    pub(crate) async fn signer(
        &self,
        person: &Caller,
        binding: &Binding,
        signature: &str,
    ) -> Result<Stored<Key>, Error> {
        let named = binding.approvers.as_ref().is_none_or(|names| names.contains(&person.principal));
        if !named && !person.is_owner() {
            let message = "this began to wait before you were named as an approver";
            return Err(Error::new(Code::PrincipalNotAllowed, message).with("reason", "APPROVER_NOT_BOUND"));
        }
        let (keys, bytes) = (self.keys(&[&person.tenant, &person.principal]).await?, binding.bytes());
        let (reason, message) = match keys.is_empty() {
            true => {
                ("KEY_NOT_REGISTERED", "you have no live key on this host; `arbora keys add` registers one")
            }
            false => ("SIGNATURE_INVALID", "this is no signature of the binding by one of your live keys"),
        };
        let made_it = |key: &Stored<Key>| {
            PublicKey::decode(&key.record.public_key)
                .is_some_and(|key| key.verifies_exactly(&bytes, signature))
        };
        keys.into_iter()
            .find(made_it)
            .ok_or_else(|| Error::new(Code::PolicyDenied, message).with("reason", reason))
    }
}
