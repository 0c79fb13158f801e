use super::*;

#[tokio::test]
async fn a_waiting_mcp_session_gets_the_assignment_and_no_task_runs() {
    let (rig, bob) = setup().await;
    for era in Era::BOTH {
        let mcp = bob.mcp(era).await;
        let assign = async {
            editor_is_up(&rig, true).await;
            rig.op("teams.assign", work("editor")).await
        };
        let (taken, assigned) = tokio::join!(mcp.verb("ask", "teams.next", json!({})), assign);
        let taken = &taken.data()["result"]["assignment"];
        assert_eq!(taken, &assigned);
        let told = ["lead", "team", "message", "channel"].map(|key| &taken[key]);
        assert_eq!(told, ["alice", "docs", "Check chapter one.", "session"]);

        for (state, text, is_held) in [("working", "Half way.", true), ("completed", "Two typos.", false)] {
            mcp.verb("write", "teams.report", report(taken, state, text)).await.result();
            assert_eq!(newest(&rig, state).await["text"], text);
            assert_eq!(held(&bob).await.is_object(), is_held);
        }
    }
    assert_nothing_ran(&rig).await;
}

#[tokio::test]
async fn one_of_several_sessions_gets_it() {
    let (rig, bob) = setup().await;
    let next = async |session, seconds| {
        let wish = json!({"session": session, "wait_seconds": seconds});
        bob.op("teams.next", wish).await.result()["assignment"].clone()
    };
    let assign = async || {
        editor_is_up(&rig, true).await;
        rig.op("teams.assign", work("editor")).await
    };
    let (left, right, assigned) =
        tokio::join!(next("left", 60), next("right", 60), async { [assign().await, assign().await] });
    assert!(left != right && assigned.contains(&left) && assigned.contains(&right), "{left} {right}");
    assert_eq!([next("left", 0).await, next("right", 0).await, held(&bob).await], [left, right, Value::Null]);
}

#[tokio::test]
async fn with_no_session_it_is_a_task_of_the_lead() {
    let (rig, bob) = setup().await;
    rig.script([says("No typos.")]);
    let assigned = rig.op("teams.assign", work("editor")).await;
    assert_eq!(assigned["channel"], "task");
    assert_eq!(newest(&rig, "completed").await["text"], "No typos.");
    assert_eq!(rig.prompt().texts("user"), ["Check chapter one."]);
    assert_eq!(
        rig.alice.get(assigned["task_id"].as_str().unwrap()).await.is("completed").text(),
        "No typos."
    );
    assert_eq!(held(&bob).await, Value::Null);
}

#[tokio::test]
async fn a_session_that_has_gone_is_passed_over() {
    let (rig, bob) = setup().await;
    let falls_back = async || {
        assert_eq!(rig.op("teams.assign", work("editor")).await["channel"], "task");
        newest(&rig, "completed").await;
    };
    for (era, says_so) in [(Era::Legacy, true), (Era::Legacy, false), (Era::Modern, false)] {
        let mcp = bob.mcp(era).await;
        let call = mcp.start_tool("ask", json!({"op": "teams.next", "params": {"wait_seconds": 60}})).await;
        editor_is_up(&rig, true).await;
        if says_so {
            call.cancel().await
        } else {
            drop(call)
        }
        editor_is_up(&rig, false).await;
        falls_back().await;
    }

    let ran_out = bob.op("teams.next", json!({"wait_seconds": 1})).await;
    assert_eq!(ran_out.result()["assignment"], Value::Null);
    falls_back().await;

    let revoke = async {
        editor_is_up(&rig, true).await;
        owner(&rig.host, &["call", "access.tokens.revoke", r#"{"principal": "bob"}"#]).await;
        falls_back().await;
    };
    refused(
        &tokio::join!(bob.op("teams.next", json!({"wait_seconds": 60})), revoke).0,
        401,
        "UNAUTHENTICATED",
    );
}

#[tokio::test]
async fn a_stdio_session_is_down_once_its_process_ends() {
    let (rig, _) = setup().await;
    let members = json!([{"name": "editor", "principal": "owner", "agent": "fleet"}]);
    rig.op("teams.put", json!({"team": "docs", "members": members})).await;
    for era in Era::BOTH {
        let mcp = rig.host.stdio(era, &[]).await;
        mcp.start_tool("ask", json!({"op": "teams.next", "params": {"wait_seconds": 60}})).await;
        editor_is_up(&rig, true).await;
        drop(mcp);
        editor_is_up(&rig, false).await;
        assert_eq!(rig.op("teams.assign", work("editor")).await["channel"], "task");
    }
}

#[tokio::test]
async fn a_remote_agent_is_called_as_the_leads_tool() {
    let (rig, _) = setup().await;
    let annotations = json!({"readOnlyHint": false, "destructiveHint": false});
    let far = Lab::with(json!({"tools": [{"name": "send", "annotations": annotations}]}));
    rig.reload(&far.table("far")).await;
    rig.op("teams.put", json!({"team": "docs", "members": [{"name": "translator", "agent": "far/send"}]}))
        .await;

    rig.op("teams.assign", work("translator")).await;
    assert_eq!(newest(&rig, "completed").await["text"], r#"{"message":"Check chapter one."}"#);
    assert_eq!(far.journal().effects(), ["send"]);

    set_policy(
        &rig.host,
        &format!(r#"{PERMIT_ALL} forbid(principal, action, resource == Tool::"far/send");"#),
    )
    .await;
    rig.op("teams.assign", work("translator")).await;
    newest(&rig, "failed").await;
    assert_eq!((far.journal().effects().len(), rig.asked()), (1, 0));
}

#[tokio::test]
async fn a_remote_agents_task_is_followed_answered_and_cancelled() {
    let agent = RemoteAgent::start().await;
    let mut rig = Rig::new(&agent.table("peer")).await;
    let members = json!([{"name": "translator", "agent": "peer/send"}]);
    rig.op("teams.put", json!({"team": "docs", "members": members})).await;
    let assign =
        async |rig: &Rig, text| rig.op("teams.assign", with(work("translator"), "message", text)).await;

    assign(&rig, "fail").await;
    assert_eq!(newest(&rig, "failed").await["text"], "It went wrong.");

    let asking = assign(&rig, "ask").await;
    assert_eq!(newest(&rig, "input-required").await["text"], "The agent peer asks: Which colour?");
    rig.alice.send(with(text_message("blue"), "taskId", asking["task_id"].clone())).await;
    assert_eq!(newest(&rig, "completed").await["text"], "You chose blue");

    let unwanted = assign(&rig, "hold never").await;
    let sent = agent.wait_for(4, "effect").await;
    assert_eq!(rig.op("teams.cancel", about(&unwanted)).await["state"], "canceled");
    assert_eq!(agent.wait_for(1, "cancelled").await.name, sent.message["taskId"]);

    assign(&rig, "hold").await;
    agent.wait_for(5, "effect").await;
    rig.settle().await;
    rig.crash().await;
    newest(&rig, "working").await;
    agent.release();
    assert_eq!(newest(&rig, "completed").await["text"], "hold");
    assert_eq!(agent.journal().effects(), ["fail", "ask", "blue", "hold never", "hold"]);
}

#[tokio::test]
async fn the_lead_cancels_on_either_channel() {
    let (rig, bob) = setup().await;
    rig.script([says("Late.").hold(&Gate::default())]);
    let (taken, task) =
        (hand_over(&rig, &bob, json!({})).await, rig.op("teams.assign", work("editor")).await);
    for assignment in [&taken, &task] {
        assert_eq!(rig.op("teams.cancel", about(assignment)).await["state"], "canceled");
        refused(&rig.alice.caller.op("teams.cancel", about(assignment)).await, 409, "TASK_NOT_CANCELABLE");
    }
    rig.alice.get(task["task_id"].as_str().unwrap()).await.is("canceled");
    refused(&bob.op("teams.report", report(&taken, "completed", "")).await, 400, "UNSUPPORTED_OPERATION");
    assert_eq!(column(&team(&rig).await["assignments"], "state"), ["canceled"; 2]);
    assert_eq!(held(&bob).await, Value::Null);
}
