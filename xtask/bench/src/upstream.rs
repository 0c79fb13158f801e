//! An MCP 2025-11-25 server that does as little as it can, on loopback HTTP and on stdio. On HTTP it is
//! also the model.

use std::fs::File;
use std::io::{self, BufRead, BufReader, BufWriter, Write};
use std::net::{Ipv4Addr, SocketAddr, TcpListener};
use std::path::Path;
use std::sync::LazyLock;

use anyhow::{Context, Result};
use bytes::Bytes;
use http_body_util::{BodyExt, Full};
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper::{Method, Request, Response};
use hyper_util::rt::TokioIo;
use serde::Deserialize;
use serde_json::value::RawValue;
use serde_json::{Value, json};

use crate::client::LEGACY;
use crate::model;
use crate::tools::{self, Tool};

#[derive(Deserialize)]
struct Message<'a> {
    #[serde(borrow)]
    id: Option<&'a RawValue>,
    method: &'a str,
    params: Option<Params<'a>>,
}

#[derive(Deserialize)]
struct Params<'a> {
    name: Option<&'a str>,
    arguments: Option<Arguments>,
}

#[derive(Deserialize)]
struct Arguments {
    serial: u64,
}

/// The reply to one message. A notification has none.
fn answer(message: &[u8], tools: &[Value]) -> Result<Option<String>> {
    let Message { id, method, params } = serde_json::from_slice(message)?;
    let Some(id) = id else { return Ok(None) };
    let (member, value) = match method {
        "tools/call" => ("result", params.and_then(call).context("not a call that the benchmark makes")?),
        "tools/list" => ("result", json!({"tools": tools}).to_string()),
        "initialize" => {
            let server = json!({"name": "upstream", "version": "1"});
            let result =
                json!({"protocolVersion": LEGACY, "capabilities": {"tools": {}}, "serverInfo": server});
            ("result", result.to_string())
        }
        "ping" => ("result", "{}".into()),
        _ => ("error", json!({"code": -32601, "message": "Method not found"}).to_string()),
    };
    Ok(Some(format!(r#"{{"jsonrpc":"2.0","id":{id},"{member}":{value}}}"#)))
}

fn call(params: Params) -> Option<String> {
    let tool = Tool::ALL.into_iter().find(|tool| params.name == Some(tool.name()))?;
    Some(tool.result(params.arguments?.serial))
}

pub fn serve_stdio(tools: &[Value], starts: &Path) -> Result<()> {
    File::options().create(true).append(true).open(starts)?.write_all(b".")?;
    let (mut input, mut output) = (BufReader::new(io::stdin()), BufWriter::new(io::stdout()));
    let mut line = Vec::new();
    while input.read_until(b'\n', &mut line)? > 0 {
        if let Some(reply) = answer(&line, tools)? {
            writeln!(output, "{reply}")?;
        }
        if input.buffer().is_empty() {
            output.flush()?;
        }
        line.clear();
    }
    Ok(())
}

/// Serves on a thread of its own until this process ends.
pub fn serve_http() -> Result<SocketAddr> {
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
    let address = listener.local_addr()?;
    listener.set_nonblocking(true)?;
    let runtime = tokio::runtime::Builder::new_current_thread().enable_io().build()?;
    std::thread::spawn(move || runtime.block_on(accept(listener)).expect("the upstream accepts connections"));
    Ok(address)
}

async fn accept(listener: TcpListener) -> io::Result<()> {
    let listener = tokio::net::TcpListener::from_std(listener)?;
    loop {
        let (stream, _) = listener.accept().await?;
        stream.set_nodelay(true)?;
        tokio::spawn(http1::Builder::new().serve_connection(TokioIo::new(stream), service_fn(respond)));
    }
}

async fn respond(request: Request<Incoming>) -> Result<Response<Full<Bytes>>> {
    static TOOLS: LazyLock<Vec<Value>> = LazyLock::new(tools::definitions);
    let response = Response::builder();
    if request.method() != Method::POST {
        return Ok(response.status(405).body(Full::default())?);
    }
    let (head, body) = request.into_parts();
    let body = body.collect().await?.to_bytes();
    if head.uri.path() == model::PATH {
        return Ok(response
            .header("content-type", "text/event-stream")
            .body(model::complete(&body)?.into())?);
    }
    Ok(match answer(&body, &TOOLS)? {
        Some(reply) => response.header("content-type", "application/json").body(reply.into())?,
        None => response.status(202).body(Full::default())?,
    })
}
