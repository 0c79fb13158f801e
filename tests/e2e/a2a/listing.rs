//! Lists of tasks and of contexts.

use arbora_tests::*;

use super::stage::*;

fn ids<'a>(tasks: impl IntoIterator<Item = &'a Task>) -> Vec<&'a str> {
    tasks.into_iter().map(Task::id).collect()
}

#[tokio::test]
async fn pages_hold_each_task_once_with_the_latest_change_first() {
    let stage = Stage::new().await;
    let mut tasks = vec![stage.alice.send(lab_call("destroy")).await];
    for _ in 0..52 {
        tasks.push(stage.alice.send(call_message("ops.ping", json!({}))).await);
    }
    stage.alice.cancel(tasks[0].id()).await;
    tasks[1..].reverse();

    for client in stage.clients() {
        let page = client.list(json!({})).await;
        assert_eq!(column(&page["tasks"], "id"), ids(&tasks[..50]));
        assert_eq!([&page["pageSize"], &page["totalSize"]], [50, 53]);

        let mut token = json!("");
        for expected in tasks.chunks(20) {
            let mut page = client.list(json!({"pageSize": 20, "pageToken": token})).await;
            assert_eq!((column(&page["tasks"], "id"), &page["totalSize"]), (ids(expected), &json!(53)));
            token = page["nextPageToken"].take();
        }
        assert_eq!(token, "");
        assert_eq!(client.list(json!({"pageSize": 53})).await["nextPageToken"], "");
    }

    let token = stage.alice.list(json!({"pageSize": 2})).await["nextPageToken"].take();
    stage.alice.send(lab_call("read")).await;
    let next = stage.alice.list(json!({"pageSize": 2, "pageToken": token})).await;
    assert_eq!(column(&next["tasks"], "id"), ids(&tasks[2..4]), "a new task moves no page");
}

#[tokio::test]
async fn filters_narrow_the_tasks_and_their_total() {
    let stage = Stage::new().await;
    let mut tasks = Vec::new();
    for (tool, context) in [("read", "a"), ("fail", "a"), ("destroy", "b"), ("read", "b"), ("read", "a")] {
        tasks.push(stage.alice.send(with(lab_call(tool), "contextId", context)).await);
    }
    let since = &tasks[3]["status"]["timestamp"];
    for (filter, expected) in [
        (json!({"contextId": "a"}), vec![4, 1, 0]),
        (json!({"contextId": "absent"}), vec![]),
        (json!({"status": "TASK_STATE_COMPLETED"}), vec![4, 3, 0]),
        (json!({"status": "TASK_STATE_INPUT_REQUIRED"}), vec![2]),
        (json!({"status": "TASK_STATE_WORKING"}), vec![]),
        (json!({"status": "TASK_STATE_COMPLETED", "contextId": "a"}), vec![4, 0]),
        (json!({"statusTimestampAfter": since}), vec![4, 3]),
        (json!({"statusTimestampAfter": since, "contextId": "b"}), vec![3]),
    ] {
        for client in stage.clients() {
            let page = client.list(filter.clone()).await;
            assert_eq!(column(&page["tasks"], "id"), ids(expected.iter().map(|at| &tasks[*at])), "{filter}");
            assert_eq!(page["nextPageToken"], "");
            let short = client.list(with(filter.clone(), "pageSize", 1)).await;
            assert_eq!([&page["totalSize"], &short["totalSize"]], [expected.len(); 2], "{filter}");
        }
    }
}

#[tokio::test]
async fn a_list_has_artifacts_only_on_request_and_refuses_bad_params() {
    let stage = Stage::new().await;
    let task = stage.alice.send(text_message("use lab/read")).await;
    for client in stage.clients() {
        let only = async |params| client.list(params).await["tasks"][0].take();
        assert_eq!(only(json!({})).await.get("artifacts"), None);
        assert_eq!(only(json!({"includeArtifacts": true})).await["artifacts"], task["artifacts"]);
        assert_eq!(only(json!({"historyLength": 0})).await.get("history"), None);
        assert_eq!(only(json!({"historyLength": 100})).await["history"], task["history"]);

        for params in [
            json!({"pageSize": -1}),
            json!({"pageSize": 101}),
            json!({"pageToken": "not a token"}),
            json!({"status": "TASK_STATE_ASLEEP"}),
            json!({"statusTimestampAfter": "yesterday"}),
            json!({"historyLength": -1}),
        ] {
            let answer = client.call("ListTasks", params.clone()).await;
            assert!(
                [json!(-32602), json!(400)].contains(&answer.error()["code"]),
                "{params}: {}",
                answer.text
            );
        }
    }
}

#[tokio::test]
async fn a_context_continues_after_a_restart_and_the_latest_is_listed_first() {
    let mut stage = Stage::new().await;
    let first = stage.alice.send(text_message("Plant an oak")).await;
    let other = stage.alice.send(text_message("Fell a pine")).await;
    stage.crash().await;

    let second = stage.alice.send(with(text_message("Water it"), "contextId", first.context())).await;
    assert!(second.context() == first.context() && second.id() != first.id());
    let prompt = stage.model.wait_for(3).await;
    assert_eq!(prompt.texts("user"), ["Plant an oak", "Water it"]);
    assert_eq!(prompt.texts("assistant"), ["You said: Plant an oak"]);

    let listed = stage.alice.caller.op("agents.contexts.list", json!({})).await;
    let contexts = &listed.result()["contexts"];
    assert_eq!(column(contexts, "context_id"), [first.context(), other.context()]);
    assert_eq!(column(contexts, "title"), ["Plant an oak", "Fell a pine"]);
    assert_eq!(column(contexts, "updated_at"), [&second, &other].map(|it| it["status"]["timestamp"].clone()));
    let page = stage.alice.caller.a2a(Binding::V03).list(json!({})).await;
    assert_eq!(column(&page["tasks"], "id"), ids([&second, &other, &first]));
    assert_eq!(page["tasks"][1]["metadata"]["title"], "Fell a pine");
    for (own, operations) in [("contextId", "context_id"), ("title", "title"), ("updatedAt", "updated_at")] {
        assert_eq!(column(&page["contexts"], own), column(contexts, operations));
    }
}
