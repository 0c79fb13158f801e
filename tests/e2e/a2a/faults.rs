//! Faults that users report in other A2A servers.

use arbora_tests::*;

use super::stage::*;

#[tokio::test]
async fn a_task_goes_on_after_its_client_leaves() {
    let stage = Stage::new().await;
    let mut ids = Vec::new();
    for client in stage.clients() {
        let mut stream = client.stream(text_message("count")).await;
        read_to(&mut stream, "12").await;
        ids.push(stream.task().await.id().to_owned());
    }
    // This client leaves a send that waits.
    stage.lab.hold("write");
    tokio::select! {
        task = stage.alice.send(lab_call("write")) => panic!("{task:?}"),
        _ = stage.lab.wait_for(1, "effect") => {}
    }
    let write = stage.alice.list(json!({})).await["tasks"][0]["id"].take();

    stage.open_gates();
    stage.lab.release();
    for id in ids {
        assert_eq!(stage.alice.wait_for(&id, "completed").await.text(), "12345");
    }
    assert_eq!(stage.alice.wait_for(write.as_str().unwrap(), "completed").await.envelope()["ok"], true);
    assert_eq!((stage.model.hangups(), stage.lab.journal().events("cancelled").len()), (0, 0));
}

#[tokio::test]
async fn a_restart_keeps_a_finished_task_and_resumes_a_running_one() {
    let (lab, gate) = (Lab::new(), Gate::default());
    let held = gate.clone();
    let model = Model::start(move |request| match request.results().len() {
        0 => Completion::new().act("lab/write", json!({"by": "run"})),
        _ => Completion::new().text("It is ").hold(&held).text("written."),
    })
    .await;
    let mut host = Host::start(lab.table("lab") + &model.table("default")).await;
    let alice = host.caller("alice").await.a2a(Binding::JsonRpc);
    let finished = alice.get(alice.send(lab_call("set")).await.id()).await;
    let running = alice.start(text_message("Write")).await;
    model.wait_for(2).await;

    host.stop().await;
    host.serve().await;
    model.wait_for(3).await;
    host.kill().await;
    gate.open();
    host.serve().await;

    assert_eq!(alice.get(finished.id()).await, *finished.is("completed"));
    assert_eq!(alice.wait_for(running.id(), "completed").await.text(), "It is written.");
    assert_eq!(lab.journal().effects(), ["set", "write"]);
    let steps: Vec<_> = model.requests().iter().map(|request| request.results().len()).collect();
    assert_eq!(steps, [0, 1, 1, 1]);
}

#[tokio::test]
async fn cancel_ends_a_working_task_and_a_waiting_one_and_closes_their_streams() {
    let stage = Stage::new().await;
    for client in stage.clients() {
        let mut working = client.stream(text_message("count")).await;
        read_to(&mut working, "12").await;
        let waiting =
            client.subscribe(client.send(lab_call("destroy")).await.is("input-required").id()).await;

        for mut stream in [working, waiting] {
            let task = stream.task().await;
            client.cancel(task.id()).await.is("canceled");
            Task::fold(&stream.finish().await).is("canceled");
            client.get(task.id()).await.is("canceled");
        }
    }
    stage.model.wait_for_hangups(3).await;
    assert!(stage.lab.journal().effects().is_empty());
}

#[tokio::test]
async fn a_race_of_cancel_and_completion_has_one_winner_for_good() {
    let mut stage = Stage::new().await;
    let alice = stage.alice.clone();
    alice.send(lab_call("read")).await.is("completed");
    let mut outcomes = Vec::new();
    for round in 0..36 {
        let message = [lab_call("read"), lab_call("write"), text_message("hello")][round % 3].clone();
        let task = alice.start(message).await;
        // Each extra request lets the task get a little further.
        for _ in 0..round / 12 {
            alice.get(task.id()).await;
        }
        let answer = alice.call("CancelTask", json!({"id": task.id()})).await;
        let state = if answer.is_ok() { "canceled" } else { "completed" };
        assert!(answer.is_ok() || answer.reason() == "TASK_NOT_CANCELABLE", "{}", answer.text);
        outcomes.push(alice.get(task.id()).await.is(state).clone());
    }

    stage.crash().await;
    for task in outcomes {
        assert_eq!(alice.get(task.id()).await, task);
        let events = ledger(&alice, task.id()).await;
        let mut states = events.iter().filter_map(Event::state);
        assert_eq!(states.find(|state| !["submitted", "working"].contains(&&**state)), Some(task.state()));
        assert_eq!((states.next(), events.last().unwrap().state()), (None, Some(task.state())));
    }
}

#[tokio::test]
async fn a_client_that_returns_gets_each_chunk_once() {
    for binding in Binding::ALL {
        let stage = Stage::new().await;
        let client = stage.alice.caller.a2a(binding);
        let mut first = client.stream(text_message("count")).await;
        read_to(&mut first, "12").await;
        let task = first.task().await;
        drop(first);
        stage.gates[0].open();
        stage.wait_for_text(task.id(), "1234").await;

        let mut second = client.subscribe(task.id()).await;
        assert_eq!(second.task().await.text(), "1234");
        stage.gates[1].open();
        let events = second.finish().await;
        assert_eq!(events.iter().filter_map(Event::delta).collect::<String>(), "5");
        assert_eq!(Task::fold(&events).is("completed").text(), "12345");
    }
}

#[tokio::test]
async fn large_integers_keep_their_digits() {
    let stage = Stage::new().await;
    for digits in ["9007199254740993", "123456789012345678901234567891"] {
        let (params, member) =
            (json!({"n": verbatim(digits)}), format!(r#""structuredContent":{{"n":{digits}}}"#));
        let message =
            with(call_message("lab/write", params.clone()), "metadata", json!({"m": verbatim(digits)}));
        let invoke = stage.alice.rpc("arbora.op/invoke", json!({"op": "lab/write", "params": params}));
        let mut answers = vec![Answer::fetch(invoke).await.text];
        for client in stage.clients() {
            let sent = client.call("SendMessage", json!({"message": message})).await;
            let stored = client.call("GetTask", json!({"id": sent.task().id()})).await.text;
            assert!(stored.contains(&format!(r#""params":{{"n":{digits}}}"#)), "{stored}");
            assert!(stored.contains(&format!(r#""m":{digits}"#)), "{stored}");
            let streamed = client.stream(message.clone()).await.finish().await;
            answers.extend([sent.text, stored, streamed.into_iter().map(|event| event.text).collect()]);
        }
        for answer in answers {
            assert!(answer.contains(&member), "{answer}");
        }
    }
}

#[tokio::test]
async fn a_hidden_tool_answers_as_an_unknown_one() {
    let stage = Stage::with("deny = ['write']").await;
    let mut answers = Vec::new();
    for tool in ["write", "wrote"] {
        let invoke = stage.alice.rpc("arbora.op/invoke", json!({"op": format!("lab/{tool}")}));
        let mut errors = vec![Answer::fetch(invoke).await.error()["data"]["error"].clone()];
        for client in stage.clients() {
            errors.push(client.send(lab_call(tool)).await.is("failed").envelope()["error"].clone());
        }
        assert!(errors.iter().all(|error| error["code"] == "UNKNOWN_TOOL"), "{errors:?}");
        let run = stage.alice.send(text_message(&format!("use lab/{tool}"))).await;
        let result = run.recorded("tool_result")[0];
        assert_eq!(result["ok"], false, "{result}");
        answers.push(json!([errors, result["content"]]).to_string().replace(tool, "TOOL"));
    }
    assert_eq!(answers[0], answers[1]);
    assert!(stage.lab.journal().effects().is_empty());
}
