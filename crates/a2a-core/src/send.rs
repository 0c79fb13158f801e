//! A message becomes a task, or the next turn of one. Whatever is refused leaves nothing stored.

mod turn;

use std::sync::Arc;

use arbora_durable::Lease;
use arbora_invoke::{Admitted, Call, Mark, Operation, Surface};
use arbora_kernel::{
    Caller, Code, Digest, Error, Json, Timestamp,
    limits::NAME_BYTES,
    store::Expect,
    text::{printable, shorten},
};
use serde::{Deserialize, Serialize};
use turn::Turn;

use crate::{
    Delegation, Dialect, Feed, Intake, Ledger, Message, PushConfig, RUN, Role, State, Tasks,
    ledger::{Address, Client, Owner, Row, is_host_context},
    lineage::{Lineage, mark_of},
    ops::push,
    work::Invocation,
};

/// For each principal.
const MOST_RUNNING: usize = 10_000;
const TITLE_CHARS: usize = 80;

pub struct Request {
    pub message: Message,
    /// The default agent, if absent. A follow-up goes to the agent of its task.
    pub agent: Option<String>,
    pub push: Option<(PushConfig, Dialect)>,
    /// The same key and message give the same task again.
    pub idempotency_key: Option<String>,
}

impl Request {
    pub fn new(message: Message) -> Self {
        Self { message, agent: None, push: None, idempotency_key: None }
    }
}

pub enum Sent {
    Message(Message),
    Task(Feed),
}

#[derive(Serialize, Deserialize)]
struct Memo {
    task_id: String,
    request: Digest,
    expires_at: Timestamp,
}

/// Who sends, and what lets them.
pub(crate) struct Sender {
    pub caller: Arc<Caller>,
    pub client: Client,
    pub way: Way,
}

pub(crate) enum Way {
    /// The call is governed when it runs.
    Call(Invocation),
    Agent(Admitted),
    /// One of the scripts.
    Script(Admitted, &'static str),
}

impl Way {
    fn permit(&self) -> Option<&Admitted> {
        match self {
            Self::Call(_) => None,
            Self::Agent(permit) | Self::Script(permit, _) => Some(permit),
        }
    }
}

/// A free key, with what it must still hold and the digest of its request.
type FreeKey = (String, Expect, Digest);

impl Tasks {
    pub(crate) async fn send(self: &Arc<Self>, sender: Sender, request: Request) -> Result<Sent, Error> {
        request.message.check(self.settings.load().file_bytes)?;
        let owner = Owner::of(&sender.caller);
        let Some(key) = &request.idempotency_key else {
            return self.take(sender, owner, request, None).await;
        };
        if key.len() > NAME_BYTES {
            return Err(Error::invalid(format!("an idempotency key is longer than {NAME_BYTES} bytes")));
        }
        let Message { parts, context_id, task_id, metadata, .. } = &request.message;
        let key = owner.memo(sender.way.permit().map_or(RUN, |permit| permit.spec().id), key);
        let digest = Digest::of(Json::of(&(parts, context_id, task_id, metadata, &request.agent)).bytes());
        // Duplicates wait here for the first.
        let slot = self.slot(&owner.known(&key));
        let _first = slot.editing.lock().await;
        let memo = self.base.load::<Memo>(&key).await?;
        match memo.as_ref().map(|stored| &stored.record).filter(|memo| self.now() < memo.expires_at) {
            Some(memo) if memo.request == digest => {
                let ledger = Ledger::load(&self.base, owner.known(&memo.task_id)).await?;
                Feed::follow(self, sender.caller, ledger, None).map(Sent::Task)
            }
            Some(_) => Err(Error::new(
                Code::IdempotencyConflict,
                "this idempotency key was used for another message",
            )),
            None => {
                let expect = memo.map_or(Expect::Absent, |stored| stored.unchanged);
                self.take(sender, owner, request, Some((key, expect, digest))).await
            }
        }
    }

    async fn take(
        self: &Arc<Self>,
        sender: Sender,
        owner: Owner,
        request: Request,
        key: Option<FreeKey>,
    ) -> Result<Sent, Error> {
        let (Request { mut message, agent, push, .. }, Sender { caller, client, way }) = (request, sender);
        if Arc::strong_count(&self.running.get(&owner, || ())) > MOST_RUNNING {
            return Err(Error::new(
                Code::RateLimited,
                format!("{MOST_RUNNING} tasks of this caller are running"),
            ));
        }
        let is_new = message.task_id.is_empty();
        let (address, mut row) = if is_new {
            self.draft(&owner, &message, &way).await?
        } else {
            let Ledger { address, row, .. } = Ledger::load(&self.base, owner.task(&message.task_id)?).await?;
            check_follow_up(&row, &message).map(|()| (address, row))?
        };
        (message.task_id, message.context_id) = (address.id.to_string(), row.context_id.clone());
        let (mark, mut permit) = (self.inherit(&way, &address, &mut row, &mut message)?, None);
        if let Some((config, dialect)) = &push {
            let target =
                push::Target::of(PushConfig { task_id: message.task_id.clone(), ..config.clone() }, *dialect);
            let call = Call::new(caller.clone(), client.surface, push::Set::SPEC.id, Json::of(&target));
            permit = Some(Box::pin(self.pipeline().authorize(&call)).await?);
            self.check_push(config).await?;
        }
        if row.hold().is_some() {
            // It answers an agent that the task delegated to.
            permit = way.permit().cloned();
        } else if let Some(admitted) = way.permit().cloned() {
            let found = match way {
                Way::Script(_, name) => {
                    self.settings.load().scripts.get(name).map(|it| (name.into(), it.clone()))
                }
                _ => self.agent(row.agent.as_deref().or(agent.as_deref())),
            };
            let found = found.filter(|(_, agent)| agent.profile().serves(&caller));
            let (name, agent) =
                found.ok_or_else(|| Error::invalid("there is no such agent; `agents.list` names them"))?;
            match agent.accept(admitted.viewer(), &message).await? {
                Intake::Reply(parts) => {
                    // A context of the host's exists only through its tasks.
                    let unborn = is_new && address.founded(&row.context_id);
                    let context_id = if unborn { self.base.entropy.hex(16) } else { row.context_id };
                    let reply = Message::new(self.base.entropy.hex(16), Role::Agent, parts);
                    return Ok(Sent::Message(Message { context_id, ..reply }));
                }
                Intake::Task { metadata, checkpoint } => {
                    (row.agent, row.checkpoint, permit) = (Some(name), checkpoint, Some(admitted));
                    row.metadata = (!metadata.is_empty()).then(|| metadata.to_json());
                }
            }
        }
        let (slot, context_id) = (self.slot(&address), row.context_id.clone());
        let turn = Turn {
            tasks: self.clone(),
            slot: slot.clone(),
            caller: caller.clone(),
            client,
            message,
            mark,
            permit,
            key,
            push,
        };
        let cursor = if is_new { turn.first(row).await } else { turn.further().await }?;
        Ok(Sent::Task(Feed::new(self, slot, caller, context_id, cursor)))
    }

    /// Gives a new task the lineage of its sender, and the message its delegation. Returns the mark that it brings.
    fn inherit(
        &self,
        way: &Way,
        address: &Address,
        row: &mut Row,
        message: &mut Message,
    ) -> Result<Option<Arc<Mark>>, Error> {
        let (settings, is_new, founds) =
            (self.settings.load(), row.events == 0, address.founded(&row.context_id));
        let parent = way.permit().and_then(|permit| Some((permit, permit.task()?)));
        let is_own = |parent| if is_new { founds } else { row.parent() == Some(parent) };
        if let Some((permit, parent)) = parent
            && permit.viewer().surface == Surface::Agent
            && !is_own(parent)
        {
            let message =
                "a run reaches no other conversation of its caller: leave out `context_id` and `task_id`";
            return Err(Error::new(Code::SurfaceNotAllowed, message));
        }
        if let Some(handed) = parent.and_then(|(permit, _)| permit.delegation()) {
            Delegation::put(message, handed);
        }
        let delegation = Delegation::of(message)?;
        if is_new && delegation != Delegation::default() {
            delegation.check_depth(&settings)?;
            let mut lineage = Lineage { delegation, ..Lineage::default() };
            if let Some((permit, parent)) = parent {
                lineage.ancestors = permit.ancestors().iter().cloned().chain([parent.into()]).collect();
                lineage.subset = permit.viewer().subset.clone();
            }
            row.lineage = Some(lineage.into());
        }
        let inherited = way.permit().and_then(Admitted::mark).cloned();
        Ok(inherited.or_else(|| mark_of(message, &delegation, &settings).map(Arc::new)))
    }

    /// The address and row of a new task, in the context that the message names or in one of its own.
    async fn draft(&self, owner: &Owner, message: &Message, way: &Way) -> Result<(Address, Row), Error> {
        let now = self.now();
        let address = owner.new_task(&self.base, now);
        let (context_id, latest) = match &*message.context_id {
            "" => (address.own_context(), None),
            named => (named.into(), self.latest(owner, named).await?),
        };
        let mark = latest.as_ref().and_then(|latest| latest.row.mark.clone());
        let title = match (latest, way) {
            (Some(latest), _) => latest.row.title,
            (None, _) if is_host_context(&message.context_id) => {
                return Err(Error::new(Code::NotFound, "there is no such context").with("missing", "context"));
            }
            (None, Way::Call(call)) => printable(&shorten(&call.op, TITLE_CHARS)),
            (None, Way::Script(permit, _)) => permit.spec().id.into(),
            (None, Way::Agent(_)) => printable(&shorten(&message.text(), TITLE_CHARS)),
        };
        let row = Row {
            context_id,
            title,
            agent: None,
            state: State::Submitted,
            created_at: now,
            updated_at: now,
            events: 0,
            status: 0,
            said: false,
            bytes: 0,
            lease: Lease::first(&self.holder, now),
            metadata: None,
            checkpoint: None,
            pushes: Vec::new(),
            mark,
            lineage: None,
            delegated: false,
            open: None,
        };
        Ok((address, row))
    }
}

fn check_follow_up(row: &Row, message: &Message) -> Result<(), Error> {
    if !message.context_id.is_empty() && message.context_id != row.context_id {
        return Err(Error::invalid("the task is not in this context"));
    }
    let why = match row.hold() {
        _ if row.awaits_message() => return Ok(()),
        Some(_) => "waits for a person's decision, which no message can give; its status says how".into(),
        None => format!(
            "is {} and takes no message; send it to the context, without the task's id",
            row.state.as_str()
        ),
    };
    Err(Error::new(Code::UnsupportedOperation, format!("the task {why}")))
}
