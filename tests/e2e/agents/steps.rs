//! What a run streams, what its model sees, and what becomes of the model's calls.

use arbora_tests::*;

use super::rig::*;

/// An event in a word or two.
fn outline(event: &Event) -> Option<String> {
    if let Some(text) = event.delta() {
        return (!text.is_empty()).then(|| format!("text {text}"));
    }
    let data = &event.body["statusUpdate"]["status"]["message"]["parts"][0]["data"];
    match (data.get("tool_call"), data.get("tool_result")) {
        (Some(call), _) => Some(format!("call {} {}", call["name"], call["arguments"])),
        (_, Some(result)) => Some(format!("result {} {}", result["ok"], result["content"].as_str().unwrap())),
        _ => event.state(),
    }
}

#[tokio::test]
async fn a_run_streams_its_text_each_call_each_result_and_its_end_in_order() {
    let rig = Rig::new("").await;
    for binding in Binding::ALL {
        let gate = Gate::default();
        rig.script([
            says("One ").hold(&gate).text("moment.").act("lab/write", json!({"n": 1})),
            acts("lab/read", json!({"n": 2})),
            says("Voilà ").text("🌳\n\ndata: x"),
        ]);
        let client = rig.alice.caller.a2a(binding);
        let mut stream = client.stream(go()).await;
        // The model is still speaking.
        stream.until(|event| event.delta() == Some("One ")).await;
        gate.open();
        let events = stream.finish().await;

        let expected = [
            "text One ",
            "text moment.",
            r#"call "act" {"op":"lab/write","params":{"n":1}}"#,
            r#"result true {"n":1}"#,
            r#"call "act" {"op":"lab/read","params":{"n":2}}"#,
            r#"result true {"n":2}"#,
            "text Voilà ",
            "text 🌳\n\ndata: x",
            "completed",
        ];
        let outlined = events[1..].iter().filter_map(outline).skip_while(|word| word == "working");
        assert_eq!(outlined.collect::<Vec<_>>(), expected, "{binding:?}");
        let task = Task::fold(&events);
        assert_eq!(texts(&task), json!([["text-1", "One moment."], ["text-3", "Voilà 🌳\n\ndata: x"]]));
        assert_eq!(task.content(), client.get(task.id()).await.content(), "{binding:?}");

        let prompt = rig.prompt();
        assert_paired(&prompt);
        assert_eq!(prompt.texts("assistant"), ["One moment.", ""]);
        assert_eq!(prompt.results(), [r#"{"n":1}"#, r#"{"n":2}"#]);
    }
    assert_eq!(rig.lab.journal().effects(), ["write", "read"].repeat(3));
}

#[tokio::test]
async fn an_agent_gets_its_tools_as_functions_unless_it_discovers_or_they_do_not_fit() {
    let rig = Rig::new(
        "[models.small]\nurl = 'URL'\nmodel = 'small'\ncontext_tokens = 800
         [agents.clerk]\ninstructions = 'Keep the books.'\ntools = ['lab/read', 'lab/w*']
         [agents.seeker]\ntools = ['lab/read']\ndiscover = true
         [agents.cramped]\ntools = ['lab/*']\nmodels = ['small']
         [agents.talker]",
    )
    .await;
    for (client, functions) in [
        (rig.alice.clone(), &["act", "find"][..]),
        (rig.alice.at("/a2a/agent"), &["act", "find"]),
        (rig.agent("seeker"), &["act", "find"]),
        (rig.agent("cramped"), &["act", "find"]),
        (rig.agent("talker"), &[]),
        (rig.agent("clerk"), &["lab__read", "lab__write"]),
    ] {
        let task = client.send(go()).await;
        let prompt = rig.prompt();
        let mut offered = prompt.functions();
        offered.sort_unstable();
        assert_eq!(offered, functions, "{}", task.is("completed")["metadata"]);
    }

    let prompt = rig.prompt();
    assert_eq!((prompt.texts("system"), prompt.user_text()), (vec!["Keep the books.".into()], "Go.".into()));
    let write = json!({"name": "lab__write", "description": "Records its arguments", "parameters": {"type": "object"}});
    assert!(
        prompt.body["tools"].as_array().unwrap().iter().any(|it| it["function"] == write),
        "{}",
        prompt.text
    );
    let call = Completion::new().call("lab__write", json!({"n": 1}));
    assert_eq!(rig.step(&rig.agent("clerk"), call).await, [r#"{"n":1}"#]);
    assert_eq!(rig.step(&rig.agent("cramped"), acts("lab/set", json!({"n": 2}))).await, [r#"{"n":2}"#]);
    assert_eq!(rig.lab.journal().effects(), ["write", "set"]);
}

#[tokio::test]
async fn an_operation_can_be_a_function() {
    let rig = Rig::embedded("[agents.host]\ntools = ['demo.*']").await;
    rig.agent("host").send(go()).await.is("completed");
    let prompt = rig.prompt();
    let [name] = prompt.functions()[..] else { panic!("{}", prompt.text) };
    assert!(name.chars().all(|c| c.is_ascii_alphanumeric() || "_-".contains(c)), "{name}");
    let call = Completion::new().call(name, json!({"text": "Hi"}));
    assert_eq!(rig.step(&rig.agent("host"), call).await, [r#"{"text":"Hi, alice"}"#]);
}

#[tokio::test]
async fn a_malformed_call_goes_back_to_the_model_and_has_no_effect() {
    let rig = Rig::new("[agents.clerk]\ntools = ['lab/write']").await;
    let deep = format!(r#"{{"a":{}{}}}"#, "[".repeat(1000), "]".repeat(1000));
    for (agent, function, arguments, expected) in [
        ("clerk", "lab__write", r#"{"n": 1"#, "INVALID_ARGUMENT"),
        ("clerk", "lab__write", "write it", "INVALID_ARGUMENT"),
        ("clerk", "lab__write", "[1]", "INVALID_ARGUMENT"),
        ("clerk", "lab__write", r#"{"n": 1} {"n": 2}"#, "INVALID_ARGUMENT"),
        ("clerk", "lab__write", r#"{"n": 1, "n": 2}"#, "INVALID_ARGUMENT"),
        ("clerk", "lab__write", &deep, "INVALID_ARGUMENT"),
        ("clerk", "", "{}", "UNKNOWN_TOOL"),
        ("fleet", "lab__write", "{}", "UNKNOWN_TOOL"),
        ("fleet", "act", "", "INVALID_ARGUMENT"),
        ("fleet", "act", r#"{"op": 7}"#, "INVALID_ARGUMENT"),
        ("fleet", "act", r#"{"op": "lab/write", "n": 1}"#, "INVALID_ARGUMENT"),
        ("fleet", "act", r#"{"op": "lab/write", "params": [1]}"#, "INVALID_ARGUMENT"),
        ("fleet", "find", r#"{"intent": 7}"#, "INVALID_ARGUMENT"),
    ] {
        let results = rig.step(&rig.agent(agent), Completion::new().raw_call(function, arguments)).await;
        assert_eq!(codes(&results), [expected], "{function} {arguments:.40}");
        let prompt = rig.prompt();
        assert_paired(&prompt);
        let call = prompt.messages().iter().find_map(|message| message["tool_calls"].get(0)).unwrap();
        assert!(call["function"]["arguments"].as_str().unwrap().starts_with('{'), "{call}");
    }
    assert_eq!(rig.ran(), json!([]));
}

#[tokio::test]
async fn arguments_that_are_absent_or_quoted_are_understood() {
    let rig = Rig::new("[agents.clerk]\ntools = ['lab/write']").await;
    let calls = Completion::new().raw_call("lab__write", "").call("lab__write", json!(r#"{"n":1}"#));
    rig.step(&rig.agent("clerk"), calls).await;
    let calls = acts("lab/write", json!(r#"{"n":2}"#)).call("act", json!({"op": "lab/write"}));
    rig.step(&rig.alice, calls).await;
    assert_eq!(rig.ran(), json!([{}, {"n": 1}, {"n": 2}, {}]));
}

#[tokio::test]
async fn calls_with_no_id_or_the_same_id_each_run_once_and_get_their_own_result() {
    let rig = Rig::new("").await;
    let step = |ids: &[Value], first: usize| {
        ids.iter().enumerate().fold(Completion::new(), |answer, (index, id)| {
            let arguments = json!({"op": "lab/write", "params": {"n": first + index}}).to_string();
            let call = json!({"index": index, "id": id, "function": {"name": "act", "arguments": arguments}});
            answer.event(&json!({"choices": [{"index": 0, "delta": {"tool_calls": [call]}}]}).to_string())
        })
    };
    rig.script([step(&[Value::Null, json!(""), json!("same"), json!("same")], 0), step(&[json!("same")], 4)]);
    let task = rig.alice.send(go()).await;

    let expected: Vec<_> = (0..5).map(|n| json!({"n": n})).collect();
    assert_eq!(rig.ran(), json!(expected));
    assert_eq!(rig.prompt().results(), expected.iter().map(Value::to_string).collect::<Vec<_>>());
    assert_paired(&rig.prompt());
    let (calls, results) = (json!(task.recorded("tool_call")), json!(task.recorded("tool_result")));
    let mut ids = column(&calls, "id");
    assert_eq!(ids, column(&results, "id"));
    ids.sort_unstable();
    ids.dedup();
    assert!(ids.len() == 5 && !ids.contains(&""), "a client pairs them by id: {calls}");
}

#[tokio::test]
async fn a_big_integer_keeps_its_digits_to_the_tool_the_history_and_the_model() {
    const BIG: &str = "123456789012345678901234567890";
    let rig = Rig::new("[agents.clerk]\ntools = ['lab/write']").await;
    let params = json!({"n": verbatim(BIG)});
    let written = format!(r#"{{"n":{BIG}}}"#);
    for (agent, call) in [
        ("fleet", acts("lab/write", params.clone())),
        ("clerk", Completion::new().call("lab__write", params)),
    ] {
        rig.script([call]);
        let answer = rig.agent(agent).call("SendMessage", json!({"message": go()})).await;
        assert!(answer.text.contains(&written), "{}", answer.text);
        // The lab echoes what it got.
        assert_eq!(rig.prompt().results(), [&*written]);
        assert_eq!(rig.prompt().text.matches(BIG).count(), 2);
    }
}

#[tokio::test]
async fn each_kind_of_result_reaches_the_model_as_text() {
    let rig = Rig::new("").await;
    let text = |text| json!({"type": "text", "text": text});
    let image = json!({"type": "image", "mimeType": "image/png", "data": "AAAA"});
    let embedded = json!({"type": "resource", "resource": {"uri": "lab://a", "text": "inside"}});
    let link = json!({"type": "resource_link", "uri": "lab://b", "name": "b"});
    for (result, expected) in [
        (json!({"content": [text("a"), text("b")]}), "a\nb"),
        (json!({"content": [text("no")], "isError": true}), "Error: no"),
        (json!({"content": [], "structuredContent": {"n": 1}}), r#"{"n":1}"#),
        (json!({"content": [image, embedded, link]}), "[image left out]\ninside\nlab://b"),
    ] {
        assert_eq!(rig.step(&rig.alice, acts("lab/verbatim", result)).await, [expected]);
    }
    let failed = rig.step(&rig.alice, acts("lab/fail", json!({}))).await;
    assert!(failed[0].starts_with("Error ") && failed[0].contains("broken"), "{failed:?}");
}

#[tokio::test]
async fn a_call_that_was_cut_off_is_not_made_and_does_not_pass_for_an_answer() {
    let rig = Rig::new("").await;
    let cut_off = acts("lab/write", json!({"n": 1})).act("lab/write", json!({"n": 2})).finish("length");
    rig.step(&rig.alice, cut_off).await;
    assert_eq!(rig.ran(), json!([{"n": 1}]));

    rig.script([says("I will save it.").act("lab/write", json!({"n": 3})).finish("length")]);
    let task = rig.alice.send(go()).await;
    assert_eq!(rig.ran(), json!([{"n": 1}]));
    assert_ne!((&*task.state(), &*task.text()), ("completed", "I will save it."));
}
