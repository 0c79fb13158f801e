//! `arbora serve --transport stdio`: passes a client's lines to the host, and carries its session over to the
//! next host when one stops or dies.

use std::{
    io,
    time::{Duration, Instant},
};

use arbora_kernel::{Code, Json, Object};
use mcp_server::STOPPING;
use mcp_wire::{Line, Message, RpcError, read_line, write_lines};
use tokio::{
    io::{AsyncBufRead, AsyncWriteExt, BufReader},
    sync::mpsc,
};

use super::{Connection, Place, Purpose, attach, attach::UNBOUNDED, attach_alike};
use crate::fault::Result;

/// The id of requests that are sent again to a new host. The client has had their answers.
const REPLAY: Json = Json::literal(r#""arbora/replay""#);
const LISTEN: &str = "subscriptions/listen";

struct Session {
    to_client: mpsc::Sender<Vec<u8>>,
    /// Requests that set up the session, in order.
    set_up: Vec<(String, Object)>,
    /// Requests that have no response yet. Those that only listen can be sent again.
    open: Vec<(Json, String, Option<Object>)>,
}

pub async fn serve(place: &Place, server: Option<String>) -> Result {
    let purpose = Purpose::Mcp { server };
    let connection = attach_alike(place, purpose.clone()).await?;
    let mut from_client =
        lines_of(BufReader::with_capacity(64 << 10, tokio::io::stdin()), connection.welcome.request_bytes);
    let (to_client, lines) = mpsc::channel(64);
    let mut session = Session { to_client, set_up: Vec::new(), open: Vec::new() };
    let relay = async move {
        let (mut attached, mut waiting): (Result<_>, _) = (Ok(connection), None);
        let mut was_brief = false;
        loop {
            let since = Instant::now();
            match attached {
                Ok(connection) => {
                    if session.relay(connection, waiting.take(), &mut from_client).await {
                        return Ok(());
                    }
                    session.fail_open("the Arbora host stopped").await;
                }
                Err(fault) => {
                    if let Some(line) = waiting.take() {
                        session.sent(line).await;
                    }
                    session.fail_unsent(&fault.message).await;
                }
            }
            // After two hosts in a row that did not last, the next starts only when the client wants something.
            let brief = since.elapsed() < Duration::from_secs(1);
            if std::mem::replace(&mut was_brief, brief) && brief {
                let Some(line) = from_client.recv().await else { return Ok(()) };
                waiting = Some(line);
            }
            attached = attach(place, purpose.clone()).await;
        }
    };
    Ok(tokio::try_join!(relay, write_lines(lines, tokio::io::stdout()))
        .map(drop)
        .map_err(|error: io::Error| error)?)
}

fn lines_of(mut reader: impl AsyncBufRead + Unpin + Send + 'static, limit: usize) -> mpsc::Receiver<Line> {
    let (sender, lines) = mpsc::channel(16);
    tokio::spawn(async move {
        while let Ok(Some(line)) = read_line(&mut reader, limit).await
            && sender.send(line).await.is_ok()
        {}
    });
    lines
}

impl Session {
    /// Runs until the host closes the connection. Returns whether the client's input had ended.
    async fn relay(
        &mut self,
        connection: Connection,
        waiting: Option<Line>,
        from_client: &mut mpsc::Receiver<Line>,
    ) -> bool {
        let Connection { input, mut output, .. } = connection;
        let (mut from_host, (to_host, mut lines)) =
            (lines_of(input, UNBOUNDED), mpsc::unbounded_channel::<Vec<u8>>());
        // Its own task, so that reading the host never waits for writing to it.
        tokio::spawn(async move {
            while let Some(line) = lines.recv().await
                && output.write_all(&line).await.is_ok()
            {}
        });
        let set_up = self.set_up.iter().map(|(method, params)| (REPLAY, method, params));
        let listening =
            self.open.iter().filter_map(|(id, method, params)| Some((id.clone(), method, params.as_ref()?)));
        for (id, method, params) in set_up.chain(listening) {
            to_host.send(Message::Request { id, method: method.clone(), params: params.clone() }.line()).ok();
        }
        let (mut to_host, mut next, mut ended) = (Some(to_host), waiting, false);
        loop {
            if let (Some(line), Some(to_host)) = (next.take(), &to_host) {
                self.sent(line).await.map(|line| to_host.send(line));
            }
            tokio::select! {
                line = from_client.recv(), if to_host.is_some() => {
                    (ended, next) = (line.is_none(), line);
                    to_host = to_host.filter(|_| !ended);
                }
                line = from_host.recv() => match line {
                    Some(Line::Whole(line)) if line.ends_with(b"\n") => match Message::parse(&line) {
                        Ok(Message::Notification { method, .. }) if method == STOPPING => to_host = None,
                        Ok(Message::Response { id, outcome }) if !self.answered(&id, outcome.is_ok() && !ended) => {}
                        _ => drop(self.to_client.send(line.into()).await),
                    },
                    _ => return ended,
                },
            }
        }
    }

    /// Takes note of a client's line, and gives what to send on.
    async fn sent(&mut self, line: Line) -> Option<Vec<u8>> {
        let Line::Whole(text) = &line else {
            let error = failure(
                Code::PayloadTooLarge,
                "the request is past the host's limit, `limits.request_bytes`",
            );
            self.to_client.send(Message::error(line.id().unwrap_or(Json::NULL), error).line()).await.ok();
            return None;
        };
        match Message::parse(text) {
            Ok(Message::Request { id, method, params }) => {
                let sets = method.replace("unsubscribe", "subscribe");
                if matches!(&*sets, "initialize" | "logging/setLevel" | "resources/subscribe") {
                    self.set_up
                        .retain(|(earlier, with)| *earlier != sets || with.get("uri") != params.get("uri"));
                    self.set_up.extend((sets == method).then(|| (sets, params.clone())));
                }
                let listening = (method == LISTEN).then_some(params);
                self.open.push((id, method, listening));
            }
            Ok(Message::Notification { method, params }) if method == "notifications/cancelled" => {
                self.open.retain(|(id, ..)| Some(id) != params.get("requestId"));
            }
            _ => {}
        }
        Some([text.trim_ascii_end(), b"\n"].concat())
    }

    /// Returns whether the client should have this response. A stream that its host ends goes on with the next.
    fn answered(&mut self, id: &Json, resumable: bool) -> bool {
        match self.open.iter().position(|(open, ..)| open == id) {
            Some(at) if resumable && self.open[at].2.is_some() => return false,
            Some(at) => drop(self.open.remove(at)),
            None => {}
        }
        *id != REPLAY
    }

    /// Nothing that may have been a write is sent again.
    async fn fail_open(&mut self, why: &str) {
        let unknown = format!(
            "{why}, and the outcome is unknown. If the call was a write, do not repeat it: ask the user to run `arbora effects`"
        );
        self.fail(|method| {
            if method == "tools/call" {
                failure(Code::Indeterminate, &unknown)
            } else {
                failure(Code::Unavailable, why)
            }
        })
        .await;
    }

    async fn fail_unsent(&mut self, why: &str) {
        self.fail(|_| failure(Code::Unavailable, why)).await;
    }

    async fn fail(&mut self, error: impl Fn(&str) -> RpcError) {
        for (id, method, _) in
            self.open.extract_if(.., |(.., listening)| listening.is_none()).collect::<Vec<_>>()
        {
            self.to_client.send(Message::error(id, error(&method)).line()).await.ok();
        }
    }
}

fn failure(code: Code, message: &str) -> RpcError {
    mcp_server::rpc_error(arbora_kernel::Error::new(code, message))
}
