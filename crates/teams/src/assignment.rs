//! An assignment in the store: its record, its places in lists, and when those expire.

use a2a_core::State;
use arbora_durable::{Records, expire, key, prefix};
use arbora_invoke::KEY_LIFETIME;
use arbora_kernel::{
    Code, Error, Timestamp,
    store::{Batch, Expect, StoreError},
};
use serde::{Deserialize, Serialize};

use crate::{Teams, team::Team};

const RECORDS: &str = "team-work";
/// By tenant, reader and team, newest first.
const LISTS: &str = "team-list";
/// By tenant, principal, lead and team: what sessions have taken and not finished.
const HELD: &str = "team-held";

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Channel {
    Session {
        principal: String,
        session: String,
    },
    /// The id is absent until the task is known to exist.
    Task {
        agent: String,
        task_id: Option<String>,
    },
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Report {
    pub state: State,
    pub text: String,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Assignment {
    /// Grows with time.
    pub id: String,
    pub tenant: String,
    pub lead: String,
    pub team: String,
    pub team_id: String,
    pub member: String,
    pub message: String,
    pub channel: Channel,
    /// Absent where a task has the state, and until a session first reports.
    pub report: Option<Report>,
    pub created_at: Timestamp,
    pub expires_at: Timestamp,
}

/// An entry of a list.
#[derive(Serialize, Deserialize)]
pub struct Pointer {
    pub id: String,
    pub expires_at: Timestamp,
}

/// An assignment that a session has yet to finish.
#[derive(Serialize, Deserialize)]
pub struct Held {
    pub id: String,
    pub lead: String,
    pub session: String,
    expires_at: Timestamp,
}

pub fn missing() -> Error {
    Error::new(Code::NotFound, "there is no such assignment")
}

/// What the keys of one reader's list start with.
pub fn list(team: &Team, reader: &str) -> String {
    prefix(LISTS, &[&team.tenant, reader, &team.id])
}

/// Sorts ids backwards.
fn position(id: &str) -> String {
    id.chars().filter_map(|digit| char::from_digit(15 - digit.to_digit(16)?, 16)).collect()
}

pub fn put_expiring(batch: &mut Batch, key: String, record: &impl Serialize, at: Timestamp) {
    expire(batch, &key, at);
    batch.record(key, record, Expect::Any);
}

impl Assignment {
    /// A session gets as long as a task does.
    pub fn deadline(&self) -> Timestamp {
        self.created_at + KEY_LIFETIME
    }

    /// Of the session that took it.
    pub fn principal(&self) -> Option<&str> {
        match &self.channel {
            Channel::Session { principal, .. } => Some(principal),
            Channel::Task { .. } => None,
        }
    }

    /// How it stands, unless a task knows that.
    pub fn standing(&self, now: Timestamp) -> Option<Report> {
        match (&self.report, &self.channel) {
            (Some(report), _) if report.state.is_final() => Some(report.clone()),
            (_, Channel::Task { .. }) => None,
            _ if now >= self.deadline() => {
                Some(Report { state: State::Failed, text: "The session did not finish it in time.".into() })
            }
            (report, _) => report.clone().or(Some(Report { state: State::Working, text: String::new() })),
        }
    }

    pub fn store(&self, batch: &mut Batch) {
        let (id, expires_at) = (self.id.clone(), self.expires_at);
        put_expiring(batch, self.key(), self, expires_at);
        for place in self.places() {
            put_expiring(batch, place, &Pointer { id: id.clone(), expires_at }, expires_at);
        }
        let Channel::Session { principal, session } = &self.channel else { return };
        let place = key(HELD, &[&self.tenant, principal, &self.lead, &self.team, &id]);
        if self.report.as_ref().is_some_and(|report| report.state.is_final()) {
            batch.delete(place, Expect::Any);
        } else {
            let held =
                Held { id, lead: self.lead.clone(), session: session.clone(), expires_at: self.deadline() };
            put_expiring(batch, place, &held, held.expires_at);
        }
    }

    /// For one that no channel took.
    pub fn erase(&self, batch: &mut Batch) {
        for key in self.places().chain([self.key()]) {
            batch.delete(key, Expect::Any);
        }
    }

    fn key(&self) -> String {
        key(RECORDS, &[&self.tenant, &self.id])
    }

    /// A task is the lead's alone, so a member's list has only what its sessions took.
    fn places(&self) -> impl Iterator<Item = String> {
        let readers = self.principal().filter(|principal| *principal != self.lead).into_iter();
        let place = |reader| key(LISTS, &[&self.tenant, reader, &self.team_id, &position(&self.id)]);
        readers.chain([&*self.lead]).map(place)
    }
}

impl Teams {
    /// It is kept as if it took all the time that it may, until its end is known.
    pub(crate) fn draft(&self, team: &Team, member: String, message: String, channel: Channel) -> Assignment {
        let created_at = self.base.clock.now();
        Assignment {
            id: format!("{:014x}{}", created_at.as_microsecond(), self.base.entropy.hex(9)),
            tenant: team.tenant.clone(),
            lead: team.lead.clone(),
            team: team.name.clone(),
            team_id: team.id.clone(),
            member,
            message,
            channel,
            report: None,
            created_at,
            expires_at: self.base.clock.after(KEY_LIFETIME + self.tasks.retention()),
        }
    }

    /// Adds a report to the assignment and the batch. A final one starts its retention.
    pub(crate) fn note(&self, assignment: &mut Assignment, report: Report, batch: &mut Batch) {
        if report.state.is_final() {
            assignment.expires_at = self.base.clock.after(self.tasks.retention());
        }
        assignment.report = Some(report);
        assignment.store(batch);
    }

    pub(crate) async fn assignment(&self, tenant: &str, id: &str) -> Result<Option<Assignment>, StoreError> {
        Ok(self.base.load(&key(RECORDS, &[tenant, id])).await?.map(|stored| stored.record))
    }

    /// What is held below a tenant and a principal, and perhaps a lead and a team.
    pub(crate) async fn held(&self, below: &[&str]) -> Result<Vec<Held>, StoreError> {
        let now = self.base.clock.now();
        let held = self.base.list(&prefix(HELD, below), |held: &Held| now < held.expires_at).await?;
        Ok(held.into_iter().map(|stored| stored.record).collect())
    }
}
