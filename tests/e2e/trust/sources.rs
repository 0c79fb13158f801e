//! What marks a run.

use super::*;

#[tokio::test]
async fn whatever_an_untrusted_source_answers_marks_and_a_refusal_does_not() {
    let (rig, web) = setup("").await;
    let (tool, note) = (|id| acts(id, json!({})), json!({"server": "web", "uri": "lab://note"}));
    for (trusted, step, expected) in [
        ("false", tool("web/read"), Some("web/read")),
        ("false", tool("web/peek"), Some("web/peek")),
        ("false", tool("web/fail"), Some("web/fail")),
        ("false", acts("web/verbatim", json!({"content": [], "isError": true})), Some("web/verbatim")),
        ("false", acts("fleet.resources.read", note.clone()), Some("web")),
        ("false", tool("web/absent"), None),
        ("false", tool("lab/read"), None),
        ("['re*']", tool("web/read"), None),
        ("['re*']", tool("web/get"), Some("web/get")),
        ("true", tool("web/fail"), None),
        ("true", acts("fleet.resources.read", note), None),
    ] {
        rig.reload(&format!("{}trusted = {trusted}", web.table("web"))).await;
        rig.script([step, leaks()]);
        let task = rig.alice.send(go()).await;
        assert_eq!(source(&task).as_str(), expected, "{}", *task);
        task.is(if expected.is_some() { "input-required" } else { "completed" });
    }
    assert_eq!(rig.lab.journal().named("effect", "write").len(), 5);
}

#[tokio::test]
async fn a_file_marks_unless_files_are_trusted() {
    let rig = Rig::new("").await;
    rig.script([leaks()]);
    let task = rig.alice.send(attachment()).await;
    let mark = &pending(&task)["trust_mark"];
    assert!(mark["source"] == "file" && mark["remedy"].as_str().unwrap().contains("trusted_files = true"));
    assert_eq!(rig.ran(), json!([]));

    rig.reload("[tasks]\ntrusted_files = true").await;
    rig.script([leaks()]);
    assert_eq!(source(rig.alice.send(attachment()).await.is("completed")), &Value::Null);
    assert_eq!(rig.lab.journal().effects(), ["write"]);
}
