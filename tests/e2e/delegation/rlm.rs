//! `rlm.run`: an answer over an input that no context holds.

use super::*;

const CONTEXT: usize = 1200;
const NEEDLE: &str = "The code is 7141.";

/// Notes are as long as they may be, so there are several rounds.
fn read(request: &Received) -> Completion {
    let text = request.user_text();
    let found = if text.contains(NEEDLE) { NEEDLE } else { "Nothing." };
    says(&if text.starts_with("Answer") { found.into() } else { format!("{found} {}", "etc. ".repeat(200)) })
}

async fn setup(script: impl Fn(&Received) -> Completion + Send + Sync + 'static) -> (Model, Host, A2a) {
    let model = Model::start(script).await;
    let host = Host::start(format!(
        "{}context_tokens = {CONTEXT}\n[agents.judged]\ncritique = ['Is it so?']",
        model.table("default")
    ))
    .await;
    let alice = host.caller("alice").await.a2a(Binding::JsonRpc);
    (model, host, alice)
}

/// A question over so many lines of about 40 bytes.
fn order(lines: usize) -> Value {
    let line =
        |n| if n == lines * 2 / 3 { NEEDLE.into() } else { format!("Line {n:06} says nothing of any use.") };
    json!({"question": "What is the code?", "input": Vec::from_iter((0..lines).map(line)).join("\n")})
}

async fn start(alice: &A2a, lines: usize) -> String {
    let started = alice.caller.op("rlm.run", with(order(lines), "wait", false)).await;
    started.result()["task_id"].as_str().unwrap().into()
}

/// How many of alice's tasks are in this state.
async fn count(alice: &A2a, state: &str) -> u64 {
    alice.list(json!({"status": format!("TASK_STATE_{state}")})).await["totalSize"].as_u64().unwrap_or(0)
}

#[tokio::test]
async fn the_needle_is_found_within_the_budget_by_work_that_grows_with_the_input() {
    let (model, _host, alice) = setup(read).await;
    let mut costs = Vec::new();
    for lines in [1000, 4000] {
        let before = model.requests().len();
        let found = alice.caller.op("rlm.run", order(lines)).await;
        assert_eq!([&found.result()["state"], &found.result()["text"]], ["completed", NEEDLE]);

        let requests = model.requests().split_off(before);
        assert!(requests.iter().all(|it| it.text.len() <= 3 * CONTEXT && it.functions().is_empty()));
        let rounds = requests.iter().filter(|it| it.user_text().starts_with("Below is part 1 of")).count();
        let task = alice.get(found.result()["task_id"].as_str().unwrap()).await;
        assert!(rounds > 1 && task["artifacts"][0]["metadata"]["subRuns"] == requests.len(), "{rounds}");
        costs.push(requests.iter().map(|it| it.text.len()).sum::<usize>());
    }
    assert!(costs[1] < costs[0] * 9 / 2, "{costs:?}");
}

#[tokio::test]
async fn what_cannot_be_read_is_refused_before_any_task() {
    let (model, _host, alice) = setup(read).await;
    for (key, value, expected) in [
        ("max_sub_runs", json!(10), "RUN_LIMIT_EXCEEDED"),
        ("max_sub_runs", json!(0), "INVALID_ARGUMENT"),
        ("question", json!("Why? ".repeat(CONTEXT)), "PAYLOAD_TOO_LARGE"),
        ("input", json!(" "), "INVALID_ARGUMENT"),
        ("agent", json!("nobody"), "INVALID_ARGUMENT"),
        ("agent", json!("judged"), "INVALID_ARGUMENT"),
    ] {
        assert_eq!(
            alice.caller.op("rlm.run", with(order(1000), key, value)).await.refusal()["code"],
            expected
        );
    }
    assert_eq!((total(&alice).await, model.requests().len()), (0, 0));
}

#[tokio::test]
async fn a_crash_repeats_no_sub_run_that_has_ended() {
    let gate = Gate::default();
    let held = gate.clone();
    let (model, mut host, alice) =
        setup(move |request| if request.index < 8 { read(request) } else { read(request).hold(&held) }).await;
    let id = start(&alice, 1000).await;
    eventually("some sub-runs to end", async || (count(&alice, "COMPLETED").await == 8).then_some(())).await;
    host.kill().await;
    gate.open();
    host.serve().await;

    let task = alice.wait_for(&id, "completed").await;
    assert_eq!(task.text(), NEEDLE);
    assert_eq!(task["artifacts"][0]["metadata"]["subRuns"], total(&alice).await - 1);
    let asked: Vec<_> = model.requests().iter().map(Received::user_text).collect();
    assert!(asked[..8].iter().all(|ended| !asked[8..].contains(ended)));
}

#[tokio::test]
async fn a_cancellation_or_a_failed_sub_run_ends_the_others() {
    for fails in [false, true] {
        let (model, _host, alice) = setup(move |request| match request.user_text() {
            text if fails && text.starts_with("Below is part 4 ") => Completion::error(400, "No."),
            _ => stalls(),
        })
        .await;
        let id = start(&alice, 1000).await;
        if fails {
            assert_eq!(error(&alice.wait_for(&id, "failed").await)["details"]["sub_run"], "1.4");
        } else {
            model.wait_for(4).await;
            alice.cancel(&id).await.is("canceled");
        }
        eventually("the sub-runs to end", async || (count(&alice, "WORKING").await == 0).then_some(())).await;
        assert_eq!(total(&alice).await, 5);
    }
}
