use tokio::task::JoinSet;

use super::*;

#[tokio::test]
async fn for_others_a_team_does_not_exist() {
    let (rig, bob) = setup().await;
    let taken = hand_over(&rig, &bob, json!({})).await;
    let before = team(&rig).await;
    let leading = [
        ("teams.assign", work("editor")),
        ("teams.cancel", about(&taken)),
        ("teams.delete", json!({"team": "docs"})),
    ];
    let reporting = ("teams.report", report(&taken, "completed", "Forged."));
    let reading = ("teams.get", json!({"lead": "alice", "team": "docs"}));
    for (principal, tenant) in [("mallory", "local"), ("alice", "other"), ("bob", "other")] {
        let stranger = rig.host.caller_with(principal, &["--tenant", tenant]).await;
        for (op, params) in leading.iter().chain([&reporting, &reading]) {
            refused(&stranger.op(op, params.clone()).await, 404, "NOT_FOUND");
        }
        assert_eq!(stranger.op("teams.list", json!({})).await.result()["teams"], json!([]));
        assert_eq!(held(&stranger).await, Value::Null);
        stranger.op("teams.put", json!({"team": "docs", "members": []})).await.result();
    }
    for (op, params) in leading {
        refused(&bob.op(op, params).await, 404, "NOT_FOUND");
    }
    for other in [&rig.alice.caller, &rig.host.caller("carol").await] {
        refused(&other.op(reporting.0, reporting.1.clone()).await, 404, "NOT_FOUND");
    }
    assert_eq!(team(&rig).await, before);
    assert_nothing_ran(&rig).await;
}

#[tokio::test]
async fn a_session_is_up_only_for_the_lead_that_it_serves() {
    let (rig, bob) = setup().await;
    let pretend = async {
        editor_is_up(&rig, true).await;
        for (principal, tenant) in [("mallory", "local"), ("alice", "other")] {
            let stranger = rig.host.caller_with(principal, &["--tenant", tenant]).await;
            let own = json!({"team": "docs", "members": [{"name": "editor", "principal": "bob"}]});
            assert_eq!(stranger.op("teams.put", own).await.result()["members"][0]["session_up"], false);
            refused(&stranger.op("teams.assign", work("editor")).await, 503, "UNAVAILABLE");
        }
        rig.op("teams.assign", work("editor")).await
    };
    let (taken, assigned) = tokio::join!(bob.op("teams.next", json!({"lead": "alice"})), pretend);
    assert_eq!(taken.result()["assignment"], assigned);
}

#[tokio::test]
async fn a_run_cannot_use_teams_and_a_task_is_no_session() {
    let (rig, _) = setup().await;
    let before = team(&rig).await;
    let step = acts("teams.assign", work("editor")).act("teams.delete", json!({"team": "docs"}));
    assert_eq!(codes(&rig.step(&rig.alice, step).await), ["UNKNOWN_OP"; 2]);
    let waiting = rig.alice.send(call_message("teams.next", json!({}))).await;
    assert_eq!(error(&waiting)["code"], "SURFACE_NOT_ALLOWED");
    assert_eq!((team(&rig).await, task_count(&rig).await), (before, json!(2)));
}

#[tokio::test]
async fn what_is_refused_stores_nothing() {
    let (rig, _) = setup().await;
    let mut definition = docs();
    definition["members"][2]["agent"] = "nobody".into();
    rig.op("teams.put", definition).await;
    let (before, alice) = (team(&rig).await, &rig.alice.caller);

    let of = |members: Value| ("teams.put", json!({"team": "docs", "members": members}));
    let member = |name: &str| json!({"name": name, "agent": "fleet"});
    let saying = |message: &str| ("teams.assign", with(work("editor"), "message", message));
    for (op, params) in [
        of(json!([{"name": "idle"}])),
        of(json!([member("twin"), member("twin")])),
        of(json!([member("two words")])),
        of(json!([{"name": "remote", "agent": "lab/destroy"}])),
        of(json!([with(member("wordy"), "role", "x".repeat(1025))])),
        of((0..65).map(|number| member(&number.to_string())).collect()),
        ("teams.put", with(docs(), "description", "x".repeat(4097))),
        saying(" "),
        saying(&"x".repeat(65_537)),
        ("teams.assign", work("translator")),
        ("teams.next", json!({"wait_seconds": 61})),
        ("teams.report", json!({"assignment_id": "1", "state": "canceled"})),
        ("teams.get", json!({"team": "docs", "cursor": "nonsense"})),
    ] {
        refused(&keyed(alice.prepare(op, params), "reused").await, 400, "INVALID_ARGUMENT");
    }
    refused(&alice.op("teams.assign", work("artist")).await, 503, "UNAVAILABLE");
    refused(&alice.op("teams.assign", work("absent")).await, 404, "NOT_FOUND");
    let reader = rig.host.caller_with("alice", &["--scope", "kg:read"]).await;
    for (op, params) in [("teams.assign", work("editor")), ("teams.next", json!({})), of(json!([]))] {
        refused(&reader.op(op, params).await, 403, "SCOPE_REQUIRED");
    }
    set_policy(
        &rig.host,
        &format!(
            r#"{PERMIT_ALL} forbid(principal, action == Action::"call", resource == Op::"agents.run");"#
        ),
    )
    .await;
    refused(&alice.op("teams.assign", work("editor")).await, 403, "POLICY_DENIED");
    assert_eq!(team(&rig).await, before);
    assert_nothing_ran(&rig).await;
}

#[tokio::test]
async fn teams_waits_and_held_assignments_are_limited() {
    let (rig, bob) = setup().await;
    let numbered = |number: u32| json!({"team": number.to_string(), "members": []});
    for number in 1..100 {
        rig.op("teams.put", numbered(number)).await;
    }
    refused(&rig.alice.caller.op("teams.put", numbered(100)).await, 400, "INVALID_ARGUMENT");
    assert_eq!(rig.op("teams.list", json!({"limit": 100})).await["next_cursor"], Value::Null);
    rig.op("teams.put", docs()).await;

    for number in 0..64 {
        hand_over(&rig, &bob, json!({"session": number.to_string()})).await;
    }
    refused(&bob.op("teams.next", json!({})).await, 429, "RATE_LIMITED");

    let wait = || Envelope::fetch(rig.alice.caller.prepare("teams.next", json!({"wait_seconds": 60})));
    let mut waits: JoinSet<_> = (0..17).map(|_| wait()).collect();
    refused(&waits.join_next().await.unwrap().unwrap(), 429, "RATE_LIMITED");
}
