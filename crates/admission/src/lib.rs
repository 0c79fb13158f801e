//! Who must agree before a call runs: plans, the signed grants that approve them, and standing grants. What is
//! held until it is admitted. And what an agent's run may use: one answer of a decider, in a signed envelope.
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

mod action;
mod approvals;
mod binding;
mod consent;
mod decider;
mod grant;
mod held;
mod in_place;
mod keys;
mod ops;
mod plan;
mod ruling;
mod run;

pub use approvals::{Approvals, Settings};
pub use binding::{Binding, ConfirmationKind};
pub use decider::{
    ActionAnswer, ActionQuestion, ActionSpace, Ceiling, Committed, ContextPolicy, Decider, HarnessAnswer,
    HarnessConfig, HarnessQuestion, ItemAnswer, ItemOutcome, Priority, ProgramPolicy, Verdict,
};
pub use held::{Draft, Item, ItemKind, ItemState, Verification, Whole};
pub use ops::{CONFIRM, register};
pub use run::{Admission, Reason, Refusal, Routed};

/// The scope of a person who may approve calls.
pub const APPROVE: &str = "plan:approve";
/// The scope that reads the tenant's held items, and records what it finds of them.
pub const VERIFY: &str = "held:verify";
