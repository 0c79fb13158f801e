//! The pipeline's confirming stage.

use arbora_durable::Stored;
use arbora_invoke::{Admitted, Confirm, Confirmer, Consent, async_trait};
use arbora_kernel::{
    Code, Error,
    store::{Batch, Expect, StoreError},
};

use crate::{
    Approvals, Item, ItemState,
    approvals::{expired, stale},
    grant::Standing,
    held,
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
            let (found, key_check) = self.found(&id).await?;
            let usable = match plan_ref {
                Some(plan_ref) => Some(self.named(call, found.as_ref(), plan_ref)?),
                None => found.as_ref().filter(|stored| self.is_usable(call, &stored.record)),
            };
            if let Some(mut consent) = self.find_consent(call, usable, plan_ref.is_some()).await? {
                consent.spend.append(key_check);
                return Ok(consent);
            }
            let plan = match usable {
                Some(stored) => Some(stored.record.clone()),
                None => self.create(call, found).await?,
            };
            if let Some(plan) = plan {
                return Err(self.refusal(call, &plan));
            }
        }
    }

    async fn has_consent(&self, call: &Admitted) -> Result<bool, Error> {
        let usable = self
            .found(&Plan::id_of_call(call))
            .await?
            .0
            .filter(|stored| self.is_usable(call, &stored.record));
        Ok(self.find_consent(call, usable.as_ref(), false).await?.is_some())
    }

    async fn ask_in_place(&self, call: &Admitted, refusal: Error) -> Result<(), Error> {
        self.elicit(call, refusal).await
    }

    fn is_reference(&self, text: &str) -> bool {
        self.names_something(text)
    }

    async fn is_pending(&self, reference: &str) -> Result<bool, StoreError> {
        if Item::id_of_ref(reference).is_some() {
            return Ok(self
                .item(reference)
                .await?
                .is_some_and(|stored| stored.record.state == ItemState::Held));
        }
        let plan = self.referred(reference).await?.map(|stored| stored.record);
        Ok(plan.is_some_and(|plan| plan.state == State::Pending && self.is_live(&plan)))
    }

    fn withdraw(&self, reference: &str) -> Batch {
        match Plan::id_of_ref(reference) {
            Some(id) => Self::removed(id, Expect::Any),
            None => held::removed(reference, Expect::Any),
        }
    }
}

impl Approvals {
    /// A plan, which is void if its grant is not this host's or its approver's key is gone. With it comes the check
    /// that fails a reservation if that key is revoked first.
    pub(crate) async fn found(&self, id: &str) -> Result<(Option<Stored<Plan>>, Batch), StoreError> {
        let (mut found, mut key_check) = (self.plan(id).await?, Batch::default());
        if let Some(Stored { record: plan, .. }) = &mut found
            && let State::Approved { grant } = &plan.state
        {
            match self.key_check(grant).await?.filter(|_| grant.covers(&self.base.key, plan.digest())) {
                Some(check) => key_check = check,
                None => plan.state = State::Void,
            }
        }
        Ok((found, key_check))
    }

    fn is_usable(&self, call: &Admitted, plan: &Plan) -> bool {
        plan.is_for(call) && self.is_live(plan) && plan.is_current(call) && plan.state != State::Denied
    }

    /// A plan that the caller names must be usable, and is told why if it is not.
    fn named<'a>(
        &self,
        call: &Admitted,
        found: Option<&'a Stored<Plan>>,
        plan_ref: &str,
    ) -> Result<&'a Stored<Plan>, Error> {
        let stored =
            found.filter(|stored| stored.record.plan_ref == plan_ref && self.is_live(&stored.record));
        match stored.ok_or_else(expired)? {
            stored if self.is_usable(call, &stored.record) => Ok(stored),
            stored if stored.record.state == State::Denied => Err(stored.record.denial()),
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
        if let Some(Stored { record: Plan { state: State::Approved { grant }, .. }, .. }) = plan {
            let basis =
                format!("approved by {} through {}, as {}", grant.approver, grant.via, grant.reference());
            return Ok(with(basis, Batch::default()));
        }
        if call.mark().is_some() {
            return Ok(None);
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

    /// For a task, the details are its pending call.
    fn refusal(&self, call: &Admitted, plan: &Plan) -> Error {
        let Plan { plan_ref, op, .. } = plan;
        let mut error = match plan.confirm {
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
        if let Some(pending_call_id) = &plan.pending_call_id {
            let attested = plan.binding().attested(&self.base.key);
            error = (error.with("pending_call_id", pending_call_id).with("task_id", &plan.task))
                .with("params", call.arguments().raw())
                .with("action_class", plan.action_class)
                .with("binding", attested.binding)
                .with("attestation", attested.attestation);
        }
        if let Some(mark) = &plan.trust_mark {
            error = error.with("trust_mark", mark);
        }
        error
            .with("plan_ref", plan_ref)
            .with("op", op)
            .with("effect", plan.effect)
            .with("params_digest", plan.params_digest)
            .with("expires_at", plan.expires_at)
    }
}
