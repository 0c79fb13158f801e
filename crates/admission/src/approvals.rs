//! Where plans and grants are kept, and how a person's decision changes them.

use std::collections::BTreeSet;

use arbora_durable::{Base, Records, Stored, expire, key, prefix};
use arbora_invoke::{Admitted, Confirm, audit::Event};
use arbora_kernel::{
    Code, Error, Json, Timestamp,
    store::{Batch, Expect, StoreError},
};
use serde::{Deserialize, Serialize};

use crate::{
    grant::{Grant, STANDING, Standing},
    plan::{Plan, State},
};

const PLANS: &str = "plan";
const PARAMS: &str = "plan-params";
/// For each principal.
const MOST_PLANS: usize = 1000;

#[derive(Serialize, Deserialize)]
struct Params {
    params: Json,
    expires_at: Timestamp,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Decision {
    Once,
    Always,
    Deny,
}

/// The one approval authority.
pub struct Approvals {
    pub(crate) base: Base,
}

impl Approvals {
    pub fn new(base: Base) -> Self {
        Self { base }
    }

    /// Voids the plans and standing grants of tools whose definitions have changed.
    pub async fn void(&self, ops: &BTreeSet<String>) -> Result<(), StoreError> {
        loop {
            let mut batch = Batch::default();
            for stored in self.plans(|plan| ops.contains(&plan.op)).await? {
                batch.record(stored.key, &Plan { state: State::Void, ..stored.record }, stored.unchanged);
            }
            for stored in self.standing(None, |grant| ops.contains(&grant.op)).await? {
                tracing::info!(tool = stored.record.op, "a standing grant ended, because the tool changed");
                batch.delete(stored.key, Expect::Any);
            }
            if batch.0.is_empty() {
                return Ok(());
            }
            match self.base.store.commit(batch).await {
                Err(StoreError::Conflict) => {}
                other => return other.map(drop),
            }
        }
    }

    pub(crate) fn is_live(&self, plan: &Plan) -> bool {
        self.base.clock.now() < plan.expires_at
    }

    /// Expired or not.
    pub(crate) async fn plan(&self, id: &str) -> Result<Option<Stored<Plan>>, StoreError> {
        self.base.load(&key(PLANS, &[id])).await
    }

    /// The plan with exactly this reference, expired or not.
    pub(crate) async fn referred(&self, plan_ref: &str) -> Result<Option<Stored<Plan>>, StoreError> {
        let stored = self.plan(Plan::id_of_ref(plan_ref).unwrap_or_default()).await?;
        Ok(stored.filter(|stored| stored.record.plan_ref == plan_ref))
    }

    pub(crate) async fn plans(&self, keep: impl Fn(&Plan) -> bool) -> Result<Vec<Stored<Plan>>, StoreError> {
        self.base.list(&prefix(PLANS, &[]), |plan| self.is_live(plan) && keep(plan)).await
    }

    pub(crate) async fn standing(
        &self,
        tenant: Option<&str>,
        keep: impl Fn(&Standing) -> bool,
    ) -> Result<Vec<Stored<Standing>>, StoreError> {
        self.base.list(&prefix(STANDING, tenant.as_slice()), keep).await
    }

    pub(crate) async fn params(&self, plan: &Plan) -> Result<Option<Json>, StoreError> {
        Ok(self.base.load::<Params>(&key(PARAMS, &[plan.id()])).await?.map(|stored| stored.record.params))
    }

    /// Stores a new plan for `call` in place of what `expect` names. Gives none if another was stored first.
    pub(crate) async fn create(&self, call: &Admitted, expect: Expect) -> Result<Option<Plan>, Error> {
        let own = key(PLANS, &[&Plan::id_prefix(call.caller())]);
        if self.base.list(&own, |plan| self.is_live(plan)).await?.len() >= MOST_PLANS {
            return Err(Error::new(
                Code::RateLimited,
                format!("{MOST_PLANS} calls of this caller already wait for approval"),
            ));
        }
        let plan = Plan::new(call, &self.base.entropy.hex(12), self.base.clock.now());
        match self.base.store.commit(Self::stored(&plan, call, expect)).await {
            Err(StoreError::Conflict) => Ok(None),
            other => Ok(other.map(|_| Some(plan))?),
        }
    }

    pub(crate) fn stored(plan: &Plan, call: &Admitted, expect: Expect) -> Batch {
        let [plan_key, params_key] = [PLANS, PARAMS].map(|family| key(family, &[plan.id()]));
        let params = Params { params: call.arguments().raw().clone(), expires_at: plan.expires_at };
        let mut batch = Batch::default();
        expire(&mut batch, &plan_key, plan.expires_at);
        expire(&mut batch, &params_key, plan.expires_at);
        batch.record(plan_key, plan, expect).record(params_key, &params, Expect::Any);
        batch
    }

    pub(crate) fn removed(id: &str, expect: Expect) -> Batch {
        let mut batch = Batch::default();
        batch.delete(key(PLANS, &[id]), expect).delete(key(PARAMS, &[id]), Expect::Any);
        batch
    }

    /// The live plan with this reference, if the caller of `by` answers for it.
    pub(crate) async fn decidable(&self, by: &Admitted, plan_ref: &str) -> Result<Stored<Plan>, Error> {
        let stored = self.referred(plan_ref).await?.filter(|stored| {
            let plan = &stored.record;
            plan.confirm == Confirm::Approval && plan.holder.answers_to(by.caller())
        });
        let stored =
            stored.ok_or_else(|| Error::new(Code::NotFound, "no call waits under this reference"))?;
        match stored.record.state {
            _ if !self.is_live(&stored.record) => Err(expired()),
            State::Void => Err(stale()),
            _ => Ok(stored),
        }
    }

    /// Records the decision of the caller of `by`, with its audit record.
    pub(crate) async fn decide(
        &self,
        by: &Admitted,
        stored: Stored<Plan>,
        decision: Decision,
        via: &str,
    ) -> Result<Plan, StoreError> {
        let (mut plan, mut batch) = (stored.record, Batch::default());
        let sign = |binding| {
            Grant::sign(&self.base.key, binding, &by.caller().principal, via, self.base.clock.now())
        };
        if decision == Decision::Always {
            let standing = Standing {
                id: Standing::id(&plan.holder, &plan.op),
                grant: sign(Standing::binding(&plan.holder, &plan.op, plan.definition_digest)),
                holder: plan.holder.clone(),
                op: plan.op.clone(),
                definition_digest: plan.definition_digest,
            };
            batch.record(Standing::key(&plan.holder, &plan.op), &standing, Expect::Any);
        }
        let event;
        (plan.state, event) = match decision {
            Decision::Deny => (State::Denied, Event::Denied),
            _ => (State::Approved { grant: sign(plan.binding()) }, Event::Approved),
        };
        batch.record(stored.key, &plan, stored.unchanged);
        let how = if decision == Decision::Always { format!("{via}, always") } else { via.into() };
        by.commit_decision(batch, event, &plan.plan_ref, &how).await?;
        Ok(plan)
    }
}

pub(crate) fn expired() -> Error {
    Error::new(Code::PlanExpired, "this plan has expired; make the call again without it")
}

pub(crate) fn stale() -> Error {
    Error::new(
        Code::PlanStale,
        "the tool or the policy changed after this plan was made; make the call again without it",
    )
}

pub(crate) fn denied(plan_ref: &str) -> Error {
    Error::new(Code::PolicyDenied, "the user denied this call")
        .with("plan_ref", plan_ref)
        .with("reason", "denied")
}
