//! What each surface shows of itself.

mod mcp;
mod rest;
mod shell;
