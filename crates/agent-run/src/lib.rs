//! Agent runs.

mod model;

pub use model::{Completion, Function, Input, Model, Prompt, ToolCall, Turn, Usage};
