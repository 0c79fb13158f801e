mod admit;
mod permit;
mod write;

use std::{
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering},
    },
    time::Duration,
};

pub(crate) use admit::Progress;
use arbora_durable::{Base, InUse};
use arbora_kernel::{
    Caller, Code, Effect, Error, Identity, Object, Timestamp,
    policy::{Action, PermitAll, Policy, Resource},
    store::StoreError,
};
use arc_swap::ArcSwap;
pub use permit::{Admitted, Permit};
use tokio::sync::{Mutex, broadcast};
use tokio_util::task::TaskTracker;

use crate::{
    Call, Confirmer, Failure, Outcome, Registry, Routing, Subset, Surface, Viewer,
    audit::{Audit, Event, Record},
    gate::Gate,
    ledger::Ledger,
    rate::RateLimit,
    registry::Dispatch,
};

/// scope > validate > policy > confirm > reserve > effect > record.
pub struct Pipeline {
    pub(crate) base: Base,
    registry: Registry,
    gate: ArcSwap<Gate>,
    confirmer: Arc<dyn Confirmer>,
    audit: Audit,
    pub(crate) ledger: Ledger,
    rate: RateLimit,
    in_flight: InUse<String, Mutex<()>>,
    writes: TaskTracker,
    decisions: broadcast::Sender<Arc<str>>,
    requests: AtomicU64,
    /// Answers by code, and then those with none.
    answers: [AtomicU64; Code::ALL.len() + 1],
}

impl Pipeline {
    /// A pipeline that permits all that scopes allow, with no rate limit. Call [`Pipeline::recover`] before
    /// serving, and keep [`Audit::run`] going beside it.
    pub fn new(base: Base, registry: Registry, confirmer: Arc<dyn Confirmer>) -> Arc<Self> {
        let mut seed = [0; 8];
        base.entropy.fill(&mut seed);
        Arc::new(Self {
            registry,
            gate: ArcSwap::from_pointee(Gate::new(Arc::new(PermitAll))),
            confirmer,
            audit: Audit::new(base.clone()),
            ledger: Ledger::new(base.clone()),
            rate: RateLimit::default(),
            in_flight: InUse::default(),
            writes: TaskTracker::new(),
            decisions: broadcast::Sender::new(256),
            requests: u64::from_be_bytes(seed).into(),
            answers: [const { AtomicU64::new(0) }; _],
            base,
        })
    }

    pub fn registry(&self) -> &Registry {
        &self.registry
    }

    pub fn audit(&self) -> &Audit {
        &self.audit
    }

    pub fn set_policy(&self, policy: Arc<dyn Policy>) {
        self.gate.store(Gate::new(policy).into());
    }

    /// Limits each principal other than the owner. Zero turns the limit off.
    pub fn set_rate_limit(&self, calls_per_second: u32) {
        self.rate.set(calls_per_second);
    }

    pub fn viewer(&self, caller: Arc<Caller>, surface: Surface) -> Viewer {
        Viewer { caller, surface, gate: self.gate.load_full(), subset: Subset::default() }
    }

    /// Whether the policy and the audit writer are up, as any call needs them to be.
    pub fn check_ready(&self) -> Result<(), Error> {
        let probe = self.viewer(Caller::remote(Identity::agent("readiness")).into(), Surface::Rest);
        probe.may(Action::Discover, &Resource::op("ops.ping"), Effect::Read)?;
        self.audit.check_up()
    }

    /// Takes up what the last host left: writes that were cut off, and records that it did not seal.
    pub async fn recover(&self) -> Result<(), StoreError> {
        self.ledger.recover(&self.audit).await?;
        // A log that cannot be sealed stops calls, and not the host: the owner must still be able to verify it.
        self.audit.seal().await.ok();
        Ok(())
    }

    /// Deletes what has expired, and audit records older than `retention`.
    pub async fn tidy(&self, retention: Duration) -> Result<(), StoreError> {
        arbora_durable::sweep(&self.base).await?;
        match self.base.clock.now().checked_sub(retention) {
            Ok(cutoff) => self.audit.prune(cutoff).await,
            Err(_) => Ok(()),
        }
    }

    /// Refuses further writes, and waits for those that are running.
    pub async fn drain(&self) {
        self.writes.close();
        self.writes.wait().await;
    }

    /// Runs one call. Dropping the future cancels a read. A write that has started runs to its end.
    pub async fn invoke(self: &Arc<Self>, call: Call) -> Outcome {
        let now = self.base.clock.now();
        let (request_id, mut progress) = (self.request_id(now), Progress::default());
        let (result, replayed) = match self.rate.spend(&call.caller, now) {
            // A flood of these is not recorded, or it could fill the log.
            Err(error) => (Err(error), false),
            Ok(()) => self.run(&call, &request_id, &mut progress).await.unwrap_or_else(|refusal| {
                let plan_ref = refusal.detail::<String>("plan_ref").or_else(|| call.plan_ref.clone());
                let plan_ref = plan_ref.or_else(|| progress.ruled_on(&call));
                let reference = plan_ref.as_deref().filter(|text| self.confirmer.is_reference(text));
                self.audit
                    .note(&Record { reference, ..progress.record(&call, &request_id, now, refusal.code) });
                progress.target = None;
                (Err(refusal), false)
            }),
        };
        self.count(result.as_ref().err());
        let relayed = progress.op.is_some_and(|op| matches!(op.dispatch, Dispatch::Routed(_)));
        Outcome {
            request_id,
            registry_digest: self.registry.digest(),
            op: call.op,
            result,
            relayed,
            replayed,
            reached: progress.target,
        }
    }

    /// Governs a call of a read or an atomic operation as [`Pipeline::invoke`] does, and runs `act` in place of
    /// its handler: for a surface that needs a stream or a typed answer.
    pub async fn govern<T, F>(self: &Arc<Self>, call: Call, act: impl FnOnce(Permit) -> F) -> Result<T, Error>
    where
        F: Future<Output = Result<T, Error>>,
    {
        let admitted = self.authorize(&call).await?;
        assert!(!admitted.needs_reservation(), "{} must be invoked", call.op);
        let named =
            |result: &Result<T, Error>| result.as_ref().map_or_else(|error| error.code.as_str(), |_| "ok");
        let result = self.noted(&admitted, act(Permit(admitted.clone())), named).await;
        self.count(result.as_ref().err());
        result
    }

    /// Only the stages that have no effect, for a write that rides in another's commit. A refusal is recorded.
    pub async fn authorize(self: &Arc<Self>, call: &Call) -> Result<Admitted, Error> {
        let now = self.base.clock.now();
        let (request_id, mut progress) = (self.request_id(now), Progress::default());
        self.throttle(&call.caller)?;
        self.admit(call, &request_id, Routing::Live, &mut progress).await.inspect_err(|refusal| {
            self.audit.note(&progress.record(call, &request_id, now, refusal.code));
            self.count(Some(refusal));
        })
    }

    /// Sorted by time and unique, without showing one caller how many calls the others make.
    fn request_id(&self, now: Timestamp) -> String {
        let unique = self.requests.fetch_add(1, Ordering::Relaxed).wrapping_mul(0x9e37_79b9_7f4a_7c15);
        format!("{:011x}{unique:016x}", now.as_millisecond())
    }

    fn count(&self, error: Option<&Error>) {
        let answer = error.map_or(Code::ALL.len(), |error| error.code as usize);
        self.answers[answer].fetch_add(1, Ordering::Relaxed);
    }

    /// Counts a request that is not itself a call against its caller's rate limit.
    pub fn throttle(&self, caller: &Caller) -> Result<(), Error> {
        self.rate.spend(caller, self.base.clock.now()).inspect_err(|refusal| self.count(Some(refusal)))
    }

    /// Names each plan, item and effect that a person decides on this host. It only wakes: the store has the truth.
    pub fn decisions(&self) -> broadcast::Receiver<Arc<str>> {
        self.decisions.subscribe()
    }

    /// Wakes whatever waits for the thing of this reference.
    pub fn announce(&self, reference: &str) {
        self.decisions.send(reference.into()).ok();
    }

    pub fn confirmer(&self) -> &dyn Confirmer {
        &*self.confirmer
    }

    /// Whether a write still has no known outcome.
    pub async fn is_unsettled(&self, tenant: &str, effect: &str) -> Result<bool, StoreError> {
        self.ledger.is_open(tenant, effect).await
    }

    /// How many calls have ended with each code, or with `ok`.
    pub fn answers(&self) -> impl Iterator<Item = (&'static str, u64)> {
        let names = Code::ALL.iter().map(|code| code.as_str()).chain(["ok"]);
        names.zip(self.answers.iter().map(|count| count.load(Ordering::Relaxed)))
    }

    /// The answer to a request that a surface refused before it became a call.
    pub fn refusal(&self, op: &str, error: Error) -> Outcome {
        self.answer(op, Err(error))
    }

    /// A result in the form of a call's.
    pub fn answer(&self, op: &str, result: Result<Object, Error>) -> Outcome {
        let (request_id, registry_digest) = (self.base.entropy.hex(12), self.registry.digest());
        Outcome {
            request_id,
            registry_digest,
            op: op.into(),
            result,
            relayed: false,
            replayed: false,
            reached: None,
        }
    }

    /// An error is a refusal that has no audit record yet. Otherwise: the result, and whether it is a replay.
    async fn run(
        self: &Arc<Self>,
        call: &Call,
        request_id: &str,
        progress: &mut Progress,
    ) -> Result<(Result<Object, Error>, bool), Error> {
        let admitted = match self.admit(call, request_id, Routing::Live, progress).await {
            Ok(admitted) => admitted,
            Err(refusal) => {
                return Ok((Box::pin(self.earlier_try(call, progress)).await?.ok_or(refusal)?, true));
            }
        };
        if !admitted.needs_reservation() {
            if admitted.mark().is_some() {
                Box::pin(self.consent_to_atomic(call, &admitted)).await?;
            }
            let work = async { admitted.dispatch().await.map_err(Failure::into_error) };
            return Ok((self.noted(&admitted, work, outcome_name).await, false));
        }
        match Box::pin(self.write(call, admitted.clone())).await {
            Err(refusal) if refusal.code == Code::StepUpRequired => {
                self.confirmer.ask_in_place(&admitted, refusal).await?;
                // The person may have taken minutes, so everything is decided again.
                let admitted = Box::pin(self.admit(call, request_id, Routing::Live, progress)).await?;
                Box::pin(self.write(call, admitted)).await
            }
            other => other,
        }
    }

    /// Runs what reserves nothing, and records it behind the reply.
    async fn noted<T>(
        &self,
        admitted: &Admitted,
        work: impl Future<Output = Result<T, Error>>,
        name: impl FnOnce(&Result<T, Error>) -> &'static str,
    ) -> Result<T, Error> {
        /// Records the call even if its future is dropped.
        struct Noted<'a>(&'a Audit, &'a Admitted, &'static str);

        impl Drop for Noted<'_> {
            fn drop(&mut self) {
                let event = if self.1.spec().atomic { Event::Outcome } else { Event::Read };
                self.0.note(&Record { outcome: Some(self.2), ..self.1.record(event) });
            }
        }

        let mut noted = Noted(&self.audit, admitted, Code::Cancelled.as_str());
        let result = work.await;
        noted.2 = name(&result);
        result
    }
}

fn outcome_name(result: &Result<Object, Error>) -> &'static str {
    match result {
        Ok(result) if result.get("isError").is_some_and(|flag| flag.is_true()) => "tool_error",
        Ok(_) => "ok",
        Err(error) => error.code.as_str(),
    }
}
