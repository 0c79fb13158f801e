use std::{ffi::OsString, sync::Arc};

use arbora_invoke::async_trait;
use arbora_kernel::Error;
use fleet_runtime::{Events, Launcher, ServerSpec, ToolServer, Transport};
use mcp_wire::Line;
use tokio_util::task::AbortOnDropHandle;

use crate::{
    calls::Calls,
    exchange::Channel,
    handshake::{greet, initialize},
    http::{Endpoint, status_of},
    link::Link,
    listener::pump,
    process::{Process, Program},
    wire::Wire,
};

pub struct McpLauncher {
    inherited: Vec<(OsString, OsString)>,
    result_bytes: usize,
}

impl McpLauncher {
    /// `inherited` is the environment that every child starts from.
    pub fn new(inherited: Vec<(OsString, OsString)>, result_bytes: usize) -> Self {
        Self { inherited, result_bytes }
    }
}

#[async_trait]
impl Launcher for McpLauncher {
    async fn launch(
        &self,
        spec: &ServerSpec,
        events: Arc<dyn Events>,
    ) -> Result<Arc<dyn ToolServer>, String> {
        let calls = || Calls::new(spec, events.clone(), self.result_bytes);
        let link = match spec.transport.as_ref().map_err(Clone::clone)? {
            Transport::Stdio { command, args, env, cwd } => {
                spawn(&Program { command, args, inherited: &self.inherited, env, cwd }, calls).await?
            }
            Transport::Http { url, headers, sse } => {
                connect(Endpoint::new(calls(), url, headers)?.into(), *sse).await?
            }
            Transport::Agent { .. } => return Err("it is not an MCP server".into()),
        };
        Ok(Arc::new(link))
    }
}

/// The cause alone: whoever reports it names the server.
fn reason(error: Error) -> String {
    error.message.split_once(" is unavailable: ").map_or(&*error.message, |(_, why)| why).into()
}

async fn spawn(program: &Program<'_>, calls: impl Fn() -> Arc<Calls>) -> Result<Link, String> {
    let start = || {
        let calls = calls();
        Process::spawn(program, &calls)
            .map(|(process, wire)| (process, Channel { calls, wire, modern: false }))
    };
    let (mut process, mut channel) = start()?;
    let greeting = match greet(&mut channel).await {
        // Some legacy servers exit on any first message but `initialize`.
        Err(_) if channel.calls.ending().is_some() => {
            (process, channel) = start()?;
            initialize(&channel).await
        }
        greeted => greeted,
    };
    Ok(Link::new(channel, greeting.map_err(reason)?, Some(process), None).await)
}

async fn connect(endpoint: Arc<Endpoint>, sse: bool) -> Result<Link, String> {
    if sse {
        return connect_sse(&endpoint).await;
    }
    let mut channel =
        Channel { calls: endpoint.calls.clone(), wire: Wire::Http(endpoint.clone()), modern: false };
    match greet(&mut channel).await {
        Ok(greeting) => Ok(Link::new(channel, greeting, None, None).await),
        Err(error) if matches!(status_of(&error), Some(400 | 404 | 405)) => {
            connect_sse(&endpoint).await.map_err(|_| reason(error))
        }
        Err(error) => Err(reason(error)),
    }
}

/// The older transport: one stream brings every answer, and its first event says where to send messages.
async fn connect_sse(endpoint: &Endpoint) -> Result<Link, String> {
    let calls = endpoint.calls.clone();
    let mut stream = endpoint.events(None).await.map_err(|failure| reason(failure.into_error()))?;
    let path = match stream.next(&calls).await.map_err(|failure| reason(failure.into_error()))? {
        (Some(name), Line::Whole(path)) if name == "endpoint" => path,
        _ => return Err("its stream did not start with an endpoint".into()),
    };
    let wire = Wire::Http(endpoint.for_messages(&String::from_utf8_lossy(&path))?.into());
    let mut channel = Channel { calls: calls.clone(), wire: wire.clone(), modern: false };
    let stream = AbortOnDropHandle::new(tokio::spawn(async move {
        let ended = pump(stream, &calls, &wire).await;
        calls.end(&reason(ended.into_error()));
    }));
    let greeting = greet(&mut channel).await.map_err(reason)?;
    Ok(Link::new(channel, greeting, None, Some(stream)).await)
}
