//! The pipeline's confirming stage.

use arbora_durable::Stored;
use arbora_invoke::{Admitted, Confirm, Confirmer, Consent, async_trait};
use arbora_kernel::{
    Code, Error,
    store::{Batch, Expect, StoreError},
};

use crate::{
    Approvals,
    approvals::{denied, expired, stale},
    grant::Standing,
    plan::{Holder, Plan, State},
};

#[async_trait]
impl Confirmer for Approvals {
    async fn consent(&self, call: &Admitted, plan_ref: Option<&str>) -> Result<Consent, Error> {
        let id = Plan::id_of_call(call);
        if plan_ref.is_some_and(|plan_ref| Plan::id_of_ref(plan_ref) != Some(&id)) {
            return Err(Error::new(Code::PlanMismatch, "this plan is for another call or another caller"));
        }
        loop {
            let found = self.plan(&id).await?;
            let expect = found.as_ref().map_or(Expect::Absent, |stored| stored.unchanged);
            let usable = match plan_ref {
                Some(plan_ref) => Some(self.named(call, found, plan_ref)?),
                None => found.filter(|stored| self.is_usable(call, &stored.record)),
            };
            if let Some(consent) = self.find_consent(call, usable.as_ref(), plan_ref.is_some()).await? {
                return Ok(consent);
            }
            let plan = match usable {
                Some(stored) => Some(stored.record),
                None => self.create(call, expect).await?,
            };
            if let Some(plan) = plan {
                return Err(refusal(&plan));
            }
        }
    }

    async fn has_consent(&self, call: &Admitted) -> Result<bool, Error> {
        let usable =
            self.plan(&Plan::id_of_call(call)).await?.filter(|stored| self.is_usable(call, &stored.record));
        Ok(self.find_consent(call, usable.as_ref(), false).await?.is_some())
    }

    async fn ask_in_place(&self, call: &Admitted, refusal: Error) -> Result<(), Error> {
        self.elicit(call, refusal).await
    }

    async fn is_pending(&self, plan_ref: &str) -> Result<bool, StoreError> {
        let plan = self.referred(plan_ref).await?.map(|stored| stored.record);
        Ok(plan.is_some_and(|plan| plan.state == State::Pending && self.is_live(&plan)))
    }

    fn withdraw(&self, plan_ref: &str) -> Batch {
        Self::removed(Plan::id_of_ref(plan_ref).unwrap_or_default(), Expect::Any)
    }
}

impl Approvals {
    fn is_usable(&self, call: &Admitted, plan: &Plan) -> bool {
        plan.is_for(call) && self.is_live(plan) && plan.is_current(call) && plan.state != State::Denied
    }

    /// A plan that the caller names must be usable, and is told why if it is not.
    fn named(
        &self,
        call: &Admitted,
        found: Option<Stored<Plan>>,
        plan_ref: &str,
    ) -> Result<Stored<Plan>, Error> {
        let stored =
            found.filter(|stored| stored.record.plan_ref == plan_ref && self.is_live(&stored.record));
        match stored.ok_or_else(expired)? {
            stored if self.is_usable(call, &stored.record) => Ok(stored),
            stored if stored.record.state == State::Denied => Err(denied(plan_ref)),
            _ => Err(stale()),
        }
    }

    async fn find_consent(
        &self,
        call: &Admitted,
        plan: Option<&Stored<Plan>>,
        named: bool,
    ) -> Result<Option<Consent>, Error> {
        let with = |basis: String, mut spend: Batch| {
            let Some(stored) = plan else {
                return Some(Consent { basis: Some(basis), spend, ..Consent::default() });
            };
            spend.append(Self::removed(stored.record.id(), stored.unchanged));
            let refund = Self::stored(&stored.record, call, Expect::Any);
            Some(Consent {
                plan_ref: Some(stored.record.plan_ref.clone()),
                basis: Some(basis),
                spend,
                refund,
            })
        };
        if call.confirm() == Confirm::Plan {
            return Ok(with("confirmed by the caller".into(), Batch::default()).filter(|_| named));
        }
        if let Some(Stored { record: plan @ Plan { state: State::Approved { grant }, .. }, .. }) = plan
            && grant.covers(&self.base.key, plan.binding())
        {
            return Ok(with(
                format!("approved by {} through {}", grant.approver, grant.via),
                Batch::default(),
            ));
        }
        let (holder, target) = (Holder::of(call.caller()), call.target());
        let binding = Standing::binding(&holder, &target.resource.id, target.fingerprint);
        let standing = self.base.load::<Standing>(&Standing::key(&holder, &target.resource.id)).await?;
        Ok(standing.filter(|stored| stored.record.grant.covers(&self.base.key, binding)).and_then(|stored| {
            // The reservation fails if the grant is revoked first.
            let mut still_there = Batch::default();
            still_there.check(stored.key, stored.unchanged);
            with(
                format!("standing grant {} by {}", stored.record.id, stored.record.grant.approver),
                still_there,
            )
        }))
    }
}

fn refusal(plan: &Plan) -> Error {
    let Plan { plan_ref, op, .. } = plan;
    let error = match plan.confirm {
        Confirm::Plan => Error::new(
            Code::ConfirmationRequired,
            format!("to confirm {op}, repeat the call with the plan_ref {plan_ref}"),
        ),
        _ => Error::new(
            Code::StepUpRequired,
            format!(
                "{op} needs a person's approval. Ask the user to run `arbora approve {plan_ref}` themselves, \
                 then repeat the same call"
            ),
        ),
    };
    error
        .with("plan_ref", plan_ref)
        .with("op", op)
        .with("effect", plan.effect)
        .with("params_digest", plan.params_digest)
        .with("expires_at", plan.expires_at)
}
