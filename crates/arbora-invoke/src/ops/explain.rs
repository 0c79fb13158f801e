use std::sync::Arc;

use arbora_kernel::{Code, Effect, Error, Json, policy::Class};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    Call, Confirm, Failure, Operation, Permit, Routing, Spec, Verb, async_trait, pipeline::Progress,
};

/// The operation behind `why`.
pub const EXPLAIN: &str = "access.explain";

pub struct Explain;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Params {
    /// An operation's id, or a tool's.
    op: String,
    params: Option<Json>,
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Decision {
    Allow,
    /// The caller must repeat the call with its plan's reference.
    Confirm,
    /// A person must approve it.
    Approve,
    Deny,
}

#[derive(Serialize, JsonSchema)]
pub struct Explanation {
    op: String,
    decision: Decision,
    /// Whether the call would run now.
    allowed: bool,
    reason: String,
    /// The code that the call would be refused with.
    code: Option<Code>,
    verb: Option<Verb>,
    scope: Option<&'static str>,
    effect: Option<Effect>,
    /// The policy rules that decided.
    rules: Arc<[String]>,
}

#[async_trait]
impl Operation for Explain {
    type Params = Params;
    type Output = Explanation;
    const SPEC: Spec = Spec::read(
        EXPLAIN,
        Verb::Why,
        "Explain whether a call would be allowed, and why, without running it.",
    )
    .carrier();

    async fn run(&self, permit: Permit, Params { op, params }: Params) -> Result<Explanation, Failure> {
        let (pipeline, mut progress) = (permit.pipeline(), Progress::default());
        let call =
            Call::new(permit.caller().clone(), permit.viewer().surface, &op, params.unwrap_or(Json::EMPTY));
        let call = Call { subset: permit.viewer().subset.clone(), ..call };
        let (decision, refusal) =
            match pipeline.admit(&call, permit.request_id(), Routing::Stored, &mut progress).await {
                Err(refusal) => (Decision::Deny, Some(refusal)),
                Ok(call)
                    if call.confirm() == Confirm::None || pipeline.confirmer().has_consent(&call).await? =>
                {
                    (Decision::Allow, None)
                }
                Ok(call) if call.confirm() == Confirm::Plan => (
                    Decision::Confirm,
                    Some(Error::new(Code::ConfirmationRequired, "the caller must confirm this call")),
                ),
                Ok(_) => (
                    Decision::Approve,
                    Some(Error::new(Code::StepUpRequired, "a person must approve this call")),
                ),
            };
        let code = refusal.as_ref().map(|refusal| refusal.code);
        let spec = progress.op.map(|op| op.spec).filter(|_| code != Some(Code::UnknownOp));
        let tool = progress.target.as_ref().filter(|target| target.resource.class == Class::Tool);
        Ok(Explanation {
            op,
            decision,
            allowed: refusal.is_none(),
            reason: refusal.map_or_else(
                || "scopes, schema and policy allow this call".into(),
                |refusal| refusal.message,
            ),
            code,
            verb: tool.map(|tool| Verb::for_tool(tool.effect)).or(spec.map(|spec| spec.verb)),
            scope: spec.and_then(|spec| spec.scope),
            effect: progress.target.map(|target| target.effect),
            rules: progress.verdict.map(|verdict| verdict.rules).unwrap_or_default(),
        })
    }
}
