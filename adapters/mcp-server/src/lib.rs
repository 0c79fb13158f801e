//! Arbora's MCP surface, for clients of both eras: the six verbs, or one server under its own names. Every
//! request that reaches a child or an operation goes through the pipeline.

mod client;
mod errors;
mod exchange;
mod greeting;
mod http;
mod lines;
mod methods;
mod notices;
mod parked;
mod peer;
mod resources;
mod sessions;
mod tasks;
mod tools;
mod verbs;

use std::sync::Arc;

use a2a_core::Tasks;
use arbora_invoke::Pipeline;
use arbora_kernel::Entropy;
pub use errors::rpc as rpc_error;
use fleet_runtime::Fleet;
pub use http::{HttpRequest, Standing};
pub use lines::STOPPING;
use tokio_util::sync::CancellationToken;

pub struct McpServer {
    pipeline: Arc<Pipeline>,
    tasks: Arc<Tasks>,
    fleet: Arc<Fleet>,
    entropy: Arc<dyn Entropy>,
    sessions: sessions::Sessions,
    parked: parked::Parking,
    /// Ends the streams that would otherwise never end.
    stopping: CancellationToken,
}

impl McpServer {
    /// `tasks` has its pipeline attached.
    pub fn new(
        tasks: Arc<Tasks>,
        fleet: Arc<Fleet>,
        entropy: Arc<dyn Entropy>,
        stopping: CancellationToken,
    ) -> Arc<Self> {
        Arc::new(Self {
            pipeline: tasks.pipeline(),
            tasks,
            fleet,
            entropy,
            sessions: Default::default(),
            parked: Default::default(),
            stopping,
        })
    }
}
