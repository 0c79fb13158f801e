use arbora_kernel::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// Why work was assigned.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Cause {
    /// Its caller asked.
    Request,
    /// What it waited for was decided, or ran out.
    Decision,
    /// Its last holder is gone.
    Takeover,
}

/// The right to work on one item for one turn. It is stored with the item, so that a commit which changes the item
/// also proves the right. Once spent or replaced it is worth nothing, and the next turn needs the next one.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Lease {
    /// Grows with each lease of the item.
    pub fence: u64,
    /// One run of one host.
    pub holder: String,
    pub cause: Cause,
    #[schemars(with = "String")]
    pub issued_at: Timestamp,
    pub spent: bool,
}

impl Lease {
    pub fn first(holder: &str, now: Timestamp) -> Self {
        Self { fence: 1, holder: holder.into(), cause: Cause::Request, issued_at: now, spent: false }
    }

    #[must_use]
    pub fn next(&self, holder: &str, cause: Cause, now: Timestamp) -> Self {
        Self { fence: self.fence + 1, cause, ..Self::first(holder, now) }
    }

    pub fn admits(&self, fence: u64) -> bool {
        !self.spent && self.fence == fence
    }
}
