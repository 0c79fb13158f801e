//! Server-sent events, each within the result limit.

use std::{
    io,
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering::Relaxed},
    },
    time::Duration,
};

use arbora_invoke::Failure;
use arbora_kernel::net::cause;
use bytes::Bytes;
use futures_util::{StreamExt, stream::BoxStream};
use http_body_util::BodyDataStream;
use mcp_wire::Line;
use sse_stream::{Sse, SseByteStream};

use crate::{calls::Calls, faults};

pub struct EventStream {
    events: BoxStream<'static, Result<Sse, sse_stream::Error>>,
    /// Bytes since the last whole event.
    pending: Arc<AtomicUsize>,
    pub last_id: Option<String>,
    pub retry: Duration,
}

impl EventStream {
    pub fn new(body: reqwest::Body, limit: usize) -> Self {
        let pending = Arc::new(AtomicUsize::new(0));
        let counted = pending.clone();
        let mut skipped = Bytes::new();
        let chunks = BodyDataStream::new(body).map(move |chunk| {
            let chunk = chunk.map_err(|error| io::Error::other(cause(&error.without_url()).to_string()))?;
            match counted.load(Relaxed) {
                held if held > limit.saturating_mul(2).max(1 << 20) => {
                    return Err(io::Error::other("an endless event"));
                }
                // The middle of an event that is too long is skipped, so that the events after it are still read.
                held if held > limit && !chunk.contains(&b'\n') => {
                    skipped = chunk;
                    return Ok(Bytes::new());
                }
                _ => counted.fetch_add(skipped.len() + chunk.len(), Relaxed),
            };
            Ok(if skipped.is_empty() { chunk } else { [std::mem::take(&mut skipped), chunk].concat().into() })
        });
        Self {
            events: SseByteStream::new(chunks).boxed(),
            pending,
            last_id: None,
            retry: Duration::from_millis(500),
        }
    }

    /// The next event that has data, with its name.
    pub async fn next(&mut self, calls: &Calls) -> Result<(Option<String>, Line), Failure> {
        loop {
            let Sse { event, data, id, retry } = match self.events.next().await {
                Some(Ok(event)) => event,
                Some(Err(_)) if self.pending.load(Relaxed) > calls.result_bytes => {
                    return Err(Failure::Failed(faults::too_large(calls.result_bytes)));
                }
                _ => return Err(Failure::Uncertain(calls.lost("its stream ended"))),
            };
            self.pending.store(0, Relaxed);
            self.last_id = id.or(self.last_id.take());
            self.retry = retry.map_or(self.retry, |millis| Duration::from_millis(millis.clamp(50, 30_000)));
            match data {
                Some(data) if data.len() > calls.result_bytes => {
                    return Ok((event, Line::TooLong(data.into())));
                }
                Some(data) if !data.trim().is_empty() => return Ok((event, Line::Whole(data.into()))),
                _ => {}
            }
        }
    }
}
