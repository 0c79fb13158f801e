//! A stream is a read of a task's stored events.

use arbora_tests::*;

use super::stage::*;
use crate::governed::*;

#[tokio::test]
async fn a_stream_resumes_from_any_cursor_with_no_gap_or_repeat() {
    let stage = Stage::new().await;
    for client in stage.clients() {
        let live = client.stream(text_message("use lab/write")).await.finish().await;
        let task = Task::fold(&live);
        assert_eq!(task.is("completed").content(), client.get(task.id()).await.content());

        let stored = ledger(&client, task.id()).await;
        let stored = numbered(&stored);
        assert!(stored.iter().map(|(id, _)| *id).eq(1..=stored.len() as u64), "{stored:?}");
        assert_eq!(numbered(&live[1..]), stored[live[0].id.unwrap() as usize..]);
        for after in 1..=stored.len() {
            let rest = client.resume(task.id(), after as u64).await.finish().await;
            assert_eq!(numbered(&rest), stored[after..]);
        }
    }
}

#[tokio::test]
async fn a_cursor_that_the_task_never_gave_is_refused() {
    let stage = Stage::new().await;
    let task = stage.alice.send(lab_call("destroy")).await;
    for client in stage.clients() {
        for cursor in ["soon", "-1", "1000", "99999999999999999999999"] {
            let request = client.prepare("SubscribeToTask", json!({"id": task.id()}));
            let answer = Answer::fetch(request.header("last-event-id", cursor)).await;
            assert!([json!(-32602), json!(400)].contains(&answer.error()["code"]), "{}", answer.text);
        }
    }
}

#[tokio::test]
async fn a_stream_resumes_across_a_crash() {
    for binding in Binding::ALL {
        let mut stage = Stage::new().await;
        let client = stage.alice.caller.a2a(binding);
        let mut before = client.stream(text_message("count")).await;
        read_to(&mut before, "12").await;
        let (task, cursor) = (before.task().await, before.cursor());
        stage.gates[0].open();
        stage.wait_for_text(task.id(), "1234").await;
        stage.crash().await;

        let after = client.resume(task.id(), cursor).await;
        stage.gates[1].open();
        let events = [before.events, after.finish().await].concat();
        let stored = ledger(&client, task.id()).await;
        assert_eq!(numbered(&events[1..]), numbered(&stored)[events[0].id.unwrap() as usize..]);
        assert_eq!(Task::fold(&events).is("completed").text(), "12345");
        assert_eq!(Task::fold(&events).content(), client.get(task.id()).await.content());
    }
}

#[tokio::test]
async fn subscribers_see_the_same_events_and_one_that_leaves_disturbs_none() {
    let stage = Stage::new().await;
    let mut sender = stage.alice.stream(text_message("count")).await;
    read_to(&mut sender, "12").await;
    let (task, seen) = (sender.task().await, sender.events.len());
    let mut subscribers = Vec::new();
    for client in stage.clients().iter().cycle().take(7) {
        let mut stream = client.subscribe(task.id()).await;
        assert_eq!((stream.task().await.text(), stream.cursor()), ("12".into(), sender.cursor()));
        subscribers.push(stream);
    }
    subscribers.pop();

    stage.open_gates();
    let sent = sender.finish().await;
    for stream in subscribers {
        assert_eq!(numbered(&stream.finish().await[1..]), numbered(&sent[seen..]));
    }
}

#[tokio::test]
async fn a_subscriber_that_joins_at_any_moment_misses_nothing() {
    let gate = Gate::default();
    let held = gate.clone();
    let numbers = || (0..600).map(|n| format!("{n} "));
    let model =
        Model::start(move |_| numbers().fold(Completion::new(), |it, text| it.text(&text)).hold(&held)).await;
    let host = Host::start(model.table("default")).await;
    let alice = host.caller("alice").await.a2a(Binding::JsonRpc);
    let task = alice.start(text_message("Count")).await;
    let mut streams = Vec::new();
    for _ in 0..12 {
        streams.push(alice.subscribe(task.id()).await);
    }
    gate.open();
    for stream in streams {
        assert_eq!(Task::fold(&stream.finish().await).text(), numbers().collect::<String>());
    }
}

#[tokio::test]
async fn a_reader_that_never_reads_stalls_nobody() {
    // More than the sockets between the host and a reader can hold.
    const STEPS: usize = 8;
    const BYTES: usize = 1 << 20;
    let model = Model::start(|request| {
        let answer = Completion::new().text(&"x".repeat(BYTES));
        if request.index + 1 < STEPS { answer.act("ops.ping", json!({})) } else { answer }
    })
    .await;
    let limits = "context_tokens = 100_000_000\n[agents.fleet]\nmax_tokens = 1_000_000_000";
    let host = Host::start(model.table("default") + limits).await;
    let alice = host.caller("alice").await.a2a(Binding::JsonRpc);

    let mut stalled = alice.stream(text_message("Fill")).await;
    let task = stalled.task().await;
    let events = alice.resume(task.id(), stalled.cursor()).await.finish().await;
    assert_eq!(events.iter().filter_map(Event::delta).map(str::len).sum::<usize>(), STEPS * BYTES);
    alice.send(call_message("ops.ping", json!({}))).await.is("completed");
    assert!(numbered(&stalled.finish().await[1..]) == numbered(&events), "the late reader lost nothing");
}

#[tokio::test]
async fn a_stream_ends_when_its_task_stops_for_a_person_and_a_later_one_waits_with_it() {
    let stage = Stage::new().await;
    for client in stage.clients() {
        let task = Task::fold(&client.stream(lab_call("destroy")).await.finish().await);
        let mut stream = client.subscribe(task.id()).await;
        assert_eq!(plan(&stream.task().await), plan(&task));
        approve(&stage.host, plan(&task)).await;
        assert_eq!(states(&stream.finish().await), ["input-required", "working", "completed"]);
    }
}

#[tokio::test]
async fn a_stream_ends_with_its_token() {
    let stage = Stage::new().await;
    let task = stage.alice.start(text_message("count")).await;
    stage.wait_for_text(task.id(), "12").await;
    let watcher = stage.host.caller_with("alice", &["--scope", "kg:read"]).await;
    let mut streams = Vec::new();
    for binding in Binding::ALL {
        streams.push(watcher.a2a(binding).subscribe(task.id()).await);
    }
    let tokens = owner(&stage.host, &["token", "list"]).await["tokens"].take();
    let token = tokens.as_array().unwrap().iter().find(|token| token["scopes"] == json!(["kg:read"]));
    owner(&stage.host, &["token", "revoke", token.unwrap()["id"].as_str().unwrap()]).await;

    for stream in streams {
        let events = stream.finish().await;
        assert!(
            events.len() == 2 && events[1].body["error"].to_string().contains("UNAUTHENTICATED"),
            "{events:?}"
        );
    }
    stage.open_gates();
    assert_eq!(stage.alice.wait_for(task.id(), "completed").await.text(), "12345");
}
