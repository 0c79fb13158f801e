//! Rules of tasks that need time moved, or the store changed, by hand.

use std::{cmp::Reverse, fmt::Debug, sync::Arc, time::Duration};

use a2a_core::{
    Agent, Artifact, Chunk, Event, Get, List, Message, Part, Profile, Request, Role, Run, State, Stop, Task,
    testing::{Rig, layers},
};
use arbora_invoke::{Call, Surface, async_trait};
use arbora_kernel::{
    Caller, Code, Identity, Json,
    store::{Batch, Expect, Scan},
};
use proptest::{collection::vec, prelude::*, test_runner::RngSeed};

const DAY: Duration = Duration::from_hours(24);

/// The least that a runner can be: it keeps no checkpoint, and starts each turn from the top.
struct Replaying(layers::Script);

#[async_trait]
impl Agent for Replaying {
    fn profile(&self) -> Profile {
        Profile::default()
    }

    async fn run(&self, run: &Run) -> Result<(), Stop> {
        for (step, (op, params)) in self.0.calls.iter().enumerate() {
            run.call(&step.to_string(), op, params.clone(), None).await?;
        }
        run.artifact(Artifact::new("answer", vec![Part::text(self.0.answer)]));
        Ok(())
    }
}

/// Does what the message says.
struct Obedient;

#[async_trait]
impl Agent for Obedient {
    fn profile(&self) -> Profile {
        Profile::default()
    }

    async fn run(&self, run: &Run) -> Result<(), Stop> {
        match &*run.message().text() {
            "ask" => Err(Stop::Ask(vec![Part::text("Which?")])),
            "panic" => panic!("as told"),
            _ => Ok(()),
        }
    }
}

fn call(op: &str) -> Part {
    Part::data(Json::of(&serde_json::json!({"op": op, "params": {}})))
}

/// What a list says of a task, sorting as the list does.
fn listing(task: Task) -> impl Ord + Debug {
    let shown = serde_json::to_string(&(&task.context_id, &task.status, &task.metadata)).unwrap();
    (Reverse(task.status.timestamp), task.id, shown)
}

async fn keys(rig: &Rig, prefix: &str) -> Vec<String> {
    let entries = rig.base.store.scan(Scan { prefix, after: None, limit: 10_000 }).await.unwrap();
    entries.into_iter().map(|entry| entry.key).collect()
}

#[tokio::test]
async fn a_runner_written_by_hand_keeps_to_the_layers() {
    layers::check(&|_, script| Arc::new(Replaying(script))).await;
}

#[tokio::test]
async fn each_turn_has_a_lease_of_its_own_which_it_spends() {
    let lease = async |rig: &Rig, id: &str| {
        let caller =
            Caller::remote(Identity { scopes: ["work:read".into()].into(), ..Identity::agent(Rig::CALLER) });
        let call = Call::new(
            caller.into(),
            Surface::Rest,
            "work.items.get",
            Json::of(&serde_json::json!({"task_id": id})),
        );
        let lease = rig.pipeline.invoke(call).await.result.unwrap().object("lease");
        let [fence, cause, spent, holder] =
            ["fence", "cause", "spent", "holder"].map(|key| lease.get(key).unwrap().to_string());
        (format!("{fence} {cause} {spent}"), holder)
    };
    let first = Rig::default();
    let id = first.send(call("probe.wait"), "").await.task_id().to_owned();
    let (issued, first_holder) = lease(&first, &id).await;
    assert_eq!(issued, r#"1 "request" false"#);

    let second = first.successor();
    second.gate.open();
    second.tasks.review().await.unwrap();
    let ended = second.settled(&id).await;
    let (spent, second_holder) = lease(&second, &id).await;
    assert_eq!(spent, r#"2 "takeover" true"#);
    assert_ne!(first_holder, second_holder);

    first.gate.open();
    first.tasks.idle().await;
    assert_eq!(first.settled(&id).await, ended, "the old lease changed the task");
}

#[tokio::test]
async fn a_task_that_outlives_its_keys_is_not_run_again() {
    let dead = Rig::default();
    let script = layers::Script {
        calls: vec![("probe.write", Json::literal(r#"{"name":"once"}"#)), ("probe.wait", Json::EMPTY)],
        answer: "Late.",
    };
    dead.serve(Arc::new(Replaying(script.clone())));
    let id = dead.send(Part::text("Go."), "").await.task_id().to_owned();
    dead.gate.reached().await;

    let next = dead.successor();
    next.serve(Arc::new(Replaying(script)));
    next.gate.open();
    next.clock.advance(DAY * 7);
    next.tasks.review().await.unwrap();
    let task = next.settled(&id).await;
    assert_eq!((task.status.state, next.effects.all()), (State::Failed, vec!["ada:once".into()]));
    assert!(task.text().starts_with("the task did not end within seven days"), "{}", task.text());
}

#[tokio::test]
async fn retention_removes_every_key_of_old_tasks_and_none_of_others() {
    let rig = Rig::default();
    let context = rig.send(call("ops.ping"), "").await.settled().await.unwrap().context_id;
    rig.send(call("no.such"), &context).await.settled().await.unwrap();
    rig.clock.advance(DAY * 20);
    let young = rig.send(call("ops.ping"), &context).await.settled().await.unwrap();
    rig.clock.advance(DAY * 11);
    rig.tasks.tidy().await.unwrap();
    for context_id in [None, Some(context)] {
        let page = rig.desk().list(List { context_id, ..List::default() }).await.unwrap();
        assert_eq!(
            (page.total, page.tasks.iter().map(|task| &task.id).collect::<Vec<_>>()),
            (1, vec![&young.id])
        );
    }
    rig.clock.advance(DAY * 20);
    rig.tasks.tidy().await.unwrap();
    assert_eq!(keys(&rig, "task").await, Vec::<String>::new());
}

#[tokio::test]
async fn a_history_with_a_gap_is_refused_and_not_made_up() {
    for lost in 0..2 {
        let rig = Rig::default();
        let feed = rig.send(call("probe.wait"), "").await;
        rig.gate.open();
        let task_id = feed.settled().await.unwrap().id;
        // The row comes first.
        let (commits, mut batch) = (keys(&rig, "task/").await.split_off(1), Batch::default());
        assert_eq!(commits.len(), 2);
        batch.delete(commits[lost].clone(), Expect::Any);
        rig.base.store.commit(batch).await.unwrap();
        let refusal = rig.desk().get(Get { task_id, ..Get::default() }).await.unwrap_err();
        assert_eq!(refusal.code, Code::HistoryUnavailable);
    }
}

#[tokio::test]
async fn an_agent_that_asks_gets_the_answer_and_one_that_panics_fails_its_task() {
    let rig = Rig::default();
    rig.serve(Arc::new(Obedient));
    let asked = rig.send(Part::text("ask"), "").await.settled().await.unwrap();
    assert_eq!((asked.status.state, asked.text().as_str()), (State::InputRequired, "Which?"));
    let answer =
        Message { task_id: asked.id.clone(), ..Message::new("2", Role::User, vec![Part::text("panic")]) };
    rig.desk().send(Request::new(answer)).await.unwrap();
    let ended = rig.settled(&asked.id).await;
    assert_eq!(ended.status.state, State::Failed);
    assert_eq!(
        ended.history.iter().map(Message::text).collect::<Vec<_>>(),
        ["ask", "Which?", "panic", "the agent broke off"]
    );
}

#[test]
fn no_state_follows_a_final_one() {
    for (from, to) in State::ALL.iter().flat_map(|from| State::ALL.iter().map(move |to| (*from, *to))) {
        let ended = matches!(from.as_str(), "completed" | "failed" | "canceled" | "rejected");
        let skips_work = from.as_str().ends_with("-required") && to == State::Completed;
        assert_eq!(from.leads_to(to), !ended && !skips_work && to != State::Submitted, "{from:?} to {to:?}");
    }
}

/// Emits one chunk for each entry, and commits where an entry says so.
struct Chunking(Vec<(u8, bool, bool)>);

impl Chunking {
    fn chunk(number: usize, (id, append, _): (u8, bool, bool)) -> Chunk {
        Chunk {
            artifact: Artifact::new(id.to_string(), vec![Part::text(format!("<{number}>"))]),
            append,
            last_chunk: false,
        }
    }
}

#[async_trait]
impl Agent for Chunking {
    fn profile(&self) -> Profile {
        Profile::default()
    }

    async fn run(&self, run: &Run) -> Result<(), Stop> {
        for (number, entry) in self.0.iter().enumerate() {
            run.artifact(Self::chunk(number, *entry));
            if entry.2 {
                run.sync().await?;
            }
        }
        Ok(())
    }
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 48, rng_seed: RngSeed::Fixed(5), failure_persistence: None, ..Default::default() })]

    #[test]
    fn any_cursor_gives_the_rest_however_events_were_committed(entries in vec((0..3u8, any::<bool>(), any::<bool>()), 0..200), from in 0..200usize) {
        let from = from.min(entries.len());
        let read = tokio::runtime::Builder::new_current_thread().build().unwrap().block_on(async {
            let rig = Rig::default();
            rig.serve(Arc::new(Chunking(entries.clone())));
            let id = rig.send(Part::text("Go."), "").await.settled().await.unwrap().id;
            // Two statuses come before the chunks.
            let (mut feed, mut read) = (rig.desk().subscribe(&id, Some(from as u64 + 2)).await.unwrap(), Vec::new());
            while let Some(update) = feed.next().await.unwrap() {
                if let a2a_core::Body::Event(Event::Artifact(chunk)) = update.body {
                    read.push(chunk);
                }
            }
            read
        });
        let rest: Vec<Chunk> = entries.into_iter().enumerate().skip(from).map(|(number, entry)| Chunking::chunk(number, entry)).collect();
        prop_assert_eq!(read, rest);
    }

    #[test]
    fn pages_give_each_task_once_newest_first(tasks in vec((any::<bool>(), 0..3u8, 0..2u64), 0..40), limit in 1..9usize, failed in any::<Option<bool>>(), context in proptest::option::of(0..3u8)) {
        tokio::runtime::Builder::new_current_thread().build().unwrap().block_on(async {
            let (rig, mut expected) = (Rig::default(), Vec::new());
            for (fails, within, pause) in tasks {
                rig.clock.advance(Duration::from_secs(pause));
                let task = rig.send(call(if fails { "no.such" } else { "ops.ping" }), &format!("a/{within}")).await.settled().await.unwrap();
                if failed.is_none_or(|failed| failed == fails) && context.is_none_or(|context| context == within) {
                    expected.push(listing(task));
                }
            }
            expected.sort();
            let state = failed.map(|failed| if failed { State::Failed } else { State::Completed });
            let mut list = List { state, limit: Some(limit), context_id: context.map(|within| format!("a/{within}")), ..List::default() };
            let mut listed = Vec::new();
            loop {
                let page = rig.desk().list(list.clone()).await.unwrap();
                assert_eq!(page.total, expected.len() as u64);
                listed.extend(page.tasks.into_iter().map(listing));
                list.cursor = page.next_cursor;
                if list.cursor.is_none() {
                    break assert_eq!(listed, expected);
                }
            }
        });
    }
}

#[test]
fn the_model_reads_and_writes_as_protojson_does() {
    let sent = r#"{"messageId":"1","role":"ROLE_USER","contextId":null,"extensions":null,"parts":[{"text":"a","filename":null}]}"#;
    assert_eq!(
        serde_json::from_str::<Message>(sent).unwrap(),
        Message::new("1", Role::User, vec![Part::text("a")])
    );
    let status = a2a_core::Status {
        state: State::Working,
        message: None,
        timestamp: "2027-01-01T00:00:00.1Z".parse().unwrap(),
    };
    assert_eq!(
        Json::of(&status).text(),
        r#"{"state":"TASK_STATE_WORKING","timestamp":"2027-01-01T00:00:00.100000Z"}"#
    );
}
