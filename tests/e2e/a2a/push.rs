//! Push notifications.

use arbora_tests::Binding::{HttpJson, JsonRpc, V03};
use arbora_tests::*;

use super::stage::*;
use crate::governed::*;

const CREATE: &str = "CreateTaskPushNotificationConfig";

async fn pushing(keys: &str) -> (Stage, Webhook) {
    (Stage::with(&format!("[push]\nallow_private = ['127.0.0.1']\n{keys}")).await, Webhook::start().await)
}

fn config(url: &str) -> Value {
    let authentication = json!({"scheme": "Bearer", "credentials": "hush-key"});
    json!({"url": url, "token": "hush-token", "authentication": authentication})
}

async fn send_pushed(client: &A2a, message: Value, url: &str) -> Answer {
    let configuration = json!({"taskPushNotificationConfig": config(url)});
    client.call("SendMessage", json!({"message": message, "configuration": configuration})).await
}

/// Waits until the webhook has accepted the last event of a finished task. Gives what it accepted, and the
/// task's events.
async fn delivered(client: &A2a, task: &Task, webhook: &Webhook) -> (Vec<Value>, Vec<Value>) {
    let events: Vec<_> = ledger(client, task.id()).await.into_iter().map(|event| event.body).collect();
    let bodies = || webhook.accepted().into_iter().map(|request| request.body).collect::<Vec<_>>();
    until("the last event", || bodies().last() == events.last()).await;
    (bodies(), events)
}

async fn dead_letters(caller: &Caller) -> Value {
    caller.op("agents.push.dead_letters", json!({})).await.result()["dead_letters"].clone()
}

async fn first_dead_letter(caller: &Caller) -> Value {
    eventually("a dead letter", async || dead_letters(caller).await.get(0).cloned()).await
}

#[tokio::test]
async fn each_event_is_pushed_once_in_order_with_the_credentials() {
    let (stage, _) = pushing("").await;
    for binding in [JsonRpc, HttpJson] {
        let (client, webhook) = (stage.alice.caller.a2a(binding), Webhook::start().await);
        let task =
            send_pushed(&client, text_message("use lab/write"), &webhook.url("/hook?a=1")).await.task();
        let (pushed, events) = delivered(&client, &task, &webhook).await;
        assert_eq!(pushed, events);
        for request in webhook.requests() {
            assert_eq!(request.path, "/hook?a=1");
            assert_eq!(
                ["authorization", "x-a2a-notification-token", "content-type"]
                    .map(|name| request.header(name)),
                ["Bearer hush-key", "hush-token", "application/json"].map(Some)
            );
        }
    }
}

#[tokio::test]
async fn a_config_of_version_0_3_gets_tasks_in_its_shape() {
    let (stage, webhook) = pushing("").await;
    let call = call_message("lab/write", json!({"n": verbatim("9007199254740993")}));
    let task = send_pushed(&stage.alice.caller.a2a(V03), call, &webhook.url("/")).await.task();
    let is_last = |request: &Received| request.body["status"]["state"] == "completed";
    let last = eventually("the last push", async || webhook.requests().into_iter().find(is_last)).await;
    assert_eq!([&last.body["kind"], &last.body["id"]], ["task", task.id()]);
    assert_eq!(last.body["artifacts"][0]["parts"][0]["kind"], "data");
    assert!(last.text.contains(r#""structuredContent":{"n":9007199254740993}"#), "{}", last.text);
    assert_eq!(
        ["authorization", "x-a2a-notification-token", "content-type"].map(|name| last.header(name)),
        ["Bearer hush-key", "hush-token", "application/json"].map(Some)
    );
}

#[tokio::test]
async fn configs_are_set_replaced_listed_and_deleted() {
    let (stage, _) = pushing("").await;
    for client in stage.clients() {
        let (task, webhook) = (client.send(lab_call("destroy")).await, Webhook::start().await);
        let named = |id: &str| json!({"taskId": task.id(), "id": id});
        for (id, path) in [("a", "/old"), ("a", "/new"), ("b", "/deleted")] {
            let config = with(named(id), "url", webhook.url(path));
            assert_eq!(client.call(CREATE, config.clone()).await.result(), &config);
            assert_eq!(client.call("GetTaskPushNotificationConfig", named(id)).await.result(), &config);
        }
        for _ in 0..2 {
            client.call("DeleteTaskPushNotificationConfig", named("b")).await.result();
        }
        let listed = client.call("ListTaskPushNotificationConfigs", json!({"taskId": task.id()})).await;
        assert_eq!(column(&listed.result()["configs"], "url"), [webhook.url("/new")]);

        client.cancel(task.id()).await;
        assert_eq!(webhook.wait_for(1).await.path, "/new");
        assert_eq!(webhook.requests().len(), 1);
    }
}

#[tokio::test]
async fn a_failed_push_is_tried_again_and_holds_up_only_its_own_target() {
    let (stage, failing) = pushing("retry_ms = 20").await;
    failing.answer(503);
    let task = send_pushed(&stage.alice, lab_call("write"), &failing.url("/")).await.task();
    task.is("completed");
    let healthy = Webhook::start().await;
    let other = send_pushed(&stage.alice, lab_call("read"), &healthy.url("/")).await.task();
    delivered(&stage.alice, &other, &healthy).await;

    assert_eq!(failing.wait_for(3).await.body, failing.wait_for(1).await.body);
    failing.answer(200);
    let (pushed, events) = delivered(&stage.alice, &task, &failing).await;
    assert_eq!(pushed, events);
    assert_eq!(dead_letters(&stage.alice.caller).await, json!([]));
}

#[tokio::test]
async fn a_retry_waits_as_long_as_it_is_told() {
    let (mut stage, failing) = pushing("retry_ms = 300_000").await;
    failing.answer(503);
    send_pushed(&stage.alice, lab_call("write"), &failing.url("/")).await.result();
    failing.wait_for(1).await;
    for _ in 0..3 {
        let healthy = Webhook::start().await;
        let task = send_pushed(&stage.alice, lab_call("read"), &healthy.url("/")).await.task();
        delivered(&stage.alice, &task, &healthy).await;
    }
    stage.host.stop().await;
    assert_eq!(failing.requests().len(), 1);
}

#[tokio::test]
async fn pending_pushes_and_configs_survive_a_crash() {
    let (mut stage, webhook) = pushing("retry_ms = 20").await;
    webhook.answer(500);
    let task = send_pushed(&stage.alice, lab_call("destroy"), &webhook.url("/")).await.task();
    webhook.wait_for(2).await;
    stage.host.kill().await;
    webhook.answer(200);
    let before = webhook.requests().len();
    stage.host.serve().await;
    // One request of the old host may still be on its way.
    webhook.wait_for(before + 1).await;

    approve(&stage.host, plan(&task)).await;
    stage.alice.wait_for(task.id(), "completed").await;
    let (mut pushed, events) = delivered(&stage.alice, &task, &webhook).await;
    pushed.dedup();
    assert_eq!(pushed, events);
}

#[tokio::test]
async fn a_target_that_keeps_failing_becomes_a_dead_letter_that_can_be_retried() {
    let (mut stage, webhook) = pushing("retry_ms = 1\nattempts = 3").await;
    webhook.answer(500);
    let task = send_pushed(&stage.alice, lab_call("write"), &webhook.url("/hush-path")).await.task();
    let letter = first_dead_letter(&stage.alice.caller).await;
    assert_eq!(json!([letter["task_id"], letter["attempts"]]), json!([task.id(), 3]));
    assert!(letter["reason"].to_string().contains("500"), "{letter}");
    stage.crash().await;
    assert_eq!((dead_letters(&stage.alice.caller).await, webhook.requests().len()), (json!([letter]), 3));

    let (bob, retry) = (stage.host.caller("bob").await, json!({"task_id": task.id()}));
    assert_eq!(dead_letters(&bob).await, json!([]));
    assert_eq!(bob.op("agents.push.retry", retry.clone()).await.result()["retried"], 0);
    webhook.answer(200);
    assert_eq!(stage.alice.caller.op("agents.push.retry", retry).await.result()["retried"], 1);
    let (pushed, events) = delivered(&stage.alice, &task, &webhook).await;
    assert_eq!(pushed, events);
    assert_eq!(dead_letters(&stage.alice.caller).await, json!([]));

    let audit = stage.host.cli(&["audit", "export"]).await.stdout;
    for text in [stage.host.log(), audit, letter.to_string()] {
        assert!(!text.contains("hush"), "{text}");
    }
}

#[tokio::test]
async fn by_default_loopback_is_refused_by_address_and_by_name() {
    let (stage, webhook) = (Stage::new().await, Webhook::start().await);
    let task = stage.alice.send(lab_call("destroy")).await;
    for host in ["127.0.0.1", "localhost", "LOCALHOST", "2130706433", "[::ffff:127.0.0.1]"] {
        let url = format!("http://{host}:{}/", webhook.port);
        for client in stage.clients() {
            let created = client.call(CREATE, with(config(&url), "taskId", task.id())).await;
            for answer in [created, send_pushed(&client, lab_call("write"), &url).await] {
                let message = answer.error()["message"].as_str().unwrap();
                assert!(
                    message.contains("allow_private") && !answer.text.contains("hush"),
                    "{}",
                    answer.text
                );
            }
        }
    }
    stage.alice.cancel(task.id()).await;
    assert_eq!((total(&stage.alice).await, stage.lab.journal().effects().len()), (1, 0));
    assert!(webhook.requests().is_empty());
}

#[tokio::test]
async fn a_target_is_judged_again_at_each_delivery() {
    for name in ["127.0.0.1", "localhost"] {
        let (lab, webhook) = (Lab::new(), Webhook::start().await);
        let push = lab.table("lab") + "[push]\nattempts = 1\n";
        let mut host = Host::start(format!("{push}allow_private = ['{name}']")).await;
        let alice = host.caller("alice").await.a2a(JsonRpc);
        let task = alice.send(lab_call("destroy")).await;
        let url = format!("http://{name}:{}/", webhook.port);
        alice.call(CREATE, json!({"taskId": task.id(), "url": url})).await.result();

        host.stop().await;
        host.configure(push);
        host.serve().await;
        alice.cancel(task.id()).await;
        assert_eq!(first_dead_letter(&alice.caller).await["task_id"], task.id());
        assert!(webhook.requests().is_empty());
    }
}

#[tokio::test]
async fn no_redirect_is_followed() {
    for status in [302, 307] {
        let ((stage, webhook), elsewhere) = (pushing("attempts = 1").await, Webhook::start().await);
        webhook.redirect(status, &elsewhere.url("/"));
        send_pushed(&stage.alice, lab_call("read"), &webhook.url("/")).await.result();
        first_dead_letter(&stage.alice.caller).await;
        assert_eq!((webhook.requests().len(), elsewhere.requests().len()), (1, 0));
    }
}

#[tokio::test]
async fn a_policy_against_pushing_holds_for_a_config_inside_a_send_too() {
    let (stage, webhook) = pushing("").await;
    let task = stage.alice.send(lab_call("destroy")).await;
    let rule = r#"forbid(principal, action == Action::"call", resource == Op::"agents.push.set");"#;
    set_policy(&stage.host, &format!("{PERMIT_ALL}{rule}")).await;

    let created = stage.alice.call(CREATE, with(config(&webhook.url("/")), "taskId", task.id())).await;
    assert_eq!(created.reason(), "POLICY_DENIED");
    for message in [lab_call("write"), text_message("hello")] {
        assert_eq!(send_pushed(&stage.alice, message, &webhook.url("/")).await.reason(), "POLICY_DENIED");
    }
    assert!(webhook.requests().is_empty() && stage.lab.journal().effects().is_empty());
}
