//! What a task answers, and how it ends.

use arbora_tests::Era::{Legacy, Modern};
use arbora_tests::*;

use super::client::*;
use crate::governed::*;

const DAY_MS: u64 = 24 * 3600 * 1000;

/// An ending as text, without the id of its request.
fn comparable(ending: &Value) -> String {
    let text = json!([ending["result"], ending["error"]]).to_string();
    let id = text.split_once(r#"\"request_id\":\""#).and_then(|(_, rest)| rest.split_once('\\'));
    id.map_or(text.clone(), |(id, _)| text.replace(id, ""))
}

#[tokio::test]
async fn a_task_answers_as_the_plain_call_does() {
    let (lab, _host, alice) = setup().await;
    let own = json!({"content": [], "structuredContent": [1], "isError": true, "odd": {"kept": 1}});
    for era in Era::BOTH {
        let (verbs, named) = (Client::new(&alice, era).await, Client::of_server(&alice, era, "lab").await);
        for (client, call) in [
            (&verbs, act("lab/read", json!({"n": 1}))),
            (&verbs, act("lab/verbatim", own.clone())),
            (&verbs, act("lab/verbatim", json!({"content": [], "ok": false}))),
            (&verbs, act("lab/fail", json!({}))),
            (&verbs, act("lab/none", json!({}))),
            (&verbs, act("fleet.call", json!({"server": "lab", "tool": "read"}))),
            (&verbs, json!({"name": "ask", "arguments": {"op": "lab/write"}})),
            (&verbs, json!({"name": "act", "arguments": {"op": "lab/write", "execute": false}})),
            (&named, json!({"name": "verbatim", "arguments": own})),
            (&named, json!({"name": "fail"})),
            (&named, json!({"name": "none"})),
        ] {
            let plain = comparable(&client.plain.request("tools/call", call.clone()).await.message);
            assert_eq!(comparable(&client.call(call.clone()).await), plain, "{era:?} {call}");
            // Held back, what reaches the server is surely a task.
            lab.set(json!({"hold": ["read", "verbatim", "fail"]}));
            let id = client.id_in(&client.offer(call.clone()).await);
            lab.release();
            if let Some(id) = id {
                assert_eq!(comparable(&client.ending(&id).await), plain, "{era:?} {call}");
            }
        }
    }
    assert!(lab.journal().named("effect", "write").is_empty());
}

#[tokio::test]
async fn a_refused_call_has_no_effect() {
    let lab = Lab::new();
    let policy = r#"permit(principal, action, resource) unless { action == Action::"call" && resource == Tool::"lab/write" };"#;
    let host = Host::with_policy(lab.table("lab"), policy).await;
    let alice = host.caller("alice").await;
    for era in Era::BOTH {
        let ending = Client::new(&alice, era).await.call(act("lab/write", json!({}))).await;
        assert_eq!(ending["result"]["isError"], true);
        assert_eq!(data(&ending)["error"]["code"], "POLICY_DENIED");
    }
    assert!(lab.journal().effects().is_empty());
}

#[tokio::test]
async fn a2a_and_mcp_see_the_same_task_for_as_long_as_the_host_keeps_it() {
    let lab = Lab::new();
    let host = Host::start(lab.table("lab") + "[tasks]\nretention_days = 2").await;
    let alice = host.caller("alice").await;
    let a2a = alice.a2a(Binding::JsonRpc);
    for (era, ttl) in [(Legacy, "ttl"), (Modern, "ttlMs")] {
        let client = Client::new(&alice, era).await;
        lab.hold("write");
        let id = client.start(act("lab/write", json!({"by": "mcp"}))).await;
        let working = client.wait_for(&id, "working").await;
        lab.release();
        let theirs = a2a.wait_for(&id, "completed").await;
        assert_eq!(theirs.envelope()["result"]["structuredContent"], json!({"by": "mcp"}));
        let done = client.wait_for(&id, "completed").await;
        assert_eq!(done["lastUpdatedAt"], theirs["status"]["timestamp"]);
        assert_eq!(done["createdAt"], working["createdAt"]);
        assert_eq!(done[ttl].as_u64().unwrap() / DAY_MS, 2);

        let sent = a2a.send(call_message("lab/write", json!({"by": "a2a"}))).await;
        assert_eq!(*data(&client.ending(sent.id()).await), json!({"by": "a2a"}));
    }
}

#[tokio::test]
async fn a_key_runs_a_write_once_with_or_without_a_task() {
    let (lab, _host, alice) = setup().await;
    let call = |n: u8| json!({"name": "act", "arguments": {"op": "lab/write", "params": {"n": n}, "idempotency_key": "k"}});
    for era in Era::BOTH {
        let client = Client::new(&alice, era).await;
        assert_eq!(data(&client.call(call(1)).await)["n"], 1);
        assert_eq!(client.plain.request("tools/call", call(1)).await.data()["n"], 1);
        assert_eq!(data(&client.call(call(2)).await)["error"]["code"], "IDEMPOTENCY_CONFLICT");
        let mut other = call(1);
        other["arguments"]["op"] = "lab/none".into();
        assert_eq!(data(&client.call(other).await)["error"]["code"], "UNKNOWN_TOOL");
    }
    assert_eq!(lab.journal().effects(), ["write"]);
}

#[tokio::test]
async fn after_a_kill_a_read_goes_on_and_a_write_is_not_sent_again() {
    for era in Era::BOTH {
        let (lab, mut host, alice) = setup().await;
        lab.set(json!({"hold": ["write", "read"]}));
        let client = Client::new(&alice, era).await;
        let write = client.start(act("lab/write", json!({}))).await;
        let read = client.start(act("lab/read", json!({"n": 1}))).await;
        lab.wait_for(2, "effect").await;
        host.kill().await;
        until("the child to end", || lab.running().is_empty()).await;
        lab.release();
        host.serve().await;

        let client = Client::new(&alice, era).await;
        assert_eq!(data(&client.ending(&read).await)["n"], 1);
        let waiting = client.wait_for(&write, "input_required").await;
        assert!(waiting["statusMessage"].as_str().unwrap().contains("arbora effects"), "{waiting}");
        let effects = owner(&host, &["effects"]).await;
        owner(&host, &["effects", "settle", column(&effects["effects"], "id")[0], "applied"]).await;
        let ending = client.ending(&write).await;
        assert_eq!(ending["result"]["settled"], "applied", "{ending}");
        assert_eq!(lab.journal().named("effect", "write").len(), 1);
    }
}

#[tokio::test]
async fn cancel_reaches_the_child() {
    let (lab, _host, alice) = setup().await;
    lab.hold("read");
    for (count, era) in (1..).zip(Era::BOTH) {
        let client = Client::new(&alice, era).await;
        let id = client.start(act("lab/read", json!({}))).await;
        lab.wait_for(count, "effect").await;
        let (first, again) =
            (client.about("tasks/cancel", &id).await, client.about("tasks/cancel", &id).await);
        assert_eq!(lab.wait_for(count, "cancelled").await.name, "read");
        let cancelled = client.wait_for(&id, "cancelled").await;
        if era == Legacy {
            assert_eq!((&first["result"], &again["error"]["code"]), (&cancelled, &json!(-32602)));
            assert_eq!(client.ending(&id).await["error"]["data"]["code"], "CANCELLED");
        } else {
            assert!(first["result"]["resultType"] == "complete" && first == again, "{first} {again}");
        }
    }
}

#[tokio::test]
async fn a_request_that_is_cancelled_before_its_answer_cancels_its_task() {
    let (lab, host, _) = setup().await;
    lab.hold("read");
    let mut params = act("lab/read", json!({}));
    params["_meta"] = declaring();
    let call = json!({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params});
    let cancel = json!({"jsonrpc": "2.0", "method": "notifications/cancelled", "params": {"requestId": 1}});
    eventually("a cancellation that comes in time", async || {
        let mut serve = host.command(&["serve", "--transport", "stdio"]);
        run_with(&mut serve, &format!("{call}\n{cancel}\n")).await.success().is_empty().then_some(())
    })
    .await;
    let owner = host.stdio(Legacy, &[]).await;
    eventually("the task to be cancelled", async || {
        let listed = owner.request("tasks/list", json!({})).await;
        column(&listed.result()["tasks"], "status").contains(&"cancelled").then_some(())
    })
    .await;
}

#[tokio::test]
async fn a_run_is_its_own_task() {
    for era in Era::BOTH {
        let gate = Gate::default();
        let held = gate.clone();
        let model = Model::start(move |_| Completion::new().text("Hel").hold(&held).text("lo")).await;
        let host = Host::start(model.table("default")).await;
        let alice = host.caller("alice").await;
        let client = Client::new(&alice, era).await;
        let id = client.start(act("agents.run", json!({"message": "Greet"}))).await;
        gate.open();

        let (ending, run) = (client.ending(&id).await, alice.a2a(Binding::JsonRpc).get(&id).await);
        let summary =
            json!({"task_id": id, "context_id": run.context(), "state": "completed", "text": "Hello"});
        assert_eq!((&data(&ending)["ok"], &data(&ending)["result"]), (&json!(true), &summary));

        let refused = client.offer(act("agents.run", json!({"message": " "}))).await;
        let error = if era == Legacy { &refused["error"]["data"] } else { &data(&refused)["error"] };
        assert_eq!((&error["code"], total(&alice).await), (&json!("INVALID_ARGUMENT"), json!(1)));
    }
}
