//! Working on a task: one turn under one lease.

mod call;
mod follow;
mod peer;
mod run;
mod single;
mod worker;

pub use peer::INPUT_REQUESTS;
pub use run::Run;
pub(crate) use single::Invocation;
pub(crate) use worker::{MAY_HAVE_RUN, Start, Worker, failure};
