//! Finding an agent, and the life of its tasks.

use arbora_tests::*;

use super::{said, send, setup};
use crate::governed::{owner, records, refused};

#[tokio::test]
async fn an_agent_is_found_by_what_it_can_do() {
    let (agent, lab) = (RemoteAgent::start().await, Lab::new());
    let host = Host::start(agent.table("peer") + &lab.table("lab")).await;
    let alice = host.caller("alice").await;
    for query in ["polyglot", "colleague", "translation", "rainfall", "meteorology", "portuguese"] {
        let found = alice.find(query).await;
        assert_eq!(column(&found, "op"), ["peer/send"], "{query}");
        assert_eq!(found[0]["kind"], "agent");
    }
    assert_eq!(column(&alice.search(json!({"kinds": ["agent"]})).await["items"], "op"), ["peer/send"]);
    assert_eq!(alice.op("ops.describe", json!({"op": "peer/send"})).await.result()["kind"], "agent");
    let all = &alice.search(json!({"server": "peer"})).await["items"];
    assert_eq!(column(all, "op"), ["peer/send", "peer/get", "peer/cancel"]);
    assert_eq!(column(all, "kind"), ["agent", "tool", "tool"]);
    assert_eq!(column(all, "effect"), ["write", "read", "write"]);

    assert!(host.cli(&["servers"]).await.success().contains("peer"));
    assert!(host.cli(&["doctor"]).await.success().contains("server peer: 3 tools"));
    assert!(agent.journal().effects().is_empty());
}

/// Every outcome of a message, on one binding. `version` is the header that the agent must see.
async fn converse(binding: Binding, version: Value) {
    let agent = RemoteAgent::start_on(binding).await;
    let host = Host::start(agent.table("peer")).await;
    let alice = host.caller("alice").await;

    let echoed = send(&alice, "hello").await;
    assert_eq!(said(&echoed, "completed"), "hello");
    assert_eq!(echoed.result()["content"], json!([{"type": "text", "text": "hello"}]));
    assert_eq!(echoed.result()["isError"], false);
    let failed = send(&alice, "fail").await;
    assert_eq!((said(&failed, "failed"), &failed.result()["isError"]), ("It went wrong.", &json!(true)));
    let plain = send(&alice, "say hi").await;
    assert_eq!((said(&plain, "completed"), &plain.data()["task_id"]), ("hi", &Value::Null));

    let asked = send(&alice, "ask").await;
    assert_eq!(said(&asked, "input-required"), "Which colour?");
    let (id, advice) = (&asked.data()["task_id"], asked.result()["content"][0]["text"].as_str().unwrap());
    assert!(
        advice.starts_with("Which colour?") && advice.contains(&format!("`send` with task_id {id}")),
        "{advice}"
    );
    let answered = alice.tool("peer/send", json!({"message": "blue", "task_id": id})).await;
    assert_eq!((said(&answered, "completed"), &answered.data()["task_id"]), ("You chose blue", id));
    let late = alice.tool("peer/send", json!({"message": "red", "task_id": id})).await;
    refused(&late, 502, "SERVER_ERROR");
    said(&alice.tool("peer/cancel", json!({"task_id": id})).await, "completed");

    let context = &asked.data()["context_id"];
    let held =
        alice.tool("peer/send", json!({"message": "hold", "context_id": context, "wait": false})).await;
    assert_eq!(&held.data()["context_id"], context);
    let task = json!({"task_id": held.data()["task_id"]});
    for _ in 0..2 {
        let cancelled = alice.tool("peer/cancel", task.clone()).await;
        said(&cancelled, "canceled");
        assert_eq!(cancelled.result()["isError"], false);
    }
    assert_eq!(alice.tool("peer/get", task).await.result()["isError"], true);

    let journal = agent.journal();
    assert_eq!(journal.effects(), ["hello", "fail", "say hi", "ask", "blue", "hold"]);
    assert_eq!(journal.events("cancelled").len(), 1);
    assert_eq!(journal.events("effect")[0].headers["a2a-version"], version);
    assert_eq!(owner(&host, &["effects"]).await["effects"], json!([]));
}

#[tokio::test]
async fn tasks_end_ask_and_are_cancelled_in_version_1_0() {
    converse(Binding::JsonRpc, json!("1.0")).await;
}

#[tokio::test]
async fn tasks_end_ask_and_are_cancelled_in_version_0_3() {
    converse(Binding::V03, Value::Null).await;
}

#[tokio::test]
async fn tasks_end_ask_and_are_cancelled_on_http_json() {
    converse(Binding::HttpJson, json!("1.0")).await;
}

#[tokio::test]
async fn a_task_that_outlasts_the_call_is_followed_after_a_crash() {
    let agent = RemoteAgent::start().await;
    let mut host = Host::start(agent.table("peer") + "call_timeout = 3").await;
    let alice = host.caller("alice").await;
    let held = send(&alice, "hold").await;
    said(&held, "working");
    let id = &held.data()["task_id"];
    assert!(
        held.result()["content"][0]["text"].as_str().unwrap().contains(&format!("`get` with task_id {id}"))
    );
    host.kill().await;
    host.serve().await;

    said(&alice.tool("peer/get", json!({"task_id": id})).await, "working");
    agent.release();
    assert_eq!(
        said(&alice.tool("peer/get", json!({"task_id": id, "wait": true})).await, "completed"),
        "hold"
    );
    assert_eq!(agent.journal().effects(), ["hold"]);
}

#[tokio::test]
async fn cancelling_a_waiting_send_cancels_the_task_and_cancelling_a_get_does_not() {
    let (agent, host, alice) = setup().await;
    let kept = alice.tool("peer/send", json!({"message": "hold", "wait": false})).await;
    let follow = json!({"task_id": kept.data()["task_id"], "wait": true});
    for (count, era) in (1..).zip(Era::BOTH) {
        let client = alice.child(era, "peer").await;
        let get = client.start_tool("get", follow.clone()).await;
        let call = client.start_tool("send", json!({"message": "hold"})).await;
        let sent = agent.wait_for(count + 1, "effect").await;
        get.cancel().await;
        call.cancel().await;
        assert_eq!(agent.wait_for(count, "cancelled").await.name, sent.message["taskId"]);
    }
    agent.release();
    said(&alice.tool("peer/get", follow).await, "completed");
    assert_eq!(agent.journal().events("cancelled").len(), 2);
    assert_eq!(owner(&host, &["effects"]).await["effects"], json!([]));
}

#[tokio::test]
async fn a_task_follows_its_send_past_the_calls_timeout() {
    let agent = RemoteAgent::start().await;
    let host = Host::start(agent.table("peer") + "call_timeout = 3").await;
    let alice = host.caller("alice").await.a2a(Binding::JsonRpc);
    let task = alice.start(call_message("peer/send", json!({"message": "hold"}))).await;
    let polled = async || records(&host, "target", "peer/get").await.get(0).map(drop);
    eventually("a wait to run out", polled).await;
    agent.release();
    let done = alice.wait_for(task.id(), "completed").await;
    assert_eq!(done.envelope()["result"]["structuredContent"]["state"], "completed");
    assert_eq!(agent.journal().effects(), ["hold"]);
}

#[tokio::test]
async fn another_host_is_an_agent_behind_a_bearer_token() {
    let model = Model::echo().await;
    let remote = Host::start(model.table("default")).await;
    let token = remote.caller("gateway").await.token;
    let table = |name, path, token| {
        agent_table(name, &(remote.url() + path)) + &format!("headers.Authorization = 'Bearer {token}'\n")
    };
    let tables = [
        table("peer", "", &*token),
        table("card", "/a2a/agent/.well-known/agent-card.json", &token),
        table("stranger", "", "not-a-token"),
    ];
    let host = Host::start(tables.concat()).await;
    let alice = host.caller("alice").await;
    let hello = async |tool| alice.tool(tool, json!({"message": "hello"})).await;

    let turned_away = hello("stranger/send").await;
    assert_eq!(turned_away.refusal()["details"]["http_status"], 401);
    assert!(model.requests().is_empty());
    for tool in ["peer/send", "card/send"] {
        assert_eq!(said(&hello(tool).await, "completed"), "You said: hello");
    }
}
