//! Approval through the client's own prompt.

use arbora_tests::Era::Modern;
use arbora_tests::*;

use crate::governed::*;

#[tokio::test]
async fn the_owners_client_and_an_approver_are_asked_for_each_call() {
    let (lab, host, _) = setup().await;
    let ada = host.caller_with("ada", &APPROVER).await;
    for era in Era::BOTH {
        for mut client in [host.stdio(era, &[]).await, ada.mcp(era).await] {
            let before = lab.journal().effects().len();
            for (action, code) in
                [("accept", ""), ("decline", "POLICY_DENIED"), ("cancel", "STEP_UP_REQUIRED")]
            {
                client.answer = json!({"action": action});
                let reply = client.verb("act", "lab/destroy", json!({"path": "/old"})).await;
                let [question] = &reply.questions[..] else { panic!("{reply:?}") };
                let message = question["params"]["message"].as_str().unwrap();
                assert!(message.contains("lab/destroy") && message.contains("/old"), "{message}");
                match code {
                    "" => assert_eq!(reply.data()["path"], "/old"),
                    _ => assert_eq!(reply.refusal()["code"], code),
                }
                assert_eq!(lab.journal().effects().len(), before + 1);
            }
        }
    }
    let approvals = records(&host, "event", "approved").await;
    assert_eq!(column(&approvals, "principal"), ["owner", "ada", "owner", "ada"]);
    assert_eq!(column(&approvals, "consent"), ["elicitation"; 4]);
}

#[tokio::test]
async fn no_other_client_is_asked() {
    let (lab, host, _) = setup().await;
    for (principal, flags) in
        [("agent", &APPROVER[2..]), ("owner", &APPROVER[2..]), ("person", &APPROVER[..2])]
    {
        let caller = host.caller_with(principal, flags).await;
        for era in Era::BOTH {
            let reply = caller.mcp(era).await.verb("act", "lab/destroy", json!({})).await;
            assert_eq!(reply.refusal()["code"], "STEP_UP_REQUIRED", "{principal}");
            assert!(reply.questions.is_empty() && !reply.text.contains("--yes"), "{reply:?}");
        }
    }
    assert!(lab.journal().effects().is_empty());
}

fn act(op: &str, params: Value) -> Value {
    json!({"name": "act", "arguments": {"op": op, "params": params}})
}

/// The first round of a modern call.
async fn round(client: &Mcp, request: Value) -> Value {
    let round = client.start("tools/call", request).await.receive().await.result().clone();
    assert_eq!(round["resultType"], "input_required");
    round
}

/// `request`, with the state of `round` and a yes to each of its questions.
fn accepting(mut request: Value, round: &Value) -> Value {
    request["requestState"] = round["requestState"].clone();
    for key in round["inputRequests"].as_object().unwrap().keys() {
        request["inputResponses"][key] = json!({"action": "accept"});
    }
    request
}

#[tokio::test]
async fn the_state_of_a_prompt_works_once_for_its_call_and_caller() {
    let (lab, host, _) = setup().await;
    let ada = host.caller_with("ada", &APPROVER).await.mcp(Modern).await;
    let eve = host.caller_with("eve", &APPROVER).await.mcp(Modern).await;
    let destroy = |n: u8| act("lab/destroy", json!({"n": n}));
    let first = round(&ada, destroy(1)).await;
    let answered = accepting(destroy(1), &first);

    let (mut forged, mut unasked) = (answered.clone(), answered.clone());
    forged["requestState"] = "0".repeat(48).into();
    unasked["requestState"] = Value::Null;
    for (client, request) in [(&ada, accepting(destroy(2), &first)), (&eve, answered.clone()), (&ada, forged)]
    {
        assert_eq!(client.request("tools/call", request).await.error()["code"], -32602);
    }
    round(&ada, unasked).await;
    assert!(lab.journal().effects().is_empty());

    ada.request("tools/call", answered.clone()).await.result();
    assert_eq!(ada.request("tools/call", answered).await.error()["code"], -32602);
    assert_eq!(lab.journal().effects(), ["destroy"]);
}

#[tokio::test]
async fn a_servers_question_cannot_pass_as_an_approval() {
    let (lab, host, _) = setup().await;
    let ada = host.caller_with("ada", &APPROVER).await;
    let client = ada.mcp(Modern).await;
    let real = round(&client, act("lab/destroy", json!({}))).await;
    let text = real["inputRequests"]["arbora_approval"]["params"]["message"].as_str().unwrap();

    for era in Era::BOTH {
        let reply = ada.mcp(era).await.verb("act", "lab/elicit", json!({"text": text})).await;
        assert_eq!(reply.data()["action"], "accept");
        assert_eq!(reply.questions[0]["params"]["message"], format!("[lab] {text}"));
    }
    let mut borrowed = accepting(act("lab/destroy", json!({})), &real);
    borrowed["requestState"] =
        round(&client, act("lab/elicit", json!({"text": text}))).await["requestState"].take();
    assert_eq!(client.request("tools/call", borrowed).await.error()["code"], -32602);
    step_up(&ada, "lab/destroy", json!({})).await;
    assert!(lab.journal().named("effect", "destroy").is_empty());
}
