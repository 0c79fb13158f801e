//! A child has no more authority or budget than its lead.

use super::*;

fn calls(agent: &str) -> Completion {
    Completion::new().call("agents-run", json!({"agent": agent, "message": "Help."}))
}

#[tokio::test]
async fn a_child_has_no_tool_that_its_lead_lacks() {
    let rig = Rig::new("").await;
    for (lead_finds, child_finds) in [(false, false), (false, true), (true, false), (true, true)] {
        rig.reload(&format!(
            "[agents.lead]\ntools = ['agents.run', 'lab/read', 'lab/set']\ndiscover = {lead_finds}\n\
             [agents.helper]\ntools = ['lab/read', 'lab/write']\ndiscover = {child_finds}"
        ))
        .await;
        let tries =
            ["read", "write", "set"].into_iter().fold(Completion::new(), |step, tool| match child_finds {
                true => step.act(&format!("lab/{tool}"), json!({})),
                false => step.call(&format!("lab__{tool}"), json!({})),
            });
        rig.script([if lead_finds { delegates("helper", "Help.") } else { calls("helper") }, tries]);
        rig.agent("lead").send(go()).await.is("completed");

        let child = &rig.model.requests()[rig.asked() - 2];
        assert_eq!(codes(&child.results()), ["{}", "UNKNOWN_TOOL", "UNKNOWN_TOOL"]);
        assert_eq!(child.functions(), if child_finds { &["find", "act"][..] } else { &["lab__read"] });
    }
    assert_eq!(rig.lab.journal().effects(), ["read"; 4]);
}

#[tokio::test]
async fn an_embedders_agent_has_no_tool_that_its_lead_lacks() {
    let rig = Rig::embedded("").await;
    for (tools, pointer, expected) in [
        ("'agents.run'", "/error/code", "UNKNOWN_OP"),
        ("'agents.run', 'demo.greet'", "/text", "Help., alice"),
    ] {
        rig.reload(&format!("[agents.lead]\ntools = [{tools}]")).await;
        rig.step(&rig.agent("lead"), calls("greeter")).await;
        assert_eq!(reported(&rig).pointer(pointer).unwrap(), expected);
    }
}

#[tokio::test]
async fn a_child_gets_what_its_lead_has_left_and_spends_it() {
    let lead = "[agents.lead]\ntools = ['agents.run']\nmax_steps = 5\nmax_tokens = 1000\nmax_seconds = 100";
    let rig = Rig::new(lead).await;
    let twice = calls("fleet").call("agents-run", json!({"message": "More."})).usage(90, 10);
    rig.script([twice, says("One.").usage(200, 100), says("Two.").usage(500, 100)]);
    let lead = rig.agent("lead").send(go()).await;
    assert_eq!((&error(&lead)["details"]["limit"], rig.asked()), (&json!("max_tokens"), 3));
    assert_eq!(rig.op("runs.get", json!({"task_id": lead.id()})).await["usage"]["input_tokens"], 790);

    let children = rig.children(&lead).await;
    assert_eq!(children.len(), 2);
    for (child, tokens) in children.iter().zip([600, 900]) {
        let limits = &rig.op("runs.current_plan", json!({"task_id": child.id()})).await["harness_config"];
        assert_eq!([&limits["max_steps"], &limits["max_tokens"]], [4, tokens]);
        assert!(limits["max_seconds"].as_u64().unwrap() <= 100, "{limits}");
    }
}

#[tokio::test]
async fn a_chain_stops_at_the_depth() {
    let rig = Rig::new("").await;
    for depth in [0, 2] {
        rig.reload(&format!("[tasks]\nmax_depth = {depth}")).await;
        let (tasks, asked) = (total(&rig.alice).await, rig.asked());
        rig.script((0..=depth).map(|_| helps()));
        rig.alice.send(go()).await.is("completed");
        assert_eq!(codes(&rig.model.requests()[asked + depth + 1].results()), ["RUN_LIMIT_EXCEEDED"]);
        assert_eq!(total(&rig.alice).await - tasks, depth as u64 + 1);
    }
}

#[tokio::test]
async fn a_run_reaches_no_other_conversation() {
    let (rig, agent) = with_peer("").await;
    let other = rig.alice.send(call_message("peer/send", json!({"message": "ask"}))).await;
    for (key, id) in [("context_id", other.context()), ("context_id", "fresh"), ("task_id", other.id())] {
        let results = rig.step(&rig.alice, acts("agents.run", json!({"message": "red", key: id}))).await;
        assert_eq!(codes(&results), ["SURFACE_NOT_ALLOWED"], "{key}");
    }
    rig.alice.get(other.id()).await.is("input-required");
    assert_eq!((total(&rig.alice).await, agent.journal().effects()), (4, vec!["ask".into()]));
}
