//! Arbora's A2A surface. Both bindings and both versions read a request into one table of methods, and every
//! method that touches a task or an operation goes through the pipeline.

mod cards;
mod endpoint;
mod errors;
mod events;
mod headers;
mod invoke;
mod methods;
mod params;
mod rest;
mod rpc;
mod shapes;

use std::sync::Arc;

pub use a2a_core::card::KEY_SET;
use a2a_core::{Tasks, card::Signer};
use arbora_durable::HostKey;
use arbora_kernel::{Caller, Code, Error};
use axum::response::Response;
use bytes::Bytes;
pub use endpoint::Endpoint;
use http::request::Parts;
use tokio_util::sync::CancellationToken;

pub struct A2aServer {
    tasks: Arc<Tasks>,
    signer: Signer,
    editions: cards::Editions,
    /// Ends the streams that would otherwise outlast the host.
    stopping: CancellationToken,
}

/// Its caller has been authenticated, and its body read.
pub struct HttpRequest<'a> {
    pub endpoint: &'a Endpoint<'a>,
    /// The base URL that clients use.
    pub site: &'a str,
    pub parts: Parts,
    pub body: Bytes,
    pub caller: Arc<Caller>,
}

/// A response that reports `error`.
pub struct Refusal {
    pub response: Response,
    pub error: Error,
}

impl A2aServer {
    pub fn new(tasks: Arc<Tasks>, key: Arc<HostKey>, stopping: CancellationToken) -> Arc<Self> {
        Arc::new(Self { tasks, signer: Signer::new(&key), editions: Default::default(), stopping })
    }

    pub async fn serve_http(&self, request: HttpRequest<'_>) -> Result<Response, Box<Refusal>> {
        let usable =
            |name| self.tasks.profile(Some(name)).is_some_and(|(_, profile)| profile.serves(&request.caller));
        if !request.endpoint.agent().is_none_or(usable) {
            return Err(request.endpoint.refuse_under(rpc::id(&request.body), no_agent()));
        }
        match request.endpoint.is_rpc() {
            true => self.serve_rpc(&request).await,
            false => self.serve_rest(&request).await,
        }
    }
}

fn no_agent() -> Error {
    Error::new(Code::NotFound, "there is no such agent; `agents.list` names those that you may use")
}
