//! Agents that a model drives. A run is a task of [`a2a_core`]: its ledger is its transcript, so a run goes on after a
//! crash from its last stored step, and each of its tool calls goes through the pipeline as its caller.
//!
//! ```
//! use agent_run::{Declaration, Roster};
//!
//! let mut roster = Roster::default();
//! roster.agents.insert("reviewer".into(), Declaration::new("Reviews changes.").into());
//! // An agent whose profile has no model claims no skill, and refuses each message by name.
//! assert!(roster.profile("reviewer").unwrap().skills.is_empty());
//! ```

mod agent;
mod context;
mod decider;
mod input;
mod model;
mod ops;
mod roster;
mod runner;
mod scripts;
mod tools;
mod transcript;
mod usage;

pub use agent::Agents;
pub use model::{Completion, Function, Input, Model, Prompt, ToolCall, Turn, Usage};
pub use ops::register;
pub use roster::{Declaration, ModelProfile, Roster, Thresholds};
