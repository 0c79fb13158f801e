use super::*;

#[tokio::test]
async fn teams_are_found_by_their_lead_and_their_members() {
    let (rig, bob) = setup().await;
    let mcp = bob.mcp(Era::Modern).await;
    let found = mcp.tool("find", json!({"intent": "list my teams"})).await;
    assert!(found.data().to_string().contains(r#""teams.list""#), "{}", found.text);
    let listed = mcp.verb("find", "teams.list", json!({"query": "proofreads"})).await;
    let seen = &listed.data()["result"]["teams"][0];
    assert_eq!((&seen["lead"], &seen["team"]), (&json!("alice"), &json!("docs")));
    assert_eq!(column(&seen["members"], "name"), ["editor", "artist", "translator"]);

    let members = json!([{"name": "pager", "role": "Draws graphs", "agent": "fleet"}]);
    rig.op("teams.put", json!({"team": "ops", "members": members})).await;
    for (query, names) in [
        ("", &["docs", "ops"][..]),
        ("DRAWS", &["docs", "ops"]),
        ("draws manual", &["docs"]),
        ("pager", &["ops"]),
        ("cooks", &[]),
    ] {
        assert_eq!(
            column(&rig.op("teams.list", json!({"query": query})).await["teams"], "team"),
            names,
            "{query}"
        );
    }
    let first = rig.op("teams.list", json!({"limit": 1})).await;
    let rest = rig.op("teams.list", json!({"limit": 1, "cursor": first["next_cursor"]})).await;
    assert_eq!([column(&first["teams"], "team"), column(&rest["teams"], "team")], [["docs"], ["ops"]]);
    assert_eq!(rest["next_cursor"], Value::Null);
}

#[tokio::test]
async fn assignments_are_paged_and_a_member_sees_only_its_own() {
    let (rig, bob) = setup().await;
    let taken = hand_over(&rig, &bob, json!({})).await;
    let task = rig.op("teams.assign", work("editor")).await;

    let first = rig.op("teams.get", json!({"team": "docs", "limit": 1})).await;
    let rest = rig.op("teams.get", json!({"team": "docs", "cursor": first["next_cursor"]})).await;
    assert_eq!(
        column(&first["assignments"], "assignment_id"),
        [&task["assignment_id"]].map(|id| id.as_str().unwrap())
    );
    assert_eq!((&rest["assignments"], &rest["next_cursor"]), (&json!([taken]), &Value::Null));

    for (member, own) in [(bob, json!([taken])), (rig.host.caller("carol").await, json!([]))] {
        let seen = member.op("teams.get", json!({"lead": "alice", "team": "docs"})).await;
        assert_eq!(seen.result()["assignments"], own);
    }
}

#[tokio::test]
async fn a_principal_that_leaves_loses_the_team_and_its_work() {
    let (rig, bob) = setup().await;
    let without_bob = json!({"team": "docs", "members": []});
    for (op, params) in [("teams.put", without_bob), ("teams.delete", json!({"team": "docs"}))] {
        let taken = hand_over(&rig, &bob, json!({})).await;
        rig.op("teams.put", docs()).await;
        assert_eq!(held(&bob).await, taken);

        rig.op(op, params).await;
        assert_eq!(held(&bob).await, Value::Null);
        assert_eq!(bob.op("teams.list", json!({})).await.result()["teams"], json!([]));
        let late = bob.op("teams.report", report(&taken, "completed", "")).await;
        assert_eq!(detail(late.refusal(), "UNSUPPORTED_OPERATION", "state"), "canceled");
        rig.op("teams.put", docs()).await;
    }
    assert_eq!(team(&rig).await["assignments"], json!([]));
}
