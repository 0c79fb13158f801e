//! When an MCP server starts, restarts and stops, and whom it serves.

mod spec;

pub use spec::{Globs, ServerSpec, Transport};
