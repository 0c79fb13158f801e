//! Arbora over HTTP: REST with its OpenAPI document, the MCP endpoints, and what guards them.

mod auth;
mod listener;
mod mcp;
mod openapi;
mod probes;
mod rest;
mod routes;
mod site;

use std::sync::Arc;

use arbora_invoke::Pipeline;
use arc_swap::ArcSwap;
use identity::Tokens;
pub use listener::{Tls, serve};
use mcp_server::{McpServer, Standing};
pub use site::Site;

pub struct Api {
    pipeline: Arc<Pipeline>,
    tokens: Arc<Tokens>,
    mcp: Arc<McpServer>,
    standing: Arc<dyn Standing>,
    site: Arc<ArcSwap<Site>>,
}

impl Api {
    /// `site` can be replaced while the API serves.
    pub fn new(
        pipeline: Arc<Pipeline>,
        tokens: Arc<Tokens>,
        mcp: Arc<McpServer>,
        site: Arc<ArcSwap<Site>>,
    ) -> Arc<Self> {
        Arc::new(Self { pipeline, standing: Arc::new(auth::Recheck(tokens.clone())), tokens, mcp, site })
    }
}
