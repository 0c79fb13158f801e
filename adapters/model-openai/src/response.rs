//! Reads a response to its end, which frees its connection for the next request.

use std::{pin::pin, time::Duration};

use arbora_kernel::{Timestamp, limits::RESULT_BYTES, net};
use bytes::Bytes;
use futures_util::{Stream, StreamExt, TryStreamExt, stream};
use reqwest::{Response, header::CONTENT_TYPE};
use sse_stream::SseByteStream;

use crate::{answer::Answer, failure::Failure};

const REFUSAL_BYTES: usize = 64 << 10;
/// How long the end of a body may lag behind its last event.
const LINGER: Duration = Duration::from_millis(250);

pub async fn read(response: Response, answer: &mut Answer<'_, '_>) -> Result<(), Failure> {
    let status = response.status();
    let header = |name: &str| response.headers().get(name)?.to_str().ok();
    if !status.is_success() {
        let wait = net::retry_after(header, Timestamp::now());
        let body = whole(chunks(response, REFUSAL_BYTES)).await.unwrap_or_default();
        return Err(Failure::refused(status, &String::from_utf8_lossy(&body), wait));
    }
    let is_labelled = header(CONTENT_TYPE.as_str()).is_some_and(|kind| kind.contains("event-stream"));
    // Servers mislabel both forms, so the first character decides.
    let mut body = pin!(chunks(response, RESULT_BYTES));
    let first = loop {
        match body.try_next().await? {
            Some(chunk) if chunk.trim_ascii().is_empty() => {}
            chunk => break chunk.unwrap_or_default(),
        }
    };
    let is_json = first.trim_ascii_start().starts_with(b"{");
    let body = stream::iter([Ok(first)]).chain(body);
    let ended = if is_json {
        answer.take(&String::from_utf8_lossy(&whole(body).await?))?;
        true
    } else {
        events(body, answer).await?
    };
    match (answer.started, ended) {
        (true, true) => Ok(()),
        (started, false) if started || is_labelled => Err(Failure::cut_off()),
        _ => Err(Failure::lasting("the model's server sent no chat completion; check the profile's `url`")),
    }
}

/// Gives whether the answer came to its end.
async fn events(
    body: impl Stream<Item = Result<Bytes, Failure>>,
    answer: &mut Answer<'_, '_>,
) -> Result<bool, Failure> {
    // The last event may lack its blank line.
    let mut events = pin!(SseByteStream::new(body.chain(stream::iter([Ok(Bytes::from_static(b"\n\n"))]))));
    while let Some(event) = events.next().await {
        let event = match event {
            Ok(event) => event,
            // Only the usage is lost.
            Err(_) if answer.finished => break,
            Err(sse_stream::Error::Body(error)) => {
                return Err(error.downcast().map_or_else(|_| Failure::cut_off(), |failure| *failure));
            }
            Err(error) => return Err(Failure::unreadable(error)),
        };
        match (event.event.as_deref(), event.data.as_deref().unwrap_or_default().trim()) {
            (_, "") | (Some("ping"), _) => {}
            (_, "[DONE]") => {
                tokio::time::timeout(LINGER, events.count()).await.ok();
                return Ok(true);
            }
            (Some("error"), data) => return Err(Failure::reported(data)),
            (_, data) => answer.take(data)?,
        }
    }
    Ok(answer.finished)
}

fn chunks(response: Response, limit: usize) -> impl Stream<Item = Result<Bytes, Failure>> {
    let chunks = stream::try_unfold((response, limit), move |(mut response, left)| async move {
        let chunk = response.chunk().await.map_err(|error| Failure::of_transport(&error))?;
        let Some(chunk) = chunk else { return Ok(None) };
        let left = left.checked_sub(chunk.len()).ok_or_else(|| Failure::too_large(limit))?;
        Ok(Some((chunk, (response, left))))
    });
    chunks.fuse()
}

async fn whole(body: impl Stream<Item = Result<Bytes, Failure>>) -> Result<Vec<u8>, Failure> {
    Ok(body.try_collect::<Vec<_>>().await?.concat())
}
