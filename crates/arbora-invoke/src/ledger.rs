//! The effect ledger: a write is recorded before it starts, and its outcome before the caller hears of it.

use std::{collections::HashSet, time::Duration};

use arbora_durable::{Base, Records, Stored, expire, key, prefix};
use arbora_kernel::{
    Caller, Code, Digest, Effect, Error, Json, Kind, Object, Timestamp,
    store::{Batch, Expect, StoreError},
};
use parking_lot::Mutex;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    Surface,
    audit::{Audit, Event, Record},
};

const EFFECTS: &str = "effect";
/// How long an idempotency key remembers its outcome.
pub const KEY_LIFETIME: Duration = Duration::from_hours(7 * 24);

/// A write that has no known outcome yet. It never expires.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub(crate) struct OpenEffect {
    /// The request's id, which its audit records carry too.
    pub id: String,
    pub tenant: String,
    pub principal: String,
    pub kind: Kind,
    pub surface: Surface,
    /// The task that waits for it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub task: Option<String>,
    pub op: String,
    pub target: String,
    pub effect: Effect,
    pub params_digest: Digest,
    #[schemars(with = "String")]
    pub started_at: Timestamp,
    /// Why the outcome is unknown. Absent while the write runs.
    pub reason: Option<Code>,
    /// The keys and plans that answer with its outcome.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(skip)]
    pub memos: Vec<String>,
}

/// What an idempotency key or a spent plan remembers.
#[derive(Serialize, Deserialize)]
struct Memo {
    params_digest: Digest,
    effect: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    task: Option<String>,
    outcome: Option<Result<Json, Error>>,
    expires_at: Option<Timestamp>,
}

impl Memo {
    fn into_result(self) -> Result<Object, Error> {
        let unanswered = || Err(indeterminate(&self.effect, "an earlier try got no answer"));
        self.outcome.unwrap_or_else(unanswered).map(|result| Object::split(&result))
    }
}

/// Where a memo is stored, and how it refuses other params.
pub(crate) struct Slot {
    pub key: String,
    mismatch: Code,
}

impl Slot {
    pub fn for_key(caller: &Caller, op: &str, idempotency_key: &str) -> Self {
        Self::new(caller, ["key", op, idempotency_key], Code::IdempotencyConflict)
    }

    pub fn for_plan(caller: &Caller, plan_ref: &str) -> Self {
        Self::new(caller, ["plan", caller.kind.as_str(), plan_ref], Code::PlanMismatch)
    }

    fn new(caller: &Caller, parts: [&str; 3], mismatch: Code) -> Self {
        let name = Digest::of_parts(parts.into_iter().chain([caller.principal.as_str()]));
        Self { key: key("memo", &[&caller.tenant, &name.to_string()]), mismatch }
    }
}

pub(crate) enum Recall {
    /// The slot is free, and a reservation must find it as it is now.
    Free(Expect),
    Outcome(Result<Object, Error>),
}

pub(crate) struct Ledger {
    base: Base,
    /// Effects whose end could not be stored, and that the store still shows as running.
    stranded: Mutex<HashSet<String>>,
}

impl OpenEffect {
    fn key(&self) -> String {
        key(EFFECTS, &[&self.tenant, &self.id])
    }

    pub fn record(&self, time: Timestamp, event: Event) -> Record<'_> {
        Record {
            time,
            event,
            request_id: &self.id,
            tenant: &self.tenant,
            principal: &self.principal,
            kind: self.kind,
            surface: self.surface,
            task: self.task.as_deref(),
            op: Some(&self.op),
            target: Some(&*self.target).filter(|target| *target != self.op),
            effect: Some(self.effect),
            params_digest: Some(self.params_digest),
            outcome: None,
            result_digest: None,
            reference: None,
            consent: None,
            evidence: None,
        }
    }

    /// The writes that open it. `expected` is what each of its memos must still hold.
    pub fn open(&self, batch: &mut Batch, expected: &[Expect]) {
        batch.record(self.key(), self, Expect::Any);
        for (memo, expect) in self.memos.iter().zip(expected) {
            batch.record(memo.clone(), &self.memo(None, None), *expect);
        }
    }

    /// The writes that close it. With no outcome, it never happened and its keys are free again.
    pub fn close(&self, batch: &mut Batch, outcome: Option<Result<Json, Error>>, now: Timestamp) {
        batch.delete(self.key(), Expect::Any);
        let expires_at = now + KEY_LIFETIME;
        for memo in &self.memos {
            if outcome.is_some() {
                batch.record(memo.clone(), &self.memo(outcome.clone(), Some(expires_at)), Expect::Any);
                expire(batch, memo, expires_at);
            } else {
                batch.delete(memo.clone(), Expect::Any);
            }
        }
    }

    pub fn leave_uncertain(&self, batch: &mut Batch, reason: Code) {
        batch.record(self.key(), &Self { reason: Some(reason), ..self.clone() }, Expect::Any);
    }

    fn memo(&self, outcome: Option<Result<Json, Error>>, expires_at: Option<Timestamp>) -> Memo {
        Memo {
            params_digest: self.params_digest,
            effect: self.id.clone(),
            task: self.task.clone(),
            outcome,
            expires_at,
        }
    }
}

pub(crate) fn indeterminate(effect: &str, cause: &str) -> Error {
    let message = format!(
        "the outcome is unknown: {cause}. The call may have taken effect, so do not repeat it. \
         Ask the user to check, and to settle it with `arbora effects`"
    );
    Error::new(Code::Indeterminate, message).with("effect_id", effect)
}

impl Ledger {
    pub fn new(base: Base) -> Self {
        Self { base, stranded: Mutex::default() }
    }

    pub async fn recall(&self, slot: &Slot, params_digest: Digest) -> Result<Recall, Error> {
        let Some(Stored { record: memo, unchanged, .. }) = self.base.load::<Memo>(&slot.key).await? else {
            return Ok(Recall::Free(Expect::Absent));
        };
        if memo.expires_at.is_some_and(|at| at <= self.base.clock.now()) {
            return Ok(Recall::Free(unchanged));
        }
        if memo.params_digest != params_digest {
            let what = if slot.mismatch == Code::PlanMismatch { "plan" } else { "idempotency key" };
            return Err(Error::new(
                slot.mismatch,
                format!("this {what} was used for a call with other params"),
            ));
        }
        Ok(Recall::Outcome(memo.into_result()))
    }

    /// What the slot remembers, if it was this task that filled it.
    pub async fn recall_for(&self, slot: &Slot, task: &str) -> Result<Option<Result<Object, Error>>, Error> {
        let memo = self.base.load::<Memo>(&slot.key).await?.map(|stored| stored.record);
        Ok(memo.filter(|memo| memo.task.as_deref() == Some(task)).map(Memo::into_result))
    }

    pub async fn is_open(&self, tenant: &str, id: &str) -> Result<bool, StoreError> {
        Ok(self.base.store.get(&key(EFFECTS, &[tenant, id])).await?.is_some())
    }

    pub fn strand(&self, effect: &OpenEffect) {
        self.stranded.lock().insert(effect.id.clone());
    }

    /// The uncertain effects of one tenant, or of all.
    pub async fn uncertain(&self, tenant: Option<&str>) -> Result<Vec<Stored<OpenEffect>>, StoreError> {
        let uncertain =
            |effect: &OpenEffect| effect.reason.is_some() || self.stranded.lock().contains(&effect.id);
        self.base.list(&prefix(EFFECTS, tenant.as_slice()), uncertain).await
    }

    /// Marks what was running when the last host ended as uncertain.
    pub async fn recover(&self, audit: &Audit) -> Result<(), StoreError> {
        for stored in
            self.base.list::<OpenEffect>(&prefix(EFFECTS, &[]), |effect| effect.reason.is_none()).await?
        {
            let (effect, mut batch) = (stored.record, Batch::default());
            tracing::warn!(
                effect = effect.id,
                target = effect.target,
                "a write was cut off; its outcome is unknown"
            );
            effect.leave_uncertain(&mut batch, Code::Unavailable);
            let record = effect.record(self.base.clock.now(), Event::Outcome);
            audit.commit(batch, &Record { outcome: Some(Code::Indeterminate.as_str()), ..record }).await?;
        }
        Ok(())
    }
}
