//! One model behind three bindings.

use arbora_tests::Binding::V03;
use arbora_tests::*;

use super::stage::*;
use crate::governed::*;

#[tokio::test]
async fn a_task_made_on_any_binding_reads_the_same_on_each() {
    let stage = Stage::new().await;
    let parts = json!([
        {"text": "line\n\ndata: é 🌳", "metadata": {"k": 1}},
        {"data": {"list": [1, null]}},
        {"raw": "aGk=", "mediaType": "text/plain", "filename": "note.txt"},
    ]);
    let mut made = Vec::new();
    for client in stage.clients() {
        for (message, state) in [
            (message(parts.clone()), "completed"),
            (text_message("use lab/read"), "completed"),
            (lab_call("write"), "completed"),
            (lab_call("fail"), "failed"),
            (lab_call("destroy"), "input-required"),
        ] {
            let task = client.send(message.clone()).await;
            assert_eq!(task.is(state)["history"][0]["parts"], message["parts"]);
            made.push(task);
        }
    }

    let [first, others @ ..] = stage.clients();
    for task in made {
        let stored = first.get(task.id()).await;
        assert_eq!(stored.content(), task.content());
        for client in &others {
            assert_eq!(client.get(task.id()).await, stored, "{:?}", client.binding);
            if task.is_final() {
                let (ours, theirs) = (ledger(&first, task.id()).await, ledger(client, task.id()).await);
                assert_eq!(numbered(&ours), numbered(&theirs), "{:?}", client.binding);
            }
        }
    }
    let everything = json!({"includeArtifacts": true, "historyLength": 1});
    for client in &others {
        assert_eq!(
            client.list(everything.clone()).await["tasks"],
            first.list(everything.clone()).await["tasks"]
        );
    }
}

#[tokio::test]
async fn a_send_waits_unless_it_is_told_not_to() {
    let stage = Stage::new().await;
    stage.lab.hold("read");
    for client in stage.clients() {
        let task = client.start(lab_call("read")).await;
        assert!(["submitted", "working"].contains(&&*task.state()), "{}", *task);
    }
    stage.lab.release();
    for client in stage.clients() {
        client.send(lab_call("read")).await.is("completed");
        let params = json!({"message": lab_call("read"), "configuration": {"historyLength": 0}});
        assert_eq!(client.call("SendMessage", params).await.task().is("completed").get("history"), None);
    }
}

#[tokio::test]
async fn version_0_3_has_its_own_shapes() {
    let (_lab, _host, alice) = setup().await;
    let client = alice.a2a(V03);
    let parts = json!([{"kind": "data", "data": {"op": "lab/write", "params": {"n": 1}}}]);
    let message = json!({"kind": "message", "messageId": "m", "role": "user", "parts": parts});
    let answer = Answer::fetch(client.rpc("message/send", json!({"message": message}))).await;
    let task = answer.result();
    assert_eq!([&task["kind"], &task["status"]["state"]], ["task", "completed"]);
    assert_eq!(
        task["history"][0],
        with(with(message, "taskId", task["id"].clone()), "contextId", task["contextId"].clone())
    );
    assert_eq!(task["artifacts"][0]["parts"][0]["kind"], "data");
    assert_eq!(task["artifacts"][0]["parts"][0]["data"]["result"]["structuredContent"], json!({"n": 1}));

    for (tool, state) in [("read", "completed"), ("fail", "failed"), ("destroy", "input-required")] {
        let events = client.stream(lab_call(tool)).await.finish().await;
        let mut wire: Vec<_> =
            events.iter().map(|it| it.text.parse::<Value>().unwrap()["result"].take()).collect();
        let last = wire.pop().unwrap();
        assert_eq!(
            json!([last["kind"], last["status"]["state"], last["final"]]),
            json!(["status-update", state, true])
        );
        assert!(wire[0]["kind"] == "task" && wire.iter().all(|event| event["final"] != true), "{wire:?}");
    }
    let listed = Answer::fetch(client.rpc("tasks/list", json!({"status": "input-required"}))).await;
    assert_eq!(column(&listed.result()["tasks"], "kind"), ["task"]);
}

#[tokio::test]
async fn invoke_gives_the_envelope_and_takes_a_key_and_a_plan() {
    let (lab, host, alice) = setup().await;
    let client = alice.a2a(Binding::JsonRpc);
    let invoke = async |params| Answer::fetch(client.rpc("arbora.op/invoke", params)).await;
    let write = |n| json!({"op": "lab/write", "params": {"n": n}, "idempotencyKey": "k"});
    for _ in 0..2 {
        let answer = invoke(write(1)).await;
        assert_eq!(
            json!([answer.result()["ok"], answer.result()["result"]["structuredContent"]]),
            json!([true, {"n": 1}])
        );
    }
    assert_eq!(invoke(write(2)).await.error()["data"]["error"]["code"], "IDEMPOTENCY_CONFLICT");
    assert_eq!(invoke(json!({"params": {}})).await.error()["code"], -32602);

    let refusal = invoke(json!({"op": "lab/destroy"})).await;
    let plan = detail(&refusal.error()["data"]["error"], "STEP_UP_REQUIRED", "plan_ref");
    approve(&host, &plan).await;
    let other = invoke(json!({"op": "lab/destroy", "params": {"n": 1}, "planRef": plan})).await;
    assert_eq!(other.error()["data"]["error"]["code"], "PLAN_MISMATCH");
    invoke(json!({"op": "lab/destroy", "planRef": plan})).await.result();
    assert_eq!((lab.journal().effects(), total(&client).await), (vec!["write".into(), "destroy".into()], 0));
}
