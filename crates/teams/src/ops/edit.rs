//! A lead makes, replaces and deletes its teams.

use std::{collections::BTreeSet, sync::Arc};

use a2a_core::{State, WRITE};
use arbora_durable::prefix;
use arbora_invoke::{Failure, Operation, Permit, Spec, Verb, async_trait};
use arbora_kernel::{
    Error,
    store::{Batch, Scan, StoreError},
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    Teams,
    assignment::Report,
    team::{Member, NAME, TEAMS, Team},
    view::TeamView,
};

/// For each lead.
const MOST_TEAMS: usize = 100;

pub struct Put(pub Arc<Teams>);

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Definition {
    #[schemars(regex(pattern = NAME))]
    team: String,
    #[serde(default)]
    #[schemars(length(max = 4096))]
    description: String,
    /// Each needs a `principal`, an `agent` or both.
    #[schemars(length(max = 64))]
    members: Vec<Member>,
}

#[async_trait]
impl Operation for Put {
    type Params = Definition;
    type Output = TeamView;
    const SPEC: Spec =
        Spec::write("teams.put", Verb::Write, "Make a team that you lead, or replace its members.")
            .scope(WRITE);

    async fn run(&self, permit: Permit, definition: Definition) -> Result<TeamView, Failure> {
        let (teams, caller, Definition { team: name, description, members }) =
            (&self.0, permit.caller(), definition);
        check(&members)?;
        let (tenant, lead) = (caller.tenant.clone(), caller.principal.clone());
        let _editing = teams.lock(&tenant, &lead).await;
        let mut batch = Batch::default();
        let id = match teams.find(caller, &lead, &name).await? {
            Some(old) => teams.retire(&old, &members, &mut batch).await.map(|()| old.id)?,
            None => {
                let own = Scan { prefix: &prefix(TEAMS, &[&tenant, &lead]), after: None, limit: MOST_TEAMS };
                if teams.base.store.scan(own).await?.len() == MOST_TEAMS {
                    return Err(
                        Error::invalid(format!("a lead has at most {MOST_TEAMS} teams; delete one")).into()
                    );
                }
                teams.base.entropy.hex(16)
            }
        };
        let team = Team { id, tenant, lead, name, description, members };
        team.store(&mut batch);
        teams.base.store.commit(batch).await?;
        Ok(teams.show_team(team))
    }
}

fn check(members: &[Member]) -> Result<(), Error> {
    let mut names = BTreeSet::new();
    members.iter().try_for_each(|Member { name, principal, agent, .. }| {
        if principal.is_none() && agent.is_none() {
            return Err(Error::invalid(format!("the member {name} needs a `principal` or an `agent`")));
        }
        names
            .insert(name)
            .then_some(())
            .ok_or_else(|| Error::invalid(format!("two members are named {name}")))
    })
}

pub struct Delete(pub Arc<Teams>);

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Named {
    team: String,
}

#[async_trait]
impl Operation for Delete {
    type Params = Named;
    type Output = Named;
    const SPEC: Spec =
        Spec::write("teams.delete", Verb::Write, "Delete a team that you lead. Its tasks go on.")
            .scope(WRITE);

    async fn run(&self, permit: Permit, named: Named) -> Result<Named, Failure> {
        let (teams, caller, mut batch) = (&self.0, permit.caller(), Batch::default());
        let _editing = teams.lock(&caller.tenant, &caller.principal).await;
        teams.retire(&teams.team(caller, &caller.principal, &named.team).await?, &[], &mut batch).await?;
        teams.base.store.commit(batch).await?;
        Ok(named)
    }
}

impl Teams {
    /// Erases a team, and cancels what the sessions hold of each principal that is not among `staying`.
    async fn retire(&self, team: &Team, staying: &[Member], batch: &mut Batch) -> Result<(), StoreError> {
        team.erase(batch);
        let leaves = |who: &&str| staying.iter().all(|member| member.principal.as_deref() != Some(who));
        for principal in team.principals().into_iter().filter(leaves) {
            for held in self.held(&[&team.tenant, principal, &team.lead, &team.name]).await? {
                if let Some(mut assignment) = self.assignment(&team.tenant, &held.id).await? {
                    let text = "Its principal is no longer in the team.".into();
                    self.note(&mut assignment, Report { state: State::Canceled, text }, batch);
                }
            }
        }
        Ok(())
    }
}
