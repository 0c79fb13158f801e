use agent_run::{Function, Input, Model, Prompt, ToolCall, Turn};
use arbora_kernel::Json;
use model_openai::{OpenAiModel, Settings};

use crate::server::{KEY, Server, ask, hello, plain};

#[tokio::test]
async fn a_conversation_is_sent_with_its_schemas_raw() {
    let server = Server::start([hello()]).await;
    let call =
        |id: &str, arguments: &str| ToolCall { id: id.into(), name: "f".into(), arguments: arguments.into() };
    let image = Input::Image { media_type: "image/png".into(), base64: "AAA=".into() };
    let turns = [
        Turn::System("Be \"brief\".".into()),
        Turn::User(vec![Input::Text("a".into()), Input::Text("b".into())]),
        Turn::Assistant { text: String::new(), calls: vec![call("1", r#"{"n":1e400}"#), call("2", "{oops")] },
        Turn::Tool { call_id: "1".into(), text: "done".into() },
        Turn::Assistant { text: "ok".into(), calls: vec![] },
        Turn::User(vec![Input::Text("see".into()), image]),
    ];
    let parameters = Json::literal(r#"{"z":1,"maximum":100000000000000000000001}"#);
    let functions = [Function { name: "f".into(), description: "d".into(), parameters }];
    server.model().complete(Prompt { turns: &turns, functions: &functions }, &mut |_| {}).await.unwrap();
    let expected = concat!(
        r#"{"model":"m","messages":[{"role":"system","content":"Be \"brief\"."},{"role":"user","content":"a\n\nb"},"#,
        r#"{"role":"assistant","content":null,"tool_calls":["#,
        r#"{"type":"function","id":"1","function":{"name":"f","arguments":"{\"n\":1e400}"}},"#,
        r#"{"type":"function","id":"2","function":{"name":"f","arguments":"{}"}}]},"#,
        r#"{"role":"tool","tool_call_id":"1","content":"done"},{"role":"assistant","content":"ok"},"#,
        r#"{"role":"user","content":[{"type":"text","text":"see"},"#,
        r#"{"type":"image_url","image_url":{"url":"data:image/png;base64,AAA="}}]}],"#,
        r#""tools":[{"type":"function","function":{"name":"f","description":"d","#,
        r#""parameters":{"z":1,"maximum":100000000000000000000001}}}],"#,
        r#""stream":true,"stream_options":{"include_usage":true},"max_tokens":7}"#,
    );
    assert_eq!(server.bodies(), [expected]);
    assert_eq!(server.seen.lock().unwrap().requests[0].1["authorization"], format!("Bearer {KEY}"));
}

#[tokio::test]
async fn each_form_of_a_base_reaches_the_same_path() {
    for (base, path) in [
        ("", "/chat/completions"),
        ("/v1/", "/v1/chat/completions"),
        ("/v1/chat/completions", "/v1/chat/completions"),
        ("/v1/chat/completions/", "/v1/chat/completions"),
        ("/d/m?api-version=1", "/d/m/chat/completions?api-version=1"),
    ] {
        let server = Server::start([hello()]).await;
        ask(&OpenAiModel::new(Settings { api_key: None, ..server.settings(base) })).await.0.unwrap();
        let (uri, headers, _) = &server.seen.lock().unwrap().requests[0];
        assert_eq!((uri.to_string(), headers.get("authorization")), (path.into(), None));
    }
}

#[tokio::test]
async fn a_refused_field_is_left_out_from_then_on() {
    let renamed =
        r#"{"error":{"message":"'max_tokens' is not supported. Use 'max_completion_tokens' instead."}}"#;
    let unknown =
        || plain(422, &[], r#"{"detail":[{"type":"extra_forbidden","loc":["body","stream_options"]}]}"#);
    let server = Server::start([plain(400, &[], renamed), unknown(), hello(), unknown()]).await;
    let model = server.model();
    assert_eq!(ask(&model).await.0.unwrap().text, "hello");
    assert_eq!(ask(&model).await.0.unwrap_err().detail("status"), Some(422));
    let last = r#"{"model":"m","messages":[{"role":"user","content":"hi"}],"stream":true,"max_completion_tokens":7}"#;
    assert_eq!(server.bodies()[2..], [last, last]);
}

#[tokio::test]
async fn one_connection_serves_every_request() {
    let server =
        Server::start([hello(), plain(429, &[("retry-after", "0")], "busy"), hello(), hello()]).await;
    let model = server.model();
    for _ in 0..3 {
        ask(&model).await.0.unwrap();
    }
    assert_eq!(server.seen.lock().unwrap().connections, 1);
}

#[tokio::test]
async fn earlier_calls_are_signed_for_a_server_that_insists() {
    let unsigned = r#"[{"error":{"code":400,"message":"Function call is missing a thought_signature"}}]"#;
    let server = Server::start([plain(400, &[], unsigned), hello()]).await;
    let calls = vec![ToolCall { id: "1".into(), name: "f".into(), arguments: "{}".into() }];
    let turns = [Turn::Assistant { text: String::new(), calls }];
    server.model().complete(Prompt { turns: &turns, functions: &[] }, &mut |_| {}).await.unwrap();
    let signature = r#""extra_content":{"google":{"thought_signature":"skip_thought_signature_validator"}}"#;
    assert_eq!(Vec::from_iter(server.bodies().iter().map(|body| body.contains(signature))), [false, true]);
}
