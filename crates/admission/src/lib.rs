//! Who must agree before a call runs: plans, the signed grants that approve them, and standing grants. And
//! what an agent's run may use: one answer of a decider, in a signed envelope.
//!
//! ```
//! use std::sync::Arc;
//!
//! use admission::Approvals;
//! use arbora_durable::{Base, HostKey};
//! use arbora_invoke::{Pipeline, Registry};
//! use arbora_kernel::testing::*;
//!
//! let base = Base {
//!     store: Arc::new(MemoryStore::default()),
//!     clock: Arc::new(ManualClock::default()),
//!     entropy: Arc::new(SeededEntropy::default()),
//!     key: Arc::new(HostKey::from_seed([7; 32])),
//! };
//! let (approvals, mut registry) = (Arc::new(Approvals::new(base.clone())), Registry::standard());
//! admission::register(&mut registry, &approvals);
//! let pipeline = Pipeline::new(base, registry, approvals);
//! assert!(pipeline.registry().get("plans.approve").is_some());
//! ```

mod approvals;
mod consent;
mod decider;
mod grant;
mod in_place;
mod ops;
mod plan;
mod run;

pub use approvals::Approvals;
pub use decider::{
    ActionSpace, Committed, ContextPolicy, Decider, HarnessAnswer, HarnessConfig, HarnessQuestion, Priority,
};
pub use ops::register;
pub use run::{Admission, Reason, Refusal, Routed};

/// The scope of a person who may approve calls.
pub const APPROVE: &str = "plan:approve";
