//! Writes whose outcome is unknown.

use arbora_tests::*;

use crate::governed::*;

#[track_caller]
fn uncertain(answer: &Envelope) -> String {
    assert_eq!(answer.refusal()["retryable"], false);
    detail(answer.refusal(), "INDETERMINATE", "effect_id")
}

async fn unsettled(host: &Host) -> Value {
    owner(host, &["effects"]).await["effects"].take()
}

#[tokio::test]
async fn a_write_that_times_out_is_uncertain_and_a_read_is_not() {
    let lab = Lab::new();
    let host = Host::start(lab.table("lab") + "call_timeout = '1s'").await;
    let alice = host.caller("alice").await;
    lab.set(json!({"hold": ["read", "write"]}));
    refused(&alice.tool("lab/read", json!({})).await, 504, "TIMEOUT");
    let id = uncertain(&keyed(alice.prepare_tool("lab/write", json!({})), "k").await);

    lab.release();
    assert_eq!(uncertain(&keyed(alice.prepare_tool("lab/write", json!({})), "k").await), id);
    assert_eq!(column(&unsettled(&host).await, "id"), [id]);
    assert_eq!(lab.journal().effects(), ["read", "write"]);
}

#[tokio::test]
async fn a_cancelled_write_is_uncertain() {
    let (lab, host, alice) = setup().await;
    lab.hold("write");
    for (count, era) in (1..).zip(Era::BOTH) {
        let client = alice.mcp(era).await;
        let call =
            client.start_tool("act", json!({"op": "lab/write", "idempotency_key": era.revision()})).await;
        lab.wait_for(count, "effect").await;
        call.cancel().await;
        let id = uncertain(&keyed(alice.prepare_tool("lab/write", json!({})), era.revision()).await);
        assert_eq!(unsettled(&host).await[count - 1]["id"], id);
    }
    assert_eq!(lab.journal().effects(), ["write"; 2]);
}

#[tokio::test]
async fn a_write_that_loses_its_connection_is_not_sent_again() {
    for (era, transport) in [
        (Era::Legacy, Transport::Stdio),
        (Era::Legacy, Transport::Http),
        (Era::Legacy, Transport::Sse),
        (Era::Modern, Transport::Json),
    ] {
        let lab = Lab::start(era, transport).await;
        let host = Host::start(lab.table("lab")).await;
        let alice = host.caller("alice").await;
        let cut = async || uncertain(&keyed(alice.prepare_tool("lab/cut", json!({})), "k").await);
        let id = cut().await;
        eventually("the server", async || alice.tool("lab/read", json!({})).await.is_ok().then_some(()))
            .await;
        assert_eq!(cut().await, id);
        assert_eq!(lab.journal().effects(), ["cut", "read"], "{transport:?}");
    }
}

#[tokio::test]
async fn a_person_settles_an_effect_either_way() {
    let (lab, mut host, alice) = setup().await;
    let write =
        |key| Envelope::try_fetch(alice.prepare_tool("lab/write", json!({})).header("idempotency-key", key));
    lab.hold("write");
    let (first, second, ()) = tokio::join!(write("done"), write("lost"), async {
        lab.wait_for(2, "effect").await;
        host.kill().await;
    });
    assert!(first.is_err() && second.is_err());
    lab.release();
    host.serve().await;
    let (done, lost) = (uncertain(&write("done").await.unwrap()), uncertain(&write("lost").await.unwrap()));

    let agent = host.caller_with("alice", &["--scope", "effects:settle"]).await;
    let settlement = json!({"id": done, "outcome": "not_applied"});
    refused(&agent.op("effects.settle", settlement).await, 403, "PRINCIPAL_NOT_ALLOWED");
    let stranger = host.caller_with("eve", &["--scope", "effects:settle", "--tenant", "acme"]).await;
    assert_eq!(stranger.op("effects.list", json!({})).await.result()["effects"], json!([]));
    assert_eq!(column(&unsettled(&host).await, "target"), ["lab/write"; 2]);

    owner(&host, &["effects", "settle", &done, "applied"]).await;
    assert_eq!(host.cli(&["effects", "settle", &done, "not-applied"]).await.code, Some(1));
    assert_eq!(write("done").await.unwrap().result()["settled"], "applied");
    assert_eq!(lab.journal().effects().len(), 2);

    owner(&host, &["effects", "settle", &lost, "not-applied"]).await;
    write("lost").await.unwrap().result();
    assert_eq!(lab.journal().effects().len(), 3);
    assert_eq!(unsettled(&host).await, json!([]));
    assert_eq!(column(&records(&host, "event", "settled").await, "ref"), [done, lost]);
}
