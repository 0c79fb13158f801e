use std::{sync::Arc, time::Duration};

use arbora_durable::{Base, Records, Stored, expire, key, prefix};
use arbora_kernel::{
    Caller, Code, Credential, Digest, Error, Identity, Timestamp,
    store::{Batch, Expect, StoreError},
};
use foldhash::HashMap;
use parking_lot::RwLock;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tokio::sync::watch;

use crate::{Issuer, Verified};

const PREFIX: &str = "arb_";
const PURPOSE: &str = "token";
const TOKENS: &str = "token";
const REVOKED: &str = "revoked";
const CACHED_TOKENS: usize = 50_000;
/// How long an outside token is trusted before its issuer's keys are consulted again.
const RECHECK: Duration = Duration::from_mins(1);

/// What a host-signed token says.
#[derive(Clone, Serialize, Deserialize, JsonSchema)]
pub struct Claims {
    pub id: String,
    #[serde(flatten)]
    pub identity: Identity,
    #[schemars(with = "String")]
    pub expires_at: Timestamp,
}

#[derive(Default)]
struct Cache {
    /// By the token's digest, so that no lookup compares secret bytes.
    callers: HashMap<Digest, (Arc<Caller>, Timestamp)>,
    /// Counts revocations, so that a check which overlapped one is not cached.
    generation: u64,
    issuer: Option<Arc<dyn Issuer>>,
}

pub struct Tokens {
    base: Base,
    cache: RwLock<Cache>,
    withdrawn: watch::Sender<()>,
}

impl Tokens {
    pub fn new(base: Base) -> Self {
        Self { base, cache: RwLock::default(), withdrawn: watch::Sender::default() }
    }

    pub fn set_issuer(&self, issuer: Option<Arc<dyn Issuer>>) {
        self.cache.write().issuer = issuer;
        self.forget();
    }

    fn forget(&self) {
        let mut cache = self.cache.write();
        cache.callers.clear();
        cache.generation += 1;
        self.withdrawn.send_replace(());
    }

    /// Changes whenever a credential that was good may have stopped being so before its time.
    pub fn withdrawals(&self) -> watch::Receiver<()> {
        self.withdrawn.subscribe()
    }

    /// The token itself is not stored.
    pub async fn issue(
        &self,
        identity: Identity,
        lifetime: Duration,
    ) -> Result<(String, Claims), StoreError> {
        let claims =
            Claims { id: self.base.entropy.hex(8), identity, expires_at: self.base.clock.after(lifetime) };
        self.base.store.commit(filed(TOKENS, &claims)).await?;
        Ok((format!("{PREFIX}{}", self.base.key.seal(PURPOSE, &claims)), claims))
    }

    /// The live tokens of one tenant, or of all.
    pub async fn list(&self, tenant: Option<&str>) -> Result<Vec<Stored<Claims>>, StoreError> {
        let now = self.base.clock.now();
        self.base.list(&prefix(TOKENS, tenant.as_slice()), |claims: &Claims| claims.expires_at > now).await
    }

    pub async fn revoke(&self, token: &Stored<Claims>) -> Result<(), StoreError> {
        let mut batch = filed(REVOKED, &token.record);
        batch.delete(token.key.clone(), Expect::Any);
        let committed = self.base.store.commit(batch).await;
        self.forget();
        committed.map(drop)
    }

    pub async fn authenticate(&self, token: &str) -> Result<Arc<Caller>, Error> {
        let (digest, now) = (Digest::of(token), self.base.clock.now());
        let (generation, issuer) = {
            let cache = self.cache.read();
            if let Some((caller, _)) = cache.callers.get(&digest).filter(|(_, until)| now < *until) {
                return Ok(caller.clone());
            }
            (cache.generation, cache.issuer.clone())
        };
        let foreign = || unauthenticated("the token is not one of this host's");
        let (identity, credential, until) = match (token.strip_prefix(PREFIX), issuer) {
            (Some(sealed), _) => {
                let Claims { id, identity, expires_at } =
                    self.base.key.open(PURPOSE, sealed).ok_or_else(foreign)?;
                let credential = Credential { id: Some(id), expires_at };
                self.check(&identity.tenant, &credential).await?;
                (identity, credential, expires_at)
            }
            (None, Some(issuer)) => {
                let Verified { identity, expires } = issuer.verify(token, now).await?;
                identity.check_names().map_err(|error| unauthenticated(&error.message))?;
                if (&*identity.tenant, &*identity.principal) == (Identity::LOCAL_TENANT, Identity::OWNER) {
                    return Err(unauthenticated("an outside token cannot name the local owner"));
                }
                (identity, Credential { id: None, expires_at: expires }, expires.min(now + RECHECK))
            }
            (None, None) => return Err(foreign()),
        };
        let (caller, mut cache) =
            (Arc::new(Caller::remote(identity).holding(credential)), self.cache.write());
        if cache.callers.len() >= CACHED_TOKENS {
            cache.callers.clear();
        }
        if cache.generation == generation {
            cache.callers.insert(digest, (caller.clone(), until));
        }
        Ok(caller)
    }

    /// Whether a credential that was verified earlier still holds.
    pub async fn check(&self, tenant: &str, credential: &Credential) -> Result<(), Error> {
        let withdrawn = match &credential.id {
            Some(id) => self.base.store.get(&key(REVOKED, &[tenant, id])).await?.is_some(),
            None => self.cache.read().issuer.is_none(),
        };
        match withdrawn {
            true => Err(unauthenticated("the token was revoked")),
            false if credential.expires_at <= self.base.clock.now() => {
                Err(unauthenticated("the token has expired"))
            }
            false => Ok(()),
        }
    }
}

/// Stores `claims` until the token expires.
fn filed(family: &str, claims: &Claims) -> Batch {
    let (key, mut batch) = (key(family, &[&claims.identity.tenant, &claims.id]), Batch::default());
    expire(&mut batch, &key, claims.expires_at);
    batch.record(key, claims, Expect::Any);
    batch
}

fn unauthenticated(why: &str) -> Error {
    Error::new(Code::Unauthenticated, why)
}
