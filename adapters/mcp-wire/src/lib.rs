//! What both ends of MCP share: JSON-RPC messages whose payloads stay raw, line framing, and the names and
//! headers of the two eras.

pub mod headers;
mod lines;
mod mailbox;
mod message;

pub use lines::{Line, read_line, write_lines};
pub use mailbox::Mailbox;
pub use message::{Message, RpcError};
pub use rmcp::model::{ErrorCode, ProtocolVersion};

/// The revision with no handshake. All earlier ones are "legacy".
pub const MODERN: &str = "2026-07-28";
pub const LATEST_LEGACY: &str = "2025-11-25";

/// Members of `_meta`.
pub mod meta {
    pub const PREFIX: &str = "io.modelcontextprotocol/";
    pub const VERSION: &str = "io.modelcontextprotocol/protocolVersion";
    pub const CAPABILITIES: &str = "io.modelcontextprotocol/clientCapabilities";
    pub const CLIENT_INFO: &str = "io.modelcontextprotocol/clientInfo";
    pub const SERVER_INFO: &str = "io.modelcontextprotocol/serverInfo";
    pub const LOG_LEVEL: &str = "io.modelcontextprotocol/logLevel";
    pub const SUBSCRIPTION: &str = "io.modelcontextprotocol/subscriptionId";
    pub const RELATED_TASK: &str = "io.modelcontextprotocol/related-task";
    pub const PROGRESS: &str = "progressToken";
}

/// The members of a `subscriptions/listen` filter, each with its capability and its notification.
pub const LIST_FILTERS: [(&str, &str, &str); 3] = [
    ("toolsListChanged", "tools", "notifications/tools/list_changed"),
    ("promptsListChanged", "prompts", "notifications/prompts/list_changed"),
    ("resourcesListChanged", "resources", "notifications/resources/list_changed"),
];

/// How Arbora names itself, as a client and as a server.
pub const IMPLEMENTATION: arbora_kernel::Json = arbora_kernel::Json::literal(concat!(
    r#"{"name":"arbora","version":""#,
    env!("CARGO_PKG_VERSION"),
    r#""}"#
));
