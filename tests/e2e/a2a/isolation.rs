//! Another caller's tasks and contexts do not exist.

use arbora_tests::*;

use super::stage::*;

/// Everything that a caller can ask about a task and its context, with the whole answers.
async fn interrogate(caller: &Caller, task: &str, context: &str, webhook: &Webhook) -> Vec<String> {
    let config = json!({"taskId": task, "id": "hook"});
    let mut answers = Vec::new();
    for client in Binding::ALL.map(|binding| caller.a2a(binding)) {
        for (method, params) in [
            ("GetTask", json!({"id": task})),
            ("GetTask", json!({"id": task, "includeCommittedEvent": true})),
            ("CancelTask", json!({"id": task})),
            ("SubscribeToTask", json!({"id": task})),
            ("SendMessage", json!({"message": with(text_message("hello"), "taskId", task)})),
            ("SendMessage", json!({"message": with(text_message("hello"), "contextId", context)})),
            ("SendStreamingMessage", json!({"message": with(lab_call("write"), "contextId", context)})),
            ("CreateTaskPushNotificationConfig", with(config.clone(), "url", webhook.url("/"))),
            ("GetTaskPushNotificationConfig", config.clone()),
            ("ListTaskPushNotificationConfigs", json!({"taskId": task})),
            ("DeleteTaskPushNotificationConfig", config.clone()),
        ] {
            let answer = client.call(method, params).await;
            assert_eq!(answer.reason(), "TASK_NOT_FOUND", "{method}: {}", answer.text);
            answers.push(format!("{method}: {} {}", answer.status, answer.error()["message"]));
        }
        let resume = client.prepare("SubscribeToTask", json!({"id": task})).header("last-event-id", 0);
        assert_eq!(Answer::fetch(resume).await.reason(), "TASK_NOT_FOUND");
        for params in [json!({}), json!({"contextId": context})] {
            let page = client.list(params).await;
            assert_eq!([&page["tasks"], &page["totalSize"]], [&json!([]), &json!(0)]);
        }
    }
    for op in ["agents.tasks.get", "agents.tasks.cancel", "agents.push.list", "runs.get", "runs.events"] {
        let answer = caller.op(op, json!({"task_id": task})).await;
        assert_eq!(answer.refusal()["code"], "NOT_FOUND", "{op}");
        answers.push(answer.refusal().to_string());
    }
    for op in ["agents.tasks.list", "agents.contexts.list"] {
        answers.push(caller.op(op, json!({})).await.result().to_string());
    }
    answers.iter().map(|answer| answer.replace(task, "TASK").replace(context, "CONTEXT")).collect()
}

#[tokio::test]
async fn a_task_of_another_principal_or_tenant_answers_as_an_unknown_one() {
    let stage = Stage::with("tenants = ['local', 'other']\n[push]\nallow_private = ['127.0.0.1']").await;
    let webhook = Webhook::start().await;
    let strangers =
        [stage.host.caller("bob").await, stage.host.caller_with("alice", &["--tenant", "other"]).await];
    let unknown = interrogate(&strangers[0], "absent", "ctx_absent", &webhook).await;

    let finished = stage.alice.send(text_message("private")).await;
    let waiting = stage.alice.send(lab_call("destroy")).await;
    let config = json!({"taskId": waiting.id(), "id": "hook", "url": webhook.url("/alice")});
    let config = stage.alice.call("CreateTaskPushNotificationConfig", config).await.result().clone();
    for stranger in &strangers {
        for task in [&finished, &waiting] {
            assert_eq!(interrogate(stranger, task.id(), task.context(), &webhook).await, unknown);
        }
    }

    assert_eq!(stage.alice.get(waiting.id()).await.content(), waiting.content());
    let configs = stage.alice.call("ListTaskPushNotificationConfigs", json!({"taskId": waiting.id()})).await;
    assert_eq!(configs.result()["configs"], json!([config]));
    assert_eq!((stage.model.requests().len(), stage.lab.journal().effects().len()), (1, 0));
}

#[tokio::test]
async fn a_task_belongs_to_its_principal_and_not_to_one_token() {
    let stage = Stage::new().await;
    let task = stage.alice.send(lab_call("destroy")).await;
    let again = stage.host.caller("alice").await.a2a(Binding::JsonRpc);
    assert_eq!(column(&again.list(json!({})).await["tasks"], "id"), [task.id()]);
    again.cancel(task.id()).await.is("canceled");
}

#[tokio::test]
async fn callers_who_choose_the_same_context_id_share_nothing() {
    let stage = Stage::new().await;
    let bob = stage.host.caller("bob").await.a2a(Binding::JsonRpc);
    for (client, text) in [(&stage.alice, "from alice"), (&bob, "from bob")] {
        let task = client.send(with(text_message(text), "contextId", "chat")).await;
        assert_eq!(task.is("completed").context(), "chat");
        assert_eq!(stage.model.requests().pop().unwrap().texts("user"), [text]);
        assert_eq!(column(&client.list(json!({"contextId": "chat"})).await["tasks"], "id"), [task.id()]);
    }
}
