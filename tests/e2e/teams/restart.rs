use super::*;

#[tokio::test]
async fn teams_and_their_states_survive_a_kill() {
    let (mut rig, bob) = setup().await;
    let done = hand_over(&rig, &bob, json!({})).await;
    bob.op("teams.report", report(&done, "completed", "Two typos.")).await.result();
    let taken = hand_over(&rig, &bob, json!({})).await;
    rig.script([says("Cut off").hold(&Gate::default()), says("No typos.")]);
    let alice = rig.alice.caller.clone();
    let assign = async || keyed(alice.prepare("teams.assign", work("editor")), "once").await.result().clone();
    let task = assign().await;
    until("the model to be asked", || rig.asked() == 1).await;

    rig.crash().await;
    assert_eq!(column(&rig.op("teams.list", json!({"query": "manual"})).await["teams"], "team"), ["docs"]);
    newest(&rig, "completed").await;
    let again = assign().await;
    assert_eq!((about(&again), &again["task_id"]), (about(&task), &task["task_id"]));
    let assignments = team(&rig).await["assignments"].take();
    assert_eq!(column(&assignments, "state"), ["completed", "working", "completed"]);
    assert_eq!(column(&assignments, "text"), ["No typos.", "", "Two typos."]);

    assert_eq!(held(&bob).await, taken);
    bob.op("teams.report", report(&taken, "failed", "No such chapter.")).await.result();
    assert_eq!((held(&bob).await, task_count(&rig).await), (Value::Null, json!(1)));
}

#[tokio::test]
async fn a_key_gives_the_same_assignment_after_its_session_has_gone() {
    let (mut rig, bob) = setup().await;
    let alice = rig.alice.caller.clone();
    let assign = async |params| keyed(alice.prepare("teams.assign", params), "once").await;
    let twice = async {
        editor_is_up(&rig, true).await;
        tokio::join!(assign(work("editor")), assign(work("editor")))
    };
    let (taken, (first, second)) = tokio::join!(bob.op("teams.next", json!({})), twice);

    rig.crash().await;
    for answer in [first, second, assign(work("editor")).await] {
        assert_eq!(answer.result(), &taken.result()["assignment"]);
    }
    refused(&assign(work("translator")).await, 409, "IDEMPOTENCY_CONFLICT");
    assert_eq!(column(&team(&rig).await["assignments"], "channel"), ["session"]);
    assert_nothing_ran(&rig).await;
}
