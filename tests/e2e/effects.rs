//! A write runs once, and one with an unknown outcome waits for a person.

mod idempotency;
mod uncertainty;
