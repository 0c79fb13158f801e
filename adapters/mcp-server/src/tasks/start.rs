//! A `tools/call` becomes a task.

use std::{sync::atomic::Ordering::Relaxed, time::Duration};

use a2a_core::{Desk, Feed, RUN};
use arbora_invoke::{Call, Outcome, Registry, Verb};
use arbora_kernel::{Code, Error, Json, Object};
use tokio::time::{Instant, timeout_at};

use super::{advance, first};
use crate::{client::Answer, errors::rpc, methods::Context, tools::Manner};

/// A modern call that ends this soon is answered as if there were no task.
const INLINE: Duration = Duration::from_millis(250);

/// Cancels a task whose id never reached its client.
struct Unclaimed(Option<(Desk, String)>);

impl Drop for Unclaimed {
    fn drop(&mut self) {
        if let (Some((desk, id)), Ok(runtime)) = (self.0.take(), tokio::runtime::Handle::try_current()) {
            runtime.spawn(async move { desk.cancel(&id).await.ok() });
        }
    }
}

/// Whether this is a call of `agents.run` with that `wait`, which is true if it is absent.
fn is_run(call: &Call, wait: bool) -> bool {
    let given =
        || Object::parse(call.params.bytes())?.take("wait").map_or(Some(true), |wait| wait.decode().ok());
    call.op == RUN && call.verb == Some(Verb::Act) && given() == Some(wait)
}

impl Context {
    /// A legacy client says which of its calls are tasks.
    pub fn demands_task(&self, params: &Object) -> bool {
        self.tasks && params.get("task").is_some_and(Json::is_object) && self.has_legacy_tasks()
    }

    /// A modern client leaves it to the host, which chooses the calls that may take long.
    pub fn prefers_task(&self, call: &Call) -> bool {
        let may_take_long = || match call.verb {
            Some(Verb::Act) => !is_run(call, false),
            Some(Verb::Ask) | None => call.op.contains('/') || call.op == Registry::TOOL_CALL,
            Some(_) => false,
        };
        self.tasks && self.back.modern && call.plan_ref.is_none() && may_take_long() && self.may_have_tasks()
    }

    pub async fn start_task(&self, call: Call, manner: Manner) -> Answer {
        if call.plan_ref.is_some() {
            let why = "a call with a `plan_ref` cannot be a task; a task gets its own plan, and waits for it";
            return Err(rpc(Error::invalid(why)));
        }
        let (deadline, this, metadata) = (Instant::now() + INLINE, self.clone(), Json::of(&manner));
        // A client that leaves must not part a task from what cancels it.
        let opened = tokio::spawn(async move { this.open(call, metadata).await }).await;
        let (mut feed, mut unclaimed) = match opened {
            Ok(Ok(opened)) => opened,
            // A legacy client would take a result for a task.
            Ok(Err(outcome)) => match outcome.result {
                Err(error) if !self.back.modern => return Err(rpc(error)),
                _ => return self.present(*outcome, manner),
            },
            Err(_) => return Err(rpc(Error::new(Code::Internal, "the start of the task broke off"))),
        };
        let mut task = first(&mut feed).await.map_err(rpc)?;
        if self.back.modern {
            let follow = async {
                while task.status.state.is_active() && advance(&mut feed, &mut task).await == Ok(true) {}
            };
            self.back.cancel.run_until_cancelled(timeout_at(deadline, follow)).await;
        }
        if self.back.cancel.is_cancelled() {
            return Err(rpc(Error::new(Code::Cancelled, "the call was cancelled")));
        }
        unclaimed.0 = None;
        if !self.back.modern {
            return Ok(Object::new().with("task", self.outline(&task).to_json()));
        }
        self.ending(&task).unwrap_or_else(|| {
            self.back.became_task.store(true, Relaxed);
            Ok(self.describe(&task, None).with("resultType", Json::of("task")))
        })
    }

    /// Gives the call's outcome if it ended with no task. A run is its own task.
    async fn open(&self, call: Call, metadata: Json) -> Result<(Feed, Unclaimed), Box<Outcome>> {
        let (desk, op) = (self.desk(), call.op.clone());
        let refused = |error| Box::new(self.server.pipeline.refusal(&op, error));
        let unclaimed = |id: &str| Unclaimed(Some((self.desk(), id.into())));
        if !is_run(&call, true) && !is_run(&call, false) {
            let feed = desk.submit(&call, metadata).await.map_err(refused)?;
            let unclaimed = unclaimed(feed.task_id());
            return Ok((feed, unclaimed));
        }
        let params = Object::split(&call.params).with("wait", Json::of(&false)).to_json();
        let outcome = self.invoke(Call { params, ..call }).await;
        let id = outcome.result.as_ref().ok().and_then(|run| run.string("task_id")).map(String::from);
        let id = id.ok_or(outcome)?;
        let unclaimed = unclaimed(&id);
        Ok((desk.watch(&id).await.map_err(refused)?, unclaimed))
    }
}
