//! Which answers of a decider admit a run, and which envelopes open.

use std::{sync::Arc, time::Duration};

use admission::{Reason::*, *};
use arbora_durable::{Base, HostKey};
use arbora_invoke::{Pipeline, Registry, Surface, Unattended, Viewer, async_trait};
use arbora_kernel::{Caller, Code, Error, Identity, Json, Kind, Timestamp, testing::*};
use parking_lot::Mutex;
use serde_json::{Value, json};

const NOW: Timestamp = Timestamp::UNIX_EPOCH;
const SECOND: Duration = Duration::from_secs(1);
const BUDGET: u64 = 1000;
const CONFIG: HarnessConfig = HarnessConfig {
    context_policy: ContextPolicy::Summarize,
    summarize_threshold_tokens: Some(800),
    input_tokens: BUDGET,
    tool_result_tokens: 100,
    max_steps: 4,
    max_tokens: 5000,
    max_seconds: 60,
};

/// Makes the decider's answer of a whole one.
type Script = fn(Committed) -> Result<HarnessAnswer, Error>;

struct Scripted {
    script: Script,
    asked: Mutex<Vec<HarnessQuestion>>,
}

#[async_trait]
impl Decider for Scripted {
    async fn harness_config(&self, _: &Viewer, question: &HarnessQuestion) -> Result<HarnessAnswer, Error> {
        self.asked.lock().push(question.clone());
        (self.script)(Committed {
            record_id: "r7".into(),
            question: question.digest(),
            expires_at: NOW + SECOND,
            harness_config: Some(CONFIG),
            action_space: Some(tools()),
        })
    }

    async fn tool_action(&self, _: &ActionQuestion) -> Result<ActionAnswer, Error> {
        unreachable!("admitting a run asks one question")
    }

    async fn held_item(&self, _: &Item, _: &Json) -> Result<ItemAnswer, Error> {
        unreachable!("admitting a run asks one question")
    }
}

fn tools() -> ActionSpace {
    ActionSpace::Tools(vec!["lab/read".into()])
}

fn commit(answer: Committed) -> Result<HarnessAnswer, Error> {
    Ok(HarnessAnswer::Committed(answer))
}

fn configured(answer: Committed, config: HarnessConfig) -> Result<HarnessAnswer, Error> {
    commit(Committed { harness_config: Some(config), ..answer })
}

fn base(seed: u8) -> Base {
    Base {
        store: Arc::new(MemoryStore::default()),
        clock: Arc::new(ManualClock::default()),
        entropy: Arc::new(SeededEntropy::default()),
        key: Arc::new(HostKey::from_seed([seed; 32])),
    }
}

fn alice() -> Identity {
    Identity::agent("alice")
}

fn question(priority: Priority) -> HarnessQuestion {
    HarnessQuestion {
        ceiling: Ceiling::default(),
        task_id: "t1".into(),
        tenant: "local".into(),
        principal: "alice".into(),
        task_class: "clerk".into(),
        model_profile_ref: "big".into(),
        context_budget_tokens: BUDGET,
        priority,
    }
}

/// The decision, and the questions that it took.
async fn decide(
    kind: Kind,
    context_budget_tokens: Option<u64>,
    script: Script,
) -> (Result<Admission, Refusal>, Vec<HarnessQuestion>) {
    let (base, decider) = (base(7), Scripted { script, asked: Mutex::default() });
    let pipeline = Pipeline::new(base.clone(), Registry::standard(), Arc::new(Unattended));
    let viewer = pipeline.viewer(Caller::remote(Identity { kind, ..alice() }).into(), Surface::Agent);
    let routed = Routed {
        task_id: "t1",
        task_class: "clerk",
        model_profile_ref: "big",
        context_budget_tokens,
        ceiling: Ceiling::default(),
    };
    (Admission::decide(&base, &decider, &viewer, routed).await, decider.asked.into_inner())
}

#[tokio::test]
async fn one_whole_answer_admits_and_the_priority_is_the_callers_kind() {
    for (kind, priority) in [
        (Kind::Human, Priority::Interactive),
        (Kind::Agent, Priority::Standard),
        (Kind::Service, Priority::Background),
    ] {
        let (question, provenance) = (question(priority), "r7".into());
        let admitted = Admission {
            question: question.clone(),
            harness_config: CONFIG,
            allowed_tool_subset: tools(),
            provenance,
        };
        assert_eq!(decide(kind, Some(BUDGET), commit).await, (Ok(admitted), vec![question]));
    }
}

#[tokio::test]
async fn a_missing_budget_refuses_without_a_question() {
    for budget in [None, Some(0)] {
        let (decision, asked) = decide(Kind::Agent, budget, commit).await;
        let refusal = decision.unwrap_err();
        assert_eq!(
            (refusal.reason, &*refusal.provenance, asked.len()),
            (ContextBudgetMissing, "admission", 0)
        );
    }
}

#[tokio::test]
async fn any_other_answer_refuses_with_its_reason_and_provenance() {
    let cases: [(&str, Script, Reason, &str); _] = [
        (
            "abstains",
            |it| Ok(HarnessAnswer::Abstained { record_id: it.record_id, default: "roomy".into() }),
            HarnessConfigAbstained,
            "r7, default roomy",
        ),
        ("unreachable", |_| Err(Error::unavailable("key hunter2")), HarnessConfigUnavailable, "UNAVAILABLE"),
        ("expires now", |it| commit(Committed { expires_at: NOW, ..it }), HarnessConfigUnavailable, "r7"),
        (
            "answers another question",
            |it| commit(Committed { question: question(Priority::Interactive).digest(), ..it }),
            HarnessConfigUnavailable,
            "r7",
        ),
        (
            "no configuration",
            |it| commit(Committed { harness_config: None, ..it }),
            HarnessConfigUnavailable,
            "r7",
        ),
        (
            "summarizes with no threshold",
            |it| configured(it, HarnessConfig { summarize_threshold_tokens: None, ..CONFIG }),
            HarnessConfigUnavailable,
            "r7",
        ),
        (
            "over the budget",
            |it| configured(it, HarnessConfig { input_tokens: BUDGET + 1, ..CONFIG }),
            HarnessConfigUnavailable,
            "r7",
        ),
        ("no tools", |it| commit(Committed { action_space: None, ..it }), EgAssembleUnavailable, "r7"),
        (
            "no record",
            |it| commit(Committed { record_id: String::new(), ..it }),
            HarnessConfigUnavailable,
            "",
        ),
    ];
    for (name, script, reason, record) in cases {
        let (decision, asked) = decide(Kind::Agent, Some(BUDGET), script).await;
        let error = Error::from(decision.expect_err(name));
        assert_eq!(
            (error.code, error.detail("reason"), error.detail("provenance"), asked.len()),
            (Code::AdmissionRefused, Some(reason), Some(format!("Decider.HarnessConfig {record}")), 1),
            "{name}"
        );
        assert_eq!(error.retryable, reason == HarnessConfigUnavailable, "{name}");
        assert!(!error.message.contains("hunter2"), "{name}");
    }
}

#[tokio::test]
async fn an_envelope_opens_only_whole_and_for_its_host_task_and_caller() {
    let (host, admitted) = (base(7), decide(Kind::Agent, Some(BUDGET), commit).await.0.unwrap());
    let open = |envelope: &str, task_id, identity| {
        let opened = Admission::open(&host, envelope, task_id, &Caller::remote(identity));
        opened.map_err(|refusal| (refusal.reason, refusal.provenance))
    };
    let sealed = admitted.seal(&host);
    assert_eq!(open(&sealed, "t1", alice()), Ok(admitted.clone()));

    let wider =
        Admission { allowed_tool_subset: ActionSpace::Discover(vec!["*".into()]), ..admitted.clone() };
    let (foreign, (payload, signature)) = (wider.seal(&base(8)), sealed.split_once('.').unwrap());
    let without = |field: &str| {
        let mut fields: Value = json!(admitted);
        fields.as_object_mut().unwrap().remove(field).unwrap();
        host.key.seal("run-envelope", &fields)
    };
    let (no_tools, no_config) = (EnvelopeLacksAllowedToolSubset, EnvelopeLacksHarnessConfig);
    for (name, envelope, task_id, identity, reason) in [
        ("another task", sealed.clone(), "t2", alice(), no_tools),
        ("another principal", sealed.clone(), "t1", Identity::agent("bob"), no_tools),
        ("another tenant", sealed.clone(), "t1", Identity { tenant: "other".into(), ..alice() }, no_tools),
        ("another host", foreign.clone(), "t1", alice(), no_tools),
        ("another purpose", host.key.seal("grant", &admitted), "t1", alice(), no_tools),
        ("widened", format!("{}.{signature}", foreign.split_once('.').unwrap().0), "t1", alice(), no_tools),
        ("unsigned", format!("{payload}."), "t1", alice(), no_tools),
        ("empty", String::new(), "t1", alice(), no_tools),
        ("no tools", without("allowed_tool_subset"), "t1", alice(), no_tools),
        ("no configuration", without("harness_config"), "t1", alice(), no_config),
    ] {
        assert_eq!(open(&envelope, task_id, identity), Err((reason, "envelope".into())), "{name}");
    }
}
