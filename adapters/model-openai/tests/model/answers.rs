use std::io;

use agent_run::{Completion, ToolCall, Usage};
use futures_util::stream;

use crate::server::{STOP, Server, ask, events, framed, plain, streamed, text};

fn said(text: &str) -> Completion {
    Completion { text: text.into(), ..Completion::default() }
}

fn call(id: &str, name: &str, arguments: &str) -> ToolCall {
    ToolCall { id: id.into(), name: name.into(), arguments: arguments.into() }
}

#[tokio::test]
async fn text_comes_in_pieces_and_usage_last() {
    let usage = r#"{"choices":[],"usage":{"prompt_tokens":3,"completion_tokens":2,"total_tokens":9}}"#;
    let thought = r#"{"choices":[{"delta":{"content":null,"reasoning_content":"hm"},"finish_reason":""}]}"#;
    let body = framed(&[
        r#"{"choices":[]}"#,
        thought,
        &text("Привет"),
        &text(r"\n\ud83d\ude00"),
        STOP,
        usage,
        "[DONE]",
    ]);
    let body = format!(": waiting\n\nevent: ping\ndata: 1\n\n{body}").replace('\n', "\r\n");
    let server = Server::start([streamed(&body, stream::empty())]).await;
    let (completion, pieces) = ask(&server.model()).await;
    assert_eq!(pieces, ["Привет", "\n😀"]);
    let usage = Some(Usage { input_tokens: 3, output_tokens: 6 });
    assert_eq!(completion.unwrap(), Completion { usage, ..said("Привет\n😀") });
}

#[tokio::test]
async fn servers_differ_in_how_they_answer() {
    let delta = |delta: &str| format!(r#"{{"choices":[{{"delta":{delta}}}]}}"#);
    let calls = |calls: &str| delta(&format!(r#"{{"tool_calls":[{calls}]}}"#));
    let calling = |calls| Completion { calls, ..said("") };
    let whole = r#" {"choices":[{"message":{"content":"a","tool_calls":[
        {"function":{"name":"f","arguments":""}},{"function":{"name":"f","arguments":""}}]}}]}"#;
    let a = &*text("a");
    for (case, reply, expected) in [
        (
            "arguments in pieces",
            events(&[
                &calls(r#"{"index":0,"id":"1","type":"function","function":{"name":"f","arguments":""}}"#),
                &calls(r#"{"index":0,"id":null,"function":{"name":null,"arguments":"{\"x\""}}"#),
                &calls(
                    r#"{"index":0,"function":{"arguments":":1}"}},{"index":1,"id":2,"function":{"name":"g"}}"#,
                ),
                STOP,
            ]),
            calling(vec![call("1", "f", r#"{"x":1}"#), call("2", "g", "")]),
        ),
        (
            "arguments as an object",
            events(&[&calls(r#"{"function":{"name":"f","arguments":{"n":100000000000000000001}}}"#), STOP]),
            calling(vec![call("", "f", r#"{"n":100000000000000000001}"#)]),
        ),
        ("plain JSON", plain(200, &[], whole), Completion { calls: vec![call("", "f", ""); 2], ..said("a") }),
        ("parts", events(&[&delta(r#"{"content":[{"thinking":[]},{"text":"a"}]}"#), STOP]), said("a")),
        ("a refusal", events(&[&delta(r#"{"refusal":"no"}"#), STOP]), said("no")),
        ("no reason", events(&[a, "[DONE]"]), said("a")),
        ("no label or blank line", plain(200, &[], framed(&[a, STOP]).trim_end()), said("a")),
        ("left open", streamed(&framed(&[a, STOP, "[DONE]"]), stream::pending()), said("a")),
        (
            "reset at the end",
            streamed(&framed(&[a, STOP]), stream::iter([Err(io::Error::other("reset"))])),
            said("a"),
        ),
        (
            "at the limit",
            events(&[a, &STOP.replace("stop", "length")]),
            Completion { cut_off: true, ..said("a") },
        ),
    ] {
        let server = Server::start([reply]).await;
        let (completion, pieces) = ask(&server.model()).await;
        assert_eq!(pieces.concat(), expected.text, "{case}");
        assert_eq!(completion, Ok(expected), "{case}");
    }
}
