//! The answer of an agent with a checklist.

use arbora_tests::*;

use super::{named, reference, seen, verifier};
use crate::agents::rig::*;
use crate::governed::*;
use crate::signed::person::*;

const WRITER: &str =
    "[push]\nallow_private = ['127.0.0.1']\n[agents.writer]\ntools = ['lab/*']\ndiscover = true\n";
const CHECKLIST: &str = "critique = ['Is it true?', 'Is it kind?']\n";
const PASS: &str = r#"{"answers": [true, true]}"#;
const FAIL: &str = r#"{"answers": [true, false]}"#;

/// Ada is at the agent `writer`.
async fn setup() -> (Rig, Person) {
    let rig = Rig::embedded(&[WRITER, CHECKLIST].concat()).await;
    let mut ada = Person::new(&rig.host, "ada").await;
    ada.client = ada.client.at("/a2a/agents/writer");
    (rig, ada)
}

/// A task whose answer is held, and its item.
async fn written(rig: &Rig, ada: &Person, critique: Completion) -> (Task, Value) {
    rig.script([says(SECRET), critique]);
    let task = ada.client.send(go()).await;
    let item = task.is("input-required").notice("held_item").clone();
    (task, item)
}

#[track_caller]
fn assert_hidden(text: impl ToString) {
    let text = text.to_string();
    assert!(!text.contains(SECRET), "{text}");
}

async fn assert_held(ada: &Person, task: &Task) {
    assert_hidden(&**ada.client.get(task.id()).await.is("input-required"));
    let item = ada.client.caller.op("held.get", named(task.notice("held_item"))).await;
    assert_eq!(item.result()["state"], "held");
}

async fn assert_released(ada: &Person, task: &Task) {
    let task = ada.client.wait_for(task.id(), "completed").await;
    assert_eq!((task.text(), task["artifacts"].as_array().unwrap().len()), (SECRET.into(), 1));
}

#[tokio::test]
async fn an_output_is_seen_nowhere_until_it_is_admitted_and_then_once() {
    let ((mut rig, ada), webhook) = (setup().await, Webhook::start().await);
    let client = &ada.client;
    rig.script([says(SECRET).act("lab/read", json!({})), says(SECRET), says(PASS)]);
    let params =
        json!({"message": go(), "configuration": {"taskPushNotificationConfig": {"url": webhook.url("/")}}});
    let mut stream =
        Stream::open(client.binding, client.prepare("SendStreamingMessage", params)).await.unwrap();
    stream.until(|event| event.state().as_deref() == Some("input-required")).await;
    let task = Task::fold(&stream.events);
    let item = task.notice("held_item");
    assert!([SECRET, "Is it kind?", "Go."].iter().all(|text| rig.prompt().text.contains(text)));
    rig.crash().await;

    stream.events.iter().for_each(|event| assert_hidden(&event.text));
    assert_held(&ada, &task).await;
    assert_hidden(client.list(json!({"includeArtifacts": true})).await);
    for op in ["runs.get", "runs.current_plan", "runs.execution_graph", "agents.tasks.get"] {
        assert_hidden(client.caller.op(op, json!({"task_id": task.id()})).await.result());
    }
    assert_hidden(client.caller.op("held.list", json!({})).await.result());
    let reply = with(with(go(), "messageId", "m2"), "taskId", task.id());
    assert_hidden(client.call("SendMessage", json!({"message": reply})).await.text);
    let later = async || {
        client.at("/a2a").send(with(go(), "contextId", task.context())).await.is("completed");
        rig.prompt().text
    };
    assert_hidden(later().await);
    let pushed = |text: &str| webhook.requests().iter().any(|request| request.text.contains(text));
    until("the wait to be pushed", || pushed("INPUT_REQUIRED")).await;
    assert!(!pushed(SECRET));

    let (asked, answer) = (rig.asked(), ada.confirm(ada.admission(item)).await);
    assert_eq!(ending(&answer), "admitted");
    assert_released(&ada, &task).await;
    until("the answer to be pushed", || pushed(SECRET)).await;
    assert_eq!(rig.asked(), asked);

    assert_eq!(ending(&ada.confirm(ada.admission(item)).await), "ITEM_UNKNOWN");
    let records = rulings(&rig.host, &item["item_ref"]).await;
    assert_eq!(reasons(&records), ["approved", "ITEM_UNKNOWN"]);
    for (name, from) in [
        ("verdict_ref", &answer["result"]),
        ("verification_ref", &answer["result"]),
        ("item_kind", item),
        ("item_ref", item),
        ("content_digest", item),
    ] {
        assert_eq!(records[0]["evidence"][name], from[name].as_str().unwrap(), "{name}");
    }
    rig.crash().await;
    assert_released(&ada, &task).await;
    assert_eq!(verdicts(&rig.host).len(), 1);
}

#[tokio::test]
async fn without_a_passing_critique_an_output_waits_for_a_verifier() {
    let (rig, ada) = setup().await;
    let vera = verifier(&rig.host, "vera").await;
    for (critique, end, record) in [
        (says(FAIL), "rejected", "REJECTED"),
        (says("Looks good to me."), "ABSTAINED", "ABSTAINED"),
        (says(r#"{"answers": [true]}"#), "ABSTAINED", "ABSTAINED"),
        (Completion::error(400, SECRET), "ABSTAINED", "ABSTAINED"),
    ] {
        let (task, item) = written(&rig, &ada, critique).await;
        assert_eq!(ending(&ada.confirm(ada.admission(&item)).await), end);
        assert_held(&ada, &task).await;

        assert_eq!(vera.op("held.get", named(&item)).await.result()["content"]["text"], SECRET);
        vera.op("held.verify", with(seen(&item), "answers", [true, true])).await.result();
        assert_held(&ada, &task).await;
        assert_eq!(ending(&ada.confirm(ada.admission(&item)).await), "admitted");
        assert_released(&ada, &task).await;
        assert_eq!(reasons(&rulings(&rig.host, &item["item_ref"]).await), [record, "approved"]);
    }
}

#[tokio::test]
async fn only_a_verifier_of_the_tenant_answers_the_checklist_of_that_exact_output() {
    let (rig, ada) = setup().await;
    let ((task, item), (_, other)) =
        (written(&rig, &ada, says(FAIL)).await, written(&rig, &ada, says(FAIL)).await);
    let (vera, alice) = (verifier(&rig.host, "vera").await, &rig.alice.caller);
    let stranger = rig.host.caller_with("vera", &["--scope", "held:verify", "--tenant", "acme"]).await;
    let passing = with(seen(&item), "answers", [true, true]);
    for (by, op, params, end) in [
        (alice, "held.get", named(&item), "SCOPE_REQUIRED"),
        (&stranger, "held.get", named(&item), "ITEM_UNKNOWN"),
        (&stranger, "held.verify", passing.clone(), "ITEM_UNKNOWN"),
        (&ada.client.caller, "held.verify", passing.clone(), "SCOPE_REQUIRED"),
        (
            &vera,
            "held.verify",
            with(passing, "content_digest", other["content_digest"].clone()),
            "DIGEST_MISMATCH",
        ),
        (&vera, "held.verify", with(seen(&item), "answers", [true]), "INVALID_ARGUMENT"),
        (&vera, "held.verify", with(seen(&item), "passed", true), "INVALID_ARGUMENT"),
        (&vera, "held.admit", seen(&item), "SCOPE_REQUIRED"),
    ] {
        assert_eq!(ending(&by.op(op, params).await.body), end, "{op}");
    }
    assert_eq!(ending(&ada.confirm(ada.admission(&item)).await), "rejected");
    assert_held(&ada, &task).await;
}

#[tokio::test]
async fn each_refusal_leaves_an_output_held() {
    let (rig, ada) = setup().await;
    let ((task, item), (_, other)) =
        (written(&rig, &ada, says(PASS)).await, written(&rig, &ada, says(PASS)).await);
    let (eve, mut agent) = (Person::new(&rig.host, "eve").await, ada.clone());
    agent.client = rig.client("ada", &["--scope", SCOPES]).await;
    let changed = |name: &str, value: &Value| with(ada.admission(&item), name, value.clone());
    let mut expected = Vec::new();
    for (order, by, params, end) in [
        ("admit", &ada, changed("contentDigest", &other["content_digest"]), "DIGEST_MISMATCH"),
        ("admit", &ada, changed("signature", &ada.admission(&other)["signature"]), "SIGNATURE_INVALID"),
        ("admit", &ada, changed("itemKind", &json!("stored_run_program")), "ITEM_UNKNOWN"),
        ("admit", &ada, changed("taskId", &json!("another")), "ITEM_UNKNOWN"),
        ("admit", &ada, changed("pendingCallId", &json!("call_1")), "INVALID_ARGUMENT"),
        ("admit", &eve, eve.admission(&item), "ITEM_UNKNOWN"),
        ("admit", &agent, ada.admission(&item), "PRINCIPAL_NOT_ALLOWED"),
        ("replayed", &ada, ada.admission(&item), "DIGEST_MISMATCH"),
        ("deny", &ada, ada.admission(&item), "rejected"),
        ("abstain", &ada, ada.admission(&item), "ABSTAINED"),
        ("down", &ada, ada.admission(&item), "ENGINE_UNAVAILABLE"),
    ] {
        rig.host.write("verdict", order);
        assert_eq!(ending(&by.confirm(params).await), end);
        assert_held(&ada, &task).await;
        expected.push(end.to_uppercase());
    }
    assert_eq!(reasons(&rulings(&rig.host, &item["item_ref"]).await), expected);
    assert_eq!(ending(&eve.client.caller.op("held.get", named(&item)).await.body), "ITEM_UNKNOWN");

    lift(&rig.host, "verdict");
    ada.revoke(&rig.host).await;
    assert_eq!(ending(&ada.confirm(ada.admission(&item)).await), "KEY_NOT_REGISTERED");
    rig.reload(&[WRITER, CHECKLIST, "[approvals]\nrequire_signature = true"].concat()).await;
    assert_eq!(ending(&ada.client.caller.op("held.admit", seen(&item)).await.body), "SIGNATURE_REQUIRED");
    assert_held(&ada, &task).await;
}

#[tokio::test]
async fn a_denied_or_canceled_output_never_comes_out() {
    let (rig, ada) = setup().await;
    for state in ["failed", "canceled"] {
        let (task, item) = written(&rig, &ada, says(PASS)).await;
        match state {
            "failed" => _ = rig.host.cli(&["deny", reference(&item)]).await.success(),
            _ => _ = ada.client.cancel(task.id()).await,
        }
        assert_hidden(&*ada.client.wait_for(task.id(), state).await);
        assert_eq!(ending(&ada.confirm(ada.admission(&item)).await), "ITEM_UNKNOWN");
        ada.client.at("/a2a").send(with(go(), "contextId", task.context())).await.is("completed");
        assert_hidden(rig.prompt().text);
    }
}

#[tokio::test]
async fn an_output_stays_in_if_the_key_goes_between_admission_and_release() {
    let (rig, ada) = setup().await;
    let (task, item) = written(&rig, &ada, says(PASS)).await;
    rig.host.write("store-down", "task");
    assert_eq!(ending(&ada.confirm(ada.admission(&item)).await), "admitted");
    ada.revoke(&rig.host).await;
    lift(&rig.host, "store-down");
    let task = ada.client.wait_for(task.id(), "failed").await;
    assert_eq!(error(&task)["details"]["reason"], "KEY_REVOKED");
    assert_hidden(&*task);
}

#[tokio::test]
async fn the_command_line_lists_shows_and_admits_outputs() {
    let (rig, ada) = setup().await;
    let (host, (failed, rejected)) = (&rig.host, written(&rig, &ada, says(FAIL)).await);
    let output = host.cli(&["approve", reference(&rejected), "--yes"]).await;
    assert!(output.code != Some(0) && output.stderr.contains("stays held"), "{output:?}");
    assert_held(&ada, &failed).await;
    assert!(host.cli(&["approvals"]).await.success().contains(reference(&rejected)));
    assert_eq!(
        column(&owner(host, &["approvals"]).await["held"]["items"], "item_ref"),
        [reference(&rejected)]
    );

    let public = host.cli(&["keys", "new", "owner.key"]).await;
    owner(host, &["keys", "add", "--principal", "owner", public.success()]).await;
    for flags in [&[][..], &["--key", "owner.key"]] {
        let (task, item) = written(&rig, &ada, says(PASS)).await;
        let args = [&["approve", reference(&item), "--yes"], flags].concat();
        let output = host.cli(&args).await;
        assert!([SECRET, "Is it kind?", "Approved."].iter().all(|text| output.success().contains(text)));
        assert_released(&ada, &task).await;
        assert_eq!(ending(&host.cli(&[&args[..], &["--json"]].concat()).await.json()), "ITEM_UNKNOWN");
    }
}

#[tokio::test]
async fn a_reload_that_removes_the_checklist_lets_nothing_out() {
    let (mut rig, ada) = setup().await;
    let (held, _) = written(&rig, &ada, says(PASS)).await;
    rig.script([acts("lab/destroy", json!({})), says(SECRET), says(PASS)]);
    let running = ada.client.send(go()).await;
    rig.reload(WRITER).await;
    rig.crash().await;

    approve(&rig.host, plan(&running)).await;
    let running = eventually("the answer to be held", async || {
        let task = ada.client.wait_for(running.id(), "input-required").await;
        task["status"].to_string().contains("held_item").then_some(task)
    })
    .await;
    for task in [held, running] {
        assert_held(&ada, &task).await;
        assert_eq!(ending(&ada.confirm(ada.admission(task.notice("held_item"))).await), "admitted");
        assert_released(&ada, &task).await;
    }
}

#[tokio::test]
async fn a_run_that_delegates_hears_a_held_answer_only_once_it_is_admitted() {
    let (rig, ada) = setup().await;
    let client = ada.client.at("/a2a");
    rig.script([acts("agents.run", json!({"agent": "writer", "message": "Go."})), says(SECRET), says(PASS)]);
    let parent = client.send(go()).await;
    assert_hidden(&**parent.is("input-required"));
    assert_eq!(rig.asked(), 3);

    let params = with(ada.admission(parent.notice("held_item")), "taskId", parent.id());
    assert_eq!(ending(&ada.confirm(params).await), "admitted");
    client.wait_for(parent.id(), "completed").await;
    assert!(rig.prompt().results()[0].contains(SECRET));
}
