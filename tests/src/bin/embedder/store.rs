//! A store that refuses commits to the keys that start with the contents of the file `store-down`, and that
//! kills its process when a write reaches the point that the file `crash` names: `POINT TOOL`.

use std::sync::{Arc, OnceLock};

use arbora_invoke::async_trait;
use arbora_kernel::store::{Batch, Change, Entry, Scan, Store, StoreError, Version};
use rustix::process::{Signal, getpid, kill_process};

use crate::ordered;

pub struct Fragile {
    inner: Arc<dyn Store>,
    /// The key of the effect that the crash is about.
    doomed: OnceLock<String>,
}

impl Fragile {
    pub fn new(inner: Arc<dyn Store>) -> Self {
        Self { inner, doomed: OnceLock::new() }
    }

    /// Which commit of a call of `tool` this is, if any.
    fn stage(&self, batch: &Batch, tool: &str) -> Option<&'static str> {
        let write = batch.0.iter().find(|write| write.key.starts_with("effect/"))?;
        match &write.change {
            _ if self.doomed.get() == Some(&write.key) => Some("outcome"),
            Change::Put(effect) if String::from_utf8_lossy(effect).contains(tool) => {
                self.doomed.set(write.key.clone()).ok().map(|()| "reservation")
            }
            _ => None,
        }
    }
}

#[async_trait]
impl Store for Fragile {
    async fn get(&self, key: &str) -> Result<Option<Entry>, StoreError> {
        self.inner.get(key).await
    }

    async fn scan(&self, scan: Scan<'_>) -> Result<Vec<Entry>, StoreError> {
        self.inner.scan(scan).await
    }

    async fn commit(&self, batch: Batch) -> Result<Version, StoreError> {
        if ordered("store-down").is_some_and(|keys| batch.0.iter().any(|write| write.key.starts_with(&keys)))
        {
            return Err(StoreError::Unavailable("switched off".into()));
        }
        let crash = ordered("crash").unwrap_or_default();
        let here = crash.split_once(' ').and_then(|(point, tool)| Some((point, self.stage(&batch, tool)?)));
        let pass = |side: &str| {
            if here.is_some_and(|(point, stage)| point == format!("{side}-{stage}")) {
                kill_process(getpid(), Signal::KILL).expect("a process may end itself");
            }
        };
        pass("before");
        let committed = self.inner.commit(batch).await;
        pass("after");
        committed
    }
}
