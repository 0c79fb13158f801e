//! What another agent's messages become, and what it is told of a run.

use arbora_tests::*;

use crate::{agents::rig::*, governed::*};

#[tokio::test]
async fn whole_doubles_reach_the_tool_as_integers() {
    let rig = Rig::new("").await;
    for binding in Binding::ALL {
        let call = call_message("lab/read", json!({"n": 2.0, "all": [-1.0, 2.5], "text": "3.0,"}));
        rig.alice.caller.a2a(binding).send(call).await.is("completed");
    }

    assert_eq!(rig.ran(), json!(vec![json!({"n": 2, "all": [-1, 2.5], "text": "3.0,"}); 3]));
    // JavaScript makes no difference between the two, but an operation does.
    let typed = call_message("agents.tasks.list", json!({"limit": 2.0}));
    rig.alice.send(typed).await.is("completed");
}

#[tokio::test]
async fn data_that_is_nearly_a_call_reaches_no_model() {
    let rig = Rig::new("").await;
    for data in [
        json!({"op": "lab/write", "params": {}, "idempotencyKey": "k"}),
        json!({"op": "lab/write", "arguments": {}}),
        json!({"op": 7}),
    ] {
        let refusal = rig.refusal(&rig.alice, message(json!([{"data": data}]))).await;
        assert!(refusal.text.contains("Idempotency-Key"), "{}", refusal.text);
    }
    assert_eq!(rig.ran(), json!([]));
}

#[tokio::test]
async fn a_policy_on_a_message_sees_its_data_and_its_text_files() {
    let rig = Rig::new("").await;
    let rule = r#"forbid(principal, action, resource)
                  when { context.arguments has message && context.arguments.message like "*blue*" };"#;
    set_policy(&rig.host, &format!("{PERMIT_ALL}{rule}")).await;
    let file = json!({"raw": "Ymx1ZQ==", "mediaType": "text/plain"});
    for part in [json!({"text": "blue"}), json!({"data": {"colour": "blue"}}), file] {
        let refusal = rig.refusal(&rig.alice, message(json!([{"text": "Look."}, part]))).await;
        assert_eq!(refusal.reason(), "POLICY_DENIED");
    }
    rig.alice.send(text_message("red")).await.is("completed");
}

#[tokio::test]
async fn a_failed_run_is_an_error_on_rest_and_mcp() {
    let rig = Rig::new("[agents.fleet]\nmax_steps = 1").await;
    let params = json!({"message": "Go."});
    rig.script([(); 3].map(|()| acts("lab/read", json!({}))));
    let mut summaries = vec![rig.op("agents.run", params.clone()).await];
    for era in Era::BOTH {
        let reply = rig.alice.caller.mcp(era).await.verb("act", "agents.run", params.clone()).await;
        assert_eq!(reply.message["result"]["isError"], true, "{}", reply.text);
        summaries.push(reply.message["result"]["structuredContent"]["result"].clone());
    }
    for summary in summaries {
        assert_eq!([&summary["state"], &summary["error"]["code"]], ["failed", "RUN_LIMIT_EXCEEDED"]);
        assert_eq!(summary["isError"], true);
    }
}

#[tokio::test]
async fn a_send_with_the_same_key_gives_the_same_task() {
    let rig = Rig::new("").await;
    let send = async |key: &str, message: &Value| {
        let request = rig.alice.prepare("SendMessage", json!({"message": message}));
        Answer::fetch(request.header("idempotency-key", key)).await
    };
    for (key, message) in [("run", go()), ("call", call_message("lab/write", json!({})))] {
        let (first, second) = tokio::join!(send(key, &message), send(key, &message));
        assert_eq!(first.task().is("completed").id(), second.task().is("completed").id());
        assert_eq!(send(key, &text_message("Other.")).await.reason(), "IDEMPOTENCY_CONFLICT");
    }
    assert_eq!(
        (rig.alice.list(json!({})).await["totalSize"].take(), rig.asked(), rig.ran()),
        (json!(2), 1, json!([{}]))
    );
}
