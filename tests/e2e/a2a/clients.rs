//! The official JavaScript and Python clients.
//! The drivers assert what the client sees, and these tests assert what the host's other peers saw.

use arbora_tests::*;
use tokio::process::Command;

use super::stage::*;

fn javascript() -> Command {
    node("clients/tasks.ts")
}

fn python() -> Command {
    arbora_tests::python("clients/tasks.py")
}

async fn drive(mut driver: Command, binding: &str, version: &str) {
    let (stage, webhook) =
        (Stage::with("[push]\nallow_private = ['127.0.0.1']").await, Webhook::start().await);
    driver.args([binding, version, &stage.host.url(), &stage.alice.caller.token, &webhook.url("")]);
    run(driver.env_clear().envs(stage.host.env.clone())).await.success();

    assert_eq!(stage.lab.journal().effects(), ["write"]);
    assert_eq!(stage.model.requests().len(), 1);
    let pushed = webhook.wait_for(1).await;
    assert_eq!((&*pushed.path, pushed.header("authorization")), ("/kept", Some("Bearer key")));
    let state = if version == "1.0" { "/statusUpdate/status/state" } else { "/status/state" };
    assert!(pushed.body.pointer(state).unwrap().to_string().to_lowercase().contains("canceled"));
}

#[tokio::test]
async fn javascript_json_rpc() {
    drive(javascript(), "JSONRPC", "1.0").await;
}

#[tokio::test]
async fn javascript_http_json() {
    drive(javascript(), "HTTP+JSON", "1.0").await;
}

#[tokio::test]
async fn javascript_0_3() {
    drive(javascript(), "JSONRPC", "0.3").await;
}

#[tokio::test]
async fn python_json_rpc() {
    drive(python(), "JSONRPC", "1.0").await;
}

#[tokio::test]
async fn python_http_json() {
    drive(python(), "HTTP+JSON", "1.0").await;
}

#[tokio::test]
async fn python_0_3() {
    drive(python(), "JSONRPC", "0.3").await;
}
