//! What the log holds, and from when.

use arbora_tests::*;

use crate::governed::*;

#[tokio::test]
async fn a_reservation_is_on_disk_by_the_time_of_its_effect() {
    let (lab, mut host, alice) = setup().await;
    lab.hold("write");
    let (answer, ()) = tokio::join!(Envelope::try_fetch(alice.prepare_tool("lab/write", json!({}))), async {
        lab.wait_for(1, "effect").await;
        host.kill().await;
    });
    assert!(answer.is_err());

    host.serve().await;
    let log = records(&host, "principal", "alice").await;
    assert_eq!(column(&log, "event"), ["reserved", "outcome"]);
    assert_eq!([&log[0]["target"], &log[1]["outcome"]], ["lab/write", "INDETERMINATE"]);
    assert_eq!(log[0]["request_id"], log[1]["request_id"]);
    assert_eq!(owner(&host, &["audit", "verify"]).await["intact"], true);
}

#[tokio::test]
async fn every_call_is_recorded_and_no_value_or_secret_is() {
    const SECRET: &str = "hunter2-hunter2";
    let schema = json!({"type": "object", "additionalProperties": {"type": "integer"}});
    let lab = Lab::with(json!({"tools": [{"name": "count", "inputSchema": schema}]}));
    let config = format!("{}env = {{ API_KEY = '{SECRET}' }}\n[log]\nlevel = 'debug'", lab.table("lab"));
    let mut host = Host::start(config).await;
    let (alice, arguments) = (host.caller("alice").await, json!({"password": SECRET}));

    assert_eq!(alice.tool("lab/env", json!({})).await.data()["API_KEY"], SECRET);
    let written = keyed(alice.prepare_tool("lab/write", arguments.clone()), SECRET).await;
    approve(&host, &step_up(&alice, "lab/destroy", arguments.clone()).await).await;
    for tool in ["destroy", "fail", "count", SECRET] {
        alice.tool(&format!("lab/{tool}"), arguments.clone()).await;
    }
    alice.op(SECRET, arguments).await;

    let log = records(&host, "principal", "alice").await;
    let events = ["read", "reserved", "outcome", "refused", "reserved", "outcome", "read"];
    assert_eq!(column(&log, "event"), [&events[..], &["refused"; 3]].concat());
    assert_eq!(log[1]["request_id"], written.body["meta"]["request_id"]);
    assert!(log[1]["params_digest"].is_string() && log[2]["result_digest"].is_string(), "{log}");
    let approval = records(&host, "event", "approved").await[0]["evidence"]["approval_ref"].take();
    assert_eq!(
        log[4]["consent"],
        format!("approved by owner through cli, as {}", approval.as_str().unwrap())
    );

    let export = host.cli(&["audit", "export"]).await;
    host.stop().await;
    for text in [export.success(), &host.log()] {
        assert!(!text.contains(SECRET) && !text.contains(&alice.token), "{text}");
    }
    let stored = std::fs::read(host.path("data/arbora.redb")).unwrap();
    assert!(!String::from_utf8_lossy(&stored).contains(&alice.token));
}
