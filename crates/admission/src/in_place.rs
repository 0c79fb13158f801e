//! Approval through the client's own prompt.

use arbora_invoke::{Admitted, Confirmer, Question};
use arbora_kernel::{Error, Json, Kind, Object, text};

use crate::{
    APPROVE, Approvals,
    action::Decision,
    plan::{Plan, State},
};

const KEY: &str = "arbora_approval";
/// A call that is too long to read in a prompt is approved on the command line.
const MOST_SHOWN_BYTES: usize = 16 << 10;

impl Approvals {
    /// A decision that is made elsewhere meanwhile, as on the command line, ends the prompt.
    pub(crate) async fn elicit(&self, call: &Admitted, refusal: Error) -> Result<(), Error> {
        let (caller, arguments) = (call.caller(), call.arguments().raw());
        let may_approve = caller.is_local() || (caller.kind == Kind::Human && caller.has_scope(APPROVE));
        let (Some(peer), Some(plan_ref)) = (call.peer(), refusal.detail::<String>("plan_ref")) else {
            return Err(refusal);
        };
        if !may_approve || self.needs_signature(caller) || arguments.bytes().len() > MOST_SHOWN_BYTES {
            return Err(refusal);
        }
        let target = text::printable(&call.target().resource.id);
        let message = format!("Arbora: allow this call of {target}?\n{}", text::pretty(arguments));
        let params = Object::new()
            .with("message", Json::of(&message))
            .with("requestedSchema", Json::literal(r#"{"type":"object","properties":{}}"#));
        let question = Question { key: KEY.into(), method: "elicitation/create".into(), params };
        if !peer.can_answer(&question) {
            return Err(refusal);
        }
        let mut decisions = call.pipeline().decisions();
        let elsewhere = async {
            while self.is_pending(&plan_ref).await != Ok(false) {
                while decisions.recv().await.is_ok_and(|decided| *decided != *plan_ref) {}
            }
        };
        let answer = tokio::select! {
            biased;
            () = elsewhere => return match self.referred(&plan_ref).await?.map(|stored| stored.record) {
                Some(plan) if plan.state == State::Denied => Err(plan.denial()),
                Some(Plan { state: State::Approved { .. }, .. }) => Ok(()),
                _ => Err(refusal),
            },
            answers = peer.ask(vec![question]) => answers.map(|answers| answers.object(KEY)).unwrap_or_default(),
        };
        let decision = match answer.string("action").as_deref() {
            Some("accept") => Decision::Once,
            Some("decline") => Decision::Deny,
            _ => return Err(refusal),
        };
        let plan = self.rule_on_plan(call, &plan_ref, "elicitation", decision).await?;
        if plan.state == State::Denied { Err(plan.denial()) } else { Ok(()) }
    }
}
