//! Which agents and models a caller gets.

use arbora_tests::*;
use reqwest::Method;

use super::rig::*;
use crate::governed::*;

const PROFILES: &str = "
    [models.big]\nurl = 'URL'\nmodel = 'big-1'\ndisplay_name = 'Big'\nprovider = 'acme'\ncontext_tokens = 9000
    [models.theirs]\nurl = 'URL'\nmodel = 'theirs-1'\ntenants = ['other']
    [models.keyless]\nurl = 'URL'\nmodel = 'keyless-1'\napi_key_env = 'ABSENT_KEY'
    [models.spare]\nurl = 'URL'\nmodel = 'spare-1'
    [agents.fleet]\nmodels = ['default', 'big', 'theirs', 'keyless']
    [agents.locked]\nmodels = ['keyless']
    [agents.private]\ndescription = 'Audits ledgers.'\nmodels = ['spare']\ntenants = ['other']";

async fn card(client: &A2a) -> Envelope {
    Envelope::fetch(client.request(Method::GET, "/.well-known/agent-card.json")).await
}

async fn claims_its_skill(client: &A2a, name: &str) -> bool {
    column(&card(client).await.body["skills"], "id").contains(&name)
}

#[tokio::test]
async fn with_no_model_a_message_is_told_what_to_add() {
    let host = Host::start("").await;
    let alice = host.caller("alice").await;
    for client in Binding::ALL.map(|binding| alice.a2a(binding)) {
        let answer = client.call("SendMessage", json!({"message": go()})).await;
        assert_eq!(answer.reason(), "MODEL_NOT_CONFIGURED");
        assert!(answer.error()["message"].as_str().unwrap().contains("[models.default]"), "{}", answer.text);
    }
    assert_eq!(
        alice.op("agents.run", json!({"message": "Go."})).await.refusal()["code"],
        "MODEL_NOT_CONFIGURED"
    );
    assert_eq!(alice.op("models.list", json!({})).await.result()["models"], json!([]));
    let client = alice.a2a(Binding::JsonRpc);
    assert_eq!(client.list(json!({})).await["totalSize"], 0);
    assert!(!claims_its_skill(&client, "fleet").await);

    let model = Model::echo().await;
    host.configure(model.table("default"));
    owner(&host, &["reload"]).await;
    assert!(claims_its_skill(&client, "fleet").await);
    assert_eq!(client.send(go()).await.text(), "You said: Go.");
}

#[tokio::test]
async fn a_profile_without_its_key_names_the_variable() {
    let rig = Rig::new(PROFILES).await;
    let answer = rig.refusal(&rig.agent("locked"), go()).await;
    assert!(
        answer.reason() == "MODEL_NOT_CONFIGURED" && answer.text.contains("ABSENT_KEY"),
        "{}",
        answer.text
    );
    assert!(!claims_its_skill(&rig.agent("locked"), "locked").await);
}

#[tokio::test]
async fn a_preference_is_honoured_only_if_it_is_listed_and_the_task_names_what_it_got() {
    let rig = Rig::new(PROFILES).await;
    let stranger = rig.client("stranger", &["--tenant", "other"]).await;
    for (client, preferred, expected) in [
        (&rig.alice, None, json!(["default", null, "scripted-default"])),
        (&rig.alice, Some("big"), json!(["big", true, "big-1"])),
        (&stranger, Some("theirs"), json!(["theirs", true, "theirs-1"])),
        (&rig.alice, Some("theirs"), json!(["default", false, "scripted-default"])),
        (&rig.alice, Some("spare"), json!(["default", false, "scripted-default"])),
        (&rig.alice, Some("unknown"), json!(["default", false, "scripted-default"])),
        (&rig.alice, Some("keyless"), json!(["default", false, "scripted-default"])),
    ] {
        let message = preferred.map_or(go(), |it| with(go(), "metadata", json!({"arboraModelProfile": it})));
        let task = client.send(message).await;
        let [used, honoured] =
            ["arboraModelProfile", "arboraModelPreferenceHonoured"].map(|it| &task["metadata"][it]);
        assert_eq!(json!([used, honoured, rig.prompt().body["model"]]), expected, "{preferred:?}");
    }
}

#[tokio::test]
async fn a_caller_is_shown_and_served_only_its_tenants_agents_and_models() {
    let rig = Rig::new(PROFILES).await;
    let stranger = rig.client("stranger", &["--tenant", "other"]).await;
    for (client, op, params, expected) in [
        (&rig.alice, "models", json!({}), &["big", "default"][..]),
        (&rig.alice, "models", json!({"agent": "private"}), &[]),
        (&stranger, "models", json!({}), &["big", "default", "spare", "theirs"]),
        (&stranger, "models", json!({"agent": "private"}), &["spare"]),
        (&rig.alice, "agents", json!({}), &["fleet", "locked"]),
        (&rig.alice, "agents", json!({"query": "ledgers"}), &[]),
        (&stranger, "agents", json!({}), &["fleet", "locked", "private"]),
        (&stranger, "agents", json!({"query": "LEDGERS"}), &["private"]),
    ] {
        let listed = client.caller.op(&format!("{op}.list"), params.clone()).await;
        let key = if op == "models" { "profile" } else { "name" };
        assert_eq!(column(&listed.result()[op], key), expected, "{op} {params}");
    }
    let big = json!({"profile": "big", "display_name": "Big", "provider": "acme", "context_tokens": 9000, "agents": ["fleet"]});
    assert_eq!(rig.op("models.list", json!({})).await["models"][0], big);

    let run =
        async |agent| rig.alice.caller.op("agents.run", json!({"message": "Go.", "agent": agent})).await;
    assert_eq!(run("private").await.refusal(), run("unknown").await.refusal());
    assert!(!rig.agent("private").call("SendMessage", json!({"message": go()})).await.is_ok());
    assert_eq!(rig.asked(), 0);
    stranger.at("/a2a/agents/private").send(go()).await.is("completed");
}

#[tokio::test]
async fn a_reload_adds_changes_and_removes_agents() {
    let rig = Rig::new("[agents.kept]\ninstructions = 'Old.'\n[agents.gone]\ntools = ['lab/destroy']").await;
    let gate = Gate::default();
    rig.script([Completion::new().call("lab__destroy", json!({})), says("Still ").hold(&gate).text("here.")]);
    let waiting = rig.agent("gone").send(go()).await;
    let running = rig.agent("kept").start(go()).await;
    rig.model.wait_for(2).await;

    rig.reload("[agents.kept]\ninstructions = 'New.'\ntools = ['lab/read']\n[agents.added]").await;
    gate.open();
    assert_eq!(rig.alice.wait_for(running.id(), "completed").await.text(), "Still here.");
    assert_eq!(column(&rig.op("agents.list", json!({})).await["agents"], "name"), ["added", "fleet", "kept"]);
    assert!(claims_its_skill(&rig.agent("added"), "added").await);
    assert_eq!(card(&rig.agent("gone")).await.status, 404);
    rig.agent("kept").send(go()).await.is("completed");
    assert_eq!(
        (rig.prompt().texts("system"), rig.prompt().functions()),
        (vec!["New.".into()], vec!["lab__read"])
    );

    approve(&rig.host, plan(&waiting)).await;
    assert_eq!(error(&rig.alice.wait_for(waiting.id(), "failed").await)["code"], "NOT_FOUND");
    assert_eq!(rig.ran(), json!([]));
}
