//! Teams: alice leads `docs`, whose editor is bob's session, or else the fleet agent.

mod bounds;
mod channels;
mod discovery;
mod restart;

use arbora_tests::*;

use crate::{agents::rig::*, governed::*};

async fn setup() -> (Rig, Caller) {
    let rig = Rig::new("").await;
    rig.op("teams.put", docs()).await;
    let bob = rig.host.caller("bob").await;
    (rig, bob)
}

fn docs() -> Value {
    json!({"team": "docs", "description": "Keeps the manual true.", "members": [
        {"name": "editor", "role": "Proofreads chapters", "principal": "bob", "agent": "fleet"},
        {"name": "artist", "role": "Draws figures", "principal": "carol"},
        {"name": "translator", "role": "Translates", "agent": "lab/send"},
    ]})
}

fn work(member: &str) -> Value {
    json!({"team": "docs", "member": member, "message": "Check chapter one."})
}

fn about(assignment: &Value) -> Value {
    json!({"assignment_id": assignment["assignment_id"]})
}

fn report(assignment: &Value, state: &str, text: &str) -> Value {
    with(with(about(assignment), "state", state), "text", text)
}

async fn team(rig: &Rig) -> Value {
    rig.op("teams.get", json!({"team": "docs"})).await
}

async fn editor_is_up(rig: &Rig, up: bool) {
    let probe = async || (team(rig).await["members"][0]["session_up"] == up).then_some(());
    eventually("the editor's session to come or go", probe).await;
}

/// The newest assignment, once it is in this state.
async fn newest(rig: &Rig, state: &str) -> Value {
    let probe = async || Some(team(rig).await["assignments"][0].take()).filter(|one| one["state"] == state);
    eventually(&format!("the assignment to be {state}"), probe).await
}

/// Has bob take an assignment, with these params of `teams.next`.
async fn hand_over(rig: &Rig, bob: &Caller, wish: Value) -> Value {
    let assign = async {
        editor_is_up(rig, true).await;
        rig.op("teams.assign", work("editor")).await
    };
    let (taken, assigned) = tokio::join!(bob.op("teams.next", wish), assign);
    assert_eq!((&taken.result()["assignment"], &assigned["channel"]), (&assigned, &json!("session")));
    assigned
}

/// What the caller's unnamed session holds.
async fn held(caller: &Caller) -> Value {
    caller.op("teams.next", json!({"wait_seconds": 0})).await.result()["assignment"].clone()
}

async fn task_count(rig: &Rig) -> Value {
    rig.op("agents.tasks.list", json!({})).await["total"].take()
}

async fn assert_nothing_ran(rig: &Rig) {
    assert_eq!((task_count(rig).await, rig.asked(), rig.ran()), (json!(0), 0, json!([])));
}
