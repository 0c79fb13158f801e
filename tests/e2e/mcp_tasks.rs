//! Tasks over MCP.

mod client;
mod clients;
mod lifecycle;
mod offer;
mod waiting;
