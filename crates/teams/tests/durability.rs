//! What needs a clock that is moved by hand, or a host that dies at a chosen commit.

use std::{
    future::pending,
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering::Relaxed},
    },
    time::Duration,
};

use a2a_core::{Tasks, Unchecked};
use arbora_durable::{Base, HostKey, sweep};
use arbora_invoke::{Call, Pipeline, Registry, Surface, Unattended, async_trait};
use arbora_kernel::{
    Caller, Error, Identity, Json, Store,
    store::{Batch, Entry, Scan, StoreError, Version},
    testing::{ManualClock, MemoryStore, SeededEntropy},
};
use serde_json::{Value, json};
use teams::Teams;
use tokio::{sync::Notify, task::yield_now};

const DAY: Duration = Duration::from_hours(24);

struct Host {
    base: Base,
    tasks: Arc<Tasks>,
    pipeline: Arc<Pipeline>,
}

impl Host {
    fn on(base: Base) -> Self {
        let (tasks, mut registry) = (Tasks::new(base.clone(), Arc::new(Unchecked)), Registry::standard());
        a2a_core::register(&mut registry, &tasks);
        teams::register(
            &mut registry,
            &Teams::new(base.clone(), tasks.clone(), Arc::new(Unchecked), <_>::default()),
        );
        let pipeline = Pipeline::new(base.clone(), registry, Arc::new(Unattended));
        tasks.attach(&pipeline);
        Self { base, tasks, pipeline }
    }

    /// With ada's team, whose member's tasks fail at once, since there is no fleet.
    async fn new(clock: Arc<ManualClock>) -> Self {
        let (store, entropy) = (Arc::new(MemoryStore::default()), Arc::new(SeededEntropy::default()));
        let host = Self::on(Base { store, clock, entropy, key: HostKey::from_seed([7; 32]).into() });
        let members = json!([{"name": "editor", "principal": "bob", "agent": "far/send"}]);
        host.op("ada", "teams.put", json!({"team": "docs", "members": members})).await;
        host
    }

    async fn call(&self, who: &str, op: &str, params: Value, key: Option<&str>) -> Result<Value, Error> {
        let call =
            Call::new(Caller::remote(Identity::agent(who)).into(), Surface::Rest, op, Json::of(&params));
        let outcome = self.pipeline.invoke(Call { idempotency_key: key.map(Into::into), ..call }).await;
        Ok(outcome.result?.to_json().decode().unwrap())
    }

    async fn op(&self, who: &str, op: &str, params: Value) -> Value {
        self.call(who, op, params, None).await.unwrap()
    }

    async fn assign(&self, key: &str) -> Value {
        let params = json!({"team": "docs", "member": "editor", "message": "Edit."});
        self.call("ada", "teams.assign", params, Some(key)).await.unwrap()
    }

    async fn assign_to_session(&self, key: &str) -> Value {
        let assign = async {
            while self.team().await["members"][0]["session_up"] == false {
                yield_now().await;
            }
            self.assign(key).await
        };
        tokio::join!(self.op("bob", "teams.next", json!({})), assign).1
    }

    async fn team(&self) -> Value {
        self.op("ada", "teams.get", json!({"team": "docs"})).await
    }

    async fn tidied_states(&self) -> Value {
        self.tasks.tidy().await.and(sweep(&self.base).await).unwrap();
        self.team().await["assignments"].as_array().unwrap().iter().map(|one| one["state"].clone()).collect()
    }
}

#[tokio::test]
async fn assignments_are_kept_as_long_as_tasks_and_then_leave_nothing() {
    let clock = Arc::new(ManualClock::default());
    let host = Host::new(clock.clone()).await;
    host.assign("task").await;
    host.tasks.idle().await;
    clock.advance(DAY);
    let done = host.assign_to_session("done").await;
    host.op("bob", "teams.report", json!({"assignment_id": done["assignment_id"], "state": "completed"}))
        .await;
    clock.advance(DAY);
    host.assign_to_session("abandoned").await;

    for (days, states, held) in [
        (6, json!(["working", "completed", "failed"]), true),
        (2, json!(["failed", "completed", "failed"]), false),
        (22, json!(["failed", "expired"]), false),
        (8, json!([]), false),
    ] {
        clock.advance(DAY * days);
        assert_eq!(host.tidied_states().await, states);
        let next = host.op("bob", "teams.next", json!({"wait_seconds": 0})).await;
        assert_eq!(next["assignment"].is_object(), held);
    }
    host.op("ada", "teams.delete", json!({"team": "docs"})).await;
    assert_eq!(host.base.store.scan(Scan { prefix: "team", after: None, limit: 1 }).await.unwrap(), []);
}

/// Takes so many commits, and then never answers another.
struct Dying {
    store: Arc<dyn Store>,
    commits: AtomicUsize,
    dead: Notify,
}

#[async_trait]
impl Store for Dying {
    async fn get(&self, key: &str) -> Result<Option<Entry>, StoreError> {
        self.store.get(key).await
    }

    async fn scan(&self, scan: Scan<'_>) -> Result<Vec<Entry>, StoreError> {
        self.store.scan(scan).await
    }

    async fn commit(&self, batch: Batch) -> Result<Version, StoreError> {
        if self.commits.try_update(Relaxed, Relaxed, |left| left.checked_sub(1)).is_err() {
            self.dead.notify_one();
            return pending().await;
        }
        self.store.commit(batch).await
    }
}

#[tokio::test]
async fn an_assign_that_is_cut_at_any_commit_starts_one_task() {
    for (commits, stored, started) in [(0, false, false), (1, true, false), (2, true, true)] {
        let host = Host::new(Arc::default()).await;
        let store =
            Arc::new(Dying { store: host.base.store.clone(), commits: commits.into(), dead: Notify::new() });
        let dying = Host::on(Base { store: store.clone(), ..host.base.clone() });
        tokio::select! {
            answer = dying.assign("key") => panic!("acknowledged after {commits} commits: {answer}"),
            () = store.dead.notified() => {}
        }
        let left = host.team().await["assignments"][0].clone();
        assert_eq!((left.is_object(), left["task_id"].is_string()), (stored, started), "{commits}: {left}");

        let again = host.assign("key").await;
        assert!(!stored || again["assignment_id"] == left["assignment_id"], "{commits}: {again}");
        let tasks = host.op("ada", "agents.tasks.list", json!({})).await;
        assert_eq!((&tasks["total"], &tasks["tasks"][0]["id"]), (&json!(1), &again["task_id"]), "{commits}");
    }
}
