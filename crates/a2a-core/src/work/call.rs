//! A task's way through the pipeline.

use std::{sync::atomic::Ordering::Relaxed, time::Duration};

use arbora_durable::Records;
use arbora_invoke::{ActionClass, Admitted, Call, Mark, Outcome, Subset, Surface, Target, Work, async_trait};
use arbora_kernel::{
    Code, Digest, Error, Json,
    store::{Batch, Expect},
};

use super::{Run, Worker};
use crate::{Held, Hold, Part, Stop, children::Child};

fn delegates(target: &Target) -> bool {
    target.exposure.class == Some(ActionClass::Delegation)
}

#[async_trait]
impl Work for Worker {
    fn id(&self) -> &str {
        &self.slot.address.id
    }

    fn ancestors(&self) -> &[String] {
        &self.lineage.ancestors
    }

    fn delegation(&self, call: &Admitted) -> Json {
        Json::of(&self.handing_on(call))
    }

    async fn fence(&self, call: &Admitted) -> Result<Batch, Error> {
        let (mut fence, target) = (Batch::default(), call.target());
        if delegates(target) {
            if call.arguments().value()["task_id"].is_null() {
                self.handing_on(call).check_depth(&self.tasks.settings.load())?;
            }
            self.delegated.store(true, Relaxed);
            if let (Some(server), Some(key)) = (&target.resource.server, call.idempotency_key()) {
                let (server, parent, warrant) = (server.to_string(), self.id().into(), self.caller.warrant());
                let child = Child::Remote { server, parent, key: key.into(), warrant };
                fence.record(self.slot.address.child(key), &child, Expect::Any);
            }
        }
        self.writing.store(true, Relaxed);
        self.sync().await.map_err(|_| Error::new(Code::Cancelled, "the task has lost its lease"))?;
        fence.check(self.slot.address.open(), Expect::Version(self.leased_at.load(Relaxed)));
        Ok(fence)
    }
}

impl Run {
    /// Makes a call as the task's caller, within `subset` if there is one, and within those of the runs that
    /// delegated to it. A call that delegates ends with the task that it starts.
    ///
    /// `step` names the call within the task, and must be the same in every turn. A write runs at most once for a
    /// step, and a later turn gets its outcome again. A refusal is an outcome; a wait for a person is a [`Stop`].
    pub async fn call(
        &self,
        step: &str,
        op: &str,
        params: Json,
        subset: Option<Subset>,
    ) -> Result<Outcome, Stop> {
        let (mut call, key) = (Call::new(self.caller().clone(), Surface::Agent, op, params), self.key(step));
        call.subset = subset.unwrap_or_default().within(&self.worker.lineage.subset);
        // The call that brought the mark was chosen before it.
        let mark = self.mark().filter(|_| self.is_steered);
        call.mark = mark.filter(|mark| mark.reference != self.mark_ref(&call, &key));
        self.invoke(call, key).await
    }

    pub(super) fn key(&self, step: &str) -> String {
        format!("{}/{step}", self.ledger().id())
    }

    /// What this step waited for in the last turn.
    pub(super) fn held(&self, key: &str) -> Option<&Held> {
        self.ledger().row.open.as_ref()?.held.as_deref().filter(|held| held.step == key)
    }

    pub(super) async fn invoke(&self, call: Call, key: String) -> Result<Outcome, Stop> {
        if let Some(child) = self.local_child(&key).await? {
            return Box::pin(self.follow_local(&call, key, child)).await;
        }
        let outcome = self.attempt(call.clone(), key.clone()).await?;
        if !outcome.reached.as_ref().map_or(outcome.replayed, |target| delegates(target)) {
            return Ok(outcome);
        }
        Box::pin(self.follow(&call, key, outcome)).await
    }

    /// An empty key is none.
    pub(super) async fn attempt(&self, call: Call, key: String) -> Result<Outcome, Stop> {
        let (worker, row) = (&self.worker, &self.ledger().row);
        let plan_ref = self.held(&key).and_then(|held| match &held.hold {
            Hold::Approval(plan_ref) => Some(plan_ref.clone()),
            _ => None,
        });
        let (peer, work, mut lapsed) = (Some(worker.clone() as _), Some(worker.clone() as _), false);
        let idempotency_key = Some(key.clone()).filter(|key| !key.is_empty());
        let mut call = Call { idempotency_key, plan_ref, peer, work, ..call };
        loop {
            worker.authorize(row).await?;
            let outcome = worker.pipeline.invoke(call.clone()).await;
            worker.writing.store(false, Relaxed);
            self.hear(&call, &key, &outcome);
            let Err(error) = &outcome.result else { return Ok(outcome) };
            match (Hold::of(error), error.code, error.detail("retry_after_ms")) {
                (Some(hold), ..) => {
                    let (parts, until) =
                        (explain(&call.op, &hold, error, lapsed), error.detail("expires_at"));
                    return Err(Stop::Held(Held { step: key, hold, until, asked_after: None }.into(), parts));
                }
                // What was approved is no longer what would run, so the person is asked again.
                (_, Code::PlanStale, _) if call.plan_ref.is_some() => (call.plan_ref, lapsed) = (None, true),
                // Nobody is there, so a model is not left to ask again and again.
                (_, Code::PlanExpired, _) if call.plan_ref.is_some() => {
                    let message = format!("{} was not approved and run in time, so nothing ran", call.op);
                    return Err(Error::new(Code::PlanExpired, message).into());
                }
                (_, Code::RateLimited, Some(wait)) if !outcome.replayed => {
                    worker.tasks.base.clock.sleep(Duration::from_millis(wait)).await;
                }
                _ => return Ok(outcome),
            }
        }
    }

    fn mark_ref(&self, call: &Call, key: &str) -> String {
        let digest = Digest::of_parts([key.as_bytes(), call.op.as_bytes(), call.params.bytes()]);
        format!("mark:{:.32}", self.worker.tasks.base.key.keyed(digest).to_string())
    }

    /// Marks the task if an untrusted source answered, with an error too. A source that is gone counts as one.
    fn hear(&self, call: &Call, key: &str, outcome: &Outcome) {
        let resource = outcome.reached.as_ref().map(|target| &target.resource);
        if !outcome.reached.as_ref().map_or(outcome.replayed, |target| target.exposure.untrusted) {
            return;
        }
        self.worker.mark(|| {
            let server = resource.and_then(|resource| resource.server.as_deref());
            let remedy = server.map_or("No setting trusts this source.".into(), |server| {
                format!("To trust its answers, set `trusted = true` under [servers.{server}] in arbora.toml.")
            });
            let source = resource.map_or(&*call.op, |resource| resource.label());
            Mark { reference: self.mark_ref(call, key), source: source.into(), remedy }.into()
        });
    }
}

fn explain(op: &str, hold: &Hold, error: &Error, lapsed: bool) -> Vec<Part> {
    let Hold::Approval(plan_ref) = hold else {
        let effect = serde_json::json!({"effect_id": hold.reference(), "op": op, "code": error.code});
        let text = format!("{op}: {}. The task then goes on.", error.message);
        return vec![Part::text(text), Part::named("uncertain_effect", &effect)];
    };
    let mut text = format!(
        "{op} needs a person's approval. Ask the user to run `arbora approve {plan_ref}` themselves. The task then \
         goes on."
    );
    if let Some(Mark { source, remedy, .. }) = error.detail("trust_mark") {
        text.push_str(&format!(
            " It waits because the run has read untrusted content, from {source}. {remedy}"
        ));
    }
    if lapsed {
        text.push_str(" An earlier plan lapsed, because the tool, the policy or the approver's key changed.");
    }
    vec![Part::text(text), Part::named("pending_call", &error.details)]
}
