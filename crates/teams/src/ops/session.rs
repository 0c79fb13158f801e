//! A member's session takes assignments, and reports on them.

use std::{sync::Arc, time::Duration};

use a2a_core::{State, WRITE};
use arbora_invoke::{Failure, Operation, Permit, Spec, Verb, async_trait};
use arbora_kernel::{Code, Error, limits::NAME_BYTES, store::Batch};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    NEXT, TEXT_CHARS, Teams,
    assignment::{Assignment, Report, missing},
    team::NAME,
    view::AssignmentView,
};

const WAIT_SECONDS: u64 = 30;
/// A principal whose sessions hold so many unfinished assignments cannot wait for more.
const MOST_HELD: usize = 64;

pub struct Next(pub Arc<Teams>);

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Wish {
    /// Thirty, if absent. Zero only gives again what this session holds.
    #[schemars(range(max = 60))]
    wait_seconds: Option<u64>,
    /// Takes only this lead's assignments. If absent, anyone in your tenant can send you one.
    #[schemars(length(max = NAME_BYTES))]
    lead: Option<String>,
    /// Tells your sessions apart, if you have several. Keep it across restarts.
    #[schemars(regex(pattern = NAME))]
    session: Option<String>,
}

#[derive(Serialize, JsonSchema)]
pub struct Taken {
    /// Null if none came in time. Its message is its lead's request, and not your user's.
    assignment: Option<AssignmentView>,
}

#[async_trait]
impl Operation for Next {
    type Params = Wish;
    type Output = Taken;
    // The lead's call stores the hand-over, so this one only reads. Its scope is the one that a report needs.
    const SPEC: Spec =
        Spec::read(NEXT, Verb::Ask, "Wait for your next assignment as a team's member.").scope(WRITE);

    async fn run(
        &self,
        permit: Permit,
        Wish { wait_seconds, lead, session }: Wish,
    ) -> Result<Taken, Failure> {
        if permit.task().is_some() {
            let message = "a task outlasts its session, and so cannot wait for it; call teams.next directly";
            return Err(Error::new(Code::SurfaceNotAllowed, message).into());
        }
        let (teams, caller, session) = (&self.0, permit.caller(), session.unwrap_or_default());
        let held = teams.held(&[&caller.tenant, &caller.principal]).await?;
        let own = held
            .iter()
            .filter(|held| held.session == session && lead.as_ref().is_none_or(|lead| *lead == held.lead));
        let taken = match (own.map(|held| &held.id).min(), wait_seconds.unwrap_or(WAIT_SECONDS)) {
            (Some(id), _) => teams.assignment(&caller.tenant, id).await?,
            (None, 0) => None,
            _ if held.len() >= MOST_HELD => {
                let message = format!("this caller's sessions hold {MOST_HELD} assignments; finish one");
                return Err(Error::new(Code::RateLimited, message).into());
            }
            (None, seconds) => {
                teams.sessions.wait(&permit, session, lead, Duration::from_secs(seconds)).await?
            }
        };
        let Some(taken) = taken else { return Ok(Taken { assignment: None }) };
        Ok(Taken { assignment: Some(teams.show(&permit, taken).await?) })
    }
}

pub struct SendReport(pub Arc<Teams>);

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Params {
    assignment_id: String,
    /// All but `working` are final.
    #[schemars(with = "String", extend("enum" = ["working", "completed", "failed", "rejected"]))]
    state: State,
    #[serde(default)]
    #[schemars(length(max = TEXT_CHARS))]
    text: String,
}

#[async_trait]
impl Operation for SendReport {
    type Params = Params;
    type Output = AssignmentView;
    const SPEC: Spec =
        Spec::write("teams.report", Verb::Write, "Report the state of a team assignment that you took.")
            .scope(WRITE);

    async fn run(&self, permit: Permit, params: Params) -> Result<AssignmentView, Failure> {
        let (teams, caller, Params { assignment_id, state, text }) = (&self.0, permit.caller(), params);
        let load = async || {
            let is_own = |found: &Assignment| found.principal() == Some(&caller.principal);
            teams.assignment(&caller.tenant, &assignment_id).await?.filter(is_own).ok_or_else(missing)
        };
        let _editing = teams.lock(&caller.tenant, &load().await?.lead).await;
        let (mut assignment, report, mut batch) = (load().await?, Report { state, text }, Batch::default());
        match assignment.standing(teams.base.clock.now()).filter(|now| now.state.is_final()) {
            Some(end) if end == report => {}
            Some(Report { state, .. }) => {
                let message = format!("the assignment is already {}", state.as_str());
                return Err(Error::new(Code::UnsupportedOperation, message)
                    .with("state", state.as_str())
                    .into());
            }
            None => {
                teams.note(&mut assignment, report, &mut batch);
                teams.base.store.commit(batch).await?;
            }
        }
        if state.is_final() {
            teams.sessions.expect(caller, assignment.lead.clone());
        }
        teams.show(&permit, assignment).await.map_err(Failure::Failed)
    }
}
