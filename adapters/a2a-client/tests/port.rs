//! What only the host's own code can ask of an agent's `ToolServer`.

use std::{sync::Arc, time::Duration};

use a2a_client::A2aLauncher;
use arbora_kernel::{Json, Object, limits::RESULT_BYTES, testing::SeededEntropy};
use axum::{Router, routing::get};
use fleet_runtime::{Events, Launcher, Request, ServerSpec, ToolServer, Transport};
use tokio::{net::TcpListener, sync::mpsc, time::timeout};

const PATIENCE: Duration = Duration::from_secs(60);

struct Unheard;

impl Events for Unheard {
    fn notified(&self, _: &str, _: Object) {}
    fn printed(&self, _: &str) {}
    fn ended(&self, _: &str) {}
}

/// An agent whose one task works for ever, and the requests that it gets.
async fn agent() -> (Arc<dyn ToolServer>, mpsc::UnboundedReceiver<Object>) {
    let (log, requests) = mpsc::unbounded_channel();
    let card = r#"{"name": "Mock", "url": "/card.json"}"#;
    let answer = async move |body: String| {
        log.send(Object::parse(&body.into()).unwrap()).ok();
        r#"{"result": {"id": "t", "status": {"state": "working"}}}"#
    };
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}/card.json", listener.local_addr().unwrap());
    tokio::spawn(
        axum::serve(listener, Router::new().route("/card.json", get(card).post(answer))).into_future(),
    );
    let spec = ServerSpec::new("peer", Ok(Transport::Agent { url: url.into(), headers: [].into() }));
    let launcher = A2aLauncher::new(Arc::new(SeededEntropy::default()), RESULT_BYTES);
    (launcher.launch(&spec, Arc::new(Unheard)).await.unwrap(), requests)
}

fn call(params: &'static str) -> Request<'static> {
    Request::new("tools/call", Object::split(&Json::literal(params)), PATIENCE)
}

#[tokio::test]
async fn only_the_delegation_goes_on_and_it_goes_unchanged() {
    let (agent, mut requests) = agent().await;
    let params = r#"{"name": "send", "arguments": {"message": "hi", "wait": false},
                     "_meta": {"other": 1, "arboraDelegation": {"z": 100000000000000000000001, "a": []}}}"#;
    agent.request(call(params)).await.unwrap();
    let message = requests.recv().await.unwrap().object("params").object("message");
    let expected = r#"{"arboraDelegation":{"z": 100000000000000000000001, "a": []}}"#;
    assert_eq!(message.get("metadata"), Some(&Json::literal(expected)));
}

#[tokio::test]
async fn dropping_a_waiting_send_cancels_its_task() {
    let (agent, mut requests) = agent().await;
    tokio::select! {
        outcome = agent.request(call(r#"{"name": "send", "arguments": {"message": "hi"}}"#)) => panic!("{outcome:?}"),
        _ = requests.recv() => {}
    }
    loop {
        let request = timeout(PATIENCE, requests.recv()).await.unwrap().unwrap();
        if request.string("method").unwrap() != "tasks/get" {
            assert_eq!(request.string("method").unwrap(), "tasks/cancel");
            break assert_eq!(request.object("params").string("id").unwrap(), "t");
        }
    }
}
