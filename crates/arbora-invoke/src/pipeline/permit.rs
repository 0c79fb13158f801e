use std::{
    ops::Deref,
    sync::{Arc, OnceLock},
};

use arbora_kernel::{
    Arguments, Caller, Digest, Effect, Json, Object,
    store::{Batch, StoreError, Version},
};

use super::Pipeline;
use crate::{
    Confirm, Consent, Failure, Handler, Mark, Peer, Registered, Spec, Target, Viewer, Work,
    audit::{Event, Record},
};

pub(super) struct Checked {
    pub pipeline: Arc<Pipeline>,
    pub viewer: Viewer,
    pub request_id: String,
    pub op: Arc<Registered>,
    pub target: Arc<Target>,
    pub arguments: Arguments,
    pub params_digest: Digest,
    pub handler: Arc<dyn Handler>,
    pub peer: Option<Arc<dyn Peer>>,
    pub work: Option<Arc<dyn Work>>,
    pub idempotency_key: Option<String>,
    pub mark: Option<Arc<Mark>>,
    /// What an atomic operation's commit spends.
    pub consent: OnceLock<Box<Consent>>,
}

/// A call that scopes, schema and policy allow. It may still need consent.
#[derive(Clone)]
pub struct Admitted(pub(super) Arc<Checked>);

/// The right to run one call, with the call inside it, so that what was checked is what is sent. Only the
/// pipeline can build one.
pub struct Permit(pub(super) Admitted);

impl Deref for Permit {
    type Target = Admitted;

    fn deref(&self) -> &Admitted {
        &self.0
    }
}

impl Admitted {
    pub fn pipeline(&self) -> &Arc<Pipeline> {
        &self.0.pipeline
    }

    pub fn viewer(&self) -> &Viewer {
        &self.0.viewer
    }

    pub fn caller(&self) -> &Arc<Caller> {
        &self.0.viewer.caller
    }

    /// The one tenant that this caller administers, or none for the owner, who administers all.
    pub fn tenant_limit(&self) -> Option<&str> {
        (!self.caller().is_owner()).then(|| self.caller().tenant.as_str())
    }

    pub fn request_id(&self) -> &str {
        &self.0.request_id
    }

    pub fn spec(&self) -> &Spec {
        &self.0.op.spec
    }

    pub fn target(&self) -> &Target {
        &self.0.target
    }

    pub fn arguments(&self) -> &Arguments {
        &self.0.arguments
    }

    /// A keyed digest of the target and its arguments.
    pub fn params_digest(&self) -> Digest {
        self.0.params_digest
    }

    pub fn peer(&self) -> Option<&Arc<dyn Peer>> {
        self.0.peer.as_ref()
    }

    /// The id of the task that makes the call.
    pub fn task(&self) -> Option<&str> {
        self.0.work.as_ref().map(|work| work.id())
    }

    /// The tasks that delegated to it, from the first.
    pub fn ancestors(&self) -> &[String] {
        self.0.work.as_ref().map_or(&[], |work| work.ancestors())
    }

    /// What the task hands on to an agent that it delegates to.
    pub fn delegation(&self) -> Option<Json> {
        self.0.work.as_ref().map(|work| work.delegation(self))
    }

    /// The mark of the run that makes the call, if that bears on a call of this target.
    pub fn mark(&self) -> Option<&Arc<Mark>> {
        self.0.mark.as_ref().filter(|_| self.target().exposure.class.is_some())
    }

    pub fn idempotency_key(&self) -> Option<&str> {
        self.0.idempotency_key.as_deref()
    }

    /// What this call needs. The owner's own administration needs nothing.
    pub fn confirm(&self) -> Confirm {
        match self.mark() {
            Some(_) => Confirm::Approval,
            None if self.viewer().is_owner_administering(self.spec()) => Confirm::None,
            None => self.target().confirm,
        }
    }

    /// Commits a decision about a plan or an effect together with its audit record.
    pub async fn commit_decision(
        &self,
        batch: Batch,
        event: Event,
        about: &str,
        how: &str,
        evidence: Option<&Json>,
    ) -> Result<(), StoreError> {
        let record = Record { reference: Some(about), consent: Some(how), evidence, ..self.record(event) };
        let committed = self.pipeline().audit.commit(batch, &record).await;
        self.pipeline().announce(about);
        committed.map(drop)
    }

    /// Commits the whole effect of an atomic operation together with its audit record.
    pub async fn commit(&self, mut batch: Batch, about: &str) -> Result<Version, StoreError> {
        if let Some(work) = &self.0.work {
            batch.append(work.fence(self).await.map_err(|_| StoreError::Conflict)?);
        }
        let consent = self.0.consent.get().inspect(|consent| _ = batch.append(consent.spend.clone()));
        let consent = consent.and_then(|consent| consent.basis.as_deref());
        let record = Record { reference: Some(about), consent, ..self.record(Event::Reserved) };
        self.pipeline().audit.commit(batch, &record).await
    }

    /// A read that a person must approve spends that approval as a write does.
    pub(super) fn needs_reservation(&self) -> bool {
        (self.target().effect != Effect::Read || self.mark().is_some()) && !self.spec().atomic
    }

    pub(super) fn record(&self, event: Event) -> Record<'_> {
        let (caller, target, op) = (self.caller(), self.target(), self.spec().id);
        Record {
            time: self.pipeline().base.clock.now(),
            event,
            request_id: self.request_id(),
            tenant: &caller.tenant,
            principal: &caller.principal,
            kind: caller.kind,
            surface: self.viewer().surface,
            task: self.task(),
            op: Some(op),
            target: Some(target.resource.label()).filter(|id| *id != op),
            effect: Some(target.effect),
            params_digest: Some(self.params_digest()),
            outcome: None,
            result_digest: None,
            reference: None,
            consent: None,
            evidence: None,
        }
    }

    pub(super) async fn dispatch(&self) -> Result<Object, Failure> {
        self.0.handler.run(Permit(self.clone())).await
    }
}
