use std::{io, time::Duration};

use agent_run::{Model, Prompt};
use arbora_kernel::Code;
use futures_util::{StreamExt, stream};
use model_openai::{OpenAiModel, Settings};
use tokio::{net::TcpSocket, sync::oneshot};

use crate::server::{KEY, Server, ask, events, framed, hello, plain, streamed, text};

#[tokio::test]
async fn a_lasting_failure_is_told_once_and_without_secrets() {
    let echo = format!(r#"{{"error":{{"message":"Bad key {KEY},\n or sk-hush****34"}}}}"#);
    let calls = (0..300).map(|index| format!(r#"{{"index":{index},"function":{{"name":"f"}}}}"#));
    let calls =
        format!(r#"{{"choices":[{{"delta":{{"tool_calls":[{}]}}}}]}}"#, Vec::from_iter(calls).join(","));
    for (reply, expected) in [
        (plain(401, &[], &echo), "`api_key_env` names): Bad key [redacted], or [redacted]"),
        (plain(400, &[], r#"[{"error":{"code":400,"message":"no"}}]"#), "answered HTTP 400: no"),
        (plain(400, &[], r#"{"object":"error","message":"no\u001b"}"#), r"HTTP 400: no\u001b"),
        (plain(404, &[], "no /hush-0123456789ab?k=hush%21"), "/v1): no /[redacted]?k=[redacted]"),
        (plain(403, &[], "<html>hush</html>"), "answered HTTP 403"),
        (plain(400, &[], &"x".repeat(9999)), "xx…"),
        (plain(307, &[("location", "/hush")], ""), "not followed; correct the profile's `url`)"),
        (
            plain(429, &[("retry-after", "3600")], r#"{"error":"slow"}"#),
            "3600 seconds, which is too long: slow",
        ),
        (plain(200, &[], "<html>hush</html>"), "no chat completion; check the profile's `url`"),
        (plain(200, &[], r#"{"data":[]}"#), "no chat completion; check the profile's `url`"),
        (events(&[r#"{"error":{"code":400,"message":"too long"}}"#]), "reported an error: too long"),
        (events(&[&format!(r#"{{"choices":"{KEY}"}}"#)]), "expected a sequence at line 1 column 25"),
        (events(&[&calls]), "more than 256 tool calls at once"),
        (events(&[&text(&"x".repeat(9 << 20))]), "larger than 8388608 bytes"),
        (
            streamed("data: ", stream::repeat(vec![b'x'; 1 << 20].into()).map(Ok)),
            "larger than 67108864 bytes",
        ),
    ] {
        let server = Server::start([reply]).await;
        let (outcome, pieces) = ask(&OpenAiModel::new(server.settings("/hush-0123456789ab?k=hush%21"))).await;
        let error = outcome.unwrap_err();
        assert!(error.message.ends_with(expected) && !format!("{error:?}").contains("hush"), "{error}");
        assert_eq!((error.code, error.retryable), (Code::ModelError, false), "{error}");
        assert_eq!((server.bodies().len(), pieces.len()), (1, 0), "{error}");
    }
}

#[tokio::test]
async fn what_may_pass_is_tried_again_with_nothing_left_over() {
    let half = r#"{"choices":[{"delta":{"tool_calls":[{"function":{"name":"f","arguments":"{"}}]}}]}"#;
    for failure in [
        plain(408, &[("retry-after-ms", "1"), ("retry-after", "3600")], ""),
        plain(503, &[("retry-after", "Wed, 21 Oct 2015 07:28:00 GMT")], ""),
        events(&[r#"{"error":{"message":"overloaded"}}"#]),
        events(&[half]),
    ] {
        let server = Server::start([failure, hello()]).await;
        let (completion, pieces) = ask(&server.model()).await;
        assert_eq!((completion.unwrap().calls, pieces), (vec![], vec!["hello".into()]));
    }
}

#[tokio::test]
async fn attempts_come_to_an_end() {
    let server = Server::start((0..4).map(|_| plain(500, &[("retry-after-ms", "1")], "down"))).await;
    let error = ask(&server.model()).await.0.unwrap_err();
    assert_eq!(error.message, "the model's server answered HTTP 500, at the last of 4 attempts: down");
    assert_eq!((error.retryable, error.detail("status"), server.bodies().len()), (false, Some(500), 4));

    let deaf = TcpSocket::new_v4().unwrap();
    deaf.bind("127.0.0.1:0".parse().unwrap()).unwrap();
    let url = format!("http://user:hush@{}/hush", deaf.local_addr().unwrap()).into();
    let error = ask(&OpenAiModel::new(Settings { url, ..server.settings("") })).await.0.unwrap_err();
    assert!(error.message.contains("cannot be reached, at the last of 4 attempts"), "{error}");
    assert!(!error.retryable && !error.message.contains("hush"), "{error}");
}

#[tokio::test]
async fn after_text_the_caller_decides_whether_to_ask_again() {
    let a = &*text("a");
    for (reply, expected, retryable) in [
        (events(&[a]), "broke off", true),
        (events(&[a, r#"{"choices":[{"del"#]), "broke off", true),
        (events(&[a, r#"{"choices":[{"finish_reason":"error"}]}"#, "[DONE]"]), "broke off", true),
        (streamed(&framed(&[a]), stream::iter([Err(io::Error::other("reset"))])), "broke off", true),
        (streamed(&(framed(&[a]) + "event: error\ndata: lost\n\n"), stream::empty()), "error: lost", true),
        (events(&[a, r#"{"object":"error","message":"full","code":400}"#]), "error: full", false),
    ] {
        let server = Server::start([reply]).await;
        let (outcome, pieces) = ask(&server.model()).await;
        let error = outcome.unwrap_err();
        assert!(error.message.contains(expected), "{error}");
        assert_eq!(
            (error.retryable, pieces, server.bodies().len()),
            (retryable, vec!["a".into()], 1),
            "{error}"
        );
    }
}

#[tokio::test]
async fn silence_names_its_setting() {
    let server = Server::start([streamed("", stream::pending())]).await;
    let model = OpenAiModel::new(Settings { timeout: Duration::from_millis(100), ..server.settings("") });
    let error = ask(&model).await.0.unwrap_err();
    assert!(error.message.ends_with("`timeout_seconds`") && !error.retryable, "{error}");
}

#[tokio::test]
async fn dropping_the_call_ends_the_request() {
    let (held, released) = oneshot::channel::<()>();
    let end = stream::pending().inspect(move |_| assert!(!held.is_closed()));
    let model = Server::start([streamed(&framed(&[&text("a")]), end)]).await.model();
    let spoke = tokio::sync::Notify::new();
    let mut delta = |_: &str| spoke.notify_one();
    tokio::select! {
        outcome = model.complete(Prompt { turns: &[], functions: &[] }, &mut delta) => panic!("{outcome:?}"),
        () = spoke.notified() => {}
    }
    released.await.unwrap_err();
}
