//! What every [`Store`] must do. Each adapter runs [`check`] in its own tests.

use std::{
    collections::BTreeSet,
    future::poll_fn,
    task::{Context, Poll, Waker},
};

use crate::{
    Store,
    store::{Batch, Change, Expect, Scan, StoreError, Version, Write},
};

/// Panics at the first rule that `store`, which must be empty, breaks.
pub async fn check(store: &dyn Store) {
    expectations_decide_the_whole_batch(store).await;
    expectations_come_first_and_changes_in_order(store).await;
    versions_never_repeat(store).await;
    values_come_back_unchanged(store).await;
    counters_add_up_and_vanish_at_zero(store).await;
    scans_page_through_a_prefix(store).await;
    a_race_has_one_winner_and_spoils_nothing(store).await;
    an_abandoned_commit_is_all_or_nothing(store).await;
}

fn put(key: &str, value: impl AsRef<[u8]>, expect: Expect) -> Write {
    Write { key: key.into(), expect, change: Change::Put(value.as_ref().to_vec().into()) }
}

fn delete(key: &str) -> Write {
    Write { key: key.into(), expect: Expect::Any, change: Change::Delete }
}

async fn commit(store: &dyn Store, writes: impl Into<Vec<Write>>) -> Version {
    store.commit(Batch(writes.into())).await.unwrap()
}

async fn read(store: &dyn Store, key: &str) -> Option<(Vec<u8>, Version)> {
    store.get(key).await.unwrap().map(|entry| (entry.value.into(), entry.version))
}

async fn counters_add_up_and_vanish_at_zero(store: &dyn Store) {
    let add = |amount| Write { key: "counter".into(), expect: Expect::Any, change: Change::Add(amount) };
    let version = commit(store, [add(40), add(2)]).await;
    assert_eq!(read(store, "counter").await, Some((b"42".into(), version)));
    let refused = store.commit(Batch(vec![add(1), put("counter", "", Expect::Absent)])).await;
    assert_eq!(refused, Err(StoreError::Conflict));
    let version = commit(store, [add(-43)]).await;
    assert_eq!(read(store, "counter").await, Some((b"-1".into(), version)));
    commit(store, [add(1)]).await;
    assert_eq!(read(store, "counter").await, None);
}

async fn expectations_decide_the_whole_batch(store: &dyn Store) {
    for change in [Change::Put("new".into()), Change::Delete, Change::Keep] {
        for (key, expect, holds) in [
            ("held", "any", true),
            ("held", "absent", false),
            ("held", "current", true),
            ("held", "stale", false),
            ("gone", "any", true),
            ("gone", "absent", true),
            ("gone", "stale", false),
        ] {
            let case = format!("{change:?} of {key}, expecting {expect}");
            let stale = commit(store, ["held", "gone"].map(|key| put(key, "", Expect::Any))).await;
            let current =
                commit(store, [put("held", "old", Expect::Any), delete("gone"), delete("other")]).await;
            let expect = match expect {
                "any" => Expect::Any,
                "absent" => Expect::Absent,
                "current" => Expect::Version(current),
                _ => Expect::Version(stale),
            };
            let before = read(store, key).await;
            let write = Write { key: key.into(), expect, change: change.clone() };
            let outcome = store.commit(Batch(vec![put("other", "", Expect::Any), write])).await;
            assert_eq!(outcome.clone().err(), (!holds).then_some(StoreError::Conflict), "{case}");
            let after = match (outcome, &change) {
                (Ok(version), Change::Put(value)) => Some((value.to_vec(), version)),
                (Ok(_), Change::Delete) => None,
                _ => before,
            };
            assert_eq!(read(store, key).await, after, "{case}");
            assert_eq!(read(store, "other").await.is_some(), holds, "{case}");
        }
    }
}

async fn expectations_come_first_and_changes_in_order(store: &dyn Store) {
    let twice = [put("order/a", "1", Expect::Absent), put("order/a", "2", Expect::Absent)];
    let version = commit(store, twice).await;
    assert_eq!(read(store, "order/a").await, Some((b"2".into(), version)));
    commit(store, [put("order/b", "1", Expect::Absent), delete("order/b")]).await;
    assert_eq!(read(store, "order/b").await, None);
}

async fn versions_never_repeat(store: &dyn Store) {
    let mut seen = BTreeSet::new();
    for _ in 0..3 {
        assert!(seen.insert(commit(store, [put("again", "same", Expect::Absent)]).await));
        commit(store, [delete("again")]).await;
        commit(store, []).await;
    }
}

async fn values_come_back_unchanged(store: &dyn Store) {
    for value in [vec![], vec![0, 255, 10], vec![7; 1 << 20]] {
        let version = commit(store, [put("value", &value, Expect::Any)]).await;
        assert!(read(store, "value").await == Some((value, version)));
    }
}

async fn scans_page_through_a_prefix(store: &dyn Store) {
    let keys = ["s.", "s/", "s/B", "s/a", "s/a/1", "s/é", "s/\u{10ffff}", "s0"];
    let version = commit(store, keys.map(|key| put(key, key, Expect::Absent))).await;
    for (prefix, after, limit, page) in [
        ("s/", None, usize::MAX, 1..7),
        ("s/", None, 2, 1..3),
        ("s/", None, 0, 0..0),
        ("s/", Some("s/"), 2, 2..4),
        ("s/", Some("s/b"), 9, 5..7),
        ("s/", Some("a"), 1, 1..2),
        ("s/", Some("t"), 9, 0..0),
        ("s/a", None, 9, 3..5),
        ("s/%", None, 9, 0..0),
        ("", Some("s"), 8, 0..8),
    ] {
        let scan = Scan { prefix, after, limit };
        let entries = store.scan(scan).await.unwrap();
        assert_eq!(entries.iter().map(|entry| &entry.key).collect::<Vec<_>>(), keys[page], "{scan:?}");
        assert!(entries.iter().all(|entry| entry.value == entry.key && entry.version == version), "{scan:?}");
    }
}

/// Thirty-two batches are in flight together, four for each key.
async fn a_race_has_one_winner_and_spoils_nothing(store: &dyn Store) {
    let key = |racer: u8| format!("race/{}", racer / 4);
    let start = |racer| (racer, store.commit(Batch(vec![put(&key(racer), [racer], Expect::Absent)])));
    let mut racing: Vec<_> = (0..32).map(start).collect();
    let mut winners = Vec::new();
    poll_fn(|context| {
        racing.retain_mut(|(racer, commit)| {
            let Poll::Ready(outcome) = commit.as_mut().poll(context) else { return true };
            match outcome {
                Ok(version) => winners.push((*racer, version)),
                Err(error) => assert_eq!(error, StoreError::Conflict),
            }
            false
        });
        if racing.is_empty() { Poll::Ready(()) } else { Poll::Pending }
    })
    .await;
    assert_eq!(winners.len(), 8);
    for (racer, version) in winners {
        assert_eq!(read(store, &key(racer)).await, Some((vec![racer], version)));
    }
}

async fn an_abandoned_commit_is_all_or_nothing(store: &dyn Store) {
    let batch = Batch(["left/a", "left/b"].map(|key| put(key, "", Expect::Absent)).into());
    let _ = store.commit(batch).as_mut().poll(&mut Context::from_waker(Waker::noop()));
    commit(store, [put("later", "", Expect::Absent)]).await;
    let entries = store.scan(Scan { prefix: "left/", after: None, limit: 9 }).await.unwrap();
    assert_ne!(entries.len(), 1);
}
