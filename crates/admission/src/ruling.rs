//! One person's ruling on one plan or held item, and its one audit record.

use arbora_durable::Stored;
use arbora_invoke::{Admitted, audit::Event};
use arbora_kernel::{
    Code, Digest, Error, Json, Object,
    store::{Batch, StoreError},
};
use serde::Serialize;
use tokio::sync::OwnedMutexGuard;

use crate::{Approvals, Binding, grant::Grant, keys::Key};

pub(crate) struct Ruling<'a> {
    pub approvals: &'a Approvals,
    pub by: &'a Admitted,
    pub reference: &'a str,
    via: String,
    key: Option<Stored<Key>>,
    evidence: Object,
    recorded: bool,
    /// Rulings on one reference take turns, so the decider is asked once however many race.
    _turn: OwnedMutexGuard<()>,
}

/// A refusal of the decider's stage, by its name.
pub(crate) fn refused(reason: &str, why: impl AsRef<str>) -> Error {
    Error::new(Code::AdmissionRefused, format!("{reason}: {}", why.as_ref())).with("reason", reason)
}

impl Approvals {
    pub(crate) async fn ruling<'a>(&'a self, by: &'a Admitted, reference: &'a str, via: &str) -> Ruling<'a> {
        let _turn = self.turns.get(&reference.to_owned(), Default::default).lock_owned().await;
        let (via, evidence) = (via.into(), Object::new());
        Ruling { approvals: self, by, reference, via, key: None, evidence, recorded: false, _turn }
    }
}

impl Ruling<'_> {
    pub fn note(&mut self, name: &'static str, value: &impl Serialize) {
        let value = Json::of(value);
        if !value.is_null() {
            self.evidence.set(name, value);
        }
    }

    pub fn always(&mut self) {
        self.via.push_str(", always");
    }

    /// An approval needs a signature if it has one, and from afar if the configuration says so.
    pub async fn authorize(&mut self, binding: &Binding, signature: Option<&str>) -> Result<(), Error> {
        let person = self.by.caller();
        match signature {
            Some(signature) => {
                let key = self.approvals.signer(person, binding, signature).await?;
                self.note("key_id", &key.record.id);
                self.key = Some(key);
            }
            None if self.approvals.needs_signature(person) => {
                let message = "this host takes only signed approvals: use `arbora approve --key FILE`";
                return Err(Error::new(Code::PolicyDenied, message).with("reason", "SIGNATURE_REQUIRED"));
            }
            None => {}
        }
        Ok(())
    }

    pub fn grant(&self, binding: Digest) -> Grant {
        let (base, key) = (&self.approvals.base, self.key.as_ref().map(|key| &key.record));
        Grant::sign(&base.key, binding, &self.by.caller().principal, key, &self.via, base.clock.now())
    }

    /// It fails if the key that signed was revoked meanwhile.
    pub async fn commit(&mut self, mut batch: Batch, event: Event) -> Result<(), StoreError> {
        if let Some(key) = self.key.take() {
            batch.check(key.key, key.unchanged);
        }
        self.by
            .commit_decision(batch, event, self.reference, &self.via, Some(&self.evidence.to_json()))
            .await?;
        self.recorded = true;
        Ok(())
    }

    /// Records a refusal that has no record yet. Every refusal reads as `deny`.
    pub async fn end<T>(mut self, result: Result<T, Error>) -> Result<T, Error> {
        let Err(mut error) = result else { return result };
        if error.code == Code::Unavailable {
            error = error.with("reason", "GRANT_STORE_UNAVAILABLE");
        }
        // What the caller sent for a reference may be anything, a secret too.
        if !self.recorded && self.approvals.names_something(self.reference) {
            let reason = error.detail::<String>("reason").unwrap_or_else(|| error.code.to_string());
            self.evidence.remove("approval_ref");
            self.note("verdict", &"deny");
            self.note("reason", &reason);
            self.key = None;
            self.commit(Batch::default(), Event::Refused).await.ok();
        }
        Err(error.with("verdict", "deny"))
    }
}
