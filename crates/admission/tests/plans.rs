//! A plan's life, on a clock that is moved by hand.

use std::{sync::Arc, time::Duration};

use admission::{APPROVE, Approvals};
use arbora_durable::{Base, HostKey};
use arbora_invoke::{
    Call, Confirm, Failure, NoParams, Operation, Permit, Pipeline, Registry, Spec, Surface, Verb, async_trait,
};
use arbora_kernel::{
    Caller, Code, Error, Identity, Json, Kind, Object, Store,
    store::{Batch, Expect, Scan},
    testing::*,
};
use parking_lot::Mutex;

const SECOND: Duration = Duration::from_secs(1);

#[derive(Default)]
struct World {
    unreachable: bool,
    effects: u32,
}

struct Destroy(Arc<Mutex<World>>);

#[async_trait]
impl Operation for Destroy {
    type Params = NoParams;
    type Output = Json;
    const SPEC: Spec =
        Spec::write("test.destroy", Verb::Write, "Count an effect.").confirm(Confirm::Approval);

    async fn run(&self, _: Permit, _: NoParams) -> Result<Json, Failure> {
        let mut world = self.0.lock();
        if world.unreachable {
            return Err(Failure::NotStarted(Error::unavailable("unreachable")));
        }
        world.effects += 1;
        Ok(Json::EMPTY)
    }
}

struct Rig {
    pipeline: Arc<Pipeline>,
    store: Arc<MemoryStore>,
    clock: Arc<ManualClock>,
    world: Arc<Mutex<World>>,
}

impl Rig {
    fn new() -> Self {
        let (store, clock, world): (Arc<MemoryStore>, Arc<ManualClock>, Arc<Mutex<World>>) =
            Default::default();
        let base = Base {
            store: store.clone(),
            clock: clock.clone(),
            entropy: Arc::new(SeededEntropy::default()),
            key: Arc::new(HostKey::from_seed([7; 32])),
        };
        let (approvals, mut registry) = (Arc::new(Approvals::new(base.clone())), Registry::standard());
        admission::register(registry.add(Destroy(world.clone())), &approvals);
        Self { pipeline: Pipeline::new(base, registry, approvals), store, clock, world }
    }

    async fn destroy(&self, plan_ref: Option<&str>) -> Result<Object, Error> {
        let call = Call::new(
            Caller::remote(Identity::agent("alice")).into(),
            Surface::Rest,
            "test.destroy",
            Json::EMPTY,
        );
        self.pipeline.invoke(Call { plan_ref: plan_ref.map(Into::into), ..call }).await.result
    }

    async fn plan(&self) -> String {
        self.destroy(None).await.unwrap_err().detail("plan_ref").unwrap()
    }

    async fn approve(&self, plan_ref: &str) -> Result<Object, Error> {
        let owner = Caller::local(Kind::Human, [APPROVE.into()].into());
        let params = Object::new().with("plan_ref", Json::of(plan_ref)).to_json();
        self.pipeline.invoke(Call::new(owner.into(), Surface::Cli, "plans.approve", params)).await.result
    }
}

#[tokio::test]
async fn a_plan_lasts_ten_minutes_from_its_making() {
    let rig = Rig::new();
    let approved_late = async || {
        let plan = rig.plan().await;
        rig.clock.advance(Duration::from_mins(10) - SECOND);
        rig.approve(&plan).await.unwrap();
        plan
    };
    rig.destroy(Some(&approved_late().await)).await.unwrap();

    let plan = approved_late().await;
    rig.clock.advance(SECOND);
    assert_eq!(rig.destroy(Some(&plan)).await.unwrap_err().code, Code::PlanExpired);
    assert_eq!(rig.approve(&plan).await.unwrap_err().code, Code::PlanExpired);
    assert_ne!(rig.plan().await, plan);
    assert_eq!(rig.world.lock().effects, 1);
}

#[tokio::test]
async fn sweeping_an_expired_plan_spares_its_successor() {
    let rig = Rig::new();
    rig.plan().await;
    rig.clock.advance(Duration::from_hours(1));
    let successor = rig.plan().await;
    rig.pipeline.tidy(Duration::MAX).await.unwrap();
    rig.approve(&successor).await.unwrap();
    rig.destroy(None).await.unwrap();
}

#[tokio::test]
async fn an_effect_that_never_started_gives_its_approval_back() {
    let rig = Rig::new();
    let plan = rig.plan().await;
    rig.approve(&plan).await.unwrap();
    rig.world.lock().unreachable = true;
    for plan_ref in [Some(&*plan), None] {
        assert_eq!(rig.destroy(plan_ref).await.unwrap_err().code, Code::Unavailable);
    }
    rig.world.lock().unreachable = false;
    rig.destroy(Some(&plan)).await.unwrap();
    assert_ne!(rig.plan().await, plan);
    assert_eq!(rig.world.lock().effects, 1);
}

#[tokio::test]
async fn an_approval_that_was_edited_in_the_store_runs_nothing() {
    for (signed, forged) in [(r#""approver":"owner""#, r#""approver":"ada""#), ("T00:10:00", "T09:10:00")] {
        let rig = Rig::new();
        rig.approve(&rig.plan().await).await.unwrap();
        let plan = rig.store.scan(Scan { prefix: "plan/", after: None, limit: 1 }).await.unwrap().remove(0);
        let mut batch = Batch::default();
        batch.put(plan.key, str::from_utf8(&plan.value).unwrap().replace(signed, forged), Expect::Any);
        rig.store.commit(batch).await.unwrap();
        assert_eq!(rig.destroy(None).await.unwrap_err().code, Code::StepUpRequired);
        assert_eq!(rig.world.lock().effects, 0);
    }
}
