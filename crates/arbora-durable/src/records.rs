use arbora_kernel::{
    Json, Store,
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

/// The parts of a key, after its family.
pub fn parts(key: &str) -> Vec<String> {
    key.split('/').skip(1).map(|part| part.replace("%2F", "/").replace("%25", "%")).collect()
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
        let (mut found, mut entries) = (Vec::new(), self.entries(prefix, None, PAGE));
        while let Some(entry) = entries.next().await? {
            found.extend(Some(decode(entry)?).filter(|stored| keep(&stored.record)));
        }
        Ok(found)
    }

    /// Walks the keys below `prefix` that come after the whole key `after`, reading `page` at a time.
    pub fn entries(&self, prefix: impl Into<String>, after: Option<String>, page: usize) -> Entries<'_> {
        Entries {
            store: &*self.store,
            prefix: prefix.into(),
            after,
            page,
            read: Vec::new().into_iter(),
            more: true,
        }
    }
}

pub struct Entries<'a> {
    store: &'a dyn Store,
    prefix: String,
    after: Option<String>,
    page: usize,
    read: std::vec::IntoIter<Entry>,
    more: bool,
}

impl Entries<'_> {
    pub async fn next(&mut self) -> Result<Option<Entry>, StoreError> {
        if self.read.len() == 0 && self.more {
            let scan = Scan { prefix: &self.prefix, after: self.after.as_deref(), limit: self.page };
            let page = self.store.scan(scan).await?;
            self.after = page.get(self.page - 1).map(|last| last.key.clone());
            (self.more, self.read) = (self.after.is_some(), page.into_iter());
        }
        Ok(self.read.next())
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
