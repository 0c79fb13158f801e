//! The audit log, and explanations of decisions.

mod contents;
mod tampering;
mod why;
