//! Chooses an assignment's channel, stores that choice, and only then acts on it.

use std::sync::Arc;

use a2a_core::WRITE;
use arbora_durable::key;
use arbora_invoke::{Admitted, Failure, Operation, Permit, Spec, Verb, async_trait};
use arbora_kernel::{
    Code, Digest, Error, Timestamp,
    store::{Batch, Expect, StoreError},
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    TEXT_CHARS, Teams,
    assignment::{Assignment, Channel, put_expiring},
    view::AssignmentView,
};

pub struct Assign(pub Arc<Teams>);

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Params {
    team: String,
    member: String,
    #[schemars(length(max = TEXT_CHARS))]
    message: String,
}

/// What an idempotency key remembers.
#[derive(Serialize, Deserialize)]
struct Memo {
    id: String,
    request: Digest,
    expires_at: Timestamp,
}

#[async_trait]
impl Operation for Assign {
    type Params = Params;
    type Output = AssignmentView;
    const SPEC: Spec = Spec::write(
        "teams.assign",
        Verb::Act,
        "Assign work to a member of your team: to its session, or else to its agent as a task.",
    )
    .scope(WRITE)
    .atomic();

    async fn run(&self, permit: Permit, params: Params) -> Result<AssignmentView, Failure> {
        if params.message.trim().is_empty() {
            return Err(Error::invalid("the message is empty").into());
        }
        let (teams, lead) = (self.0.clone(), Admitted::clone(&permit));
        let caller = permit.caller();
        if let Some(team) = teams.find(caller, &caller.principal, &params.team).await?
            && let Some(principal) =
                team.member(&params.member).ok().and_then(|member| member.principal.as_ref())
        {
            teams.sessions.await_return(&team.tenant, principal, &team.lead).await;
        }
        // A caller that leaves must not part the commit from what follows it.
        let placed = tokio::spawn(async move { teams.assign(&lead, params).await }).await;
        let assignment = placed.map_err(|_| Error::new(Code::Internal, "the assign broke off"))??;
        let id = assignment.id.clone();
        self.0.show(&permit, assignment).await.map_err(|error| Failure::Failed(stored(error, &id)))
    }
}

/// For an error after which the work may go on, so that a repeat with no key would start it twice.
fn stored(error: Error, id: &str) -> Error {
    Error { retryable: false, ..error }.with("assignment_id", id)
}

impl Teams {
    async fn assign(&self, lead: &Admitted, params: Params) -> Result<Assignment, Error> {
        let caller = lead.caller();
        let _editing = self.lock(&caller.tenant, &caller.principal).await;
        let memo = lead.idempotency_key().map(|given| {
            key("team-key", &[&caller.tenant, &caller.principal, &Digest::of(given).to_string()])
        });
        if let Some(memo) = &memo
            && let Some(mut earlier) = self.recall(lead, memo).await?
        {
            let link = self.start(lead, &mut earlier).await?;
            return Ok(self.link(earlier, link).await);
        }

        let team = self.team(caller, &caller.principal, &params.team).await?;
        let member = team.member(&params.member)?;
        let wait = match &member.principal {
            Some(principal) => self.sessions.claim(&team.tenant, principal, &team.lead).await,
            None => None,
        };
        let channel = match (member.principal.clone().zip(wait.as_ref()), member.agent.clone()) {
            (Some((principal, wait)), _) => Channel::Session { principal, session: wait.session.clone() },
            (None, Some(agent)) => Channel::Task { agent, task_id: None },
            (None, None) => {
                return Err(Error::unavailable("the member's session is down, and it has no agent"));
            }
        };
        let (mut assignment, mut batch) =
            (self.draft(&team, params.member, params.message, channel), Batch::default());
        assignment.store(&mut batch);
        if let Some(memo) = memo.clone() {
            let (id, expires_at) = (assignment.id.clone(), assignment.deadline());
            put_expiring(
                &mut batch,
                memo,
                &Memo { id, request: lead.params_digest(), expires_at },
                expires_at,
            );
        }
        lead.commit(batch, &assignment.id).await.map_err(|error| match error {
            StoreError::Unknown(_) => {
                stored(Error::new(Code::Indeterminate, error.to_string()), &assignment.id)
            }
            _ => error.into(),
        })?;

        if let Some(wait) = wait {
            wait.hand(assignment.clone());
            return Ok(assignment);
        }
        match self.start(lead, &mut assignment).await {
            Ok(link) => Ok(self.link(assignment, link).await),
            Err(error) if matches!(error.code, Code::Indeterminate | Code::Internal) => {
                Err(stored(error, &assignment.id))
            }
            Err(refusal) => {
                let mut batch = Batch::default();
                assignment.erase(&mut batch);
                if let Some(memo) = memo {
                    batch.delete(memo, Expect::Any);
                }
                self.base.store.commit(batch).await?;
                Err(refusal)
            }
        }
    }

    /// The task runs even if this commit fails, and is then found by its context.
    async fn link(&self, assignment: Assignment, link: Batch) -> Assignment {
        if !link.0.is_empty() {
            self.base.store.commit(link).await.ok();
        }
        assignment
    }

    async fn recall(&self, lead: &Admitted, key: &str) -> Result<Option<Assignment>, Error> {
        let memo = self.base.load::<Memo>(key).await?.map(|stored| stored.record);
        let Some(memo) = memo.filter(|memo| self.base.clock.now() < memo.expires_at) else { return Ok(None) };
        if memo.request != lead.params_digest() {
            return Err(Error::new(
                Code::IdempotencyConflict,
                "this idempotency key was used for another assignment",
            ));
        }
        let removed = || Error::new(Code::NotFound, "this key's assignment has ended, and is no longer kept");
        self.assignment(&lead.caller().tenant, &memo.id).await?.ok_or_else(removed).map(Some)
    }
}
