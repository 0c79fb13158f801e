//! A model's server that is busy, breaks off or refuses, and the key that it gets.

use std::time::{Duration, Instant};

use arbora_tests::*;

use super::rig::*;

fn busy(wait: &str) -> Completion {
    Completion::error(429, "slow down").retry_after(wait)
}

fn broken() -> Completion {
    says("Half").act("lab/write", json!({})).cut()
}

#[tokio::test]
async fn a_retry_waits_as_long_as_it_is_told() {
    let rig = Rig::new("").await;
    rig.script([busy("2")]);
    let start = Instant::now();
    assert_eq!(rig.alice.send(go()).await.is("completed").text(), "Done.");
    // A slow machine can only make it longer.
    assert!(start.elapsed() >= Duration::from_secs(2));
    assert_eq!(rig.asked(), 2);
}

#[tokio::test]
async fn an_answer_that_breaks_off_is_taken_back_and_asked_for_again() {
    let rig = Rig::new("").await;
    rig.script([broken(), broken(), says("Who").text("le.")]);
    let task = Task::fold(&rig.alice.stream(go()).await.finish().await);

    assert_eq!(texts(task.is("completed")), json!([["text-1", "Whole."]]));
    assert_eq!(rig.alice.get(task.id()).await.content(), task.content());
    let requests = rig.model.requests();
    assert!(requests.len() == 3 && requests.iter().all(|request| request.body == requests[0].body));
    assert_eq!(rig.ran(), json!([]));
}

#[tokio::test]
async fn a_model_error_fails_the_task_and_says_why() {
    let rig = Rig::new("").await;
    for (answers, said) in [
        (vec![Completion::error(400, "no such parameter")], "no such parameter"),
        (vec![Completion::error(404, "no such model")], "check the profile's `model`"),
        (vec![busy("3600")], "3600 seconds"),
        ((0..4).map(|_| busy("0")).collect(), "4 attempts"),
        ((0..3).map(|_| broken()).collect(), "broke off"),
        (vec![says("So").event("<html>")], "cannot be read"),
    ] {
        let asked = rig.asked() + answers.len();
        rig.script(answers);
        let task = rig.alice.send(with(go(), "contextId", "talk")).await;
        assert_eq!(error(&task)["code"], "MODEL_ERROR");
        assert!(error(&task)["message"].as_str().unwrap().contains(said), "{}", error(&task));
        assert_eq!(rig.asked(), asked, "{said}");
    }
    assert_eq!(rig.ran(), json!([]));
    rig.alice.send(with(go(), "contextId", "talk")).await.is("completed");
}

#[tokio::test]
async fn the_key_reaches_the_models_server_and_nothing_else() {
    const KEY: &str = "sk-hunter2-hunter2";
    let config = "api_key_env = 'MODEL_KEY'\n[log]\nlevel = 'debug'";
    let mut rig = Rig::adapted(config, |host| host.env.push(("MODEL_KEY".into(), KEY.into()))).await;
    rig.script([acts("lab/env", json!({})), Completion::error(401, &format!("Incorrect API key: {KEY}."))]);
    let task = rig.alice.send(go()).await;
    assert_eq!(error(&task)["details"]["status"], 401);

    let prompt = rig.prompt();
    assert_eq!(prompt.header("authorization"), Some(&*format!("Bearer {KEY}")));
    assert!(prompt.results()[0].contains("PATH") && !format!("{prompt:?}").contains(&rig.alice.caller.token));
    let mut shown = vec![task.to_string(), prompt.text, rig.op("models.list", json!({})).await.to_string()];
    for command in [&["audit", "export"][..], &["doctor"]] {
        shown.push(format!("{:?}", rig.host.cli(command).await));
    }
    rig.host.stop().await;
    let stored = std::fs::read(rig.host.path("data/arbora.redb")).unwrap();
    shown.extend([rig.host.log(), String::from_utf8_lossy(&stored).into()]);
    for (at, text) in shown.iter().enumerate() {
        assert!(!text.contains("hunter2"), "text {at} has the key");
    }
}
