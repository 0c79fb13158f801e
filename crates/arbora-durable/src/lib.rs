//! What every durable feature needs: the host's key, typed records, leases, outboxes and retention.
//!
//! ```
//! use arbora_durable::HostKey;
//!
//! let key = HostKey::from_seed([7; 32]);
//! let sealed = key.seal("example", &42);
//! assert_eq!(key.open::<u32>("example", &sealed), Some(42));
//! assert_eq!(key.open::<u32>("another purpose", &sealed), None);
//! ```

mod expiry;
mod host_key;
mod in_use;
mod lease;
mod outbox;
mod records;

use std::sync::Arc;

use arbora_kernel::{Clock, Entropy, Store};
pub use expiry::{expire, sweep};
pub use host_key::{HostKey, PlainKey, PublicKey};
pub use in_use::InUse;
pub use lease::{Cause, Lease};
pub use outbox::{Backoff, Courier, Outbox, Setback};
pub use records::{Entries, Records, Stored, decode, key, parts, prefix};

/// The ports and the key that a durable feature is built on.
#[derive(Clone)]
pub struct Base {
    pub store: Arc<dyn Store>,
    pub clock: Arc<dyn Clock>,
    pub entropy: Arc<dyn Entropy>,
    pub key: Arc<HostKey>,
}
