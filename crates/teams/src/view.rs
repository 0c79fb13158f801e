//! Teams and assignments as callers get them.

use a2a_core::State;
use arbora_invoke::Admitted;
use arbora_kernel::{Code, Error, Timestamp, microseconds};
use schemars::JsonSchema;
use serde::Serialize;

use crate::{
    TEXT_CHARS, Teams,
    assignment::{Assignment, Channel, Report},
    fallback,
    team::{Member, Team},
};

const UNSTARTED: &str =
    "Its task has not started. If the assign was cut off, repeat it with its key, or cancel it.";

#[derive(Serialize, JsonSchema)]
pub struct TeamView {
    lead: String,
    team: String,
    description: String,
    members: Vec<MemberView>,
}

#[derive(Serialize, JsonSchema)]
struct MemberView {
    name: String,
    role: String,
    principal: Option<String>,
    agent: Option<String>,
    session_up: bool,
}

#[derive(Serialize, JsonSchema)]
pub struct AssignmentView {
    assignment_id: String,
    lead: String,
    team: String,
    member: String,
    message: String,
    /// `session` or `task`.
    channel: &'static str,
    task_id: Option<String>,
    /// A task's state, or `expired` once retention has removed the task.
    state: &'static str,
    /// The result, or else what the status says.
    text: String,
    #[schemars(with = "String")]
    #[serde(serialize_with = "microseconds")]
    created_at: Timestamp,
}

impl Teams {
    pub(crate) fn show_team(&self, Team { tenant, lead, name, description, members, .. }: Team) -> TeamView {
        let show = |Member { name, role, principal, agent }| {
            let session_up = principal.as_ref().is_some_and(|who| self.sessions.is_up(&tenant, who, &lead));
            MemberView { name, role, principal, agent, session_up }
        };
        TeamView { members: members.into_iter().map(show).collect(), lead, team: name, description }
    }

    pub(crate) async fn show(
        &self,
        reader: &Admitted,
        assignment: Assignment,
    ) -> Result<AssignmentView, Error> {
        let task_id = self.task_id(reader, &assignment).await?;
        let report = match (assignment.standing(self.base.clock.now()), &task_id) {
            (Some(report), _) => Some(report),
            (None, None) => Some(Report { state: State::Submitted, text: UNSTARTED.into() }),
            (None, Some(task_id)) => match self.tasks.ledger(reader, task_id).await {
                Ok(ledger) => Some(fallback::read(&ledger.task().await?)),
                Err(error) if error.code == Code::NotFound => None,
                Err(error) => return Err(error),
            },
        };
        let Assignment { id, lead, team, member, message, channel, created_at, .. } = assignment;
        Ok(AssignmentView {
            assignment_id: id,
            lead,
            team,
            member,
            message,
            channel: if matches!(channel, Channel::Session { .. }) { "session" } else { "task" },
            task_id,
            state: report.as_ref().map_or("expired", |report| report.state.as_str()),
            text: report.iter().flat_map(|report| report.text.chars()).take(TEXT_CHARS).collect(),
            created_at,
        })
    }
}
