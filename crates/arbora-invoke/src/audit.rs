//! The audit log: who called what, and how it ended. It holds keyed digests and never values.
//!
//! A write's records ride in its own commits. Those of reads and refusals wait in memory, behind the reply.
//! [`Audit::seal`] chains both kinds by hash and signs the head.

mod chain;
mod log;
mod record;

pub use chain::{Anchor, Finding, Verifier};
pub use log::Audit;
pub use record::Event;
pub(crate) use record::Record;
