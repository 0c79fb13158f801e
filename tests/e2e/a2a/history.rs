//! A task's history is its stored events.

use arbora_tests::*;

use super::stage::*;
use crate::governed::*;

#[tokio::test]
async fn history_length_keeps_the_latest_messages() {
    let stage = Stage::new().await;
    let task = stage.alice.send(text_message("use lab/read")).await;
    let history = task["history"].as_array().unwrap();
    assert_eq!(column(&task["history"], "role")[..3], ["ROLE_USER", "ROLE_AGENT", "ROLE_AGENT"]);
    for client in stage.clients() {
        for length in [0, 1, 2, history.len(), 1000] {
            let got = client.call("GetTask", json!({"id": task.id(), "historyLength": length})).await.task();
            let latest = &history[history.len().saturating_sub(length)..];
            assert_eq!(got.get("history"), (length > 0).then(|| json!(latest)).as_ref(), "{length}");
            assert_eq!(got["artifacts"], task["artifacts"]);
        }
    }
}

#[tokio::test]
async fn transitions_are_the_changes_of_state_in_the_ledger() {
    let mut stage = Stage::new().await;
    let task = stage.alice.send(text_message("use lab/destroy")).await;
    approve(&stage.host, plan(&task)).await;
    stage.alice.wait_for(task.id(), "completed").await;
    stage.crash().await;

    let events = ledger(&stage.alice, task.id()).await;
    assert_eq!(states(&events), ["submitted", "working", "input-required", "working", "completed"]);
    let mut changes: Vec<_> = events.iter().filter_map(|event| event.body.get("statusUpdate")).collect();
    changes.dedup_by_key(|update| update["status"]["state"].clone());
    let got = stage.alice.get(task.id()).await;
    let transitions = &got["metadata"]["transitions"];
    assert_eq!(column(transitions, "state"), states(&events));
    let times: Vec<_> = changes.iter().map(|update| update["status"]["timestamp"].clone()).collect();
    assert_eq!(column(transitions, "timestamp"), times);
}

#[tokio::test]
async fn the_committed_event_is_given_on_request_once_a_task_has_ended() {
    let stage = Stage::new().await;
    let waiting = stage.alice.send(lab_call("destroy")).await;
    let done = stage.alice.send(call_message("lab/write", json!({"text": "private"}))).await;
    let last = ledger(&stage.alice, done.id()).await.pop().unwrap();
    for client in stage.clients() {
        let committed = async |id: &str| {
            let task = client.call("GetTask", json!({"id": id, "includeCommittedEvent": true})).await.task();
            task["metadata"]["committedEvent"].clone()
        };
        assert_eq!(client.get(done.id()).await["metadata"].get("committedEvent"), None);
        let event = committed(done.id()).await;
        assert_eq!(json!([event["state"], event["cursor"]]), json!(["completed", last.id]), "{event}");
        assert!(!event.to_string().contains("private"), "{event}");
        assert_eq!(committed(waiting.id()).await["available"], false);
    }
}
