use std::sync::Arc;

use arbora_invoke::Failure;
use arbora_kernel::Json;
use mcp_wire::Message;
use tokio::sync::mpsc;

use crate::{
    calls::Calls,
    http::{Answers, Endpoint},
};

/// The way out to a server.
#[derive(Clone)]
pub enum Wire {
    /// A process's input. Answers come on a channel that all calls share. It is weak, so that stopping the
    /// process closes its input whoever else holds a wire.
    Lines(mpsc::WeakSender<Vec<u8>>),
    Http(Arc<Endpoint>),
}

impl Wire {
    /// Returns the answers that come on the message's own response.
    pub async fn send(
        &self,
        calls: &Calls,
        message: &Message,
        mirrored: Option<&Json>,
    ) -> Result<Answers, Failure> {
        match self {
            Self::Lines(lines) => {
                let closed = || calls.lost("it closed its input");
                lines.upgrade().ok_or_else(closed)?.send(message.line()).await.map_err(|_| closed())?;
                Ok(Answers::Elsewhere)
            }
            Self::Http(endpoint) => endpoint.send(message, mirrored).await,
        }
    }

    /// Sends a notification or a response, without waiting.
    pub fn post(&self, message: Message) {
        let Ok(runtime) = tokio::runtime::Handle::try_current() else { return };
        match self.clone() {
            Self::Lines(lines) => {
                if let Some(lines) = lines.upgrade()
                    && let Err(full) = lines.try_send(message.line())
                {
                    runtime.spawn(async move { lines.send(full.into_inner()).await });
                }
            }
            Self::Http(endpoint) => {
                let timeout = endpoint.calls.spec.start_timeout;
                runtime.spawn(async move {
                    tokio::time::timeout(timeout, endpoint.send(&message, None)).await.is_ok()
                });
            }
        }
    }
}
