//! A signed approval.

use std::sync::Arc;

use arbora_invoke::{Failure, Operation, Permit, Registry, Spec, Verb, async_trait};
use arbora_kernel::{Code, Digest, Error, Object};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::for_approvers;
use crate::{
    Approvals, ConfirmationKind, ItemKind, Verdict,
    action::Decision,
    held::{ItemVerdict, unknown},
    plan::{Plan, State},
    ruling::{Ruling, refused},
};

pub const CONFIRM: &str = "plans.confirm";
const OF_ACTIONS: [&str; 5] =
    ["plan_ref", "pending_call_id", "params_digest", "trust_mark_ref", "action_class"];
const OF_ITEMS: [&str; 3] = ["item_ref", "item_kind", "content_digest"];

pub(super) fn register(registry: &mut Registry, approvals: &Arc<Approvals>) {
    registry.add(Confirm(approvals.clone()));
}

struct Confirm(Arc<Approvals>);

/// It only says what is meant. The binding and the key come from the store.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Params {
    confirmation_kind: ConfirmationKind,
    /// Ed25519, of the binding's bytes, in unpadded base64url.
    signature: String,
    /// The task that waits, or one that delegated to it.
    task_id: Option<String>,
    /// For a tool action.
    plan_ref: Option<String>,
    /// For a tool action of a task.
    pending_call_id: Option<String>,
    /// If given, it must be the call's.
    params_digest: Option<Digest>,
    /// If given, it must be the call's.
    trust_mark_ref: Option<String>,
    /// If given, it must be the call's.
    action_class: Option<String>,
    /// For a held item.
    item_ref: Option<String>,
    /// For a held item.
    item_kind: Option<ItemKind>,
    /// For a held item.
    content_digest: Option<Digest>,
}

#[derive(Serialize, JsonSchema)]
#[serde(untagged)]
enum Confirmed {
    Action {
        /// The decider's, unchanged, if the run is marked.
        verdict: Verdict,
        approval_ref: Option<String>,
        /// `admit_unmarked` if the run is not marked, since the decider is then not asked.
        decision_ref: Option<String>,
        task_id: Option<String>,
    },
    Item(ItemVerdict),
}

#[async_trait]
impl Operation for Confirm {
    type Params = Params;
    type Output = Confirmed;
    const SPEC: Spec = for_approvers(Spec::write(
        CONFIRM,
        Verb::Manage,
        "Approve a waiting call or a held item with a signature.",
    ))
    .atomic();

    async fn run(&self, permit: Permit, params: Params) -> Result<Confirmed, Failure> {
        let reference = match params.confirmation_kind {
            ConfirmationKind::ToolAction => params.plan_ref.as_ref().or(params.item_ref.as_ref()),
            ConfirmationKind::HeldItem => params.item_ref.as_ref().or(params.plan_ref.as_ref()),
        };
        let mut ruling = self.0.ruling(&permit, reference.map_or("", String::as_str), "signature").await;
        let result = async {
            params.check_kind(&Object::split(permit.arguments().raw()))?;
            match params.confirmation_kind {
                ConfirmationKind::ToolAction => params.action(&mut ruling).await,
                ConfirmationKind::HeldItem => params.item(&mut ruling).await.map(Confirmed::Item),
            }
        }
        .await;
        ruling.end(result).await.map_err(Failure::Failed)
    }
}

impl Params {
    fn check_kind(&self, given: &Object) -> Result<(), Error> {
        let (needed, foreign) = match self.confirmation_kind {
            ConfirmationKind::ToolAction => (&OF_ACTIONS[..1], &OF_ITEMS[..]),
            ConfirmationKind::HeldItem => (&OF_ITEMS[..], &OF_ACTIONS[..]),
        };
        let has = |name: &str| given.get(name).is_some_and(|value| !value.is_null());
        if let Some(name) = needed.iter().find(|name| !has(name)) {
            return Err(Error::invalid(format!("this kind of confirmation needs `{name}`")));
        }
        match foreign.iter().find(|name| has(name)) {
            Some(name) => Err(Error::invalid(format!("`{name}` belongs to the other kind of confirmation"))),
            None => Ok(()),
        }
    }

    /// A person who signs for another class or mark has not judged this call, so it is denied.
    fn objection(&self, plan: &Plan) -> Option<Error> {
        let (class, mark) =
            (plan.action_class.as_str(), plan.trust_mark.as_ref().map(|mark| &mark.reference));
        if self.action_class.as_deref().is_some_and(|named| named != class) {
            return Some(refused(
                "ACTION_CLASS_UNKNOWN",
                format!("the call's class is {class}, so it is denied"),
            ));
        }
        (self.trust_mark_ref.as_ref().is_some_and(|named| Some(named) != mark))
            .then(|| refused("TRUST_MARK_MISSING", "the call's run has no such mark, so the call is denied"))
    }

    async fn action(&self, ruling: &mut Ruling<'_>) -> Result<Confirmed, Error> {
        let stored = ruling.plan().await?;
        let (plan, binding) = (&stored.record, stored.record.binding());
        if !binding.is_of_task(self.task_id.as_ref())
            || self.pending_call_id != plan.pending_call_id
            || self.params_digest.is_some_and(|digest| digest != plan.params_digest)
        {
            let message = "the task, the pending call or the params are not those of this plan";
            return Err(Error::new(Code::PlanMismatch, message));
        }
        if matches!(plan.state, State::Approved { .. }) {
            return Err(Error::new(Code::PlanStale, "this call has been approved already"));
        }
        let objection = self.objection(plan);
        let plan = ruling.decide(stored, Decision::Once, Some(&self.signature), objection).await?;
        Ok(Confirmed::Action {
            verdict: if plan.state == State::Denied { Verdict::Deny } else { Verdict::Admit },
            approval_ref: plan.approval_ref,
            decision_ref: plan.decision_ref,
            task_id: plan.task,
        })
    }

    async fn item(&self, ruling: &mut Ruling<'_>) -> Result<ItemVerdict, Error> {
        let whole = ruling.item().await?;
        let of_task = self.task_id.is_none() || whole.item.binding().is_of_task(self.task_id.as_ref());
        if self.item_kind != Some(whole.item.item_kind) || !of_task {
            return Err(unknown());
        }
        ruling.admit(whole, self.content_digest.unwrap_or_default(), Some(&self.signature)).await
    }
}
