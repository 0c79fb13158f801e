//! A stored program: a recorded sequence of calls. Once admitted it can be run again, and each call is governed anew.

use std::sync::Arc;

use a2a_core::{Agent, Artifact, Part, Profile, READ, Run, Stop, Summary, WRITE};
use admission::{Draft, Item, ItemKind, ItemState, Whole};
use arbora_invoke::{ActionClass, Failure, NoParams, Operation, Permit, Spec, Verb, async_trait};
use arbora_kernel::{Caller, Code, Error, Json, Object, limits::NAME_BYTES};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    Agents,
    tools::{Toolset, result_text},
    transcript::Exchange,
};

pub const RUN: &str = "programs.run";
const MOST_CALLS: usize = 256;

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Step {
    op: String,
    params: Option<Json>,
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Reference {
    item_ref: String,
}

impl Agents {
    /// One of the caller's own programs.
    async fn program(&self, caller: &Caller, item_ref: &str) -> Result<Whole, Error> {
        let is_own = |item: &Item| item.item_kind == ItemKind::StoredRunProgram && item.holder.is(caller);
        let whole = self.approvals.whole(item_ref).await?.filter(|whole| is_own(&whole.item));
        whole.ok_or_else(|| {
            Error::new(Code::NotFound, "there is no such program").with("reason", "ITEM_UNKNOWN")
        })
    }

    async fn admitted_calls(&self, caller: &Caller, item_ref: &str) -> Result<Vec<Step>, Error> {
        let whole = self.program(caller, item_ref).await?;
        let calls = Object::split(&whole.content).get("calls").and_then(|calls| calls.decode().ok());
        calls.filter(|_| self.approvals.is_admitted(&whole)).ok_or_else(|| {
            let (reason, why) = match whole.item.state {
                ItemState::Retired => ("RETIRED", "is retired"),
                ItemState::Denied => ("DENIED", "was denied"),
                ItemState::Void => {
                    ("KEY_REVOKED", "was admitted with a key that is no longer live; record it again")
                }
                _ => ("HELD", "is held: it needs its passes from `held.verify`, and then `arbora approve`"),
            };
            Error::new(Code::AdmissionRefused, format!("the program {why}")).with("reason", reason)
        })
    }

    /// The calls of a finished run that succeeded, without its searches.
    async fn calls_of(&self, permit: &Permit, task_id: &str) -> Result<Vec<Step>, Error> {
        let ledger = self.tasks()?.ledger(permit, task_id).await?;
        let (_, admission) = self.admission(&ledger, permit.caller())?;
        if !ledger.state().is_final() {
            return Err(Error::invalid("the run has not ended yet"));
        }
        let tools = Toolset::named(&admission.allowed_tool_subset)?;
        let steps = Exchange::of(task_id, ledger.events().await?).steps;
        let made = steps.iter().flat_map(|step| step.calls.iter().zip(&step.results));
        let made = made.filter(|(_, result)| result.ok).filter_map(|(call, _)| tools.resolve(call).ok());
        Ok(made
            .filter(|(op, _)| op != fleet_runtime::SEARCH)
            .map(|(op, params)| Step { op, params: Some(params) })
            .collect())
    }
}

pub struct Record(pub Arc<Agents>);

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Source {
    name: String,
    /// Records the calls that succeeded in this finished run.
    task_id: Option<String>,
    /// Or these calls.
    calls: Option<Vec<Step>>,
}

#[async_trait]
impl Operation for Record {
    type Params = Source;
    type Output = Item;
    const SPEC: Spec = Spec::write(
        "programs.record",
        Verb::Write,
        "Store a run's calls as a program, which is held until it is admitted.",
    )
    .scope(WRITE);

    async fn run(&self, permit: Permit, Source { name, task_id, calls }: Source) -> Result<Item, Failure> {
        let calls = match (task_id, calls) {
            (Some(task_id), None) => self.0.calls_of(&permit, &task_id).await?,
            (None, Some(calls)) => calls,
            _ => return Err(Error::invalid("give either `task_id` or `calls`").into()),
        };
        if !(1..=MOST_CALLS).contains(&calls.len()) || !(1..=NAME_BYTES).contains(&name.len()) {
            let message =
                format!("a program has 1 to {MOST_CALLS} calls, and a name of 1 to {NAME_BYTES} bytes");
            return Err(Error::invalid(message).into());
        }
        let draft = Draft {
            kind: ItemKind::StoredRunProgram,
            name: &name,
            caller: permit.caller(),
            task: None,
            trust_mark: None,
            checklist: Vec::new(),
            content: Object::new().with("calls", Json::of(&calls)),
        };
        let whole = self.0.approvals.draft(draft).await?;
        self.0.base.store.commit(whole.stored()).await?;
        Ok(whole.item)
    }
}

pub struct List(pub Arc<Agents>);

#[derive(Serialize, JsonSchema)]
pub struct Programs {
    programs: Vec<Item>,
}

#[async_trait]
impl Operation for List {
    type Params = NoParams;
    type Output = Programs;
    const SPEC: Spec = Spec::read("programs.list", Verb::Ask, "List your stored programs.").scope(READ);

    async fn run(&self, permit: Permit, _: NoParams) -> Result<Programs, Failure> {
        Ok(Programs { programs: self.0.approvals.programs(permit.caller()).await? })
    }
}

pub struct Retire(pub Arc<Agents>);

#[async_trait]
impl Operation for Retire {
    type Params = Reference;
    type Output = Item;
    const SPEC: Spec =
        Spec::write("programs.retire", Verb::Write, "Retire one of your programs, for good.").scope(WRITE);

    async fn run(&self, permit: Permit, Reference { item_ref }: Reference) -> Result<Item, Failure> {
        let mut whole = self.0.program(permit.caller(), &item_ref).await?;
        self.0.approvals.retire(&mut whole);
        self.0.base.store.commit(whole.stored()).await?;
        Ok(whole.item)
    }
}

pub struct Start(pub Arc<Agents>);

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Params {
    item_ref: String,
    /// False returns once the task is stored.
    wait: Option<bool>,
}

#[async_trait]
impl Operation for Start {
    type Params = Params;
    type Output = Summary;
    const SPEC: Spec = Spec::write(RUN, Verb::Act, "Run one of your admitted programs, as a durable task.")
        .scope(WRITE)
        .class(ActionClass::Delegation)
        .atomic();

    async fn run(&self, permit: Permit, Params { item_ref, wait }: Params) -> Result<Summary, Failure> {
        self.0.admitted_calls(permit.caller(), &item_ref).await?;
        self.0.tasks()?.perform(&permit, RUN, vec![Part::data(Json::of(&Reference { item_ref }))], wait).await
    }
}

pub struct Player(pub Arc<Agents>);

#[async_trait]
impl Agent for Player {
    fn profile(&self) -> Profile {
        Profile::default()
    }

    /// Its checkpoint counts the calls that have answered. A program that is withdrawn stops before its next call.
    async fn run(&self, run: &Run) -> Result<(), Stop> {
        let task = run.ledger().task().await.map_err(|_| Stop::Interrupted)?;
        let Reference { item_ref } = super::order(task.history.first())?;
        let done: usize = run.ledger().checkpoint().and_then(|done| done.decode().ok()).unwrap_or(0);
        for (at, Step { op, params }) in
            self.0.admitted_calls(run.caller(), &item_ref).await?.into_iter().enumerate().skip(done)
        {
            if at > done && !self.0.approvals.is_still_admitted(&item_ref).await? {
                return Err(
                    Error::new(Code::AdmissionRefused, "the program was withdrawn while it ran").into()
                );
            }
            let name = format!("call-{}", at + 1);
            let outcome = run.call(&name, &op, params.unwrap_or(Json::EMPTY), None).await?;
            let (ok, text) = result_text(&outcome);
            run.artifact(Artifact::new(name, vec![Part::text(text), Part::data(outcome.envelope())]));
            run.save(Json::of(&(at + 1)));
            if !ok {
                let failed = || {
                    Error::new(Code::ServerError, format!("call {} of the program reports an error", at + 1))
                };
                return Err(outcome.result.err().unwrap_or_else(failed).into());
            }
        }
        Ok(())
    }
}
