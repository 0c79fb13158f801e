//! Faults that users of other gateways report.

mod catalog;
mod concurrency;
mod payloads;
mod policy;
mod processes;
mod search;
