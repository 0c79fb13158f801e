//! Tasks that wait are only records in the store.

use std::fs;

use arbora_tests::*;
use futures_util::{StreamExt, stream};

use super::stage::*;
use crate::governed::*;

/// More than the 1,000 plans that a caller may have outside tasks.
const TASKS: usize = 10_000;

/// The host's threads and open sockets.
fn held(host: &Host) -> [usize; 2] {
    let entries = |folder| fs::read_dir(format!("/proc/{}/{folder}", host.pid())).unwrap().flatten();
    let files = entries("fd").filter_map(|entry| fs::read_link(entry.path()).ok());
    [entries("task").count(), files.filter(|file| file.to_string_lossy().starts_with("socket:")).count()]
}

async fn holds_at_most(host: &Host, [threads, sockets]: [usize; 2]) {
    let what = format!("at most {threads} threads and {sockets} sockets");
    until(&what, || matches!(held(host), [t, s] if t <= threads && s <= sockets)).await;
}

async fn destroy(client: &A2a, n: usize) -> Task {
    client.send(call_message("lab/destroy", json!({"n": n}))).await
}

async fn waiting(client: &A2a) -> Value {
    client.list(json!({"status": "TASK_STATE_INPUT_REQUIRED", "pageSize": 1})).await["totalSize"].take()
}

#[tokio::test]
async fn many_waiting_tasks_hold_no_thread_or_socket_and_can_be_approved_after_a_crash() {
    let mut stage = Stage::new().await;
    let mut tasks = vec![destroy(&stage.alice, 0).await];
    let with_one = held(&stage.host);

    let crowd = stage.alice.caller.a2a(Binding::JsonRpc);
    tasks.extend(stream::iter(1..TASKS).map(|n| destroy(&crowd, n)).buffered(32).collect::<Vec<_>>().await);
    drop(crowd);
    assert_eq!(waiting(&stage.alice).await, TASKS);
    holds_at_most(&stage.host, with_one).await;

    stage.crash().await;
    assert_eq!(waiting(&stage.alice).await, TASKS);
    assert!(stage.lab.journal().effects().is_empty());
    let chosen = [TASKS / 2, 0, TASKS - 1];
    for n in chosen {
        approve(&stage.host, plan(&tasks[n])).await;
        stage.alice.wait_for(tasks[n].id(), "completed").await;
    }
    let ran: Vec<_> = stage.lab.journal().events("effect").into_iter().map(|it| it.arguments).collect();
    assert_eq!(ran, chosen.map(|n| json!({"n": n})));
    assert_eq!(waiting(&stage.alice).await, TASKS - chosen.len());
    holds_at_most(&stage.host, with_one).await;
}
