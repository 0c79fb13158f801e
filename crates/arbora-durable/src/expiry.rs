use arbora_kernel::{
    Timestamp,
    store::{Batch, Expect, Scan, StoreError},
};
use serde::Deserialize;

use crate::Base;

const INDEX: &str = "expiry/";
const PAGE: usize = 256;

#[derive(Deserialize)]
struct Expiring {
    expires_at: Option<Timestamp>,
}

/// Has [`sweep`] look at `key` once `at` has passed. The record goes only if its own `expires_at` has passed
/// too, so one that was rewritten without an expiry stays.
pub fn expire(batch: &mut Batch, key: &str, at: Timestamp) {
    batch.put(format!("{}/{key}", slot(at)), Vec::new(), Expect::Any);
}

fn slot(at: Timestamp) -> String {
    format!("{INDEX}{:012}", at.as_second())
}

/// Deletes expired records, in time that grows with their number alone.
pub async fn sweep(base: &Base) -> Result<(), StoreError> {
    let now = base.clock.now();
    let horizon = slot(now);
    loop {
        let page = base.store.scan(Scan { prefix: INDEX, after: None, limit: PAGE }).await?;
        let mut batch = Batch::default();
        for due in page.into_iter().take_while(|entry| entry.key < horizon) {
            if let Some(stored) = base.load::<Expiring>(&due.key[horizon.len() + 1..]).await?
                && stored.record.expires_at.is_some_and(|at| at <= now)
            {
                batch.delete(stored.key, stored.unchanged);
            }
            batch.delete(due.key, Expect::Any);
        }
        if batch.0.is_empty() {
            return Ok(());
        }
        base.store.commit(batch).await?;
    }
}

#[cfg(test)]
mod tests {
    use std::{sync::Arc, time::Duration};

    use arbora_kernel::{
        Clock,
        testing::{ManualClock, MemoryStore, SeededEntropy},
    };
    use serde_json::{Value, json};

    use super::*;
    use crate::{HostKey, Records};

    #[tokio::test]
    async fn only_records_that_still_say_so_expire() {
        let clock = Arc::new(ManualClock::default());
        let base = Base {
            store: Arc::new(MemoryStore::default()),
            clock: clock.clone(),
            entropy: Arc::new(SeededEntropy::default()),
            key: Arc::new(HostKey::from_seed([1; 32])),
        };
        let (soon, late) = (clock.after(Duration::from_secs(10)), clock.after(Duration::from_secs(99)));
        let mut batch = Batch::default();
        for (key, indexed, own) in [
            ("r/due", soon, Some(soon)),
            ("r/later", late, Some(late)),
            ("r/renewed", soon, Some(late)),
            ("r/unsettled", soon, None),
        ] {
            expire(batch.record(key.into(), &json!({"expires_at": own}), Expect::Absent), key, indexed);
        }
        base.store.commit(batch).await.unwrap();
        clock.advance(Duration::from_secs(11));
        sweep(&base).await.unwrap();
        let left = base.list::<Value>("r/", |_| true).await.unwrap();
        assert_eq!(
            left.iter().map(|stored| &*stored.key).collect::<Vec<_>>(),
            ["r/later", "r/renewed", "r/unsettled"]
        );
    }
}
