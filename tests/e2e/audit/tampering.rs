//! `audit verify` on a log that was changed.

use arbora_kernel::Store;
use arbora_kernel::store::{Batch, Expect, Scan};
use arbora_tests::*;
use store_redb::RedbStore;

use crate::governed::*;

type Damage = fn(&mut Vec<String>);

/// Each damage to a list of records, and the record that verifying must name.
const DAMAGES: [(Damage, Option<u64>); 5] = [
    (|lines| lines[2] = lines[2].replace("alice", "carol"), Some(3)),
    (|lines| drop(lines.remove(0)), Some(1)),
    (|lines| drop(lines.remove(3)), Some(4)),
    (|lines| lines.swap(2, 3), Some(3)),
    (|lines| drop(lines.pop()), None),
];

async fn host_with_a_log() -> (Lab, Host, Caller) {
    let (lab, host, alice) = setup().await;
    for _ in 0..3 {
        alice.tool("lab/write", json!({})).await.result();
    }
    assert_eq!(owner(&host, &["audit", "verify"]).await["intact"], true);
    (lab, host, alice)
}

fn damaged(text: &str, damage: Damage) -> String {
    let mut lines = text.split_inclusive('\n').map(String::from).collect();
    damage(&mut lines);
    lines.concat()
}

async fn expect_finding(host: &Host, args: &[&str], seq: Option<u64>) {
    let output = host.cli(&[&["audit", "verify", "--json"], args].concat()).await;
    let report = &output.json()["result"];
    assert_eq!((output.code, &report["intact"]), (Some(1), &json!(false)), "{output:?}");
    assert!(seq.is_none_or(|seq| report["finding"]["seq"] == seq), "{report}");
}

/// Replaces the stored values under `prefix` by one, which `change` makes from them all.
async fn rewrite(host: &Host, prefix: &str, change: impl FnOnce(&str) -> String) {
    let store = RedbStore::open(&host.path("data/arbora.redb"), 1 << 20).unwrap();
    let entries = store.scan(Scan { prefix, after: None, limit: usize::MAX }).await.unwrap();
    let (mut batch, mut text) = (Batch::default(), String::new());
    for entry in &entries {
        text += str::from_utf8(&entry.value).unwrap();
        batch.delete(entry.key.clone(), Expect::Any);
    }
    batch.put(entries.last().unwrap().key.clone(), change(&text), Expect::Any);
    store.commit(batch).await.unwrap();
}

#[tokio::test]
async fn damage_to_the_store_is_found() {
    let (_lab, mut host, _) = host_with_a_log().await;
    host.stop().await;
    rewrite(&host, "audit/log/", str::to_owned).await;
    let (file, copy) = (host.path("data/arbora.redb"), host.path("intact.redb"));
    std::fs::copy(&file, &copy).unwrap();
    for (damage, seq) in DAMAGES {
        rewrite(&host, "audit/log/", |text| damaged(text, damage)).await;
        host.serve().await;
        expect_finding(&host, &[], seq).await;
        host.stop().await;
        std::fs::copy(&copy, &file).unwrap();
    }
    host.serve().await;
    assert_eq!(owner(&host, &["audit", "verify"]).await["intact"], true);
}

#[tokio::test]
async fn nothing_runs_while_the_log_cannot_be_extended() {
    let (lab, mut host, alice) = host_with_a_log().await;
    host.stop().await;
    rewrite(&host, "audit/head", |head| head.replace(r#""seq":"#, r#""seq":1"#)).await;
    host.serve().await;
    for tool in ["lab/read", "lab/write"] {
        refused(&alice.tool(tool, json!({})).await, 503, "UNAVAILABLE");
    }
    assert_eq!(lab.journal().effects().len(), 3);
    expect_finding(&host, &[], None).await;
}

#[tokio::test]
async fn damage_to_an_export_is_found() {
    let (_lab, host, _) = host_with_a_log().await;
    let export = host.cli(&["audit", "export"]).await.stdout;
    let (records, head) = export.split_at(export.rfind(r#"{"head":"#).unwrap());
    for (damage, seq) in DAMAGES {
        host.write("log.jsonl", &(damaged(records, damage) + head));
        expect_finding(&host, &["log.jsonl"], seq).await;
    }
    for headless in [records, ""] {
        host.write("log.jsonl", headless);
        expect_finding(&host, &["log.jsonl"], None).await;
    }

    host.write("log.jsonl", &export);
    let report = owner(&host, &["audit", "verify", "log.jsonl"]).await;
    assert_eq!(report["records"], records.lines().count());
    let elsewhere = Host::start("").await;
    elsewhere.write("log.jsonl", &export);
    expect_finding(&elsewhere, &["log.jsonl"], None).await;
    let key = report["public_key"].as_str().unwrap();
    assert_eq!(owner(&elsewhere, &["audit", "verify", "log.jsonl", "--public-key", key]).await, report);
}
