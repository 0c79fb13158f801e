//! Conversations, and prompts that stay within their budget.

use arbora_tests::*;

use super::rig::*;

const BUDGET: usize = 3000;

async fn cramped(summarize: bool) -> Rig {
    Rig::new(&format!("context_tokens = {BUDGET}\n[agents.fleet]\nsummarize = {summarize}")).await
}

/// At three bytes a token, with all of the JSON counted.
#[track_caller]
fn assert_within(rig: &Rig, tokens: usize) {
    for request in rig.model.requests() {
        assert!(
            request.text.len() <= 3 * tokens,
            "request {} has {} bytes",
            request.index,
            request.text.len()
        );
        assert_paired(&request);
    }
}

fn turn(n: usize) -> Value {
    with(text_message(&format!("Turn {n}: {}", "é".repeat(600))), "contextId", "talk")
}

fn large(bytes: usize) -> Value {
    json!({"bytes": bytes})
}

fn summaries(rig: &Rig) -> Vec<Received> {
    rig.model.requests().into_iter().filter(is_summary).collect()
}

#[tokio::test]
async fn a_context_continues_after_a_crash_with_its_calls_and_is_its_callers_alone() {
    let mut rig = Rig::new("").await;
    rig.script([says("Noting.").act("lab/write", json!({"name": "Ada"})), says("Hello, Ada.")]);
    let first = rig.alice.send(text_message("I am Ada.")).await;
    rig.alice.send(text_message("Elsewhere.")).await;
    assert_eq!(rig.prompt().texts("user"), ["Elsewhere."]);
    rig.crash().await;

    let next = with(text_message("Who am I?"), "contextId", first.context());
    assert_eq!(rig.alice.send(next.clone()).await.is("completed").context(), first.context());
    let prompt = rig.prompt();
    let roles = ["system", "user", "assistant", "tool", "assistant", "user"];
    assert_eq!(column(&prompt.body["messages"], "role"), roles);
    assert_eq!(prompt.texts("user"), ["I am Ada.", "Who am I?"]);
    assert_eq!(prompt.texts("assistant"), ["Noting.", "Hello, Ada."]);
    assert_eq!(prompt.texts("tool"), [r#"{"name":"Ada"}"#]);
    assert_eq!(rig.lab.journal().effects(), ["write"]);
    assert_eq!(rig.refusal(&rig.client("bob", &[]).await, next).await.reason(), "TASK_NOT_FOUND");
}

#[tokio::test]
async fn a_long_conversation_drops_its_oldest_turns() {
    let rig = cramped(false).await;
    for n in 1..=12 {
        rig.alice.send(turn(n)).await.is("completed");
    }
    assert_within(&rig, BUDGET);
    let kept: Vec<_> = rig.prompt().texts("user").iter().map(|text| text.replace('é', "")).collect();
    assert!((3..12).contains(&kept.len()), "{kept:?}");
    assert_eq!(kept, (13 - kept.len()..=12).map(|n| format!("Turn {n}: ")).collect::<Vec<_>>());
    assert_eq!(rig.asked(), 12);
}

#[tokio::test]
async fn a_long_conversation_can_summarize_them_instead() {
    let rig = cramped(true).await;
    let mut task = rig.alice.send(turn(1)).await;
    while summaries(&rig).is_empty() {
        assert!(rig.asked() < 12);
        task = rig.alice.send(turn(rig.asked() + 1)).await;
    }
    let (summaries, prompt) = (summaries(&rig), rig.prompt());
    assert!(summaries[0].user_text().contains("Turn 1:") && summaries[0].functions().is_empty());
    assert!(prompt.user_text().contains(&format!("Summary {}", prompt.index - 1)), "{}", prompt.text);
    assert!(!prompt.text.contains("Turn 1:"), "{}", prompt.text);
    assert_eq!(texts(task.is("completed")), json!([["text-1", "Done."]]));
    let used = rig.op("runs.get", json!({"task_id": task.id()})).await;
    assert_eq!(used["usage"]["input_tokens"], 10 * (summaries.len() + 1));
    assert_within(&rig, BUDGET);
}

#[tokio::test]
async fn a_turn_is_summarized_once_and_is_not_forgotten() {
    let rig = cramped(true).await;
    for n in 1..=12 {
        rig.alice.send(turn(n)).await.is("completed");
    }
    assert_within(&rig, BUDGET);
    let summaries = summaries(&rig);
    assert_eq!(summaries.iter().filter(|request| request.text.contains("Turn 1:")).count(), 1);
    assert!(rig.prompt().text.contains(&format!("Summary {}", summaries.last().unwrap().index)));
}

#[tokio::test]
async fn a_summary_that_breaks_off_is_asked_for_again() {
    let rig = cramped(true).await;
    rig.script_summary(says("Half").cut());
    rig.script((0..5).map(|_| acts("lab/large", large(2000))));
    rig.alice.send(go()).await.is("completed");
    assert!(rig.prompt().user_text().contains("Summary") && !rig.prompt().text.contains("Half"));
}

#[tokio::test]
async fn huge_results_are_cut_and_old_steps_go_but_the_request_stays() {
    for summarize in [false, true] {
        let rig = cramped(summarize).await;
        let many = (0..6).fold(Completion::new(), |step, _| step.act("lab/large", large(50_000)));
        let steps = (0..6).map(|_| acts("lab/large", large(500_000)));
        rig.script([acts("lab/write", json!({"n": 1}))].into_iter().chain(steps).chain([many]));
        let task = rig.alice.send(text_message("Read it all.")).await;

        assert_eq!(task.is("completed").text(), "Done.");
        assert_within(&rig, BUDGET);
        let prompt = rig.prompt();
        assert!(prompt.user_text().ends_with("Read it all."), "{}", prompt.text);
        let is_cut = |result: &String| result.starts_with("xxx") && result.ends_with("[…cut]");
        assert!(prompt.results().len() == 6 && prompt.results().iter().all(is_cut), "{}", prompt.text);
        // The model must still know of its write.
        let notes = if summarize { summaries(&rig)[0].user_text() } else { prompt.user_text() };
        assert!(notes.contains("lab/write"), "{notes}");
        assert_eq!(rig.lab.journal().effects().len(), 13);
    }
}

#[tokio::test]
async fn a_caller_can_lower_the_budget_but_not_raise_it() {
    let rig = cramped(false).await;
    let budgeted =
        |message, tokens: Value| with(message, "metadata", json!({"arboraContextBudgetTokens": tokens}));
    for (asked, expected) in [(json!(1200), 1200), (json!(1500.0), 1500), (json!(1_000_000), BUDGET)] {
        rig.script([acts("lab/large", large(50_000)), acts("lab/large", large(50_000))]);
        let task = rig.alice.send(budgeted(go(), asked)).await;
        let admitted = rig.op("runs.current_plan", json!({"task_id": task.is("completed").id()})).await;
        assert_eq!(admitted["context_budget_tokens"], expected);
        assert_within(&rig, expected);
    }
    let no_room = rig.refusal(&rig.alice, budgeted(go(), json!(50))).await;
    assert_eq!(no_room.info()["metadata"]["reason"], "EG_ASSEMBLE_UNAVAILABLE");
}

#[tokio::test]
async fn a_call_with_huge_arguments_does_not_fail_its_run_after_its_effect() {
    let rig = cramped(false).await;
    let results = rig.step(&rig.alice, acts("lab/write", json!({"text": "x".repeat(2 * BUDGET)}))).await;
    assert!(results[0].starts_with(r#"{"text":"xxx"#), "{results:?}");
    assert_eq!(rig.lab.journal().effects(), ["write"]);
    assert_within(&rig, BUDGET);
}

#[tokio::test]
async fn the_longest_message_that_is_accepted_leaves_room_for_a_call() {
    let rig = cramped(false).await;
    let refusal = rig.refusal(&rig.alice, text_message(&"x".repeat(3 * BUDGET))).await;
    assert_eq!(refusal.reason(), "PAYLOAD_TOO_LARGE");
    let limit: usize = refusal.info()["metadata"]["limit_tokens"].as_str().unwrap().parse().unwrap();
    rig.script([acts("lab/write", json!({"n": 1}))]);
    rig.alice.send(text_message(&"x".repeat(3 * (limit - 10)))).await.is("completed");
    assert_eq!(rig.prompt().results(), [r#"{"n":1}"#]);
    assert_within(&rig, BUDGET);
}
