//! Tasks that wait for an approval or an answer.

use arbora_tests::Era::{Legacy, Modern};
use arbora_tests::*;

use super::client::*;
use crate::governed::*;

const TASK_APPROVER: [&str; 4] = ["--kind", "human", "--scope", "plan:approve,mcp:delegate,kg:read,kg:write"];

/// The key and the text of a modern task's one question.
async fn question(client: &Client, id: &str) -> (String, String) {
    let task = client.wait_for(id, "input_required").await;
    let open: Vec<_> = task["inputRequests"].as_object().unwrap().iter().collect();
    let [(key, request)] = open[..] else { panic!("{task}") };
    assert_eq!(request["method"], "elicitation/create");
    (key.clone(), request["params"]["message"].as_str().unwrap().into())
}

async fn update(client: &Client, id: &str, key: &str, answer: Value) -> Value {
    client.request("tasks/update", json!({"taskId": id, "inputResponses": {key: answer}})).await
}

/// Gives a task's one question the client's answer. Returns the question's text and the task's ending.
async fn answer(client: &Client, id: &str) -> (String, Value) {
    if client.era == Modern {
        let (key, text) = question(client, id).await;
        let taken = update(client, id, &key, client.plain.answer.clone()).await;
        assert_eq!(taken["result"]["resultType"], "complete");
        return (text, client.ending(id).await);
    }
    client.wait_for(id, "input_required").await;
    let reply = client.plain.request("tasks/result", json!({"taskId": id})).await;
    let [question] = &reply.questions[..] else { panic!("{reply:?}") };
    assert_eq!(question["params"]["_meta"][RELATED]["taskId"], id);
    (question["params"]["message"].as_str().unwrap().into(), reply.message)
}

#[tokio::test]
async fn an_agents_task_waits_for_the_command_line() {
    let (lab, host, alice) = setup().await;
    for (before, era) in Era::BOTH.into_iter().enumerate() {
        let client = Client::new(&alice, era).await;
        for decision in [&["deny"][..], &["approve", "--yes"]] {
            let id = client.start(act("lab/destroy", json!({"n": 1}))).await;
            let waiting = client.wait_for(&id, "input_required").await;
            let plans = owner(&host, &["approvals"]).await;
            let plan = column(&plans["plans"], "plan_ref")[0];
            assert!(waiting["statusMessage"].as_str().unwrap().contains(&format!("arbora approve {plan}")));
            if era == Modern {
                assert_eq!(waiting["inputRequests"], json!({}));
                update(&client, &id, "arbora_approval", json!({"action": "accept"})).await;
                assert_eq!(client.wait_for(&id, "input_required").await, waiting);
            }
            assert_eq!(lab.journal().effects().len(), before);

            let command = [decision, &[plan]].concat();
            let (ending, _) = tokio::join!(client.ending(&id), owner(&host, &command));
            match decision {
                ["deny"] => assert_eq!(data(&ending)["error"]["code"], "POLICY_DENIED"),
                _ => assert_eq!(data(&ending)["n"], 1),
            }
        }
    }
    assert_eq!(lab.journal().effects(), ["destroy"; 2]);
}

#[tokio::test]
async fn an_approver_is_asked_through_the_task() {
    let (lab, host, _) = setup().await;
    let ada = host.caller_with("ada", &TASK_APPROVER).await;
    for (before, era) in Era::BOTH.into_iter().enumerate() {
        let mut client = Client::new(&ada, era).await;
        for action in ["decline", "accept"] {
            assert_eq!(lab.journal().effects().len(), before);
            client.plain.answer = json!({"action": action});
            let id = client.start(act("lab/destroy", json!({"path": "/old"}))).await;
            let (text, ending) = answer(&client, &id).await;
            assert!(text.contains("lab/destroy") && text.contains("/old"), "{text}");
            match action {
                "accept" => assert_eq!(data(&ending)["path"], "/old"),
                _ => assert_eq!(data(&ending)["error"]["code"], "POLICY_DENIED"),
            }
        }
    }
    assert_eq!(lab.journal().effects(), ["destroy"; 2]);
}

#[tokio::test]
async fn only_the_approver_can_answer_and_only_the_question_that_is_open() {
    let (lab, mut host, _) = setup().await;
    let ada = Client::new(&host.caller_with("ada", &TASK_APPROVER).await, Modern).await;
    let (namesake, yes) = (Client::new(&host.caller("ada").await, Modern).await, json!({"action": "accept"}));
    let id = ada.start(act("lab/destroy", json!({}))).await;
    let (old, _) = question(&ada, &id).await;
    assert_eq!(
        update(&namesake, &id, &old, yes.clone()).await["error"]["data"]["code"],
        "PRINCIPAL_NOT_ALLOWED"
    );
    assert_eq!(update(&ada, &id, &old, json!("yes")).await["error"]["code"], -32602);

    host.kill().await;
    host.serve().await;
    let renewed = async || Some(question(&ada, &id).await.0).filter(|key| *key != old);
    let new = eventually("the question to be asked again", renewed).await;
    update(&ada, &id, &old, yes.clone()).await;
    assert_eq!(question(&ada, &id).await.0, new);
    assert!(lab.journal().effects().is_empty());

    update(&ada, &id, &new, yes).await;
    ada.wait_for(&id, "completed").await;
    assert_eq!(lab.journal().effects(), ["destroy"]);
}

#[tokio::test]
async fn a_childs_question_reaches_the_client() {
    for child in Era::BOTH {
        let lab = Lab::start(child, Transport::Stdio).await;
        let host = Host::start(lab.table("lab")).await;
        let alice = host.caller("alice").await;
        for era in Era::BOTH {
            let client = Client::of_server(&alice, era, "lab").await;
            let id = client.start(json!({"name": "elicit", "arguments": {"text": "Who?"}})).await;
            let (text, ending) = answer(&client, &id).await;
            assert_eq!((&*text, data(&ending)), ("[lab] Who?", &client.plain.answer));
        }
    }
}

#[tokio::test]
async fn a_wait_for_a_result_holds_up_neither_its_client_nor_the_host() {
    let (lab, mut host, alice) = setup().await;
    let client = Client::new(&alice, Legacy).await;
    let id = client.start(act("lab/destroy", json!({}))).await;
    client.wait_for(&id, "input_required").await;
    let waiting = client.plain.start("tasks/result", json!({"taskId": id})).await;
    client.wait_for(&id, "input_required").await;
    host.stop().await;
    drop(waiting);
    host.serve().await;
    Client::new(&alice, Legacy).await.wait_for(&id, "input_required").await;

    let owner = host.stdio(Legacy, &[]).await;
    lab.hold("read");
    let mut call = act("lab/read", json!({}));
    call["task"] = json!({});
    let id = owner.request("tools/call", call).await.result()["task"]["taskId"].clone();
    let hello = json!({"id": 1, "method": "initialize", "params": {"protocolVersion": Legacy.revision()}});
    let wait = json!({"id": 2, "method": "tasks/result", "params": {"taskId": id}});
    let output =
        run_with(&mut host.command(&["serve", "--transport", "stdio"]), &format!("{hello}\n{wait}\n")).await;
    assert!(output.success().contains("the task goes on"));
    assert_eq!(owner.request("tasks/get", json!({"taskId": id})).await.result()["status"], "working");
}
