//! Follows a delegated task to its end. Only starting it is a write, so a crash meanwhile leaves nothing uncertain.

use std::time::Duration;

use arbora_durable::Records;
use arbora_invoke::{Call, Outcome};
use arbora_kernel::{
    Code, Json, Object,
    store::{Batch, Expect},
};

use serde_json::json;

use super::{Run, worker::Entry};
use crate::{
    Feed, Held, Hold, Ledger, Part, RUN, State, Stop,
    children::{Child, Remote},
    ledger::Address,
};

const FIRST_PAUSE: Duration = Duration::from_millis(250);
const DECISION_PAUSE: Duration = Duration::from_secs(5);
const LONGEST_PAUSE: Duration = Duration::from_secs(30);

impl Run {
    /// The task that this step delegated to on this host, if it has.
    pub async fn child(&self, step: &str) -> Result<Option<Ledger>, Stop> {
        self.local_child(&self.key(step)).await
    }

    async fn recorded(&self, key: &str) -> Result<Option<Child>, Stop> {
        if !self.worker.has_delegated() {
            return Ok(None);
        }
        let stored = self.worker.tasks.base.load(&self.ledger().address.child(key)).await?;
        Ok(stored.map(|stored| stored.record))
    }

    async fn find(&self, address: Address) -> Result<Option<Ledger>, Stop> {
        Ledger::find(&self.worker.tasks.base, address).await.map_err(|_| Stop::Interrupted)
    }

    pub(super) async fn local_child(&self, key: &str) -> Result<Option<Ledger>, Stop> {
        match self.recorded(key).await? {
            Some(Child::Local(address)) => self.find(address).await,
            _ => Ok(None),
        }
    }

    /// Follows the task that a delegation, or a replay of what may be one, has started or continued.
    pub(super) async fn follow(&self, call: &Call, key: String, outcome: Outcome) -> Result<Outcome, Stop> {
        let server = match &outcome.reached {
            Some(target) => target.resource.server.as_deref().map(String::from),
            // The send is known by its key alone while its agent is down.
            None => match self.recorded(&key).await? {
                Some(Child::Remote { server, .. } | Child::Followed(server)) => Some(server),
                _ => return Ok(outcome),
            },
        };
        if let Some(server) = server {
            return self.follow_remote(call, key, &server, outcome).await;
        }
        let id = outcome.result.as_ref().ok().and_then(|summary| summary.string("task_id"));
        let child = match (self.local_child(&key).await?, id) {
            (None, Some(id)) => self.find(self.ledger().address.owner.known(&id)).await?,
            (child, _) => child,
        };
        match child {
            Some(child) => self.follow_local(call, key, child).await,
            None => Ok(outcome),
        }
    }

    /// The caller's answer to the question that this step passed on, with a key for passing it back.
    fn answer(&self, key: &str) -> Option<(Json, String)> {
        let latest = self.ledger().row.open.as_ref()?.message;
        let back = format!("{key}/{latest}");
        // Passing it back may itself have waited for a person.
        let is_due = self.held(&back).is_some() || latest > self.held(key)?.asked_after?;
        is_due.then(|| (Json::of(&self.message().readable()), back))
    }

    /// Gives what the caller must be told, if it is asked again.
    async fn pass_back(&self, answer: Call, key: String) -> Result<Option<Part>, Stop> {
        // The step's own record names the same task.
        let mut batch = Batch::default();
        batch.delete(self.ledger().address.child(&key), Expect::Any);
        let refusal = self.attempt(answer, key).await?.result.err();
        self.write(batch);
        Ok(refusal.map(|error| Part::text(format!("The answer was not passed on: {}", error.message))))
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
        let (tasks, mut answer, mut refusal) = (&self.worker.tasks, self.answer(&key), None);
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
                    refusal = self.pass_back(self.own_call(call, RUN, params), key).await?;
                }
                None => {
                    let hold = Hold::Child { task_id: task.id, status: child.row.status };
                    let asked = task.status.message.into_iter().flat_map(|message| message.parts);
                    let parts = refusal.into_iter().chain(asked).collect();
                    return Err(self.pass_on(key, hold, child.row.awaits_message(), parts));
                }
            }
        }
    }

    /// `outcome` is that of the send.
    async fn follow_remote(
        &self,
        call: &Call,
        key: String,
        server: &str,
        mut outcome: Outcome,
    ) -> Result<Outcome, Stop> {
        let read = |outcome: &Outcome| Remote::of(outcome.result.as_ref().ok()?);
        let (mut answer, mut refusal, mut is_fresh) = (self.answer(&key), None, !outcome.replayed);
        while let Some(remote) = read(&outcome).filter(|remote| !remote.state.is_final()) {
            if is_fresh && remote.awaits_decision {
                outcome = self.await_decision(call, server, &remote).await?;
                continue;
            }
            if is_fresh && !remote.state.is_active() {
                if let Some((message, key)) = answer.take() {
                    let params = remote.params().with("message", message);
                    refusal =
                        self.pass_back(self.own_call(call, format!("{server}/send"), params), key).await?;
                } else if self.worker.client.capabilities.is_some() {
                    // An MCP client sends no messages to a task, and goes on with the remote one itself.
                    break;
                } else {
                    let asked = Part::text(format!("The agent {server} asks: {}", remote.text));
                    let parts = refusal.into_iter().chain([asked]).collect();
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
            batch.record(self.ledger().address.child(&key), &Child::Followed(server.into()), Expect::Any);
            self.write(batch);
        }
        Ok(Outcome { op: call.op.clone(), ..outcome })
    }

    /// Nothing would tell this host of the decision, so the turn goes on, and reads until the remote task has moved.
    async fn await_decision(&self, call: &Call, server: &str, remote: &Remote) -> Result<Outcome, Stop> {
        let text =
            format!("The agent {server} waits for a decision at its own host, which says: {}", remote.text);
        let parts = vec![Part::text(text), Part::named("remote_wait", &json!({"server": server}))];
        self.worker.record(|pending| pending.entries.push(Entry::Status(State::InputRequired, parts)));
        let (get, mut pause) = (self.own_call(call, format!("{server}/get"), remote.params()), FIRST_PAUSE);
        loop {
            self.worker.tasks.base.clock.sleep(pause).await;
            pause = DECISION_PAUSE.min(pause * 2);
            let outcome = self.patiently(get.clone()).await?;
            let now = outcome.result.as_ref().ok().and_then(Remote::of);
            if now.is_none_or(|now| !now.awaits_decision || now.text != remote.text) {
                self.say(Vec::new());
                return Ok(outcome);
            }
        }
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
