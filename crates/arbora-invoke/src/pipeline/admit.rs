//! The stages that have no effect: authority, routing, the verb, the schema and the policy.

use std::sync::{Arc, OnceLock};

use arbora_kernel::{
    Arguments, Code, Digest, Effect, Error, Json, Object, Timestamp,
    limits::NAME_BYTES,
    policy::{Action, Class, Verdict},
};

use super::{Admitted, Pipeline, permit::Checked};
use crate::{
    Call, Registered, Registry, Route, Routing, Target, Verb, Viewer,
    audit::{Event, Record},
    registry::Dispatch,
};

/// How far a call got, for the record of its refusal and for its explanation.
#[derive(Default)]
pub(crate) struct Progress {
    pub op: Option<Arc<Registered>>,
    pub target: Option<Arc<Target>>,
    pub params_digest: Option<Digest>,
    pub verdict: Option<Verdict>,
}

impl Progress {
    /// The plan or held item that an administrative call names, so that its refusal is linked on every surface.
    pub(super) fn ruled_on(&self, call: &Call) -> Option<String> {
        let params =
            self.op.as_ref().filter(|op| op.spec.administrative).map(|_| Object::split(&call.params))?;
        params.string("plan_ref").or_else(|| params.string("item_ref")).map(Into::into)
    }

    pub(super) fn record<'a>(
        &'a self,
        call: &'a Call,
        request_id: &'a str,
        time: Timestamp,
        code: Code,
    ) -> Record<'a> {
        let op = self.op.as_ref().map(|op| op.spec.id);
        Record {
            time,
            event: Event::Refused,
            request_id,
            tenant: &call.caller.tenant,
            principal: &call.caller.principal,
            kind: call.caller.kind,
            surface: call.surface,
            task: call.work.as_ref().map(|work| work.id()),
            op,
            target: self.target.as_ref().map(|target| target.resource.label()).filter(|id| Some(*id) != op),
            effect: self.target.as_ref().map(|target| target.effect),
            params_digest: self.params_digest,
            outcome: Some(code.as_str()),
            result_digest: None,
            reference: None,
            consent: None,
            evidence: None,
        }
    }
}

impl Pipeline {
    pub(crate) async fn admit(
        self: &Arc<Self>,
        call: &Call,
        request_id: &str,
        routing: Routing,
        progress: &mut Progress,
    ) -> Result<Admitted, Error> {
        let viewer = Viewer { subset: call.subset.clone(), ..self.viewer(call.caller.clone(), call.surface) };
        let tool = call.op.split_once('/');
        let op = self.registry.get(tool.map_or(&call.op, |_| Registry::TOOL_CALL));
        let op = op.ok_or_else(|| self.unknown_op(&viewer, &call.op))?;
        progress.op = Some(op.clone());
        viewer.check_authority(&op.spec)?;
        if !viewer.sees_op(op)? {
            return Err(self.unknown_op(&viewer, &call.op));
        }
        if call.work.is_some() && (op.secret_result || op.spec.administrative) {
            let message = format!(
                "a task would store the result of {} where a model can read it; call it directly",
                op.spec.id
            );
            return Err(Error::new(Code::SurfaceNotAllowed, message));
        }
        if !viewer.is_owner_administering(&op.spec) {
            self.audit.check_up()?;
        }
        if [&call.idempotency_key, &call.plan_ref].into_iter().flatten().any(|text| text.len() > NAME_BYTES) {
            return Err(Error::invalid(format!("a key or plan reference is longer than {NAME_BYTES} bytes")));
        }

        let params = if call.params.is_null() { Json::EMPTY } else { call.params.clone().unquoted_object() };
        let Route { target, arguments, handler } = match &op.dispatch {
            Dispatch::Direct(handler) => {
                Route { target: op.target.clone(), arguments: params, handler: handler.clone() }
            }
            Dispatch::Routed(router) => {
                check_verdict(viewer.judge_op(op, Action::Call, None)?, &op.target, progress)?;
                let params = match tool {
                    Some((server, tool)) => Object::new()
                        .with("server", Json::of(server))
                        .with("tool", Json::of(tool))
                        .with("arguments", params),
                    None => Object::params(&params)?,
                };
                router.route(&viewer, params, routing).await?
            }
        };
        progress.target = Some(target.clone());
        check_verb(call.verb, op, &target)?;

        let arguments = Arguments::parse(arguments)?;
        // Only a write is ever compared with its repeats, so a read is digested as it was spelled.
        let canonical = (target.effect != Effect::Read).then(|| arguments.digest());
        let content = canonical.as_ref().map_or(&arguments.raw().bytes()[..], Digest::as_ref);
        let params_digest = Digest::of_parts([target.resource.id.as_bytes(), content]);
        let params_digest = *progress.params_digest.insert(self.base.key.keyed(params_digest));
        target.validate(&arguments)?;
        let verdict = match &op.dispatch {
            Dispatch::Direct(_) => viewer.judge_op(op, Action::Call, Some(&arguments))?,
            Dispatch::Routed(_) => viewer.judge(&target, Action::Call, Some(&arguments))?,
        };
        check_verdict(verdict, &target, progress)?;

        Ok(Admitted(Arc::new(Checked {
            pipeline: self.clone(),
            viewer,
            request_id: request_id.into(),
            op: op.clone(),
            target,
            arguments,
            params_digest,
            handler,
            peer: call.peer.clone(),
            work: call.work.clone(),
            idempotency_key: call.idempotency_key.clone(),
            mark: call.mark.clone(),
            consent: OnceLock::new(),
        })))
    }

    fn unknown_op(&self, viewer: &Viewer, name: &str) -> Error {
        let candidates = match self.registry.get(Registry::TOOL_CALL).map(|op| &op.dispatch) {
            Some(Dispatch::Routed(router)) => router.candidates(viewer, name),
            _ => Vec::new(),
        };
        if candidates.is_empty() {
            return Error::new(Code::UnknownOp, "there is no such operation; `find` gives the ids");
        }
        let message = format!("a tool's id starts with its server: use {}", candidates.join(" or "));
        Error::new(Code::UnknownOp, message).with("candidates", candidates)
    }
}

fn check_verb(used: Option<Verb>, op: &Registered, target: &Target) -> Result<(), Error> {
    let is_tool = target.resource.class == Class::Tool;
    let right = if is_tool { Verb::for_tool(target.effect) } else { op.spec.verb };
    if used.is_none_or(|used| used == right || (is_tool && used == Verb::Act)) {
        return Ok(());
    }
    let message =
        format!("{} is a {}: call it with `{}`", target.resource.id, target.effect.as_str(), right.as_str());
    Err(Error::new(Code::VerbMismatch, message).with("verb", right))
}

fn check_verdict(verdict: Option<Verdict>, target: &Target, progress: &mut Progress) -> Result<(), Error> {
    progress.verdict = verdict;
    match &progress.verdict {
        Some(verdict) if !verdict.allowed => {
            let message = format!("the policy does not allow this call of {}", target.resource.id);
            Err(Error::new(Code::PolicyDenied, message).with("rules", &verdict.rules))
        }
        _ => Ok(()),
    }
}
