//! A task as the client of the server that it calls. It cancels, and puts the server's questions to its own caller.

use std::{sync::Arc, time::Duration};

use arbora_invoke::{Peer, Question, async_trait};
use arbora_kernel::{Code, Error, Json, Object};
use tokio::sync::oneshot;
use tokio_util::sync::CancellationToken;

use super::{Worker, worker::Entry};
use crate::{Part, State};

/// Names the data part that holds the open questions: `{key: {method, params}}`.
pub const INPUT_REQUESTS: &str = "input_requests";
const PATIENCE: Duration = Duration::from_mins(10);

pub struct Asking {
    open: Object,
    answers: Object,
    /// Starts each key of this round, so that a late answer never fits another question.
    round: String,
    reply: oneshot::Sender<Object>,
}

impl Worker {
    fn put(&self, open: &Object) {
        let parts =
            vec![Part::text("The call waits for an answer."), Part::named(INPUT_REQUESTS, &open.to_json())];
        self.record(|pending| pending.entries.push(Entry::Status(State::InputRequired, parts)));
    }

    /// Takes answers by key. Those to no open question are ignored.
    pub fn answer(&self, given: &Object) {
        let mut slot = self.asking.lock();
        let Some(asking) = slot.as_mut() else { return };
        let before = asking.answers.size();
        for (key, answer) in given.iter().filter(|(key, _)| asking.open.remove(key).is_some()) {
            asking.answers.set(key[asking.round.len()..].to_owned(), answer.clone());
        }
        if !asking.open.is_empty() {
            if asking.answers.size() > before {
                self.put(&asking.open);
            }
            return;
        }
        self.record(|pending| pending.entries.push(Entry::Status(State::Working, Vec::new())));
        slot.take().map(|asking| asking.reply.send(asking.answers));
    }
}

#[async_trait]
impl Peer for Worker {
    fn client(&self) -> u64 {
        // An address is far above any number that a connection gets.
        Arc::as_ptr(&self.slot).addr() as u64 | 1 << 63
    }

    fn capabilities(&self) -> &Json {
        static NONE: Json = Json::EMPTY;
        self.client.capabilities.as_ref().unwrap_or(&NONE)
    }

    fn meta(&self) -> &Object {
        static NONE: Object = Object::new();
        &NONE
    }

    fn log_level(&self) -> Option<&Json> {
        None
    }

    fn early_answers(&self) -> Option<&Json> {
        None
    }

    fn notify(&self, _: &str, _: Object) {}

    async fn ask(&self, questions: Vec<Question>) -> Result<Object, Error> {
        /// Puts the task back to work if the question ends unanswered.
        struct Asked<'a>(&'a Worker);

        impl Drop for Asked<'_> {
            fn drop(&mut self) {
                if self.0.asking.lock().take().is_some() {
                    self.0.record(|pending| pending.entries.push(Entry::Status(State::Working, Vec::new())));
                }
            }
        }

        let mut rounds = self.questioning.lock().await;
        *rounds += 1;
        let round = format!("{}.{rounds}.", self.fence);
        let open = questions.into_iter().fold(Object::new(), |open, Question { key, method, params }| {
            open.with(
                round.clone() + &key,
                Object::new().with("method", Json::of(&method)).with("params", params.to_json()).to_json(),
            )
        });
        let ((reply, answers), _asked) = (oneshot::channel(), Asked(self));
        self.put(&open);
        *self.asking.lock() = Some(Asking { open, answers: Object::new(), round, reply });
        let answers = tokio::select! {
            answers = answers => answers.ok(),
            () = self.halt.cancelled() => None,
            () = self.tasks.base.clock.sleep(PATIENCE) => None,
        };
        answers.ok_or_else(|| Error::new(Code::Cancelled, "the task's caller did not answer a question"))
    }

    fn cancellation(&self) -> &CancellationToken {
        &self.cancel
    }
}
