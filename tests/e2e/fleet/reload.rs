//! `arbora reload`.

use arbora_tests::*;

#[tokio::test]
async fn a_reload_restarts_only_what_changed() {
    let [kept, changed, removed, added] = [(); 4].map(|()| Lab::new());
    let host = Host::start(kept.table("kept") + &removed.table("removed") + &changed.table("changed")).await;
    let alice = host.caller("alice").await;
    for server in ["kept", "changed", "removed"] {
        alice.tool(&format!("{server}/set"), json!({"value": 1})).await.result();
    }

    host.configure(
        kept.table("kept") + &added.table("added") + &changed.table("changed") + "env = { NEW = 'yes' }",
    );
    assert_eq!(alice.tool("added/read", json!({})).await.refusal()["code"], "UNKNOWN_TOOL");
    host.cli(&["reload"]).await.success();

    assert_eq!(alice.tool("kept/get", json!({})).await.data()["value"], 1);
    assert_eq!(alice.tool("changed/env", json!({})).await.data()["NEW"], "yes");
    alice.tool("added/read", json!({})).await.result();
    assert_eq!(alice.tool("removed/read", json!({})).await.refusal()["code"], "UNKNOWN_TOOL");
    assert_eq!(added.journal().effects(), ["read"]);
    assert_eq!(removed.journal().effects(), ["set"]);
    wait_for_exit(changed.journal().workers()[0]).await;
    wait_for_exit(removed.journal().workers()[0]).await;
}

#[tokio::test]
async fn a_bad_config_leaves_the_old_one_running() {
    let (old, new) = (Lab::new(), Lab::new());
    let host = Host::start(old.table("old")).await;
    let alice = host.caller("alice").await;
    alice.tool("old/set", json!({"value": 1})).await.result();

    host.configure(new.table("new") + "no_such_key = true");
    let reload = host.cli(&["reload"]).await;
    assert_eq!(reload.code, Some(2), "{reload:?}");
    assert!(reload.stderr.contains("no_such_key"), "{reload:?}");

    assert_eq!(alice.tool("old/get", json!({})).await.data()["value"], 1);
    assert!(new.journal().starts().is_empty());
}
