use std::{sync::Arc, time::Duration};

use arbora_durable::{PublicKey, Records, expire};
use arbora_invoke::{Failure, NoParams, Operation, Permit, Principals, Registry, Spec, Verb, async_trait};
use arbora_kernel::{
    Code, Error, Identity,
    store::{Batch, Expect},
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Approvals, keys::Key};

/// For each principal.
const MOST_KEYS: usize = 16;

pub(super) fn register(registry: &mut Registry, approvals: &Arc<Approvals>) {
    registry.add(Add(approvals.clone())).add(List(approvals.clone())).add(Revoke(approvals.clone()));
}

const fn for_admins(spec: Spec) -> Spec {
    spec.scope("access:admin").administrative(Principals::Any)
}

struct Add(Arc<Approvals>);

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct NewKey {
    principal: String,
    /// Ed25519: 32 bytes, in unpadded base64url.
    public_key: String,
    /// The caller's own, if absent. Only the owner can name another.
    tenant: Option<String>,
    /// Until it is revoked, if absent.
    #[schemars(range(min = 1))]
    ttl_seconds: Option<u64>,
}

#[async_trait]
impl Operation for Add {
    type Params = NewKey;
    type Output = Key;
    const SPEC: Spec = for_admins(Spec::write(
        "access.keys.add",
        Verb::Manage,
        "Register a key that a person signs approvals with.",
    ));

    async fn run(&self, permit: Permit, new: NewKey) -> Result<Key, Failure> {
        let (caller, base) = (permit.caller(), &self.0.base);
        let tenant = new.tenant.unwrap_or_else(|| caller.tenant.clone());
        let person = Identity { tenant, ..Identity::agent(&new.principal) };
        person.check_names()?;
        let for_owner = person.principal == Identity::OWNER && caller.principal != Identity::OWNER;
        if !caller.is_owner() && (person.tenant != caller.tenant || for_owner) {
            let message = "only the owner can add a key for another tenant, or for the owner";
            return Err(Error::new(Code::PrincipalNotAllowed, message).into());
        }
        let public_key = PublicKey::decode(new.public_key.trim()).map(|key| key.encode());
        let unusable = || Error::invalid("a public key is an Ed25519 key of 32 bytes, in unpadded base64url");
        let (public_key, known) =
            (public_key.ok_or_else(unusable)?, self.0.keys(&[&person.tenant, &person.principal]).await?);
        if known.iter().any(|key| key.record.public_key == public_key) {
            return Err(Error::invalid("this principal has this key already").into());
        }
        if known.len() >= MOST_KEYS {
            return Err(Error::invalid(format!("this principal has {MOST_KEYS} keys; revoke one")).into());
        }
        let key = Key {
            id: base.entropy.hex(8),
            tenant: person.tenant,
            principal: person.principal,
            public_key,
            added_by: caller.principal.clone(),
            added_at: base.clock.now(),
            expires_at: new.ttl_seconds.map(|seconds| base.clock.after(Duration::from_secs(seconds))),
        };
        let (address, mut batch) = (Key::address(&key.tenant, &key.principal, &key.id), Batch::default());
        key.expires_at.inspect(|at| expire(&mut batch, &address, *at));
        batch.record(address, &key, Expect::Absent);
        base.store.commit(batch).await?;
        Ok(key)
    }
}

struct List(Arc<Approvals>);

#[derive(Serialize, JsonSchema)]
struct Keys {
    keys: Vec<Key>,
}

#[async_trait]
impl Operation for List {
    type Params = NoParams;
    type Output = Keys;
    const SPEC: Spec =
        for_admins(Spec::read("access.keys.list", Verb::Ask, "List the approvers' live keys."));

    async fn run(&self, permit: Permit, _: NoParams) -> Result<Keys, Failure> {
        let keys = self.0.keys(permit.tenant_limit().as_slice()).await?;
        Ok(Keys { keys: keys.into_iter().map(|key| key.record).collect() })
    }
}

struct Revoke(Arc<Approvals>);

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Selection {
    /// One key's id.
    id: Option<String>,
    /// All keys of this principal.
    principal: Option<String>,
}

#[async_trait]
impl Operation for Revoke {
    type Params = Selection;
    type Output = Keys;
    const SPEC: Spec = for_admins(Spec::write(
        "access.keys.revoke",
        Verb::Manage,
        "Revoke an approver's key, with its approvals of programs and of calls that have not run yet.",
    ));

    async fn run(&self, permit: Permit, Selection { id, principal }: Selection) -> Result<Keys, Failure> {
        if id.is_some() == principal.is_some() {
            return Err(Error::invalid("give either `id` or `principal`").into());
        }
        let (mut keys, mut batch) = (Vec::new(), Batch::default());
        for stored in self.0.keys(permit.tenant_limit().as_slice()).await? {
            if Some(&stored.record.id) == id.as_ref() || Some(&stored.record.principal) == principal.as_ref()
            {
                batch.delete(stored.key, Expect::Any);
                keys.push(stored.record);
            }
        }
        if keys.is_empty() {
            return Err(Error::new(Code::NotFound, "no live key matches").into());
        }
        self.0.base.store.commit(batch).await?;
        Ok(Keys { keys })
    }
}
