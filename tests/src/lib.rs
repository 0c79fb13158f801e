//! Drives the built `arbora` binary from outside, as its users do.
//!
//! A test starts [`Lab`] servers, puts a [`Host`] in front of them, acts as a [`Caller`] over REST,
//! [`Mcp`] or [`A2a`], and reads each lab's [`Journal`] to see what really happened. A [`Model`] and a
//! [`Webhook`] stand for the host's other peers. Helpers panic on anything unexpected, every wait has a
//! deadline, and dropping a value ends the processes that it started.

mod a2a;
mod caller;
mod host;
mod journal;
mod json;
mod lab;
mod mcp;
mod model;
mod peer;
mod process;
mod remote_agent;
mod server;
mod wait;
mod webhook;

pub use a2a::{A2a, Answer, Binding, Event, Stream, Task, call_message, message, text_message};
pub use caller::{Caller, Envelope, http};
pub use host::Host;
pub use journal::{Entry, Journal};
pub use json::{column, verbatim};
pub use lab::{Lab, Transport};
pub use mcp::{Call, Era, Mcp, Reply};
pub use model::{Completion, Gate, Model};
pub use peer::{Listener, node, peer, python, server_table};
pub use process::{Output, is_alive, kill, run, run_with, wait_for_exit};
pub use remote_agent::{RemoteAgent, agent_table};
pub use serde_json::{Value, json};
pub use server::{Received, Server};
pub use wait::{eventually, in_time, until};
pub use webhook::Webhook;
