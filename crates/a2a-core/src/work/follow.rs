//! Follows a delegated task to its end. Only starting it is a write, so a crash meanwhile leaves nothing uncertain.

use std::time::Duration;

use arbora_invoke::{Call, Outcome};
use arbora_kernel::{
    Code, Json, Object,
    store::{Batch, Expect},
};

use super::Run;
use crate::{
    Feed, Held, Hold, Ledger, Part, RUN, Stop,
    children::{Child, Remote},
};

const FIRST_PAUSE: Duration = Duration::from_millis(250);
const LONGEST_PAUSE: Duration = Duration::from_secs(30);

impl Run {
    /// The task that this step delegated to on this host, if it has.
    pub async fn child(&self, step: &str) -> Result<Option<Ledger>, Stop> {
        self.local_child(&self.key(step)).await
    }

    pub(super) async fn local_child(&self, key: &str) -> Result<Option<Ledger>, Stop> {
        if !self.worker.has_delegated() {
            return Ok(None);
        }
        let base = &self.worker.tasks.base;
        match base.load(&self.ledger().address.child(key)).await?.map(|stored| stored.record) {
            Some(Child::Local(address)) => Ledger::find(base, address).await.map_err(|_| Stop::Interrupted),
            _ => Ok(None),
        }
    }

    /// The caller's answer to the question that this step passed on, with a key for passing it back.
    fn answer(&self, key: &str) -> Option<(Json, String)> {
        let (open, held) = (self.ledger().row.open.as_ref()?, self.held(key)?);
        let key = format!("{key}/{}", open.message);
        (open.message > held.asked_after?).then(|| (Json::of(&self.message().readable()), key))
    }

    fn pass_on(&self, key: String, hold: Hold, asks: bool, parts: Vec<Part>) -> Stop {
        let asked_after = self.ledger().row.open.as_ref().map(|open| open.message).filter(|_| asks);
        Stop::Held(Held { step: key, hold, until: None, asked_after }.into(), parts)
    }

    /// A call that the host makes to follow a task, or that holds the caller's own words. No model chose it.
    fn own_call(&self, like: &Call, op: impl Into<String>, params: Object) -> Call {
        Call::new(like.caller.clone(), like.surface, op, params.to_json())
    }

    pub(super) async fn follow_local(
        &self,
        call: &Call,
        key: String,
        mut child: Ledger,
    ) -> Result<Outcome, Stop> {
        let (tasks, mut answer) = (&self.worker.tasks, self.answer(&key));
        loop {
            let feed = Feed::follow(tasks, self.caller().clone(), child, None)?;
            child = feed.when(|row| !row.state.is_active()).await.map_err(|_| Stop::Interrupted)?;
            child.row.mark.clone().inspect(|mark| self.worker.mark(|| mark.clone()));
            let task = child.task().await.map_err(|_| Stop::Interrupted)?;
            match answer.take().filter(|_| child.row.awaits_message()) {
                _ if child.state().is_active() => return Err(Stop::Interrupted),
                _ if child.state().is_final() => {
                    return Ok(self.worker.pipeline.answer(&call.op, Ok(task.summary())));
                }
                Some((message, key)) => {
                    let params = Object::new().with("task_id", Json::of(&task.id)).with("message", message);
                    self.attempt(self.own_call(call, RUN, params), key).await?;
                }
                None => {
                    let hold = Hold::Child { task_id: task.id, status: child.row.status };
                    let parts = task.status.message.map(|message| message.parts).unwrap_or_default();
                    return Err(self.pass_on(key, hold, child.row.awaits_message(), parts));
                }
            }
        }
    }

    /// `outcome` is that of the send.
    pub(super) async fn follow_remote(
        &self,
        call: &Call,
        key: String,
        server: &str,
        mut outcome: Outcome,
    ) -> Result<Outcome, Stop> {
        let read = |outcome: &Outcome| Remote::of(outcome.result.as_ref().ok()?);
        let (mut answer, mut is_fresh) = (self.answer(&key), !outcome.replayed);
        while let Some(remote) = read(&outcome).filter(|remote| !remote.state.is_final()) {
            if is_fresh && !remote.state.is_active() {
                if let Some((message, key)) = answer.take() {
                    let params = remote.params().with("message", message);
                    self.attempt(self.own_call(call, format!("{server}/send"), params), key).await?;
                } else if self.worker.client.capabilities.is_some() {
                    // An MCP client sends no messages to a task, and goes on with the remote one itself.
                    break;
                } else {
                    let parts = vec![Part::text(format!("The agent {server} asks: {}", remote.text))];
                    return Err(self.pass_on(key, Hold::Answer(server.into()), true, parts));
                }
            }
            let get =
                self.own_call(call, format!("{server}/get"), remote.params().with("wait", Json::of(&true)));
            (outcome, is_fresh) = (self.patiently(get).await?, true);
        }
        // A task that could not be followed stays on record, and is cancelled when this one ends.
        if outcome.result.is_ok() {
            let mut batch = Batch::default();
            batch.delete(self.ledger().address.child(&key), Expect::Any);
            self.write(batch);
        }
        Ok(Outcome { op: call.op.clone(), ..outcome })
    }

    /// Reads until the agent is back.
    async fn patiently(&self, read: Call) -> Result<Outcome, Stop> {
        let mut pause = FIRST_PAUSE;
        loop {
            let outcome = self.attempt(read.clone(), String::new()).await?;
            if !outcome.result.as_ref().is_err_and(|error| error.retryable || error.code == Code::Unavailable)
            {
                return Ok(outcome);
            }
            self.worker.tasks.base.clock.sleep(pause).await;
            pause = LONGEST_PAUSE.min(pause * 2);
        }
    }
}
