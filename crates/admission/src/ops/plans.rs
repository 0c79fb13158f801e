use std::sync::Arc;

use arbora_invoke::{Confirm, Failure, NoParams, Operation, Permit, Registry, Spec, Verb, async_trait};
use arbora_kernel::{Code, Error, Json, store::Batch};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{MOST_LISTED, for_approvers, held::Items, via};
use crate::{
    Approvals,
    action::Decision,
    approvals::expired,
    binding::Attested,
    grant::Standing,
    plan::{Plan, State},
};

pub(super) fn register(registry: &mut Registry, approvals: &Arc<Approvals>) {
    let shared = || approvals.clone();
    registry.add(List(shared())).add(Get(shared())).add(Approve(shared())).add(Deny(shared()));
    registry.add(ListGrants(shared())).add(RevokeGrant(shared()));
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Reference {
    plan_ref: String,
}

struct List(Arc<Approvals>);

#[derive(Serialize, JsonSchema)]
struct Plans {
    /// The oldest thousand.
    plans: Vec<Plan>,
    total: usize,
    held: Items,
}

#[async_trait]
impl Operation for List {
    type Params = NoParams;
    type Output = Plans;
    const SPEC: Spec = for_approvers(Spec::read(
        "plans.list",
        Verb::Ask,
        "List the calls and held items that wait for approval.",
    ));

    async fn run(&self, permit: Permit, _: NoParams) -> Result<Plans, Failure> {
        let waits = |plan: &Plan| {
            plan.state == State::Pending
                && plan.confirm == Confirm::Approval
                && self.0.answers_for(permit.caller(), &plan.holder, plan.approvers.is_some())
        };
        let mut plans: Vec<Plan> =
            self.0.plans(waits).await?.into_iter().map(|stored| stored.record).collect();
        plans.sort_by_key(|plan| plan.expires_at);
        let total = plans.len();
        plans.truncate(MOST_LISTED);
        Ok(Plans { plans, total, held: self.0.held_for(permit.caller()).await? })
    }
}

struct Get(Arc<Approvals>);

#[derive(Serialize, JsonSchema)]
struct Shown {
    #[serde(flatten)]
    plan: Plan,
    /// Exactly what will be sent.
    params: Json,
    #[serde(flatten)]
    attested: Attested,
}

#[async_trait]
impl Operation for Get {
    type Params = Reference;
    type Output = Shown;
    const SPEC: Spec = for_approvers(Spec::read("plans.get", Verb::Ask, "Show the exact call of a plan."));

    async fn run(&self, permit: Permit, Reference { plan_ref }: Reference) -> Result<Shown, Failure> {
        let plan = self.0.answerable(permit.caller(), &plan_ref).await?.record;
        self.0.check_decidable(&plan)?;
        let attested = plan.binding().attested(&self.0.base.key);
        Ok(Shown { params: self.0.params(&plan).await?.ok_or_else(expired)?, plan, attested })
    }
}

struct Approve(Arc<Approvals>);

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Approval {
    plan_ref: String,
    /// Also let this caller run this tool from now on, with any arguments.
    #[serde(default)]
    always: bool,
}

#[async_trait]
impl Operation for Approve {
    type Params = Approval;
    type Output = Plan;
    const SPEC: Spec = for_approvers(Spec::write("plans.approve", Verb::Manage, "Approve a waiting call."));

    async fn run(&self, permit: Permit, Approval { plan_ref, always }: Approval) -> Result<Plan, Failure> {
        let decision = if always { Decision::Always } else { Decision::Once };
        match self.0.rule_on_plan(&permit, &plan_ref, via(&permit), decision).await? {
            plan if plan.state == State::Denied => Err(Failure::Failed(
                plan.denial().with("verdict", "deny").with("decision_ref", plan.decision_ref),
            )),
            plan => Ok(plan),
        }
    }
}

struct Deny(Arc<Approvals>);

#[async_trait]
impl Operation for Deny {
    type Params = Reference;
    type Output = Plan;
    const SPEC: Spec =
        for_approvers(Spec::write("plans.deny", Verb::Manage, "Deny a call that has not run yet."));

    async fn run(&self, permit: Permit, Reference { plan_ref }: Reference) -> Result<Plan, Failure> {
        Ok(self.0.rule_on_plan(&permit, &plan_ref, via(&permit), Decision::Deny).await?)
    }
}

struct ListGrants(Arc<Approvals>);

#[derive(Serialize, JsonSchema)]
struct Grants {
    grants: Vec<Standing>,
}

#[async_trait]
impl Operation for ListGrants {
    type Params = NoParams;
    type Output = Grants;
    const SPEC: Spec = for_approvers(Spec::read("grants.list", Verb::Ask, "List the standing grants."));

    async fn run(&self, permit: Permit, _: NoParams) -> Result<Grants, Failure> {
        let grants = self
            .0
            .standing(permit.tenant_limit(), |grant| {
                self.0.answers_for(permit.caller(), &grant.holder, grant.holder.is_personal())
            })
            .await?;
        Ok(Grants { grants: grants.into_iter().map(|stored| stored.record).collect() })
    }
}

struct RevokeGrant(Arc<Approvals>);

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct GrantId {
    id: String,
}

#[async_trait]
impl Operation for RevokeGrant {
    type Params = GrantId;
    type Output = Standing;
    const SPEC: Spec = for_approvers(Spec::write("grants.revoke", Verb::Manage, "Revoke a standing grant."));

    async fn run(&self, permit: Permit, GrantId { id }: GrantId) -> Result<Standing, Failure> {
        let named = |grant: &Standing| {
            grant.id == id && self.0.answers_for(permit.caller(), &grant.holder, grant.holder.is_personal())
        };
        let stored = self.0.standing(permit.tenant_limit(), named).await?.pop();
        let stored = stored.ok_or_else(|| Error::new(Code::NotFound, "no standing grant has this id"))?;
        let mut batch = Batch::default();
        batch.delete(stored.key, stored.unchanged);
        self.0.base.store.commit(batch).await?;
        Ok(stored.record)
    }
}
