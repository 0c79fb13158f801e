//! MCP with one message to a line, as on stdio.

use std::{io, sync::Arc};

use arbora_kernel::{Caller, Code, Error, Json, Object};
use mcp_wire::{Line, Message, read_line, write_lines};
use tokio::{
    io::{AsyncBufRead, AsyncWrite},
    sync::mpsc,
    task::JoinSet,
};
use tokio_util::sync::CancellationToken;

use crate::{McpServer, client::Client, errors::rpc, exchange::Exchange, notices::Notices};

/// Asks a client to end its input, because the host is stopping. What it has sent is still answered.
pub const STOPPING: &str = "arbora/stopping";
/// For each connection. Past it a request is refused, so that answers and cancellations are still read.
const MOST_IN_FLIGHT: usize = 4096;

impl McpServer {
    /// Serves one client until its input ends and what it asked has been answered.
    pub async fn serve_lines(
        self: &Arc<Self>,
        mut input: impl AsyncBufRead + Unpin,
        output: impl AsyncWrite + Unpin,
        caller: Arc<Caller>,
        server: Option<Arc<str>>,
        request_bytes: usize,
    ) -> io::Result<()> {
        let (client, (out, lines)) = (Client::new(server), mpsc::channel(256));
        let mut notices = Notices::new(self, &client, &caller);
        let serve = async move {
            let (mut requests, ended) = (JoinSet::new(), CancellationToken::new());
            let read = async {
                while let Ok(Some(line)) = read_line(&mut input, request_bytes).await {
                    while requests.try_join_next().is_some() {}
                    let refusal = |code, message| {
                        Message::error(line.id().unwrap_or(Json::NULL), rpc(Error::new(code, message)))
                    };
                    let refusal = match &line {
                        Line::TooLong(_) => refusal(
                            Code::PayloadTooLarge,
                            format!("a request is past the limit of {request_bytes} bytes"),
                        ),
                        Line::Whole(text) if text.trim_ascii().is_empty() => continue,
                        Line::Whole(text) => match Message::parse(text) {
                            Err(error) => Message::error(line.id().unwrap_or(Json::NULL), error),
                            Ok(Message::Request { .. }) if requests.len() >= MOST_IN_FLIGHT => refusal(
                                Code::RateLimited,
                                format!("{MOST_IN_FLIGHT} requests are already in flight"),
                            ),
                            Ok(message) => {
                                self.receive(message, &client, &caller).map(|exchange| {
                                    requests.spawn(answer(exchange, out.clone(), ended.clone()))
                                });
                                continue;
                            }
                        },
                    };
                    out.send(refusal.line()).await.ok();
                }
            };
            let notify = async {
                while let Some(notice) = notices.next_legacy().await {
                    out.send(notice.line()).await.ok();
                }
                out.send(Message::notification(STOPPING, Object::new()).line()).await.ok();
                std::future::pending().await
            };
            tokio::select! {
                () = read => {}
                () = notify => {}
            }
            client.close();
            ended.cancel();
            while requests.join_next().await.is_some() {}
            Ok(())
        };
        tokio::try_join!(serve, write_lines(lines, output)).map(drop)
    }

    fn receive(
        self: &Arc<Self>,
        message: Message,
        client: &Arc<Client>,
        caller: &Arc<Caller>,
    ) -> Option<Exchange> {
        match message {
            Message::Notification { method, params } => client.notified(&method, &params),
            Message::Response { id, outcome } => client.answered(&id, outcome),
            Message::Request { id, method, mut params } => {
                let meta = params.take("_meta").map(|meta| Object::split(&meta)).unwrap_or_default();
                return Some(self.exchange(client.clone(), caller.clone(), id, method, params, meta));
            }
        }
        None
    }
}

async fn answer(mut exchange: Exchange, out: mpsc::Sender<Vec<u8>>, input_ended: CancellationToken) {
    let give_up = if exchange.shows_presence { input_ended } else { CancellationToken::new() };
    while let Some(Some(message)) = give_up.run_until_cancelled(exchange.next()).await {
        // A client expects no response to what it cancelled.
        if !(exchange.is_cancelled() && matches!(message, Message::Response { .. })) {
            out.send(message.line()).await.ok();
        }
    }
}
