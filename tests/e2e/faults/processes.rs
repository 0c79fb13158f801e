//! Child processes and upstream connections.

use arbora_tests::Era::{Legacy, Modern};
use arbora_tests::Transport::{Http, Json, Sse, Stdio};
use arbora_tests::*;

#[tokio::test]
async fn clients_that_leave_without_a_word_add_no_children() {
    let lab = Lab::new();
    let host = Host::start(lab.table("lab")).await;
    let alice = host.caller("alice").await;

    for _ in 0..100 {
        alice.mcp(Legacy).await.verb("ask", "lab/read", json!({})).await.result();
    }
    // One child may have been started only to be listed.
    assert!(lab.journal().starts().len() <= 2, "{:?}", lab.journal().starts());
}

#[tokio::test]
async fn stopping_the_host_ends_the_whole_process_tree() {
    let (child, grandchild) = (Lab::new(), Lab::with(json!({"stubborn": true})));
    let wrapper = r#"node "$0" "$2" </dev/null >/dev/null & node "$0" "$1"; wait"#;
    let args = json!(["-c", wrapper, peer(Lab::SCRIPT), child.folder(), grandchild.folder()]);
    let mut host = Host::start(format!("[servers.lab]\ncommand = 'sh'\nargs = {args}")).await;
    host.caller("alice").await.tool("lab/read", json!({})).await.result();
    until("a grandchild", || !grandchild.running().is_empty()).await;

    host.stop().await;
    until("the tree to end", || child.running().is_empty() && grandchild.running().is_empty()).await;
}

#[tokio::test]
async fn lines_that_are_not_messages_are_logged_and_skipped() {
    let lab = Lab::with(json!({"noisy": true}));
    let host = Host::start(lab.table("lab")).await;
    let alice = host.caller("alice").await;

    for n in 0..3 {
        assert_eq!(alice.tool("lab/read", json!({"n": n})).await.data()["n"], n);
    }
    let workers = lab.journal().workers();
    assert_eq!(workers, [workers[0]; 3]);
    assert!(host.cli(&["servers", "logs", "lab"]).await.success().contains("Lab server is ready"));
}

#[tokio::test]
async fn a_missing_or_hanging_server_holds_up_no_other() {
    let (good, hanging) = (Lab::new(), Lab::with(json!({"hold": ["*"]})));
    let host = Host::start(
        "[servers.missing]\ncommand = './no-such-program'\n".to_owned()
            + &(hanging.table("hanging") + "start_timeout = 3600\n")
            + &(hanging.table("hung") + "start_timeout = '500ms'\n")
            + &good.table("good"),
    )
    .await;
    let alice = host.caller("alice").await;

    alice.tool("good/read", json!({})).await.result();
    assert_eq!(host.server("hanging").await["state"], "pending");
    for (name, reason) in [("missing", "no-such-program"), ("hung", "time")] {
        let status = host.wait_for_state(name, "failed").await;
        assert!(status["error"].to_string().contains(reason), "{status}");
        assert_eq!(alice.tool(&format!("{name}/read"), json!({})).await.refusal()["code"], "UNAVAILABLE");
    }
    assert!(hanging.journal().effects().is_empty());
}

#[tokio::test]
async fn a_child_gets_one_handshake_however_many_clients_come() {
    let lab = Lab::new();
    let host = Host::start(lab.table("lab")).await;
    let alice = host.caller("alice").await;

    for _ in 0..2 {
        alice.child(Legacy, "lab").await.tool("read", json!({})).await.result();
    }
    let journal = lab.journal();
    let child = journal.workers()[0];
    assert_eq!(journal.workers(), [child; 2]);
    assert_eq!(journal.named("message", "initialize").iter().filter(|entry| entry.pid == child).count(), 1);
}

#[tokio::test]
async fn a_child_keeps_its_state_between_calls() {
    let (keeper, idler) = (Lab::new(), Lab::new());
    let host = Host::start(keeper.table("keeper") + &idler.table("idler") + "idle_timeout = '500ms'").await;
    let alice = host.caller("alice").await;

    alice.mcp(Legacy).await.verb("act", "keeper/set", json!({"value": 1})).await.result();
    // The idler's end shows that the host has looked for idle children since the keeper's last call.
    alice.tool("idler/read", json!({})).await.result();
    wait_for_exit(idler.journal().workers()[0]).await;
    assert_eq!(alice.mcp(Modern).await.verb("ask", "keeper/get", json!({})).await.data()["value"], 1);
}

#[tokio::test]
async fn a_forgotten_session_is_renewed_and_the_refused_call_sent_once_more() {
    let lab = Lab::start(Legacy, Http).await;
    let host = Host::start(lab.table("lab")).await;
    let alice = host.caller("alice").await;
    alice.tool("lab/read", json!({})).await.result();
    let handshakes = lab.journal().named("message", "initialize").len();

    lab.set(json!({"epoch": 1}));
    alice.tool("lab/write", json!({})).await.result();
    let journal = lab.journal();
    assert_eq!(journal.effects(), ["read", "write"]);
    assert_eq!(journal.named("message", "initialize").len(), handshakes + 1);
}

#[tokio::test]
async fn a_write_that_loses_its_connection_is_uncertain_and_never_resent() {
    for (era, transport) in [(Legacy, Stdio), (Legacy, Http), (Legacy, Json), (Legacy, Sse), (Modern, Http)] {
        let lab = Lab::start(era, transport).await;
        let host = Host::start(lab.table("lab")).await;
        let alice = host.caller("alice").await;

        for _ in 0..2 {
            let answer =
                Envelope::fetch(alice.prepare_tool("lab/cut", json!({})).header("idempotency-key", "k"))
                    .await;
            assert_eq!(answer.refusal()["code"], "INDETERMINATE", "{era:?} {transport:?}");
            assert_eq!(answer.refusal()["retryable"], false);
            eventually("the server to be back", async || {
                alice.tool("lab/read", json!({})).await.is_ok().then_some(())
            })
            .await;
        }
        assert_eq!(lab.journal().named("effect", "cut").len(), 1, "{era:?} {transport:?}");
    }
}
