//! The corners of A2A that peers trip over.

use arbora_tests::Binding::{HttpJson, JsonRpc, V03};
use arbora_tests::*;
use reqwest::Method;

use super::stage::*;
use crate::governed::*;

#[tokio::test]
async fn the_version_is_a_header_or_a_query_and_absent_means_0_3() {
    let (lab, _host, alice) = setup().await;
    // This client adds no version.
    let client = alice.a2a(V03);
    let params = json!({"message": lab_call("write")});
    let body = json!({"jsonrpc": "2.0", "id": "a", "method": "SendMessage", "params": params}).to_string();
    for (header, query, accepted) in [
        (Some("1.0"), "", true),
        (Some("1.0.1"), "", true),
        (None, "?A2A-Version=1.0", true),
        (None, "", false),
        (Some(""), "", false),
        (Some("0.3"), "", false),
        (Some("1.1"), "", false),
        (Some("2.0"), "", false),
    ] {
        let before = lab.journal().effects().len();
        let request = client.request(Method::POST, query).header("content-type", "application/json");
        let request = header.iter().fold(request, |request, version| request.header("a2a-version", *version));
        let answer = Answer::fetch(request.body(body.clone())).await;
        assert_eq!((answer.is_ok(), &answer.body["id"]), (accepted, &json!("a")), "{header:?}{query}");
        assert!(accepted || (answer.status == 200 && answer.error()["code"] == -32009), "{}", answer.text);
        assert_eq!(lab.journal().effects().len() - before, usize::from(accepted));
    }
    for version in ["", "0.3", "0.3.0"] {
        Answer::fetch(client.rpc("tasks/list", json!({})).header("a2a-version", version)).await.result();
    }
    let rest = Answer::fetch(client.request(Method::GET, "/tasks").header("a2a-version", "2.0")).await;
    assert_eq!((rest.status, rest.reason()), (400, "VERSION_NOT_SUPPORTED"));
}

#[tokio::test]
async fn each_refusal_has_its_code_on_each_binding_and_is_never_a_stream() {
    let (lab, _host, alice) = setup().await;
    let done = alice.a2a(JsonRpc).send(lab_call("read")).await;
    let canceled = alice.a2a(JsonRpc).send(lab_call("destroy")).await;
    alice.a2a(JsonRpc).cancel(canceled.id()).await;
    let more = |id: &str| json!({"message": with(lab_call("write"), "taskId", id)});
    let (unsupported, not_found) = (("UNSUPPORTED_OPERATION", -32004, 400), ("TASK_NOT_FOUND", -32001, 404));
    for (method, params, (reason, code, status)) in [
        ("GetTask", json!({"id": "absent"}), not_found),
        ("SubscribeToTask", json!({"id": "absent"}), not_found),
        ("SendMessage", more("absent"), not_found),
        ("GetTaskPushNotificationConfig", json!({"taskId": done.id(), "id": "absent"}), not_found),
        ("CancelTask", json!({"id": done.id()}), ("TASK_NOT_CANCELABLE", -32002, 400)),
        ("CancelTask", json!({"id": canceled.id()}), ("TASK_NOT_CANCELABLE", -32002, 400)),
        ("SubscribeToTask", json!({"id": done.id()}), unsupported),
        ("SendMessage", more(done.id()), unsupported),
        ("SendStreamingMessage", more(done.id()), unsupported),
    ] {
        for binding in Binding::ALL {
            let answer = alice.a2a(binding).call(method, params.clone()).await;
            let expected = if binding == HttpJson { (status, json!(status)) } else { (200, json!(code)) };
            assert_eq!(
                (answer.status, answer.error()["code"].clone()),
                expected,
                "{method}: {}",
                answer.text
            );
            assert_eq!(
                [answer.reason(), answer.info()["domain"].as_str().unwrap()],
                [reason, "a2a-protocol.org"]
            );
        }
    }
    assert_eq!((total(&alice.a2a(JsonRpc)).await, lab.journal().effects()), (2, vec!["read".into()]));
}

#[tokio::test]
async fn a_malformed_request_makes_no_task() {
    let (lab, _host, alice) = setup().await;
    let call = lab_call("write");
    for (what, params) in [
        ("no message", json!({})),
        ("no parts", json!({"message": message(json!([]))})),
        ("an empty part", json!({"message": message(json!([{}]))})),
        ("no id", json!({"message": with(call.clone(), "messageId", "")})),
        ("the agent's role", json!({"message": with(call.clone(), "role", "ROLE_AGENT")})),
        ("an unknown role", json!({"message": with(call.clone(), "role", "ROLE_KING")})),
        ("bytes that are not base64", json!({"message": message(json!([{"raw": "%%%"}]))})),
        ("metadata that is no object", json!({"message": with(call.clone(), "metadata", 7)})),
        ("a negative length", json!({"message": call, "configuration": {"historyLength": -1}})),
    ] {
        for binding in Binding::ALL {
            let answer = alice.a2a(binding).call("SendMessage", params.clone()).await;
            let code = if binding == HttpJson { 400 } else { -32602 };
            assert_eq!(answer.error()["code"], code, "{what} on {binding:?}: {}", answer.text);
        }
    }
    let client = alice.a2a(JsonRpc);
    for (body, code) in [
        (r#"{"jsonrpc":"2.0","id":1,"method":"#, -32700),
        (r#"{"jsonrpc":"1.0","id":1,"method":"ListTasks"}"#, -32600),
        (r#"{"jsonrpc":"2.0","id":1}"#, -32600),
        ("[]", -32600),
        (r#"{"jsonrpc":"2.0","id":1,"method":"Absent"}"#, -32601),
        (r#"{"jsonrpc":"2.0","id":1,"method":"GetTask","params":{}}"#, -32602),
        (r#"{"jsonrpc":"2.0","id":1,"method":"GetTask","params":{"id":7}}"#, -32602),
    ] {
        let request = client.request(Method::POST, "").header("content-type", "application/json").body(body);
        assert_eq!(Answer::fetch(request).await.error()["code"], code, "{body}");
    }
    assert_eq!((total(&client).await, lab.journal().effects().len()), (0, 0));
}

#[tokio::test]
async fn a_request_without_a_live_token_gets_401() {
    let (lab, host, _) = setup().await;
    for token in ["", "arb_wrong"] {
        for client in Binding::ALL.map(|binding| Caller::new(&host.url(), token).a2a(binding)) {
            for endpoint in ["/a2a", "/a2a/agent", "/a2a/agents/fleet"] {
                let answer =
                    client.at(endpoint).call("SendMessage", json!({"message": lab_call("write")})).await;
                assert_eq!(answer.status, 401, "{}", answer.text);
            }
            assert_eq!(client.call("ListTasks", json!({})).await.status, 401);
        }
    }
    assert!(lab.journal().effects().is_empty());
}

#[tokio::test]
async fn a_foreign_host_or_origin_is_refused_despite_a_good_token() {
    let (lab, _host, alice) = setup().await;
    for (name, value) in [("host", "other.test"), ("origin", "https://other.test")] {
        for client in Binding::ALL.map(|binding| alice.a2a(binding)) {
            let request = client.prepare("SendMessage", json!({"message": lab_call("write")}));
            assert_eq!(Answer::fetch(request.header(name, value)).await.status, 403, "{name}");
        }
    }
    assert!(lab.journal().effects().is_empty());
}

#[tokio::test]
async fn only_a_send_wraps_its_task() {
    let (_lab, _host, alice) = setup().await;
    for client in [JsonRpc, HttpJson].map(|binding| alice.a2a(binding)) {
        let sent = client.call("SendMessage", json!({"message": lab_call("destroy")})).await;
        assert_eq!(sent.result().as_object().unwrap().keys().collect::<Vec<_>>(), ["task"]);
        for method in ["GetTask", "CancelTask"] {
            let answer = client.call(method, json!({"id": sent.task().id()})).await;
            assert_eq!(answer.result()["id"], sent.task().id(), "{method}");
            assert!(answer.result()["status"]["timestamp"].as_str().unwrap().ends_with('Z'));
        }
    }
}

#[tokio::test]
async fn the_host_names_tasks_keeps_a_context_and_ignores_what_it_does_not_know() {
    let (lab, _host, alice) = setup().await;
    let mut ids = Vec::new();
    for client in Binding::ALL.map(|binding| alice.a2a(binding)) {
        let message = with(with(lab_call("write"), "contextId", "mine: é/1"), "future", true);
        let request = client.prepare("SendMessage", json!({"message": message, "future": [1]}));
        let answer = Answer::fetch(request.header("a2a-extensions", "urn:unknown")).await;
        assert!(
            answer.status == 200 && answer.text.contains(r#""contextId":"mine: é/1""#),
            "{}",
            answer.text
        );
        ids.push(client.list(json!({"contextId": "mine: é/1"})).await["tasks"][0]["id"].take());
    }
    // The three messages had one id.
    ids.dedup();
    assert_eq!((ids.len(), lab.journal().effects().len()), (3, 3));

    let client = alice.a2a(JsonRpc);
    let waiting = client.send(lab_call("destroy")).await;
    let message = with(with(text_message("yes"), "taskId", waiting.id()), "contextId", "another");
    assert_eq!(client.call("SendMessage", json!({"message": message})).await.error()["code"], -32602);
    assert_eq!(client.get(waiting.id()).await.content(), waiting.content());
}

#[tokio::test]
async fn http_json_answers_in_its_own_media_type_unless_only_the_plain_one_is_named() {
    let (_lab, _host, alice) = setup().await;
    let (client, [plain, own]) = (alice.a2a(HttpJson), ["application/json", "application/a2a+json"]);
    let both = format!("{plain}, {own}");
    for (header, named, expected) in [
        ("accept", "*/*", own),
        ("accept", &both, own),
        ("accept", plain, plain),
        ("content-type", plain, plain),
    ] {
        for (path, status) in [("/tasks", 200), ("/tasks/none", 404)] {
            let response = client.request(Method::GET, path).header(header, named).send().await.unwrap();
            assert_eq!(response.status(), status);
            assert_eq!(response.headers()["content-type"], expected, "{path}, {header}: {named}");
        }
    }
}

#[tokio::test]
async fn http_json_takes_either_media_type_and_either_verb_to_subscribe() {
    let (_lab, _host, alice) = setup().await;
    let client = alice.a2a(HttpJson);
    for kind in ["application/json", "application/a2a+json", "application/json; charset=utf-8"] {
        let request = client.request(Method::POST, "/message:send").header("content-type", kind);
        let answer = Answer::fetch(request.body(json!({"message": lab_call("read")}).to_string())).await;
        assert_eq!(answer.body["task"]["status"]["state"], "TASK_STATE_COMPLETED", "{kind}");
    }
    let task = client.send(lab_call("destroy")).await;
    for verb in [Method::GET, Method::POST] {
        let request = client.request(verb, &format!("/tasks/{}:subscribe", task.id()));
        let mut stream = Stream::open(HttpJson, request).await.unwrap();
        assert_eq!(stream.task().await.content(), task.content());
    }
    let bare = Answer::fetch(client.request(Method::POST, &format!("/tasks/{}:cancel", task.id()))).await;
    assert_eq!(bare.body["status"]["state"], "TASK_STATE_CANCELED");
}
