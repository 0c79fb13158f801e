//! The one door. Every surface turns its request into a [`Call`] and gives it to the [`Pipeline`], which
//! checks scopes, schema and policy, obtains consent, reserves an audit record, and only then builds the
//! [`Permit`] that an operation needs in order to run.
//!
//! ```
//! use std::sync::Arc;
//!
//! use arbora_durable::{Base, HostKey};
//! use arbora_invoke::{Call, Pipeline, Registry, Surface, Unattended};
//! use arbora_kernel::{Caller, Identity, Json, testing::*};
//!
//! # #[tokio::main(flavor = "current_thread")] async fn main() {
//! let base = Base {
//!     store: Arc::new(MemoryStore::default()),
//!     clock: Arc::new(ManualClock::default()),
//!     entropy: Arc::new(SeededEntropy::default()),
//!     key: Arc::new(HostKey::from_seed([7; 32])),
//! };
//! let pipeline = Pipeline::new(base, Registry::standard(), Arc::new(Unattended));
//! let caller = Arc::new(Caller::remote(Identity::agent("builder")));
//! let call = Call::new(caller, Surface::Rest, "ops.ping", Json::literal(r#"{"text":"hello"}"#));
//! let result = pipeline.invoke(call).await.result.unwrap();
//! assert_eq!(result.string("text").unwrap(), "hello");
//! # }
//! ```

pub mod audit;
mod call;
mod confirm;
mod envelope;
mod gate;
mod globs;
mod ledger;
mod operation;
mod ops;
mod peer;
mod pipeline;
mod rate;
mod registry;
mod spec;
mod subset;
mod target;
mod trust;
mod work;

pub use async_trait::async_trait;
pub use call::{Call, Surface};
pub use confirm::{Confirmer, Consent, Unattended};
pub use envelope::Outcome;
pub use gate::Viewer;
pub use globs::Globs;
pub use ledger::KEY_LIFETIME;
pub use operation::{Failure, Handler, NoParams, Operation, Route, Router, Routing};
pub use ops::{explain::EXPLAIN, registry::REGISTRY};
pub use peer::{Peer, Question};
pub use pipeline::{Admitted, Permit, Pipeline};
pub use registry::{Registered, Registry};
pub use spec::{Confirm, Principals, Spec, Verb};
pub use subset::Subset;
pub use target::Target;
pub use trust::{ActionClass, Exposure, Mark};
pub use work::Work;
