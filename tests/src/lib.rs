//! Drives the built `arbora` binary from outside, as its users do.
//!
//! A test starts [`Lab`] servers, puts a [`Host`] in front of them, acts as a [`Caller`] over REST or
//! [`Mcp`], and reads each lab's [`Journal`] to see what really happened. Helpers panic on anything
//! unexpected, every wait has a deadline, and dropping a value ends the processes that it started.

mod caller;
mod host;
mod journal;
mod json;
mod lab;
mod mcp;
mod peer;
mod process;
mod wait;

pub use caller::{Caller, Envelope, http};
pub use host::Host;
pub use journal::{Entry, Journal};
pub use json::{column, verbatim};
pub use lab::{Lab, Transport};
pub use mcp::{Call, Era, Mcp, Reply};
pub use peer::{Listener, node, peer, server_table};
pub use process::{Output, is_alive, kill, run, run_with, wait_for_exit};
pub use serde_json::{Value, json};
pub use wait::{eventually, in_time, until};
