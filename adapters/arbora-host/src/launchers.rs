//! Gives each server to the launcher of its protocol.

use std::{ffi::OsString, sync::Arc};

use a2a_client::A2aLauncher;
use arbora_invoke::async_trait;
use fleet_runtime::{Events, Launcher, ServerSpec, ToolServer};
use mcp_client::McpLauncher;

use crate::system::System;

pub struct Launchers {
    mcp: McpLauncher,
    a2a: A2aLauncher,
}

impl Launchers {
    /// `inherited` is the environment that every child starts from.
    pub fn new(inherited: Vec<(OsString, OsString)>, result_bytes: usize) -> Self {
        Self {
            mcp: McpLauncher::new(inherited, result_bytes),
            a2a: A2aLauncher::new(Arc::new(System), result_bytes),
        }
    }
}

#[async_trait]
impl Launcher for Launchers {
    async fn launch(
        &self,
        spec: &ServerSpec,
        events: Arc<dyn Events>,
    ) -> Result<Arc<dyn ToolServer>, String> {
        let launcher: &dyn Launcher = if spec.is_agent() { &self.a2a } else { &self.mcp };
        launcher.launch(spec, events).await
    }
}
