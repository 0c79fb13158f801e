//! The stages of a write: recall, consent, reservation, effect and outcome.

use std::sync::Arc;

use arbora_kernel::{
    Caller, Code, Digest, Effect, Error, Json, Object,
    store::{Batch, Expect, StoreError},
};
use tokio::sync::{Mutex, OwnedMutexGuard};

use super::{Admitted, Pipeline, Progress, outcome_name};
use crate::{
    Call, Confirm, Consent, Failure,
    audit::{Event, Record},
    ledger::{OpenEffect, Recall, Slot, indeterminate},
};

/// A reservation conflicts only when its grant or its lease changed meanwhile, and then the next try sees that.
const TRIES: usize = 4;

impl Pipeline {
    async fn lock(&self, slot: &Slot) -> OwnedMutexGuard<()> {
        self.in_flight.get(&slot.key, Mutex::default).lock_owned().await
    }

    pub(super) async fn write(
        self: &Arc<Self>,
        call: &Call,
        admitted: Admitted,
    ) -> Result<(Result<Object, Error>, bool), Error> {
        let confirming = admitted.confirm() != Confirm::None;
        let plan_ref = call.plan_ref.as_deref().filter(|_| confirming);
        let key =
            call.idempotency_key.as_deref().map(|key| Slot::for_key(&call.caller, admitted.spec().id, key));
        let plan = plan_ref.map(|plan_ref| Slot::for_plan(&call.caller, plan_ref));
        for _ in 0..TRIES {
            // Duplicates wait here for the first. A key is always locked before a plan.
            let (mut locks, mut memos) = (Vec::new(), Vec::new());
            for slot in key.iter().chain(&plan) {
                locks.push(self.lock(slot).await);
                match self.ledger.recall(slot, admitted.params_digest()).await? {
                    Recall::Free(expect) => memos.push((slot.key.clone(), expect)),
                    Recall::Outcome(result) => {
                        let outcome = Some(outcome_name(&result));
                        self.audit.note(&Record { outcome, ..admitted.record(Event::Replayed) });
                        return Ok((result, true));
                    }
                }
            }
            let fence = match &call.work {
                Some(work) => work.fence(&admitted).await?,
                None => Batch::default(),
            };
            let mut consent = match confirming {
                true => self.confirmer.consent(&admitted, plan_ref).await?,
                false => Consent::default(),
            };
            if let Some(found) = consent.plan_ref.as_deref().filter(|_| plan.is_none()) {
                let slot = Slot::for_plan(&call.caller, found);
                locks.push(self.lock(&slot).await);
                memos.push((slot.key, Expect::Absent));
            }
            consent.spend.append(fence);
            if self.writes.is_closed() {
                return Err(Error::unavailable("the host is stopping"));
            }
            let (pipeline, call) = (self.clone(), admitted.clone());
            let task = self.writes.spawn(async move {
                let _locks = locks;
                pipeline.reserve_and_run(call, consent, memos).await
            });
            match task.await {
                Ok(Ok(result)) => return Ok((result, false)),
                Ok(Err(StoreError::Conflict)) => {}
                Ok(Err(error)) => {
                    return Err(Error::unavailable(format!("the call could not be audited: {error}")));
                }
                Err(_) => {
                    return Ok((Err(indeterminate(admitted.request_id(), "the operation broke off")), false));
                }
            }
        }
        Err(StoreError::Conflict.into())
    }

    /// Leaves the consent for the operation's own commit to spend.
    pub(super) async fn consent_to_atomic(&self, call: &Call, admitted: &Admitted) -> Result<(), Error> {
        if let Some(work) = &call.work {
            work.fence(admitted).await?;
        }
        let consent = self.confirmer.consent(admitted, call.plan_ref.as_deref()).await?;
        admitted.0.consent.get_or_init(|| consent.into());
        Ok(())
    }

    /// What became of an earlier try of a task's call. A task must hear of it even if the call is refused now, or
    /// it would report that nothing ran.
    pub(super) async fn earlier_try(
        &self,
        call: &Call,
        progress: &Progress,
    ) -> Result<Option<Result<Object, Error>>, Error> {
        let (Some(work), Some(key), Some(op)) = (&call.work, &call.idempotency_key, &progress.op) else {
            return Ok(None);
        };
        self.outcome_of(&call.caller, op.spec.id, key, work.id()).await
    }

    /// The outcome of a task's write, if it ever started. It waits for one that is under way.
    pub async fn outcome_of(
        &self,
        caller: &Caller,
        op: &str,
        key: &str,
        task: &str,
    ) -> Result<Option<Result<Object, Error>>, Error> {
        let slot = Slot::for_key(caller, op, key);
        let _first = self.lock(&slot).await;
        self.ledger.recall_for(&slot, task).await
    }

    /// An error means that the reservation failed, and nothing ran.
    async fn reserve_and_run(
        &self,
        call: Admitted,
        consent: Consent,
        memos: Vec<(String, Expect)>,
    ) -> Result<Result<Object, Error>, StoreError> {
        /// Shows the effect to a person unless its end is stored, after a panic too.
        struct Open<'a>(&'a Pipeline, &'a OpenEffect, bool);
        impl Drop for Open<'_> {
            fn drop(&mut self) {
                if self.2 {
                    self.0.ledger.strand(self.1);
                }
            }
        }

        let (memos, expected): (_, Vec<_>) = memos.into_iter().unzip();
        let reserved = call.record(Event::Reserved);
        let effect = OpenEffect {
            id: call.request_id().into(),
            tenant: reserved.tenant.into(),
            principal: reserved.principal.into(),
            kind: reserved.kind,
            surface: reserved.surface,
            task: reserved.task.map(Into::into),
            op: call.spec().id.into(),
            target: call.target().resource.label().into(),
            effect: call.target().effect,
            params_digest: call.params_digest(),
            started_at: reserved.time,
            reason: None,
            memos,
        };
        let mut batch = consent.spend;
        effect.open(&mut batch, &expected);
        let reserved =
            Record { reference: consent.plan_ref.as_deref(), consent: consent.basis.as_deref(), ..reserved };
        let reservation = self.audit.commit(batch, &reserved).await;
        let mut open = Open(self, &effect, matches!(reservation, Ok(_) | Err(StoreError::Unknown(_))));
        reservation?;

        let ended = match call.peer().is_some_and(|peer| peer.cancellation().is_cancelled()) {
            true => Err(Failure::NotStarted(Error::new(
                Code::Cancelled,
                "the call was cancelled before it started",
            ))),
            false => call.dispatch().await,
        };
        let (record, mut batch) = (call.record(Event::Outcome), Batch::default());
        let mut result_digest = None;
        let started = !matches!(ended, Err(Failure::NotStarted(_)));
        let result = match ended {
            Ok(result) => {
                let json = result.to_json();
                result_digest = Some(self.base.key.keyed(Digest::of(json.bytes())));
                effect.close(&mut batch, Some(rememberable(&call, json)), record.time);
                Ok(result)
            }
            Err(Failure::NotStarted(error)) => {
                effect.close(batch.append(consent.refund), None, record.time);
                Err(error)
            }
            Err(Failure::Uncertain(error)) if effect.effect != Effect::Read => {
                effect.leave_uncertain(&mut batch, error.code);
                Err(indeterminate(&effect.id, &error.message))
            }
            Err(Failure::Failed(error) | Failure::Uncertain(error)) => {
                effect.close(&mut batch, Some(Err(error.clone())), record.time);
                Err(error)
            }
        };
        let outcome = Some(if started { outcome_name(&result) } else { "not_started" });
        Ok(match self.audit.commit(batch, &Record { outcome, result_digest, ..record }).await {
            Ok(_) => {
                open.2 = false;
                result
            }
            Err(error) => Err(indeterminate(&effect.id, &error.to_string())),
        })
    }
}

fn rememberable(call: &Admitted, result: Json) -> Result<Json, Error> {
    if call.0.op.secret_result {
        return Err(Error::new(
            Code::IdempotencyConflict,
            "this call has run, and its result is a secret that is not kept",
        ));
    }
    Ok(result)
}
