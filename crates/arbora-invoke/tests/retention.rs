//! How long keys, uncertain effects and audit records are kept.

use std::{
    sync::{
        Arc,
        atomic::{AtomicU32, Ordering},
    },
    time::Duration,
};

use arbora_durable::{Base, HostKey};
use arbora_invoke::{
    Call, Failure, Operation, Outcome, Permit, Pipeline, Registry, Spec, Surface, Unattended, Verb,
    async_trait,
};
use arbora_kernel::{
    Caller, Code, Error, Json, Kind, Store,
    store::{Batch, Expect, Scan},
    testing::*,
};
use schemars::JsonSchema;
use serde::Deserialize;

const DAY: Duration = Duration::from_hours(24);
const RETENTION: Duration = Duration::from_hours(90 * 24);

struct Write(Arc<AtomicU32>);

#[derive(Deserialize, JsonSchema)]
struct Params {
    #[serde(default)]
    lost: bool,
}

#[async_trait]
impl Operation for Write {
    type Params = Params;
    type Output = Json;
    const SPEC: Spec = Spec::write("test.write", Verb::Write, "Count an effect.");

    async fn run(&self, _: Permit, Params { lost }: Params) -> Result<Json, Failure> {
        self.0.fetch_add(1, Ordering::Relaxed);
        if lost { Err(Failure::Uncertain(Error::unavailable("no answer"))) } else { Ok(Json::EMPTY) }
    }
}

struct Rig {
    pipeline: Arc<Pipeline>,
    store: Arc<MemoryStore>,
    clock: Arc<ManualClock>,
    effects: Arc<AtomicU32>,
}

impl Rig {
    fn new() -> Self {
        let (store, clock, effects): (Arc<MemoryStore>, Arc<ManualClock>, Arc<AtomicU32>) =
            Default::default();
        let base = Base {
            store: store.clone(),
            clock: clock.clone(),
            entropy: Arc::new(SeededEntropy::default()),
            key: Arc::new(HostKey::from_seed([7; 32])),
        };
        let mut registry = Registry::standard();
        registry.add(Write(effects.clone()));
        Self { pipeline: Pipeline::new(base, registry, Arc::new(Unattended)), store, clock, effects }
    }

    /// Calls as the owner, always with the same key.
    async fn call(&self, op: &str, params: &'static str) -> Outcome {
        let owner = Caller::local(Kind::Human, self.pipeline.registry().scopes());
        let call = Call::new(owner.into(), Surface::Cli, op, Json::literal(params));
        self.pipeline.invoke(Call { idempotency_key: Some("k".into()), ..call }).await
    }

    async fn wait(&self, duration: Duration) {
        self.pipeline.audit().seal().await.unwrap();
        self.clock.advance(duration);
        self.pipeline.tidy(RETENTION).await.unwrap();
    }
}

#[tokio::test]
async fn a_key_lasts_seven_days() {
    let (rig, second) = (Rig::new(), Duration::from_secs(1));
    for (wait, effects) in [(Duration::ZERO, 1), (7 * DAY - second, 1), (second, 2), (DAY, 2), (7 * DAY, 3)] {
        rig.wait(wait).await;
        rig.call("test.write", "{}").await.result.unwrap();
        assert_eq!(rig.effects.load(Ordering::Relaxed), effects);
    }
}

#[tokio::test]
async fn an_unsettled_effect_never_expires() {
    let rig = Rig::new();
    for _ in 0..2 {
        assert_eq!(
            rig.call("test.write", r#"{"lost":true}"#).await.result.unwrap_err().code,
            Code::Indeterminate
        );
        rig.wait(3650 * DAY).await;
    }
    let listed = rig.call("effects.list", "{}").await.result.unwrap();
    assert_eq!(listed.get("effects").and_then(Json::items).unwrap().len(), 1);
    assert_eq!(rig.effects.load(Ordering::Relaxed), 1);
}

#[tokio::test]
async fn pruning_leaves_a_checkpoint_that_verifies() {
    let rig = Rig::new();
    let audit = rig.pipeline.audit();
    for (pruned, kept) in [(None, 2), (Some(2), 2), (Some(4), 2)] {
        rig.call("test.write", "{}").await.result.unwrap();
        rig.wait(60 * DAY).await;
        assert_eq!(audit.anchors().await.unwrap().0.map(|checkpoint| checkpoint.seq), pruned);
        assert_eq!(audit.verify().await.unwrap(), Ok(kept));
    }
    rig.wait(RETENTION).await;
    assert_eq!(audit.verify().await.unwrap(), Ok(0));
}

#[tokio::test]
async fn pruning_does_not_cover_up_an_edit() {
    let rig = Rig::new();
    rig.call("test.write", "{}").await.result.unwrap();
    rig.wait(DAY).await;
    let segment =
        rig.store.scan(Scan { prefix: "audit/log/", after: None, limit: 1 }).await.unwrap().remove(0);
    let mut batch = Batch::default();
    batch.put(segment.key, str::from_utf8(&segment.value).unwrap().replace("owner", "other"), Expect::Any);
    rig.store.commit(batch).await.unwrap();
    rig.wait(RETENTION).await;
    assert_eq!(rig.pipeline.audit().verify().await.unwrap().unwrap_err().seq, 1);
}
