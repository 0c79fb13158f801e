use std::sync::Arc;

use arbora_invoke::{
    Confirm, Failure, NoParams, Operation, Permit, Principals, Registry, Spec, Verb, async_trait,
};
use arbora_kernel::{Code, Error, Json, store::Batch};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    APPROVE, Approvals,
    approvals::{Decision, denied, expired},
    grant::Standing,
    plan::{Plan, State},
};

pub fn register(registry: &mut Registry, approvals: &Arc<Approvals>) {
    let shared = || approvals.clone();
    registry.add(List(shared())).add(Get(shared())).add(Approve(shared())).add(Deny(shared()));
    registry.add(ListGrants(shared())).add(RevokeGrant(shared()));
}

const fn for_approvers(spec: Spec) -> Spec {
    spec.scope(APPROVE).administrative(Principals::Human)
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Reference {
    plan_ref: String,
}

struct List(Arc<Approvals>);

#[derive(Serialize, JsonSchema)]
struct Plans {
    /// Oldest first.
    plans: Vec<Plan>,
}

#[async_trait]
impl Operation for List {
    type Params = NoParams;
    type Output = Plans;
    const SPEC: Spec =
        for_approvers(Spec::read("plans.list", Verb::Ask, "List the calls that wait for approval."));

    async fn run(&self, permit: Permit, _: NoParams) -> Result<Plans, Failure> {
        let waits = |plan: &Plan| {
            plan.state == State::Pending
                && plan.confirm == Confirm::Approval
                && plan.holder.answers_to(permit.caller())
        };
        let mut plans: Vec<Plan> =
            self.0.plans(waits).await?.into_iter().map(|stored| stored.record).collect();
        plans.sort_by_key(|plan| plan.expires_at);
        Ok(Plans { plans })
    }
}

struct Get(Arc<Approvals>);

#[derive(Serialize, JsonSchema)]
struct Shown {
    #[serde(flatten)]
    plan: Plan,
    /// Exactly what will be sent.
    params: Json,
}

#[async_trait]
impl Operation for Get {
    type Params = Reference;
    type Output = Shown;
    const SPEC: Spec = for_approvers(Spec::read("plans.get", Verb::Ask, "Show the exact call of a plan."));

    async fn run(&self, permit: Permit, Reference { plan_ref }: Reference) -> Result<Shown, Failure> {
        let plan = self.0.decidable(&permit, &plan_ref).await?.record;
        Ok(Shown { params: self.0.params(&plan).await?.ok_or_else(expired)?, plan })
    }
}

async fn decide(
    approvals: &Approvals,
    permit: &Permit,
    plan_ref: &str,
    decision: Decision,
) -> Result<Plan, Failure> {
    let stored = approvals.decidable(permit, plan_ref).await?;
    if stored.record.state == State::Denied && decision != Decision::Deny {
        return Err(denied(plan_ref).into());
    }
    let via = if permit.caller().is_local() { "cli" } else { "rest" };
    Ok(approvals.decide(permit, stored, decision, via).await?)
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
        decide(&self.0, &permit, &plan_ref, if always { Decision::Always } else { Decision::Once }).await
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
        decide(&self.0, &permit, &plan_ref, Decision::Deny).await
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
        let grants =
            self.0.standing(permit.tenant_limit(), |grant| grant.holder.answers_to(permit.caller())).await?;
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
        let named = |grant: &Standing| grant.id == id && grant.holder.answers_to(permit.caller());
        let stored = self.0.standing(permit.tenant_limit(), named).await?.pop();
        let stored = stored.ok_or_else(|| Error::new(Code::NotFound, "no standing grant has this id"))?;
        let mut batch = Batch::default();
        batch.delete(stored.key, stored.unchanged);
        self.0.base.store.commit(batch).await?;
        Ok(stored.record)
    }
}
