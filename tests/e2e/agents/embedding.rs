//! An embedder's own agent.

use arbora_tests::*;

use super::rig::*;
use crate::governed::*;

#[tokio::test]
async fn an_embedders_agent_has_its_card_and_endpoint_and_calls_as_its_caller() {
    let rig = Rig::embedded("").await;
    rig.reload("[agents.greeter]\ndescription = 'A namesake.'").await;
    let endpoint = format!("{}/a2a/agents/greeter", rig.host.url());
    let request = http().get(format!("{endpoint}/.well-known/agent-card.json")).header("a2a-version", "1.0");
    let card = Envelope::fetch(request).await.body;
    assert_eq!(card["description"], "Salutes its caller.");
    assert!(column(&card["skills"], "id").contains(&"greet"), "{card}");
    assert_eq!(card["supportedInterfaces"][0]["url"], endpoint);

    for binding in Binding::ALL {
        let task = rig.alice.caller.a2a(binding).at("/a2a/agents/greeter").send(text_message("Hi")).await;
        assert_eq!(task.is("completed").text(), "Hi, alice");
        let log = records(&rig.host, "task", task.id()).await;
        let call = log.as_array().unwrap().iter().find(|record| record["op"] == "demo.greet").unwrap();
        assert_eq!([&call["surface"], &call["principal"]], ["agent", "alice"]);
    }
    assert_eq!(
        column(&rig.op("agents.list", json!({"query": "manners"})).await["agents"], "name"),
        ["greeter"]
    );
    assert_eq!(rig.op("agents.run", json!({"message": "Yo", "agent": "greeter"})).await["text"], "Yo, alice");
    assert_eq!(rig.asked(), 0);
}
