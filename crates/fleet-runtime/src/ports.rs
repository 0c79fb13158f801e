use std::{collections::BTreeSet, sync::Arc, time::Duration};

use arbora_invoke::{Failure, Peer, async_trait};
use arbora_kernel::{Json, Object, store::StoreError};
use fleet_catalog::Greeting;

use crate::ServerSpec;

/// One MCP request to a server, in no particular era.
pub struct Request<'a> {
    pub method: &'static str,
    pub params: Object,
    /// The tool's schema, if it asks for arguments to be repeated as headers.
    pub mirrored: Option<&'a Json>,
    /// Where progress, logs and questions go.
    pub peer: Option<&'a Arc<dyn Peer>>,
    /// Time spent waiting for the peer's answers does not count.
    pub timeout: Duration,
}

impl Request<'_> {
    pub fn new(method: &'static str, params: Object, timeout: Duration) -> Self {
        Self { method, params, mirrored: None, peer: None, timeout }
    }
}

/// A running server, or a session with one.
#[async_trait]
pub trait ToolServer: Send + Sync + 'static {
    fn greeting(&self) -> &Greeting;

    fn pid(&self) -> Option<u32>;

    /// Dropping the future cancels the request.
    async fn request(&self, request: Request<'_>) -> Result<Object, Failure>;

    /// Ends the process and all that it started, or the session.
    async fn stop(&self);
}

/// What a server does outside any request.
pub trait Events: Send + Sync + 'static {
    fn notified(&self, method: &str, params: Object);

    /// A line that is no part of the protocol, such as one on standard error.
    fn printed(&self, line: &str);

    fn ended(&self, reason: &str);
}

#[async_trait]
pub trait Launcher: Send + Sync + 'static {
    /// Starts a server and greets it. Dropping the future ends what it started.
    async fn launch(&self, spec: &ServerSpec, events: Arc<dyn Events>)
    -> Result<Arc<dyn ToolServer>, String>;
}

/// Is told which tools changed, before any call is decided on their new definitions.
#[async_trait]
pub trait Definitions: Send + Sync + 'static {
    async fn changed(&self, ids: &BTreeSet<String>) -> Result<(), StoreError>;
}
