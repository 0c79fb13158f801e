//! Where plans and grants are kept, and who answers for them.

use std::{collections::BTreeSet, sync::Arc, time::Duration};

use arbora_durable::{Base, InUse, Records, Stored, expire, key, prefix};
use arbora_invoke::Admitted;
use arbora_kernel::{
    Caller, Code, Error, Json, Timestamp,
    store::{Batch, Expect, StoreError},
};
use arc_swap::ArcSwap;
use serde::{Deserialize, Serialize};
use tokio::sync::Mutex;

use crate::{
    Decider, Item,
    grant::{STANDING, Standing},
    plan::{Holder, Plan, State},
};

const PLANS: &str = "plan";
const PARAMS: &str = "plan-params";
/// For each principal, besides those of its tasks, which have one at a time.
const MOST_PLANS: usize = 1000;

#[derive(Serialize, Deserialize)]
struct Params {
    params: Json,
    expires_at: Timestamp,
}

pub struct Settings {
    /// The tenants and principals of those who may approve for anyone in their tenant.
    pub approvers: BTreeSet<(String, String)>,
    /// Of a plan.
    pub lifetime: Duration,
    /// Only the data folder's own processes approve without a signature.
    pub require_signature: bool,
    /// Without one, neither a marked run's call nor a held item is admitted.
    pub decider: Option<Arc<dyn Decider>>,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            approvers: BTreeSet::new(),
            lifetime: Duration::from_mins(10),
            require_signature: false,
            decider: None,
        }
    }
}

/// The one approval authority.
pub struct Approvals {
    pub(crate) base: Base,
    settings: ArcSwap<Settings>,
    pub(crate) turns: InUse<String, Mutex<()>>,
}

impl Approvals {
    pub fn new(base: Base) -> Self {
        Self { base, settings: ArcSwap::default(), turns: InUse::default() }
    }

    pub fn configure(&self, settings: Settings) {
        self.settings.store(settings.into());
    }

    pub(crate) fn decider(&self) -> Result<Arc<dyn Decider>, Error> {
        self.settings.load().decider.clone().ok_or_else(|| Error::unavailable("there is no decider"))
    }

    pub(crate) fn needs_signature(&self, person: &Caller) -> bool {
        self.settings.load().require_signature && !person.is_local()
    }

    pub(crate) fn names_something(&self, reference: &str) -> bool {
        Plan::is_reference(reference) || Item::id_of_ref(reference).is_some()
    }

    /// The owner answers for everyone, and a named approver for their tenant. Another person answers for
    /// themselves, and for their tenant's callers that act for no person.
    pub(crate) fn answers_for(&self, person: &Caller, holder: &Holder, is_personal: bool) -> bool {
        let named =
            || self.settings.load().approvers.contains(&(person.tenant.clone(), person.principal.clone()));
        person.is_owner()
            || (holder.tenant == person.tenant && (!is_personal || holder.is(person) || named()))
    }

    /// None if the caller acts for no person. A principal with a key is one, whatever kind of token it calls with.
    pub(crate) async fn approvers_of(&self, caller: &Caller) -> Result<Option<Vec<String>>, StoreError> {
        if !Holder::of(caller).is_personal()
            && self.keys(&[&caller.tenant, &caller.principal]).await?.is_empty()
        {
            return Ok(None);
        }
        let settings = self.settings.load();
        let named =
            settings.approvers.iter().filter(|(tenant, _)| *tenant == caller.tenant).map(|(_, name)| name);
        Ok(Some(BTreeSet::from_iter(named.chain([&caller.principal])).into_iter().cloned().collect()))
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
        let (stored, _) = self.found(Plan::id_of_ref(plan_ref).unwrap_or_default()).await?;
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

    /// Stores a new plan for `call` in place of `former`. Gives none if another was stored first.
    pub(crate) async fn create(
        &self,
        call: &Admitted,
        former: Option<Stored<Plan>>,
    ) -> Result<Option<Plan>, Error> {
        let own = key(PLANS, &[&Holder::id_prefix(call.caller())]);
        if Plan::pending_call_id(call).is_none()
            && self.base.list(&own, |plan| self.is_live(plan)).await?.len() >= MOST_PLANS
        {
            return Err(Error::new(
                Code::RateLimited,
                format!("{MOST_PLANS} calls of this caller already wait for approval"),
            ));
        }
        let (expect, revision) = former.map_or((Expect::Absent, 0), |it| (it.unchanged, it.record.revision));
        let (approvers, expires_at) =
            (self.approvers_of(call.caller()).await?, self.base.clock.after(self.settings.load().lifetime));
        let plan = Plan::new(call, &self.base.entropy.hex(12), approvers, revision + 1, expires_at);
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
}

pub(crate) fn expired() -> Error {
    Error::new(Code::PlanExpired, "this plan has expired; make the call again without it")
}

pub(crate) fn stale() -> Error {
    Error::new(
        Code::PlanStale,
        "the tool, the policy or the approver's key changed after this plan was made; make the call again without it",
    )
}
