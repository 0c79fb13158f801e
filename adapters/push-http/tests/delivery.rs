//! Every address here is a loopback socket of the test's own.

use std::sync::{Arc, Mutex};

use a2a_core::{Authentication, Dialect, PushConfig, Webhooks};
use arbora_kernel::{Code, Error, Json, net::Hosts};
use axum::{
    extract::Path,
    http::{HeaderMap, StatusCode},
    routing::post,
    serve::ListenerExt,
};
use push_http::HttpWebhooks;
use tokio::net::{TcpListener, TcpSocket};

const BODY: &str = r#"{"statusUpdate":{"n":100000000000000000000001}}"#;

#[derive(Default)]
struct Seen {
    connections: usize,
    requests: Vec<(HeaderMap, String)>,
}

/// Answers with the status that the path names.
async fn receiver() -> (u16, Arc<Mutex<Seen>>) {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let (port, seen) = (listener.local_addr().unwrap().port(), Arc::<Mutex<Seen>>::default());
    let (accepted, asked) = (seen.clone(), seen.clone());
    let answer = async move |Path(status): Path<u16>, headers: HeaderMap, body: String| {
        asked.lock().unwrap().requests.push((headers, body));
        (StatusCode::from_u16(status).unwrap(), [("retry-after", "7"), ("location", "/200")], "hush")
    };
    let listener = listener.tap_io(move |_| accepted.lock().unwrap().connections += 1);
    tokio::spawn(axum::serve(listener, axum::Router::new().route("/{status}", post(answer))).into_future());
    (port, seen)
}

fn allowing(hosts: &[&str]) -> HttpWebhooks {
    HttpWebhooks::new(hosts.iter().map(|host| Hosts::parse(host).unwrap()).collect())
}

fn at(url: String) -> PushConfig {
    PushConfig { url, ..PushConfig::default() }
}

fn authentication(scheme: &str, credentials: &str) -> Option<Authentication> {
    Some(Authentication { scheme: scheme.into(), credentials: credentials.into() })
}

async fn send(webhooks: &HttpWebhooks, config: &PushConfig) -> Result<(), Error> {
    webhooks.post(config, Dialect::V1, Json::literal(BODY)).await
}

#[tokio::test]
async fn an_event_arrives_as_it_is_with_its_credentials() {
    for (allowed, host) in
        [("127.0.0.0/8", "127.0.0.1"), ("127.0.0.1", "localhost"), ("localhost", "LOCALHOST")]
    {
        let ((port, seen), webhooks) = (receiver().await, allowing(&[allowed]));
        let bare = PushConfig {
            authentication: authentication("Bearer", ""),
            ..at(format!("http://{host}:{port}/200"))
        };
        let full = PushConfig {
            token: "t 1".into(),
            authentication: authentication("Basic", "YTpi"),
            ..bare.clone()
        };
        webhooks.check(&full).await.unwrap();
        send(&webhooks, &full).await.unwrap();
        send(&webhooks, &bare).await.unwrap();
        let seen = seen.lock().unwrap();
        let arrived = seen.requests.iter().map(|(headers, body)| {
            let names = ["content-type", "authorization", "x-a2a-notification-token"];
            (names.map(|name| headers.get(name).map_or("-", |value| value.to_str().unwrap())), &**body)
        });
        let expected =
            [(["application/json", "Basic YTpi", "t 1"], BODY), (["application/json", "-", "-"], BODY)];
        assert_eq!((Vec::from_iter(arrived), seen.connections), (expected.into(), 1));
    }
}

#[tokio::test]
async fn loopback_is_refused_unless_it_is_allowed() {
    let (port, seen) = receiver().await;
    for webhooks in [allowing(&[]), allowing(&["hooks.internal", "10.0.0.0/8"])] {
        for host in ["127.0.0.1", "localhost", "2130706433", "0x7f.1", "[::ffff:127.0.0.1]"] {
            let config = at(format!("http://{host}:{port}/200"));
            for outcome in [webhooks.check(&config).await, send(&webhooks, &config).await] {
                let error = outcome.unwrap_err();
                assert_eq!((error.code, error.retryable), (Code::InvalidArgument, false), "{host}");
                assert!(error.message.contains("`push.allow_private`"), "{error}");
            }
        }
    }
    assert_eq!(seen.lock().unwrap().connections, 0);
}

#[tokio::test]
async fn a_config_that_cannot_be_sent_is_refused() {
    let ((port, seen), webhooks) = (receiver().await, allowing(&["127.0.0.1"]));
    let good = at(format!("http://127.0.0.1:{port}/200"));
    for (config, expected) in [
        (at("hush".into()), "url must be http or https"),
        (at(format!("ftp://127.0.0.1:{port}/hush")), "url must be http or https"),
        (at(format!("{}?{}", good.url, "hush".repeat(3000))), "up to 8192 bytes"),
        (at(format!("http://hush@127.0.0.1:{port}/200")), "no user or password"),
        (PushConfig { token: "hush\r\nX: y".into(), ..good.clone() }, "token must be"),
        (PushConfig { token: "hushé".into(), ..good.clone() }, "token must be"),
        (
            PushConfig { authentication: authentication("Bearer", "hush\n"), ..good.clone() },
            "credentials must be",
        ),
        (PushConfig { authentication: authentication("", "hush"), ..good.clone() }, "need a scheme"),
    ] {
        let error = webhooks.check(&config).await.unwrap_err();
        assert!(error.message.contains(expected) && !error.message.contains("hush"), "{error}");
        assert_eq!(error.code, Code::InvalidArgument);
        assert_eq!(send(&webhooks, &config).await, Err(error));
    }
    assert_eq!(seen.lock().unwrap().connections, 0);
}

#[tokio::test]
async fn only_what_may_pass_is_retryable() {
    let ((port, seen), webhooks) = (receiver().await, allowing(&["127.0.0.1"]));
    let statuses =
        [(408, true), (429, true), (503, true), (302, false), (307, false), (401, false), (410, false)];
    for (status, retryable) in statuses {
        let error = send(&webhooks, &at(format!("http://127.0.0.1:{port}/{status}?hush"))).await.unwrap_err();
        assert_eq!((error.retryable, error.detail("status")), (retryable, Some(status)));
        assert_eq!(error.detail("retry_after_ms"), retryable.then_some(7000));
        assert!(!format!("{error:?}").contains("hush"), "{error}");
    }
    assert_eq!(seen.lock().unwrap().requests.len(), statuses.len());

    let deaf = TcpSocket::new_v4().unwrap();
    deaf.bind("127.0.0.1:0".parse().unwrap()).unwrap();
    for (url, expected) in [
        (format!("http://{}/hush", deaf.local_addr().unwrap()), "connection refused"),
        (format!("https://127.0.0.1:{port}/200"), "TLS failed"),
    ] {
        let error = send(&webhooks, &at(url)).await.unwrap_err();
        assert!(error.retryable && error.message.ends_with(expected), "{error}");
    }
}
