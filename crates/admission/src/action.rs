//! A ruling on a call that waits.

use arbora_durable::{Records, Stored};
use arbora_invoke::{Admitted, Confirm, audit::Event};
use arbora_kernel::{
    Caller, Code, Error,
    store::{Batch, Expect},
};

use crate::{
    ActionAnswer, ActionQuestion, Approvals, Verdict,
    approvals::{expired, stale},
    grant::Standing,
    plan::{Plan, State},
    ruling::{Ruling, refused},
};

/// Stands for the decision when the decider has none.
const DEFAULT: &str = "deny_without_verdict";
/// Stands for it when the decider is not asked.
const UNMARKED: &str = "admit_unmarked";

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Decision {
    Once,
    Always,
    Deny,
}

impl Approvals {
    /// The plan with this reference, if `person` answers for it.
    pub(crate) async fn answerable(&self, person: &Caller, plan_ref: &str) -> Result<Stored<Plan>, Error> {
        let stored = self.referred(plan_ref).await?.filter(|Stored { record: plan, .. }| {
            plan.confirm == Confirm::Approval
                && self.answers_for(person, &plan.holder, plan.approvers.is_some())
        });
        stored.ok_or_else(|| Error::new(Code::NotFound, "no call waits under this reference"))
    }

    /// An unsigned decision.
    pub(crate) async fn rule_on_plan(
        &self,
        by: &Admitted,
        plan_ref: &str,
        via: &str,
        decision: Decision,
    ) -> Result<Plan, Error> {
        let mut ruling = self.ruling(by, plan_ref, via).await;
        let result = async {
            let stored = ruling.plan().await?;
            ruling.decide(stored, decision, None, None).await
        }
        .await;
        ruling.end(result).await
    }

    pub(crate) fn check_decidable(&self, plan: &Plan) -> Result<(), Error> {
        match plan.state {
            _ if !self.is_live(plan) => Err(expired()),
            State::Void => Err(stale()),
            _ => Ok(()),
        }
    }
}

impl Ruling<'_> {
    pub async fn plan(&mut self) -> Result<Stored<Plan>, Error> {
        let stored = self.approvals.answerable(self.by.caller(), self.reference).await?;
        let plan = &stored.record;
        self.note("task_id", &plan.task);
        self.note("pending_call_id", &plan.pending_call_id);
        self.note("action_class", &plan.action_class);
        self.note("params_digest", &plan.params_digest);
        self.note("trust_mark_ref", &plan.trust_mark.as_ref().map(|mark| &mark.reference));
        self.approvals.check_decidable(plan).map(|()| stored)
    }

    /// Gives the plan as it then is. It is denied, although the person approves, if the decider says so or there is
    /// an `objection`.
    pub async fn decide(
        &mut self,
        stored: Stored<Plan>,
        decision: Decision,
        signature: Option<&str>,
        objection: Option<Error>,
    ) -> Result<Plan, Error> {
        let (mut plan, mut batch, mut refusal) = (stored.record, Batch::default(), None);
        let verdict = match decision {
            Decision::Deny => {
                plan.decision_ref = None;
                Verdict::Deny
            }
            _ if plan.state == State::Denied => return Err(plan.denial()),
            Decision::Always if let Some(mark) = &plan.trust_mark => {
                let why = "no standing grant covers a run that has read untrusted content";
                return Err(Error::new(
                    Code::PolicyDenied,
                    format!("{why}: approve this call alone. {}", mark.remedy),
                ));
            }
            _ => {
                self.authorize(&plan.binding(), signature).await?;
                // The first grant stands, with the key that it rests on, and the decider has been asked.
                if decision == Decision::Once && matches!(plan.state, State::Approved { .. }) {
                    return Ok(plan);
                }
                let verdict = match objection {
                    Some(objection) => Err(objection),
                    None => self.verdict(&mut plan).await?,
                };
                verdict.unwrap_or_else(|error| {
                    self.note("reason", &error.details.get("reason"));
                    refusal = Some(error);
                    Verdict::Deny
                })
            }
        };
        if decision == Decision::Always {
            self.always();
            let standing = Standing {
                id: Standing::id(&plan.holder, &plan.op),
                grant: self.grant(Standing::binding(&plan.holder, &plan.op, plan.definition_digest)),
                holder: plan.holder.clone(),
                op: plan.op.clone(),
                definition_digest: plan.definition_digest,
            };
            batch.record(Standing::key(&plan.holder, &plan.op), &standing, Expect::Any);
        }
        let grant = (decision != Decision::Deny).then(|| self.grant(plan.digest()));
        plan.approval_ref = grant.as_ref().map(|grant| grant.reference());
        let event;
        (plan.state, event) = match grant {
            Some(grant) if verdict == Verdict::Admit => (State::Approved { grant }, Event::Approved),
            _ => (State::Denied, if refusal.is_some() { Event::Refused } else { Event::Denied }),
        };
        self.note("verdict", &verdict);
        self.note("approval_ref", &plan.approval_ref);
        self.note("decision_ref", &plan.decision_ref);
        batch.record(stored.key, &plan, stored.unchanged);
        self.commit(batch, event).await?;
        refusal.map_or(Ok(plan), Err)
    }

    /// Asks the decider about a marked run's call. The inner error is its refusal, which denies the call.
    async fn verdict(&self, plan: &mut Plan) -> Result<Result<Verdict, Error>, Error> {
        let Some(trust_mark) = plan.trust_mark.clone() else {
            plan.decision_ref = Some(UNMARKED.into());
            return Ok(Ok(Verdict::Admit));
        };
        let question = ActionQuestion {
            tenant: plan.holder.tenant.clone(),
            principal: plan.holder.principal.clone(),
            approver: self.by.caller().principal.clone(),
            task_id: plan.task.clone(),
            pending_call_id: plan.pending_call_id.clone(),
            op: plan.op.clone(),
            params: self.approvals.params(plan).await?.ok_or_else(expired)?,
            params_digest: plan.params_digest,
            action_class: plan.action_class,
            trust_mark,
        };
        let verdict;
        (plan.decision_ref, verdict) =
            match async { self.approvals.decider()?.tool_action(&question).await }.await {
                Ok(ActionAnswer::Decided { verdict, decision_ref }) => (Some(decision_ref), Ok(verdict)),
                Ok(ActionAnswer::NoVerdict) => (Some(DEFAULT.into()), Ok(Verdict::Deny)),
                Ok(ActionAnswer::Abstained { decision_ref }) => {
                    let error = refused("ABSTAINED", "the decider abstained, so the call is denied");
                    (Some(decision_ref.clone()), Err(error.with("decision_ref", decision_ref)))
                }
                Err(_) => {
                    (None, Err(refused("ENGINE_UNAVAILABLE", "the decider is down, so the call is denied")))
                }
            };
        Ok(verdict)
    }
}
