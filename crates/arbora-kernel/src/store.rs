//! The storage port: one ordered map from text keys to versioned bytes, changed by atomic batches.

use async_trait::async_trait;
use bytes::Bytes;

/// Tells one write of a key from every other, a write after a delete included.
pub type Version = u64;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Entry {
    pub key: String,
    pub value: Bytes,
    pub version: Version,
}

/// What a key must hold for its batch to commit.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Expect {
    Any,
    Absent,
    Version(Version),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Change {
    Put(Bytes),
    Delete,
    /// Adds to a counter, without the conflicts of reading it first. See [`sum`].
    Add(i64),
    /// Only checks the expectation.
    Keep,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Write {
    pub key: String,
    pub expect: Expect,
    pub change: Change,
}

/// Writes that commit together or not at all. Every expectation is checked before any change is made, and
/// changes apply in order.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Batch(pub Vec<Write>);

impl Batch {
    pub fn put(&mut self, key: String, value: impl Into<Bytes>, expect: Expect) -> &mut Self {
        self.0.push(Write { key, expect, change: Change::Put(value.into()) });
        self
    }

    pub fn delete(&mut self, key: String, expect: Expect) -> &mut Self {
        self.0.push(Write { key, expect, change: Change::Delete });
        self
    }

    pub fn add(&mut self, key: String, amount: i64) -> &mut Self {
        self.0.push(Write { key, expect: Expect::Any, change: Change::Add(amount) });
        self
    }

    pub fn check(&mut self, key: String, expect: Expect) -> &mut Self {
        self.0.push(Write { key, expect, change: Change::Keep });
        self
    }

    pub fn append(&mut self, other: Self) -> &mut Self {
        self.0.extend(other.0);
        self
    }
}

/// A counter's value. It is stored in decimal digits, and is absent at zero.
pub fn count(stored: Option<&Bytes>) -> i64 {
    stored.and_then(|digits| str::from_utf8(digits).ok()?.parse().ok()).unwrap_or(0)
}

/// What a counter holds after [`Change::Add`].
pub fn sum(stored: Option<&Bytes>, amount: i64) -> Option<Bytes> {
    Some(count(stored).saturating_add(amount)).filter(|sum| *sum != 0).map(|sum| sum.to_string().into())
}

/// One page of the keys that start with `prefix`, in byte order.
#[derive(Clone, Copy, Debug)]
pub struct Scan<'a> {
    pub prefix: &'a str,
    /// The page starts after this whole key.
    pub after: Option<&'a str>,
    pub limit: usize,
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum StoreError {
    /// An expectation did not hold, and nothing was written.
    #[error("a stored record changed meanwhile")]
    Conflict,
    /// Nothing was written.
    #[error("the store is unavailable: {0}")]
    Unavailable(String),
    /// The batch may or may not have committed.
    #[error("the store did not confirm a commit: {0}")]
    Unknown(String),
}

impl From<StoreError> for crate::Error {
    fn from(error: StoreError) -> Self {
        Self::unavailable(error.to_string())
    }
}

#[async_trait]
pub trait Store: Send + Sync + 'static {
    async fn get(&self, key: &str) -> Result<Option<Entry>, StoreError>;

    async fn scan(&self, scan: Scan<'_>) -> Result<Vec<Entry>, StoreError>;

    /// Returns once the batch is durable, with the version of every key that it put.
    async fn commit(&self, batch: Batch) -> Result<Version, StoreError>;
}
