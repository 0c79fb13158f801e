//! Turns a bearer token into a [`Caller`](arbora_kernel::Caller): tokens that the host signs and can revoke,
//! and the port to an outside issuer.
//!
//! ```
//! use std::{sync::Arc, time::Duration};
//!
//! use arbora_durable::{Base, HostKey};
//! use arbora_kernel::{Identity, testing::*};
//! use identity::Tokens;
//!
//! # #[tokio::main(flavor = "current_thread")] async fn main() -> Result<(), Box<dyn std::error::Error>> {
//! let clock = Arc::new(ManualClock::default());
//! let tokens = Tokens::new(Base {
//!     store: Arc::new(MemoryStore::default()),
//!     clock: clock.clone(),
//!     entropy: Arc::new(SeededEntropy::default()),
//!     key: Arc::new(HostKey::from_seed([7; 32])),
//! });
//! let (token, _) = tokens.issue(Identity::agent("builder"), Duration::from_secs(60)).await?;
//! assert_eq!(tokens.authenticate(&token).await?.principal, "builder");
//! clock.advance(Duration::from_secs(60));
//! assert!(tokens.authenticate(&token).await.is_err());
//! # Ok(()) }
//! ```

mod ops;
mod tokens;

use arbora_kernel::{Error, Identity, Timestamp};
use async_trait::async_trait;
pub use ops::register;
pub use tokens::{Claims, Tokens};

pub struct Verified {
    pub identity: Identity,
    pub expires: Timestamp,
}

/// An outside authority whose tokens the host accepts.
#[async_trait]
pub trait Issuer: Send + Sync + 'static {
    async fn verify(&self, token: &str, now: Timestamp) -> Result<Verified, Error>;
}
