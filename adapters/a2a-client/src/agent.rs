//! What each of the three tools does.

use std::{sync::Arc, time::Duration};

use a2a_core::{Message, Part, Role};
use arbora_invoke::{Failure, async_trait};
use arbora_kernel::{Code, Entropy, Error, Json, Object};
use fleet_runtime::{Greeting, Request, SEND, ToolServer};
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

use crate::{
    binding::Call,
    remote::Remote,
    report::Report,
    tools::{Arguments, CANCEL, GET},
};

/// The one member of a request's `_meta` that goes on, in the message's metadata.
const DELEGATION: &str = "arboraDelegation";
const LONGEST_GET: Duration = Duration::from_secs(30);
/// A wait ends a tenth of the call's timeout early, or at most this.
const MARGIN: Duration = Duration::from_secs(2);
/// How long an agent has to take up an answer, or to take a cancellation that nobody waits for.
const GRACE: Duration = Duration::from_secs(5);

pub struct Agent {
    pub remote: Arc<Remote>,
    pub entropy: Arc<dyn Entropy>,
    pub greeting: Greeting,
    pub tools: Object,
}

/// When a call stops.
struct Limits {
    deadline: Instant,
    /// The end of any wait for the task.
    patience: Instant,
    abandoned: CancellationToken,
}

#[async_trait]
impl ToolServer for Agent {
    fn greeting(&self) -> &Greeting {
        &self.greeting
    }

    fn pid(&self) -> Option<u32> {
        None
    }

    async fn request(&self, request: Request<'_>) -> Result<Object, Failure> {
        match request.method {
            "tools/list" => Ok(self.tools.clone()),
            "tools/call" => self.call(request).await,
            _ => Err(Error::new(Code::UnsupportedOperation, "an agent has only tools").into()),
        }
    }

    /// There is no session, and tasks outlive the host.
    async fn stop(&self) {}
}

impl Agent {
    async fn call(&self, Request { params, peer, timeout, .. }: Request<'_>) -> Result<Object, Failure> {
        let arguments = params.get("arguments").map(Json::decode::<Arguments>).transpose();
        let arguments = arguments.map_err(|error| Error::invalid(error.to_string()))?.unwrap_or_default();
        let deadline = Instant::now() + timeout;
        let abandoned = peer.map(|peer| peer.cancellation().child_token()).unwrap_or_default();
        let _on_drop = abandoned.clone().drop_guard();
        let limits = Limits { deadline, patience: deadline - MARGIN.min(timeout / 10), abandoned };
        let report = match &*params.string("name").unwrap_or_default() {
            SEND => {
                let (remote, wait) = (self.remote.clone(), arguments.wait.unwrap_or(true));
                let message = self.message(arguments, &params.object("_meta"));
                // It outlives its caller, since only the agent's answer names the task to cancel.
                let sending = tokio::spawn(async move { send(&remote, &message, wait, &limits).await });
                let cut_short =
                    |_| Failure::Uncertain(Error::new(Code::Internal, "the message was cut short"));
                sending.await.map_err(cut_short)??
            }
            GET => {
                let got = limits.abandoned.run_until_cancelled(get(&self.remote, &arguments, &limits)).await;
                got.ok_or_else(|| Error::new(Code::Cancelled, "the call was cancelled"))??
            }
            CANCEL => return Ok(self.remote.cancel(&arguments.task_id, deadline).await?.into_result(false)),
            _ => return Err(Error::new(Code::UnknownTool, "there is no such tool").into()),
        };
        let is_error = report.is_unsuccessful();
        Ok(report.into_result(is_error))
    }

    fn message(&self, Arguments { message, task_id, context_id, .. }: Arguments, meta: &Object) -> Message {
        let metadata =
            meta.get(DELEGATION).map(|value| Object::new().with(DELEGATION, value.clone()).to_json());
        let message = Message::new(self.entropy.hex(16), Role::User, vec![Part::text(message)]);
        Message { task_id, context_id, metadata, ..message }
    }
}

async fn send(remote: &Remote, message: &Message, wait: bool, limits: &Limits) -> Result<Report, Failure> {
    let soon = || limits.patience.min(Instant::now() + GRACE);
    // An agent may acknowledge an answer while its task still shows the question, which must not pass for a new one.
    let asked = match &*message.task_id {
        "" => None,
        id => remote.call(Call::Get(id), soon()).await.ok().and_then(|task| task.status),
    };
    let mut report = remote.call(Call::Send(message), limits.deadline).await?;
    let waiting = async {
        let is_stale =
            |task: &Report| !task.state.is_active() && !task.state.is_final() && task.status == asked;
        remote.follow(&mut report, soon(), is_stale).await;
        remote.follow(&mut report, limits.patience, |task| wait && task.state.is_active()).await;
    };
    let is_abandoned = limits.abandoned.run_until_cancelled(waiting).await.is_none();
    match &report.task_id {
        Some(id) if wait && is_abandoned && !report.state.is_final() => {
            Ok(remote.cancel(id, Instant::now() + GRACE).await.unwrap_or(report))
        }
        _ => Ok(report),
    }
}

async fn get(remote: &Remote, arguments: &Arguments, limits: &Limits) -> Result<Report, Failure> {
    let (wait, patience) =
        (arguments.wait.unwrap_or(false), limits.patience.min(Instant::now() + LONGEST_GET));
    let deadline = if wait { patience } else { limits.deadline };
    let mut report = remote.call(Call::Get(&arguments.task_id), deadline).await?;
    remote.follow(&mut report, patience, |task| wait && task.state.is_active()).await;
    Ok(report)
}
