use arbora_kernel::{
    Json,
    store::{Batch, Entry, Expect, Scan, StoreError},
};
use serde::{Serialize, de::DeserializeOwned};

use crate::Base;

const PAGE: usize = 512;

/// A store key: `family/part/part`. Parts are escaped, so no text can reach into another tenant's keys.
pub fn key(family: &str, parts: &[&str]) -> String {
    let mut key = String::with_capacity(96);
    key.push_str(family);
    for part in parts {
        key.push('/');
        if part.contains(['/', '%']) {
            key.push_str(&part.replace('%', "%25").replace('/', "%2F"));
        } else {
            key.push_str(part);
        }
    }
    key
}

/// What every key below [`key`] starts with.
pub fn prefix(family: &str, parts: &[&str]) -> String {
    key(family, parts) + "/"
}

/// A record, with what a batch must expect in order to replace it.
#[derive(Clone, Debug)]
pub struct Stored<T> {
    pub key: String,
    pub record: T,
    pub unchanged: Expect,
}

pub fn decode<T: DeserializeOwned>(entry: Entry) -> Result<Stored<T>, StoreError> {
    let record = serde_json::from_slice(&entry.value)
        .map_err(|_| StoreError::Unavailable(format!("the record {} is damaged", entry.key)))?;
    Ok(Stored { key: entry.key, record, unchanged: Expect::Version(entry.version) })
}

impl Base {
    pub async fn load<T: DeserializeOwned>(&self, key: &str) -> Result<Option<Stored<T>>, StoreError> {
        self.store.get(key).await?.map(decode).transpose()
    }

    /// Every record below `prefix` that `keep` accepts, in key order.
    pub async fn list<T: DeserializeOwned>(
        &self,
        prefix: &str,
        mut keep: impl FnMut(&T) -> bool,
    ) -> Result<Vec<Stored<T>>, StoreError> {
        let (mut found, mut after) = (Vec::new(), None::<String>);
        loop {
            let page = self.store.scan(Scan { prefix, after: after.as_deref(), limit: PAGE }).await?;
            after = page.get(PAGE - 1).map(|last| last.key.clone());
            for entry in page {
                found.extend(Some(decode(entry)?).filter(|stored| keep(&stored.record)));
            }
            if after.is_none() {
                return Ok(found);
            }
        }
    }
}

/// Typed writes.
pub trait Records {
    fn record(&mut self, key: String, record: &impl Serialize, expect: Expect) -> &mut Self;
}

impl Records for Batch {
    fn record(&mut self, key: String, record: &impl Serialize, expect: Expect) -> &mut Self {
        self.put(key, Json::of(record).bytes().clone(), expect)
    }
}
