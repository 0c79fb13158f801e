//! When an MCP server starts, restarts and stops, and whom it serves; and the operations on the fleet.
//!
//! ```
//! use fleet_runtime::{Globs, ServerSpec, ToolRules};
//!
//! let mut spec = ServerSpec::new("git", Err("switched off".into()));
//! spec.deny = Globs::new(["git_reset*"])?;
//! assert!(spec.hides("git_reset_hard") && !spec.hides("git_status"));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod backoff;
mod child;
mod fleet;
mod lister;
mod ops;
mod ports;
mod server;
mod slot;
mod spec;
mod supervisor;
mod view;

pub use arbora_invoke::Globs;
pub use fleet::{Changes, Fleet, Notice};
pub use fleet_catalog::{Greeting, List, Tool, ToolRules, exposed_name};
pub use ops::{
    lists::list_op,
    register,
    relay::{COMPLETE, GET_PROMPT, READ_RESOURCE, SUBSCRIBE},
    remote_agent::{SEND, mention},
    search::{DESCRIBE, SEARCH},
};
pub use ports::{Definitions, Events, Launcher, Request, ToolServer};
pub use slot::Subscription;
pub use spec::{ServerSpec, Transport};

/// The scope that finds and lists.
pub const DISCOVER: &str = "mcp:discover";
/// The scope that calls.
pub const DELEGATE: &str = "mcp:delegate";
