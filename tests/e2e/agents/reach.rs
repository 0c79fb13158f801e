//! A run can do what its caller can, within its allowed subset, and no more.

use arbora_tests::*;

use super::rig::*;
use crate::governed::*;

fn found(result: &str) -> Vec<String> {
    let hits: Value = result.parse().unwrap_or_else(|_| panic!("expected hits: {result}"));
    let mut ids: Vec<_> = column(&hits["items"], "op").into_iter().map(String::from).collect();
    ids.sort_unstable();
    ids
}

#[tokio::test]
async fn each_call_is_audited_as_its_callers_with_its_task() {
    let rig = Rig::new("").await;
    let bob = rig.client("bob", &["--kind", "service"]).await;
    rig.script([acts("lab/read", json!({})).act("lab/write", json!({})).act("lab/none", json!({}))]);
    let task = bob.send(go()).await;

    let log = records(&rig.host, "surface", "agent").await;
    assert_eq!(column(&log, "event"), ["read", "reserved", "outcome", "refused"]);
    assert_eq!(
        [&log[0]["target"], &log[1]["target"], &log[3]["outcome"]],
        ["lab/read", "lab/write", "UNKNOWN_TOOL"]
    );
    for (key, value) in [("task", task.id()), ("principal", "bob"), ("tenant", "local"), ("kind", "service")]
    {
        assert_eq!(column(&log, key), [value; 4]);
    }
    let sent = records(&rig.host, "op", "agents.run").await;
    assert_eq!([&sent[0]["principal"], &sent[0]["surface"]], ["bob", "a2a"]);
}

#[tokio::test]
async fn what_its_caller_may_not_do_is_refused_to_the_model() {
    let rig = Rig::new("[agents.clerk]\ntools = ['lab/read', 'lab/write', 'lab/set']").await;
    let rules = r#"forbid(principal, action == Action::"call", resource == Tool::"lab/write");
                   forbid(principal, action == Action::"discover", resource == Tool::"lab/set");"#;
    set_policy(&rig.host, &format!("{PERMIT_ALL}{rules}")).await;
    let finder = rig.client("finder", &["--scope", "kg:read,kg:write,mcp:discover"]).await;
    let stranger = rig.client("stranger", &["--tenant", "other"]).await;
    for (client, op, expected) in [
        (&finder, "lab/read", "SCOPE_REQUIRED"),
        (&stranger, "lab/read", "UNKNOWN_TOOL"),
        (&rig.alice, "lab/write", "POLICY_DENIED"),
        (&rig.alice, "lab/set", "UNKNOWN_TOOL"),
        (&rig.alice, "usage.read", "SCOPE_REQUIRED"),
    ] {
        assert_eq!(codes(&rig.step(client, acts(op, json!({}))).await), [expected], "{op}");
    }

    for (client, offered, expected) in [
        (&finder, &[][..], "UNKNOWN_TOOL"),
        (&stranger, &[], "UNKNOWN_TOOL"),
        (&rig.alice, &["lab__read", "lab__write"], "POLICY_DENIED"),
    ] {
        let calls = Completion::new().call("lab__write", json!({})).call("lab__set", json!({}));
        assert_eq!(
            codes(&rig.step(&client.at("/a2a/agents/clerk"), calls).await),
            [expected, "UNKNOWN_TOOL"]
        );
        assert_eq!(rig.prompt().functions(), offered);
    }
    assert_eq!(rig.ran(), json!([]));
}

#[tokio::test]
async fn not_even_the_owners_run_administers_approves_or_reads_other_tasks() {
    let rig = Rig::new("").await;
    let waiting = step_up(&rig.alice.caller, "lab/destroy", json!({})).await;
    let calls = [
        ("access.tokens.create", json!({"principal": "mallory"}), "SURFACE_NOT_ALLOWED"),
        ("plans.approve", json!({"plan_ref": waiting}), "SURFACE_NOT_ALLOWED"),
        ("ops.reload", json!({}), "SURFACE_NOT_ALLOWED"),
        ("rlm.run", json!({"question": "Why?", "input": "So."}), "UNKNOWN_OP"),
        ("agents.tasks.list", json!({}), "UNKNOWN_OP"),
        ("runs.events", json!({"task_id": "any"}), "UNKNOWN_OP"),
    ];
    let step = calls.iter().fold(Completion::new(), |step, (op, params, _)| step.act(op, params.clone()));
    let words = calls.each_ref().map(|call| call.0).join(" ");
    rig.script([step.call("find", json!({"intent": words}))]);
    let done = owner(&rig.host, &["call", "agents.run", r#"{"message": "Go."}"#]).await;

    let mut results = rig.prompt().results();
    let hits = found(&results.pop().unwrap());
    assert_eq!(codes(&results), calls.each_ref().map(|call| call.2));
    assert!(calls.iter().all(|(op, ..)| !hits.iter().any(|hit| hit == op)), "{hits:?}");
    assert_eq!((&done["state"], rig.asked()), (&json!("completed"), 2));
    assert_eq!(column(&owner(&rig.host, &["approvals"]).await["plans"], "plan_ref"), [waiting]);
    assert!(!rig.host.cli(&["token", "list"]).await.success().contains("mallory"));
}

#[tokio::test]
async fn a_tool_outside_the_subset_answers_as_one_that_does_not_exist_by_every_way() {
    let rig = Rig::new("[agents.seeker]\ntools = ['lab/read', 'lab/get']\ndiscover = true").await;
    let seeker = rig.agent("seeker");
    let ways = |tool: &str| {
        acts(&format!("lab/{tool}"), json!({}))
            .act("fleet.call", json!({"server": "lab", "tool": tool, "arguments": {}}))
            .act("ops.describe", json!({"op": format!("lab/{tool}")}))
            .act(tool, json!({}))
    };
    let outside = rig.step(&seeker, ways("write")).await;
    assert_eq!(codes(&outside), ["UNKNOWN_TOOL", "UNKNOWN_TOOL", "UNKNOWN_TOOL", "UNKNOWN_OP"]);
    assert_eq!(outside, rig.step(&seeker, ways("absent")).await);
    let others = acts("ops.ping", json!({})).act("fleet.tools.load", json!({"items": ["lab/write"]}));
    assert_eq!(codes(&rig.step(&seeker, others).await), ["UNKNOWN_OP"; 2]);
    assert_eq!(rig.ran(), json!([]));

    assert_eq!(rig.step(&seeker, ways("read")).await[..2], ["{}"; 2]);
    assert_eq!(rig.lab.journal().effects(), ["read"; 2]);
}

#[tokio::test]
async fn find_shows_nothing_outside_the_subset() {
    let rig = Rig::new("[agents.seeker]\ntools = ['lab/read', 'lab/get']\ndiscover = true").await;
    let searches = || {
        Completion::new()
            .call("find", json!({"intent": "records or echoes its arguments"}))
            .act("fleet.catalog.search", json!({"limit": 100}))
    };
    let everything = rig.step(&rig.alice, searches()).await;
    assert!(everything.iter().all(|hits| found(hits).contains(&"lab/write".into())), "{everything:?}");

    let results = rig.step(&rig.agent("seeker"), searches()).await;
    let carriers = ["fleet.call", "fleet.catalog.search", "ops.describe"];
    let mut hits = [found(&results[0]), found(&results[1])];
    hits.iter_mut().for_each(|ids| ids.retain(|id| !carriers.contains(&&**id)));
    assert_eq!(hits, [&["lab/read"][..], &["lab/get", "lab/read"]]);
}

#[tokio::test]
async fn an_agent_with_functions_can_call_only_those() {
    let rig = Rig::new("[agents.reader]\ntools = ['lab/read']").await;
    let calls = acts("lab/write", json!({}))
        .call("lab__write", json!({}))
        .call("lab/write", json!({}))
        .call("fleet.call", json!({"server": "lab", "tool": "write"}))
        .call("find", json!({"intent": "write"}));
    assert_eq!(codes(&rig.step(&rig.agent("reader"), calls).await), ["UNKNOWN_TOOL"; 5]);
    assert_eq!(rig.ran(), json!([]));
}
