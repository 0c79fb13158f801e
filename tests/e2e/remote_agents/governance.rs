//! Who may reach an agent and its tasks.

use arbora_tests::*;

use super::{said, send, setup};
use crate::governed::{PERMIT_ALL, keyed, refused};

#[tokio::test]
async fn an_id_works_only_for_the_caller_and_the_server_that_it_came_from() {
    let agent = RemoteAgent::start().await;
    let host = Host::start(
        agent.table("twin") + &agent.table("peer") + "shared = true\ntenants = ['local', 'acme']",
    )
    .await;
    let (alice, bob) = (host.caller("alice").await, host.caller("bob").await);
    let namesake = host.caller_with("alice", &["--tenant", "acme"]).await;
    let asked = send(&alice, "ask").await;
    let (task, context) = (&asked.data()["task_id"], &asked.data()["context_id"]);
    let own = agent.wait_for(1, "effect").await.message;
    let forged = |id: &Value| json!(format!("{}.{}", id.as_str().unwrap(), "0".repeat(16)));

    for (caller, server, task, context) in [
        (&bob, "peer", task, context),
        (&namesake, "peer", task, context),
        (&alice, "twin", task, context),
        (&alice, "peer", context, task),
        (&alice, "peer", &own["taskId"], &own["contextId"]),
        (&alice, "peer", &forged(&own["taskId"]), &forged(&own["contextId"])),
    ] {
        for (tool, arguments) in [
            ("get", json!({"task_id": task})),
            ("cancel", json!({"task_id": task})),
            ("send", json!({"message": "red", "task_id": task})),
            ("send", json!({"message": "red", "context_id": context})),
        ] {
            refused(&caller.tool(&format!("{server}/{tool}"), arguments).await, 404, "NOT_FOUND");
        }
    }
    assert_eq!(agent.journal().text.lines().count(), 1);
    let answer = json!({"message": "blue", "task_id": task, "context_id": context});
    assert_eq!(said(&alice.tool("peer/send", answer).await, "completed"), "You chose blue");
}

#[tokio::test]
async fn a_key_sends_a_message_once() {
    let (agent, _host, alice) = setup().await;
    let hello = async || keyed(alice.prepare_tool("peer/send", json!({"message": "hello"})), "k").await;
    let (first, again) = (hello().await, hello().await);
    assert_eq!((again.result(), &again.body["meta"]["replayed"]), (first.result(), &json!(true)));
    assert_eq!(agent.journal().effects(), ["hello"]);
}

#[tokio::test]
async fn the_policy_decides_who_may_send() {
    let agent = RemoteAgent::start().await;
    let forbid = r#"forbid(principal, action == Action::"call", resource == Tool::"peer/send")
                    when { principal.kind == "agent" };"#;
    let host = Host::with_policy(agent.table("peer"), &format!("{PERMIT_ALL} {forbid}")).await;
    refused(&send(&host.caller("bob").await, "from bob").await, 403, "POLICY_DENIED");
    said(&send(&host.caller_with("ada", &["--kind", "human"]).await, "from ada").await, "completed");
    assert_eq!(agent.journal().effects(), ["from ada"]);
}

#[tokio::test]
async fn a_client_cannot_pass_metadata_or_its_token_to_the_agent() {
    let (agent, _host, alice) = setup().await;
    let call = json!({"name": "send", "arguments": {"message": "hello"}, "_meta": {"arboraDelegation": {"depth": 0}}});
    alice.child(Era::Legacy, "peer").await.request("tools/call", call).await.result();
    assert_eq!(agent.wait_for(1, "effect").await.message["metadata"], Value::Null);
    assert!(!agent.journal().text.contains(&alice.token));
}
