//! `kill -9` during writes loses no acknowledged outcome and repeats no effect.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::hash::{DefaultHasher, Hash, Hasher};

use arbora_tests::*;
use futures_util::future::join_all;

const WRITERS: usize = 6;

/// Keyed writes by one caller. Each has a number, which is its key and its only argument.
struct Writes {
    lab: Lab,
    caller: Caller,
    /// The tool of each write, and its answer if one came.
    sent: RefCell<Vec<(&'static str, Option<Envelope>)>>,
    acknowledged: Cell<usize>,
}

impl Writes {
    async fn start(program: Option<&str>) -> (Host, Self) {
        let lab = Lab::new();
        let mut host = Host::new(lab.table("lab"));
        host.program = program.map_or(host.program.clone(), Into::into);
        host.serve().await;
        let caller = host.caller("alice").await;
        (host, Self { lab, caller, sent: RefCell::default(), acknowledged: Cell::default() })
    }

    fn number(&self, tool: &'static str) -> usize {
        let mut sent = self.sent.borrow_mut();
        sent.push((tool, None));
        sent.len() - 1
    }

    async fn send(&self, n: usize) -> Option<Envelope> {
        let request = self.caller.prepare_tool(self.sent.borrow()[n].0, json!({"n": n}));
        Envelope::try_fetch(request.header("idempotency-key", n)).await.ok()
    }

    /// Sends a write for the first time. Returns whether the host lived to answer.
    async fn attempt(&self, n: usize) -> bool {
        let Some(answer) = self.send(n).await else { return false };
        assert_eq!(answer.data()["n"], n);
        self.sent.borrow_mut()[n].1 = Some(answer);
        self.acknowledged.update(|count| count + 1);
        true
    }

    /// Numbers a destructive write, and has the owner approve it.
    async fn approved(&self, host: &Host) -> usize {
        let n = self.number("lab/destroy");
        let plan_ref = self.send(n).await.unwrap().refusal()["details"]["plan_ref"].clone();
        host.cli(&["approve", plan_ref.as_str().unwrap(), "--yes"]).await.success();
        n
    }

    /// Writes from several connections until the host is dead.
    async fn load(&self) {
        join_all((0..WRITERS).map(async |_| while self.attempt(self.number("lab/write")).await {})).await;
    }

    async fn wait_for_more(&self, count: usize) {
        let goal = self.acknowledged.get() + count;
        until("more writes", || self.acknowledged.get() >= goal).await;
    }

    async fn restart(&self, host: &mut Host) {
        host.kill().await;
        until("the children to end", || self.lab.running().is_empty()).await;
        host.serve().await;
    }

    /// How often each write took effect.
    fn effects(&self) -> Vec<usize> {
        let mut counts = vec![0; self.sent.borrow().len()];
        for effect in self.lab.journal().events("effect") {
            counts[effect.arguments["n"].as_u64().unwrap() as usize] += 1;
        }
        counts
    }

    /// Repeats every write, and holds the answers against the effects, the ledger and the audit log.
    async fn reconcile(&self, host: &Host) -> Vec<Envelope> {
        let (count, mut repeats) = (self.sent.borrow().len(), Vec::new());
        for n in 0..count {
            repeats.push(self.send(n).await.unwrap());
        }
        assert_eq!(host.cli(&["audit", "verify", "--json"]).await.json()["result"]["intact"], true);
        let uncertain = host.cli(&["effects", "--json"]).await.json();
        let uncertain = column(&uncertain["result"]["effects"], "id");
        let log = host.cli(&["audit", "export"]).await.lines();
        let digests: BTreeMap<_, _> =
            log.iter().map(|record| (record["request_id"].as_str(), &record["params_digest"])).collect();

        let (effects, sent) = (self.effects(), self.sent.borrow());
        for (n, repeat) in repeats.iter().enumerate() {
            let digest = digests[&repeat.body["meta"]["request_id"].as_str()];
            let records = |event: &str| -> Vec<&Value> {
                log.iter().filter(|it| it["params_digest"] == *digest && it["event"] == event).collect()
            };
            let ([reserved], [outcome]) = (&records("reserved")[..], &records("outcome")[..]) else {
                panic!("write {n} has {:?} and {:?}", records("reserved"), records("outcome"))
            };
            if let Some(first) = &sent[n].1 {
                assert_eq!(repeat.result(), first.result());
                assert_eq!(reserved["request_id"], first.body["meta"]["request_id"]);
            }
            if repeat.is_ok() {
                assert_eq!((effects[n], &outcome["outcome"]), (1, &json!("ok")), "write {n}");
            } else {
                assert_eq!(repeat.refusal()["code"], "INDETERMINATE");
                assert_eq!(outcome["outcome"], "INDETERMINATE");
                assert!(
                    effects[n] <= 1 && uncertain.contains(&reserved["request_id"].as_str().unwrap()),
                    "{n}"
                );
            }
        }
        assert_eq!(uncertain.len(), repeats.iter().filter(|repeat| !repeat.is_ok()).count());
        repeats
    }
}

#[tokio::test]
async fn at_random_moments() {
    let (mut host, writes) = Writes::start(None).await;
    let mut dice = DefaultHasher::new();
    for round in 0..6 {
        round.hash(&mut dice);
        let (approved, pid) = (writes.approved(&host).await, host.pid());
        let (lead, lag) = (dice.finish() as usize % 24 + 1, (dice.finish() >> 32) as usize % 12);
        let finale = async {
            writes.wait_for_more(lead).await;
            let killer = async {
                writes.wait_for_more(lag).await;
                kill(pid).await;
            };
            tokio::join!(writes.attempt(approved), killer);
        };
        tokio::join!(writes.load(), finale);
        writes.restart(&mut host).await;
    }
    writes.reconcile(&host).await;
}

/// Kills the host as a plain write reaches `point`, and again for an approved one. `effects` is how often each
/// has run by then, and `certain` is whether repeating it can succeed.
async fn at(point: &str, effects: usize, certain: bool) {
    for tool in ["set", "destroy"] {
        let (mut host, writes) = Writes::start(Some(env!("CARGO_BIN_EXE_embedder"))).await;
        let victim = if tool == "set" { writes.number("lab/set") } else { writes.approved(&host).await };
        let strike = async {
            if point == "after-effect" {
                writes.lab.hold(tool);
                until("the effect", || writes.effects()[victim] == 1).await;
                kill(host.pid()).await;
            }
        };
        let finale = async {
            writes.wait_for_more(2 * WRITERS).await;
            host.write("crash", &format!("{point} lab/{tool}"));
            assert!(!tokio::join!(biased; strike, writes.attempt(victim)).1, "the host outlived {point}");
        };
        tokio::join!(writes.load(), finale);
        host.write("crash", "");
        writes.restart(&mut host).await;
        writes.lab.release();

        assert_eq!(writes.effects()[victim], effects, "{tool}");
        assert_eq!(writes.reconcile(&host).await[victim].is_ok(), certain, "{tool}");
        assert_eq!(writes.effects()[victim], if certain { 1 } else { effects }, "{tool}");
        if tool == "destroy" {
            let unkeyed = writes.caller.tool("lab/destroy", json!({"n": victim})).await;
            assert_eq!(unkeyed.refusal()["code"], "STEP_UP_REQUIRED", "the approval is spent");
        }
    }
}

#[tokio::test]
async fn before_the_reservation_commits() {
    at("before-reservation", 0, true).await;
}

#[tokio::test]
async fn after_the_reservation_commits() {
    at("after-reservation", 0, false).await;
}

#[tokio::test]
async fn after_the_effect() {
    at("after-effect", 1, false).await;
}

#[tokio::test]
async fn before_the_outcome_commits() {
    at("before-outcome", 1, false).await;
}

#[tokio::test]
async fn after_the_outcome_commits() {
    at("after-outcome", 1, true).await;
}
