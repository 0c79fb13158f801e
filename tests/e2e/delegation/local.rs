//! A lead and its child on one host.

use super::*;

#[tokio::test]
async fn a_crash_while_the_child_works_starts_no_second_one() {
    let mut rig = Rig::new("").await;
    rig.script([helps(), acts("lab/write", json!({})), stalls(), says("Helped.")]);
    let lead = rig.alice.start(go()).await;
    rig.model.wait_for(3).await;
    rig.crash().await;

    assert_eq!(rig.alice.wait_for(lead.id(), "completed").await.text(), "Done.");
    let (summary, child) = (reported(&rig), rig.child(&lead).await);
    assert_eq!([&summary["task_id"], &summary["text"]], [child.id(), "Helped."]);
    assert_eq!((rig.asked(), rig.ran()), (5, json!([{}])));
}

#[tokio::test]
async fn a_grandchilds_approval_shows_on_the_lead_and_all_go_on_after_a_crash() {
    let mut rig = Rig::new("").await;
    rig.script([helps(), helps(), acts("lab/destroy", json!({}))]);
    let lead = rig.alice.send(go()).await;
    let grandchild = rig.child(&rig.child(&lead).await).await;
    assert_eq!(plan(&lead), plan(&rig.alice.get(grandchild.id()).await));
    assert_eq!(rig.refusal(&rig.alice, answer(&lead, "Yes.")).await.reason(), "UNSUPPORTED_OPERATION");
    rig.crash().await;

    approve(&rig.host, plan(&lead)).await;
    rig.alice.wait_for(lead.id(), "completed").await;
    assert_eq!((rig.asked(), rig.ran()), (6, json!([{}])));
}

#[tokio::test]
async fn a_childs_question_is_passed_up_and_answered_at_either_task() {
    let (mut rig, agent) = with_peer("").await;
    for at_lead in [true, false] {
        rig.script([helps(), sends("ask")]);
        let lead = rig.alice.send(go()).await;
        assert_eq!(question(&lead), "The agent peer asks: Which colour?");
        rig.crash().await;

        let child = rig.child(&lead).await;
        rig.alice.send(answer(if at_lead { &lead } else { &child }, "blue")).await.is("completed");
        rig.alice.wait_for(lead.id(), "completed").await;
        assert_eq!(rig.model.requests()[rig.asked() - 2].results(), ["You chose blue"]);
    }
    assert_eq!(agent.journal().effects(), ["ask", "blue", "ask", "blue"]);
}

#[tokio::test]
async fn cancelling_a_lead_ends_its_children_and_their_plans() {
    let rig = Rig::new("").await;
    for (last, state) in [(stalls(), "working"), (acts("lab/destroy", json!({})), "input-required")] {
        let asked = rig.asked();
        rig.script([helps(), helps(), last]);
        let lead = rig.alice.start(go()).await;
        rig.model.wait_for(asked + 3).await;
        rig.alice.wait_for(lead.id(), state).await;
        rig.alice.cancel(lead.id()).await.is("canceled");

        let child = rig.child(&lead).await;
        rig.alice.wait_for(rig.child(&child).await.id(), "canceled").await;
        rig.alice.get(child.id()).await.is("canceled");
    }
    rig.model.wait_for_hangups(1).await;
    assert_eq!((owner(&rig.host, &["approvals"]).await["plans"].take(), rig.ran()), (json!([]), json!([])));
}

#[tokio::test]
async fn a_time_limit_or_a_revoked_token_ends_the_children() {
    let rig = Rig::new("[agents.hasty]\ntools = ['agents.run']\ndiscover = true\nmax_seconds = 3").await;
    for (round, (agent, code)) in (1..).zip([("hasty", "RUN_LIMIT_EXCEEDED"), ("fleet", "UNAUTHENTICATED")]) {
        rig.script([helps(), stalls()]);
        let lead = rig.agent(agent).start(go()).await;
        rig.model.wait_for(2 * round).await;
        let (child, mut reader) = (rig.child(&lead).await, rig.alice.clone());
        if agent == "fleet" {
            owner(&rig.host, &["call", "access.tokens.revoke", r#"{"principal": "alice"}"#]).await;
            reader = rig.client("alice", &[]).await;
        }
        assert_eq!(error(&reader.wait_for(lead.id(), "failed").await)["code"], code);
        eventually("the child to end", async || reader.get(child.id()).await.is_final().then_some(())).await;
        rig.model.wait_for_hangups(round).await;
    }
}

#[tokio::test]
async fn a_lead_is_told_that_its_child_was_cancelled() {
    let rig = Rig::new("").await;
    rig.script([helps(), stalls()]);
    let lead = rig.alice.start(go()).await;
    rig.model.wait_for(2).await;
    let cancelled = rig.op("agents.tasks.cancel", json!({"task_id": rig.child(&lead).await.id()})).await;
    assert_eq!(cancelled.get("isError"), None);
    assert_eq!(rig.alice.wait_for(lead.id(), "completed").await.recorded("tool_result")[0]["ok"], false);
    assert_eq!(reported(&rig)["state"], "canceled");
}

#[tokio::test]
async fn a_single_call_follows_its_run_and_cancels_it() {
    let rig = Rig::new("").await;
    let call = || call_message("agents.run", json!({"message": "Go."}));
    assert_eq!(rig.alice.send(call()).await.is("completed").envelope()["result"]["text"], "Done.");

    rig.script([stalls()]);
    let task = rig.alice.start(call()).await;
    rig.model.wait_for(2).await;
    rig.alice.cancel(task.id()).await.is("canceled");
    rig.alice.wait_for(rig.child(&task).await.id(), "canceled").await;
    rig.model.wait_for_hangups(1).await;
}

#[tokio::test]
async fn a_single_call_that_answers_a_run_follows_it_too() {
    let (rig, _agent) = with_peer("").await;
    rig.script([sends("ask"), says("Blue it is.")]);
    let asking = rig.alice.send(go()).await;
    let call = call_message("agents.run", json!({"message": "blue", "task_id": asking.id()}));
    assert_eq!(rig.alice.send(call).await.is("completed").envelope()["result"]["text"], "Blue it is.");
}
