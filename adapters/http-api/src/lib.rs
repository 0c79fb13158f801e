//! Arbora over HTTP: REST with its OpenAPI document, the MCP and A2A endpoints, and what guards them.

mod a2a;
mod auth;
mod listener;
mod mcp;
mod openapi;
mod probes;
mod rest;
mod routes;
mod site;

use std::sync::Arc;

use a2a_server::A2aServer;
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
    a2a: Arc<A2aServer>,
    standing: Arc<dyn Standing>,
    site: Arc<ArcSwap<Site>>,
}

impl Api {
    /// `site` can be replaced while the API serves.
    pub fn new(
        pipeline: Arc<Pipeline>,
        tokens: Arc<Tokens>,
        mcp: Arc<McpServer>,
        a2a: Arc<A2aServer>,
        site: Arc<ArcSwap<Site>>,
    ) -> Arc<Self> {
        Arc::new(Self { pipeline, standing: Arc::new(auth::Recheck(tokens.clone())), tokens, mcp, a2a, site })
    }
}
