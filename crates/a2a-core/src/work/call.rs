//! A task's way through the pipeline.

use std::{
    sync::{Arc, atomic::Ordering::Relaxed},
    time::Duration,
};

use arbora_invoke::{Call, Hold, Outcome, Subset, Surface, Work, async_trait};
use arbora_kernel::{
    Code, Error, Json,
    store::{Batch, Expect},
};
use serde::Serialize;

use super::{Run, Worker};
use crate::{Part, Stop};

#[async_trait]
impl Work for Worker {
    fn id(&self) -> &str {
        &self.slot.address.id
    }

    async fn fence(&self) -> Result<Batch, Error> {
        self.writing.store(true, Relaxed);
        self.sync().await.map_err(|_| Error::new(Code::Cancelled, "the task has lost its lease"))?;
        let mut fence = Batch::default();
        fence.check(self.slot.address.open(), Expect::Version(self.leased_at.load(Relaxed)));
        Ok(fence)
    }
}

impl Run {
    /// Makes a call as the task's caller, within `subset` if there is one.
    ///
    /// `step` names the call within the task, and must be the same in every turn. A write runs at most once for a
    /// step, and a later turn gets its outcome again. A refusal is an outcome; a wait for a person is a [`Stop`].
    pub async fn call(
        &self,
        step: &str,
        op: &str,
        params: Json,
        subset: Option<Arc<dyn Subset>>,
    ) -> Result<Outcome, Stop> {
        let key = format!("{}/{step}", self.ledger().id());
        self.invoke(Call { subset, ..Call::new(self.caller().clone(), Surface::Agent, op, params) }, key)
            .await
    }

    pub(super) async fn invoke(&self, call: Call, key: String) -> Result<Outcome, Stop> {
        let (worker, row) = (&self.worker, &self.ledger().row);
        let held = row.open.as_ref().and_then(|open| open.held.as_ref()).filter(|held| held.step == key);
        let plan_ref = held.and_then(|held| match &held.hold {
            Hold::Approval(plan_ref) => Some(plan_ref.clone()),
            Hold::Settlement(_) => None,
        });
        let (peer, work) = (Some(worker.clone() as _), Some(worker.clone() as _));
        let mut call = Call { idempotency_key: Some(key), plan_ref, peer, work, ..call };
        loop {
            worker.authorize(row).await?;
            let outcome = worker.pipeline.invoke(call.clone()).await;
            worker.writing.store(false, Relaxed);
            let Err(error) = &outcome.result else { return Ok(outcome) };
            match (Hold::of(error), error.code, error.detail("retry_after_ms")) {
                (Some(hold), ..) => {
                    let (parts, step) =
                        (self.explain(&call, &hold, error), call.idempotency_key.unwrap_or_default());
                    return Err(Stop::Held { step, hold, parts });
                }
                // What was approved is no longer what would run, so the person is asked again.
                (_, Code::PlanStale, _) if call.plan_ref.is_some() => call.plan_ref = None,
                (_, Code::RateLimited, Some(wait)) if !outcome.replayed => {
                    worker.tasks.base.clock.sleep(Duration::from_millis(wait)).await;
                }
                _ => return Ok(outcome),
            }
        }
    }

    fn explain(&self, call: &Call, hold: &Hold, error: &Error) -> Vec<Part> {
        #[derive(Serialize)]
        struct PendingCall<'a> {
            pending_call_id: &'a Option<String>,
            plan_ref: &'a str,
            op: &'a str,
            params: &'a Json,
            params_digest: Option<&'a Json>,
            action_class: &'static str,
            expires_at: Option<&'a Json>,
        }

        let op = &call.op;
        match hold {
            Hold::Approval(plan_ref) => {
                let pending = PendingCall {
                    pending_call_id: &call.idempotency_key,
                    plan_ref,
                    op,
                    params: &call.params,
                    params_digest: error.details.get("params_digest"),
                    action_class: "privileged_call",
                    expires_at: error.details.get("expires_at"),
                };
                let text = format!(
                    "{op} needs a person's approval. Ask the user to run `arbora approve {plan_ref}` themselves. \
                     The task then goes on."
                );
                vec![Part::text(text), Part::named("pending_call", &pending)]
            }
            Hold::Settlement(effect_id) => {
                let text = format!("{op}: {}. The task then goes on.", error.message);
                let effect = serde_json::json!({"effect_id": effect_id, "op": op, "code": error.code});
                vec![Part::text(text), Part::named("uncertain_effect", &effect)]
            }
        }
    }
}
