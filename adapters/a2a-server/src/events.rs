//! A task's updates as server-sent events.

use std::convert::Infallible;

use a2a_core::{Body, Dialect, Sent, Update};
use arbora_kernel::{Code, Error, Json};
use axum::response::{
    IntoResponse, Response,
    sse::{Event, KeepAlive, Sse},
};
use futures_util::{StreamExt, stream};
use tokio_util::sync::CancellationToken;

use crate::{
    errors::Fault,
    shapes::{self, Payload},
};

pub struct Events {
    /// None after the last event.
    source: Option<Sent>,
    dialect: Dialect,
    history_length: Option<usize>,
}

/// Many clients read one line as one event. In valid JSON a line break is only ever spacing.
fn data(event: Event, json: &Json) -> Event {
    event.data(json.text().replace(['\n', '\r'], ""))
}

impl Events {
    pub fn new(source: Sent, dialect: Dialect, history_length: Option<usize>) -> Box<Self> {
        Box::new(Self { source: Some(source), dialect, history_length })
    }

    /// The next event's cursor, if it is a task's, and its content.
    async fn next(&mut self, stopping: &CancellationToken) -> Option<(Option<u64>, Result<Json, Fault>)> {
        let mut feed = match self.source.take()? {
            Sent::Message(message) => return Some((None, Ok(Payload::Message(message).write(self.dialect)))),
            Sent::Task(feed) => feed,
        };
        // An error, so that the client does not take the stream's end for the task's.
        let stopped =
            || Err(Error::new(Code::Unavailable, "the host is stopping; subscribe again when it is back"));
        let Update { cursor, last, body } =
            match stopping.run_until_cancelled(feed.next()).await.unwrap_or_else(stopped) {
                Ok(update) => update?,
                Err(error) => return Some((None, Err(error.into()))),
            };
        let json = match body {
            Body::Task(task) => Payload::Task(task.with_history(self.history_length)).write(self.dialect),
            Body::Event(event) => {
                shapes::event(self.dialect, &event, feed.task_id(), feed.context_id(), last)
            }
        };
        self.source = (!last).then_some(Sent::Task(feed));
        Some((Some(cursor), Ok(json)))
    }

    /// `wrap` puts an event's content in the binding's form.
    pub fn respond(
        self: Box<Self>,
        stopping: &CancellationToken,
        wrap: impl Fn(Result<Json, Fault>) -> Json + Send + 'static,
    ) -> Response {
        let updates = stream::unfold((self, stopping.child_token()), async |(mut events, stopping)| {
            Some((events.next(&stopping).await?, (events, stopping)))
        });
        let frames = updates.map(move |(cursor, content)| {
            let event = match (cursor, &content) {
                (_, Err(_)) => Event::default().event("error"),
                (Some(cursor), _) => Event::default().id(cursor.to_string()),
                (None, _) => Event::default(),
            };
            Ok::<_, Infallible>(data(event, &wrap(content)))
        });
        ([("x-accel-buffering", "no")], Sse::new(frames).keep_alive(KeepAlive::new())).into_response()
    }
}

#[cfg(test)]
mod tests {
    use a2a_core::{Message, Part, Role};

    use super::*;

    #[tokio::test]
    async fn raw_json_with_line_breaks_stays_one_line() {
        let part = Part::data(Json::literal("{\r\n\n\"a\":\"b\\n\"\r}"));
        let events =
            Events::new(Sent::Message(Message::new("m", Role::Agent, vec![part])), Dialect::V1, None);
        let response = events.respond(&CancellationToken::new(), |content| content.unwrap_or(Json::NULL));
        let body = axum::body::to_bytes(response.into_body(), usize::MAX).await.unwrap();
        let message = r#"{"messageId":"m","role":"ROLE_AGENT","parts":[{"data":{"a":"b\n"}}]}"#;
        assert_eq!(body, format!("data: {{\"message\":{message}}}\n\n"));
    }
}
