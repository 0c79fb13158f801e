//! Agents that are down, that answer badly, or whose cards point elsewhere.

use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use arbora_tests::*;
use axum::http::StatusCode;
use axum::response::{IntoResponse, Redirect, Response};

use super::{said, send, setup};
use crate::governed::{keyed, owner, refused};

const SECRET: &str = "open-sesame-1234";

fn card(url: &str) -> Response {
    let interface =
        json!({"url": url, "protocolBinding": "JSONRPC", "protocolVersion": "1.0", "tenant": "east"});
    json!({"name": "Mock", "supportedInterfaces": [interface]}).to_string().into_response()
}

fn task(state: &str) -> Response {
    let status = json!({"state": format!("TASK_STATE_{state}")});
    json!({"result": {"id": "1", "contextId": "1", "status": status}}).to_string().into_response()
}

/// A host in front of the agent `peer`, whose card names `url` and whose calls `answer` answers.
async fn mocked(
    url: String,
    answer: impl Fn(&Received) -> Response + Send + Sync + 'static,
) -> (Server, Host, Caller) {
    let server =
        Server::start(move |request| if request.body.is_null() { card(&url) } else { answer(request) }).await;
    let rest = format!("headers.Authorization = 'Bearer {SECRET}'\n[limits]\nresult_bytes = 65536");
    let host = Host::start(agent_table("peer", &server.url("")) + &rest).await;
    let alice = host.caller("alice").await;
    (server, host, alice)
}

fn sends(server: &Server) -> Vec<Received> {
    server.requests().into_iter().filter(|request| request.body["method"] == "SendMessage").collect()
}

#[tokio::test]
async fn a_down_agent_is_failed_and_starts_again_on_use() {
    let (mut agent, host, alice) = setup().await;
    let (held, ()) = tokio::join!(send(&alice, "hold"), async {
        agent.wait_for(1, "effect").await;
        // The agent takes its requests in turn, so it has answered the first once it has answered this.
        said(&send(&alice, "before").await, "completed");
        agent.kill().await;
    });
    assert!(["submitted", "working"].map(Value::from).contains(&held.data()["state"]), "{}", held.text);

    let hello = async || keyed(alice.prepare_tool("peer/send", json!({"message": "after"})), "k").await;
    refused(&hello().await, 503, "UNAVAILABLE");
    assert!(host.wait_for_state("peer", "failed").await["error"].as_str().unwrap().contains("refused"));
    assert_eq!(host.cli(&["doctor"]).await.code, Some(1));
    assert_eq!(owner(&host, &["effects"]).await["effects"], json!([]));

    agent.serve().await;
    said(&eventually("the agent", async || Some(hello().await).filter(Envelope::is_ok)).await, "completed");
    refused(&alice.tool("peer/get", json!({"task_id": held.data()["task_id"]})).await, 404, "NOT_FOUND");
    assert_eq!(agent.journal().effects(), ["hold", "before", "after"]);
}

#[tokio::test]
async fn a_failed_send_is_classified_sent_once_and_shows_no_secret() {
    let (server, host, alice) = mocked("/rpc".into(), |request| {
        let leak = format!("bad credential {}", request.header("authorization").unwrap());
        match request.body["params"]["message"]["parts"][0]["text"].as_str().unwrap() {
            "error" => {
                json!({"error": {"code": -32602, "message": leak, "data": leak}}).to_string().into_response()
            }
            "huge" => "x".repeat(70_000).into_response(),
            status => (status.parse::<StatusCode>().unwrap(), leak).into_response(),
        }
    })
    .await;
    let mut shown = String::new();
    for (count, (message, status, code)) in (1..).zip([
        ("error", 502, "SERVER_ERROR"),
        ("401", 502, "SERVER_ERROR"),
        ("huge", 413, "PAYLOAD_TOO_LARGE"),
        ("200", 500, "INDETERMINATE"),
        ("502", 500, "INDETERMINATE"),
    ]) {
        for _ in 0..2 {
            let answer = keyed(alice.prepare_tool("peer/send", json!({"message": message})), message).await;
            refused(&answer, status, code);
            shown += &answer.text;
        }
        assert_eq!(sends(&server).len(), count, "{message}");
    }
    for command in
        [&["servers"][..], &["servers", "logs", "peer"], &["doctor"], &["effects"], &["audit", "export"]]
    {
        shown += &format!("{:?}", host.cli(command).await);
    }
    shown += &host.log();
    assert!(shown.contains("bad credential [redacted]") && !shown.contains(SECRET), "{shown}");
}

#[tokio::test]
async fn neither_a_card_nor_a_redirect_leads_to_another_origin() {
    let other = Server::start(|_| task("COMPLETED")).await;
    let (elsewhere, url) = (other.url("/"), other.url("/rpc"));
    let redirect = move |_: &Received| Redirect::temporary(&elsewhere).into_response();
    let (server, _host, alice) = mocked(url, redirect.clone()).await;
    assert_eq!(send(&alice, "hello").await.refusal()["details"]["http_status"], 307);
    let [sent] = &sends(&server)[..] else { panic!("{:?}", server.requests()) };
    assert_eq!((&*sent.path, sent.header("authorization")), ("/rpc", Some(&*format!("Bearer {SECRET}"))));
    assert_eq!(sent.body["params"]["tenant"], "east");

    let moved = Server::start(redirect).await;
    let host = Host::start(agent_table("peer", &moved.url(""))).await;
    assert!(host.wait_for_state("peer", "failed").await["error"].as_str().unwrap().contains("redirects"));
    assert!(other.requests().is_empty());
}

#[tokio::test]
async fn a_question_that_was_just_answered_is_not_given_again() {
    // After the card and the first message come a read, the answer, and one read that still shows the question.
    let script = |request: &Received| task(if request.index < 5 { "INPUT_REQUIRED" } else { "WORKING" });
    let (server, _host, alice) = mocked("/rpc".into(), script).await;
    let id = send(&alice, "ask").await.data()["task_id"].clone();
    said(&alice.tool("peer/send", json!({"message": "blue", "task_id": id, "wait": false})).await, "working");
    assert_eq!(sends(&server)[1].body["params"]["message"]["taskId"], "1");
}

#[tokio::test]
async fn an_interface_that_has_moved_is_found_again() {
    let moved = AtomicBool::new(false);
    let server = Server::start(move |request| match &*request.path {
        "/old" => {
            moved.store(true, SeqCst);
            StatusCode::NOT_FOUND.into_response()
        }
        "/new" => task("COMPLETED"),
        _ => card(if moved.load(SeqCst) { "/new" } else { "/old" }),
    })
    .await;
    let host = Host::start(agent_table("peer", &server.url(""))).await;
    let alice = host.caller("alice").await;
    refused(&send(&alice, "hello").await, 502, "SERVER_ERROR");
    said(&send(&alice, "hello").await, "completed");
}
