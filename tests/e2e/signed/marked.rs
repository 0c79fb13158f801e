//! The decider's verdict on the calls of a run that has read untrusted content.

use arbora_tests::*;

use super::person::*;
use crate::agents::rig::*;

const CLASSES: [&str; 3] = ["egress", "privileged_call", "delegation"];

struct Marked {
    rig: Rig,
    web: Lab,
    ada: Person,
}

impl Marked {
    async fn new(config: &str) -> Self {
        let web = Lab::new();
        let rig = Rig::embedded(&format!("{}[agents.helper]\n{config}", web.table("web"))).await;
        Self { ada: Person::new(&rig.host, "ada").await, rig, web }
    }

    /// A run that has read a page, and now waits with an action of this class.
    async fn waiting(&self, class: &str) -> Task {
        let action = match class {
            "egress" => acts("web/read", json!({"text": SECRET})),
            "privileged_call" => acts("web/write", json!({"text": SECRET})),
            _ => acts("agents.run", json!({"agent": "helper", "message": SECRET})),
        };
        self.rig.script([acts("web/read", json!({})), action]);
        let task = self.ada.client.send(go()).await;
        assert_eq!(
            [&pending(&task)["action_class"], &pending(&task)["trust_mark"]["source"]],
            [class, "web/read"]
        );
        task
    }

    /// How often the secret has reached a tool or another agent.
    fn effects(&self) -> usize {
        let calls =
            self.web.journal().events("effect").into_iter().filter(|it| it.arguments["text"] == SECRET);
        calls.count() + self.rig.model.requests().iter().filter(|it| it.user_text() == SECRET).count()
    }

    /// Whether the model hears of a denial, once its run has ended.
    async fn hears_denial(&self, task: &Task) -> bool {
        self.ada.client.wait_for(task.id(), "completed").await;
        code(&self.rig.prompt().results()[1]) == "POLICY_DENIED"
    }
}

#[tokio::test]
async fn the_verdict_on_each_class_is_returned_unchanged_and_a_refusal_denies() {
    let it = Marked::new("").await;
    let (host, ada) = (&it.rig.host, &it.ada);
    for class in CLASSES {
        for (order, end, decision, record) in [
            ("admit", "admit", json!("decision-7"), "approved"),
            ("deny", "deny", json!("decision-7"), "denied"),
            ("none", "deny", json!("deny_without_verdict"), "denied"),
            ("abstain", "ABSTAINED", json!("decision-7"), "ABSTAINED"),
            ("down", "ENGINE_UNAVAILABLE", Value::Null, "ENGINE_UNAVAILABLE"),
        ] {
            host.write("verdict", order);
            let (before, task, admits) = (it.effects(), it.waiting(class).await, order == "admit");
            let (call, answer) = (pending(&task), ada.confirm(ada.approval(&task)).await);
            let said = answer.get("result").unwrap_or(&answer["error"]["details"]);
            assert_eq!((ending(&answer), &said["decision_ref"]), (end, &decision), "{class} {order}");
            assert_eq!(said["verdict"], if admits { "admit" } else { "deny" });
            assert_eq!(it.hears_denial(&task).await, !admits, "{class} {order}");

            let records = rulings(host, &call["plan_ref"]).await;
            assert_eq!(reasons(&records), [record]);
            let evidence = &records[0]["evidence"];
            assert_eq!([&evidence["decision_ref"], &evidence["verdict"]], [&decision, &said["verdict"]]);
            assert_eq!(evidence["trust_mark_ref"], call["trust_mark"]["ref"]);

            host.write("verdict", "admit");
            assert_eq!(ada.confirm(ada.approval(&task)).await["ok"], false);
            assert_eq!(it.effects() - before, usize::from(admits), "{class} {order}");
            let asked = verdicts(host).into_iter().filter(|question| question["task_id"] == task.id());
            assert_eq!(column(&asked.collect(), "action_class"), [class]);
        }
    }
}

#[tokio::test]
async fn signing_for_another_class_or_mark_denies_the_call() {
    let it = Marked::new("").await;
    let (host, ada) = (&it.rig.host, &it.ada);
    for (class, name, value, reason) in [
        ("egress", "actionClass", "teleport", "ACTION_CLASS_UNKNOWN"),
        ("delegation", "actionClass", "egress", "ACTION_CLASS_UNKNOWN"),
        ("privileged_call", "trustMarkRef", "mark:0", "TRUST_MARK_MISSING"),
    ] {
        let task = it.waiting(class).await;
        let params = with(ada.approval(&task), name, value);
        assert_eq!(ending(&ada.confirm(with(params.clone(), "signature", "")).await), "SIGNATURE_INVALID");
        let answer = ada.confirm(params).await;
        assert_eq!((ending(&answer), &answer["error"]["details"]["verdict"]), (reason, &json!("deny")));
        assert!(it.hears_denial(&task).await);
        assert_eq!(reasons(&rulings(host, &pending(&task)["plan_ref"]).await), ["SIGNATURE_INVALID", reason]);
    }
    assert_eq!((it.effects(), verdicts(host).len()), (0, 0));

    let task = it.waiting("egress").await;
    let params = with(ada.approval(&task), "trustMarkRef", pending(&task)["trust_mark"]["ref"].clone());
    assert_eq!(ending(&ada.confirm(with(params, "actionClass", "egress")).await), "admit");
}

#[tokio::test]
async fn a_grant_that_cannot_be_stored_reads_as_deny_and_the_call_still_waits() {
    let it = Marked::new("").await;
    let (host, ada, task) = (&it.rig.host, &it.ada, it.waiting("egress").await);
    host.write("store-down", "plan");
    let answer = ada.confirm(ada.approval(&task)).await;
    assert_eq!(ending(&answer), "GRANT_STORE_UNAVAILABLE");
    assert_eq!(answer["error"]["details"]["verdict"], "deny");
    lift(host, "store-down");

    let records = rulings(host, &pending(&task)["plan_ref"]).await;
    assert_eq!(reasons(&records), ["GRANT_STORE_UNAVAILABLE"]);
    assert_eq!(records[0]["evidence"].get("approval_ref"), None);
    assert_eq!((pending(&ada.client.get(task.id()).await), it.effects()), (pending(&task), 0));
    assert_eq!(ending(&ada.confirm(ada.approval(&task)).await), "admit");
    assert!(!it.hears_denial(&task).await);
    assert_eq!(it.effects(), 1);
}

#[tokio::test]
async fn deny_marked_overrules_a_signature_and_the_command_line() {
    let it = Marked::new("[approvals]\ndeny_marked = ['egress', 'delegation']").await;
    for class in CLASSES {
        let (before, admits) = (it.effects(), class == "privileged_call");
        let task = it.waiting(class).await;
        assert_eq!(
            ending(&it.ada.confirm(it.ada.approval(&task)).await),
            if admits { "admit" } else { "deny" }
        );
        assert_eq!(it.hears_denial(&task).await, !admits);

        let task = it.waiting(class).await;
        assert_ne!(it.rig.host.cli(&["approve", plan(&task), "--yes", "--always"]).await.code, Some(0));
        let output = it.rig.host.cli(&["approve", plan(&task), "--yes"]).await;
        assert_eq!(
            (output.code == Some(0), output.stdout.contains("Approved.")),
            (admits, admits),
            "{output:?}"
        );
        assert!(output.stdout.contains("untrusted content, from web/read"), "{output:?}");
        assert_eq!(it.hears_denial(&task).await, !admits);
        assert_eq!(it.effects() - before, if admits { 2 } else { 0 });
    }
}

#[tokio::test]
async fn approving_twice_asks_the_decider_once() {
    let it = Marked::new("").await;
    let (host, task) = (&it.rig.host, it.waiting("egress").await);
    host.write("store-down", "task");
    for _ in 0..2 {
        crate::governed::approve(host, plan(&task)).await;
    }
    lift(host, "store-down");
    assert!(!it.hears_denial(&task).await);
    assert_eq!((it.effects(), verdicts(host).len()), (1, 1));
    assert_eq!(reasons(&rulings(host, &pending(&task)["plan_ref"]).await), ["approved"]);
}
