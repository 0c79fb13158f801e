//! Arbora's MCP client: stdio, streamable HTTP and the older SSE transport, in both eras. Payloads pass through
//! as raw JSON, and ids and progress tokens are the client's own.

mod calls;
mod exchange;
mod faults;
mod handshake;
mod http;
mod launcher;
mod link;
mod listener;
mod pool;
mod process;
mod sse;
mod wire;

pub use launcher::McpLauncher;
