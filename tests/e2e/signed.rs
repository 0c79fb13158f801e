//! Approval with a person's signature.

mod chain;
mod commands;
mod marked;
pub mod person;
mod refusals;
mod settings;
