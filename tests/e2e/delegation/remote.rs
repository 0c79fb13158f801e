//! Delegation to an agent on the official Python SDK, and to another host.

use super::*;

/// Sends `text` to the agent, by a run or by a single call.
async fn delegate(rig: &Rig, by_run: bool, text: &str) -> Task {
    rig.script([sends(text)]);
    rig.alice.start(if by_run { go() } else { call_message("peer/send", json!({"message": text})) }).await
}

/// What the agent's task said at its end, once ours has completed.
async fn result(rig: &Rig, task: &Task) -> Value {
    let task = rig.alice.wait_for(task.id(), "completed").await;
    match &task.recorded("tool_result")[..] {
        [result] => result["content"].clone(),
        _ => task.envelope()["result"]["structuredContent"]["text"].clone(),
    }
}

#[tokio::test]
async fn a_run_finishes_across_a_crash_with_its_message_sent_once() {
    for binding in Binding::ALL {
        let agent = RemoteAgent::start_on(binding).await;
        let mut rig = Rig::new(&agent.table("peer")).await;
        let task = delegate(&rig, true, "hold").await;
        agent.wait_for(1, "effect").await;
        rig.settle().await;
        rig.crash().await;

        agent.release();
        assert_eq!(result(&rig, &task).await, "hold");
        assert_eq!((agent.journal().effects(), rig.asked()), (vec!["hold".into()], 2));
        assert!(records(&rig.host, "target", "peer/cancel").await.get(0).is_none());
    }
}

#[tokio::test]
async fn a_question_and_its_answer_are_passed_along_across_a_crash() {
    let (mut rig, agent) = with_peer("").await;
    for (by_run, crashes) in [(true, false), (true, true), (false, false), (false, true)] {
        let task = delegate(&rig, by_run, "ask").await;
        let task = rig.alice.wait_for(task.id(), "input-required").await;
        assert_eq!(question(&task), "The agent peer asks: Which colour?");
        if crashes {
            rig.crash().await;
        }
        rig.alice.send(answer(&task, "blue")).await;
        assert_eq!(result(&rig, &task).await, "You chose blue");
    }
    assert_eq!(agent.journal().effects(), ["ask", "blue"].repeat(4));
    assert_eq!(records(&rig.host, "target", "peer/cancel").await, json!([]));
}

#[tokio::test]
async fn an_answer_that_needs_approval_is_passed_on_once_it_has_it() {
    let (rig, agent) = with_peer("effects = { send = 'destructive' }").await;
    rig.script([sends("ask")]);
    let task = rig.alice.send(go()).await;
    let asked = async || {
        let now = rig.alice.get(task.id()).await;
        now["status"].to_string().contains("Which colour?").then_some(now)
    };
    approve(&rig.host, plan(&task)).await;
    eventually("the question", asked).await;

    owner(&rig.host, &["deny", plan(&rig.alice.send(answer(&task, "red")).await)]).await;
    let again = question(&eventually("the question", asked).await);
    assert!(again.starts_with("The answer was not passed on"), "{again}");
    approve(&rig.host, plan(&rig.alice.send(answer(&task, "blue")).await)).await;
    assert_eq!(result(&rig, &task).await, "You chose blue");
    assert_eq!(agent.journal().effects(), ["ask", "blue"]);
}

#[tokio::test]
async fn cancelling_a_task_cancels_the_remote_one_while_it_works_or_asks() {
    let (rig, agent) = with_peer("").await;
    let cases = [("hold", "working"), ("ask", "input-required")];
    for (count, ((text, state), by_run)) in
        (1..).zip(cases.into_iter().flat_map(|it| [(it, true), (it, false)]))
    {
        let task = delegate(&rig, by_run, text).await;
        let sent = agent.wait_for(count, "effect").await;
        rig.alice.wait_for(task.id(), state).await;
        rig.alice.cancel(task.id()).await.is("canceled");
        assert_eq!(agent.wait_for(count, "cancelled").await.name, sent.message["taskId"]);
    }

    let task = delegate(&rig, true, "hold").await;
    let sent = agent.wait_for(5, "effect").await;
    rig.settle().await;
    owner(&rig.host, &["call", "access.tokens.revoke", r#"{"principal": "alice"}"#]).await;
    assert_eq!(agent.wait_for(5, "cancelled").await.name, sent.message["taskId"]);
    rig.client("alice", &[]).await.get(task.id()).await.is("failed");
}

#[tokio::test]
async fn a_task_waits_for_an_agent_that_is_down_and_hears_that_it_has_forgotten() {
    let (mut rig, mut agent) = with_peer("call_timeout = 3").await;
    for (count, crashes) in (1..).zip([false, true]) {
        let task = delegate(&rig, true, "hold").await;
        agent.wait_for(count, "effect").await;
        rig.settle().await;
        agent.kill().await;
        if crashes {
            rig.crash().await;
        }
        eventually("two tries at the agent", async || {
            let log = records(&rig.host, "task", task.id()).await;
            rig.alice.get(task.id()).await.is("working");
            let tries = log.as_array().unwrap().iter().filter(|record| record["outcome"] == "UNAVAILABLE");
            (tries.count() > 1).then_some(())
        })
        .await;

        agent.serve().await;
        assert_eq!(code(result(&rig, &task).await.as_str().unwrap()), "NOT_FOUND");
    }
    assert_eq!(agent.journal().effects(), ["hold"; 2]);
}

#[tokio::test]
async fn two_hosts_that_delegate_to_each_other_stop_at_the_depth() {
    let model = Model::start(|request| request.results().pop().map_or(sends("Again."), |told| says(&told)));
    let model = model.await;
    let hosts = [Host::start(model.table("default")).await, Host::start(model.table("default")).await];
    for (host, other) in hosts.iter().zip(hosts.iter().rev()) {
        let token = other.caller("gateway").await.token;
        let peer = agent_table("peer", &other.url());
        host.configure(format!("{}{peer}headers.Authorization = 'Bearer {token}'", model.table("default")));
        owner(host, &["reload"]).await;
    }
    let task = hosts[0].caller("alice").await.a2a(Binding::JsonRpc).send(go()).await;
    assert_eq!(code(&task.is("completed").text()), "RUN_LIMIT_EXCEEDED");
    assert_eq!(model.requests().len(), 2 * 4);
}

#[tokio::test]
async fn a_run_goes_on_by_itself_once_another_host_has_decided() {
    let far = Rig::new("").await;
    let token = far.host.caller("gateway").await.token;
    let peer = format!("{}headers.Authorization = 'Bearer {token}'", agent_table("peer", &far.host.url()));
    let mut rig = Rig::new(&peer).await;
    for (decision, crashes) in [(&["approve", "--yes"][..], true), (&["deny"], false)] {
        far.script([acts("lab/destroy", json!({})), says("Decided.")]);
        let task = delegate(&rig, true, "Clean up.").await;
        let waiting = rig.alice.wait_for(task.id(), "input-required").await;
        assert_eq!(waiting.notice("remote_wait")["server"], "peer");
        assert_eq!(rig.refusal(&rig.alice, answer(&task, "Yes.")).await.reason(), "UNSUPPORTED_OPERATION");
        if crashes {
            rig.crash().await;
        }
        let plans = owner(&far.host, &["approvals"]).await["plans"].take();
        assert!(waiting["status"].to_string().contains(column(&plans, "plan_ref")[0]));
        owner(&far.host, &[decision, &column(&plans, "plan_ref")].concat()).await;
        assert_eq!(result(&rig, &task).await, "Decided.");
    }
    assert_eq!(far.lab.journal().effects(), ["destroy"]);
}
