//! A team in the store, and who can see it.

use std::collections::BTreeSet;

use arbora_durable::{Records, key, prefix};
use arbora_kernel::{
    Caller, Code, Error,
    limits::NAME_BYTES,
    store::{Batch, Expect, StoreError},
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::Teams;

/// By tenant, lead and name.
pub const TEAMS: &str = "team";
/// Leads from a principal to each team that it leads or belongs to.
const SEATS: &str = "team-seat";
pub const NAME: &str = "^[A-Za-z0-9][A-Za-z0-9_.-]{0,63}$";

#[derive(Clone, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Member {
    #[schemars(regex(pattern = NAME))]
    pub name: String,
    #[serde(default)]
    #[schemars(length(max = 1024))]
    pub role: String,
    /// Whose session gets the member's assignments.
    #[schemars(length(min = 1, max = NAME_BYTES))]
    pub principal: Option<String>,
    /// Gets them while that session is down: a local agent's name, or `SERVER/send` for a remote one.
    #[schemars(length(max = NAME_BYTES), regex(pattern = "^[^/]+(/send)?$"))]
    pub agent: Option<String>,
}

#[derive(Serialize, Deserialize)]
pub struct Team {
    /// Tells it from an earlier team of its name, whose assignments may still be stored.
    pub id: String,
    pub tenant: String,
    pub lead: String,
    pub name: String,
    pub description: String,
    pub members: Vec<Member>,
}

/// What the keys of a principal's seats start with. The lead and the team's name follow.
pub fn seats(caller: &Caller) -> String {
    prefix(SEATS, &[&caller.tenant, &caller.principal])
}

impl Team {
    /// The lead's, and the members'.
    pub fn principals(&self) -> BTreeSet<&str> {
        self.members.iter().filter_map(|member| member.principal.as_deref()).chain([&*self.lead]).collect()
    }

    pub fn member(&self, name: &str) -> Result<&Member, Error> {
        let found = self.members.iter().find(|member| member.name == name);
        found.ok_or_else(|| Error::new(Code::NotFound, "the team has no such member"))
    }

    /// Whether each of these lowercase words is in a name, the description or a role.
    pub fn mentions(&self, words: &[String]) -> bool {
        let members = self.members.iter().flat_map(|member| [&*member.name, &member.role]);
        let text = members.chain([&*self.name, &self.description]).collect::<Vec<_>>().join(" ");
        let text = text.to_lowercase();
        words.iter().all(|word| text.contains(word))
    }

    pub fn store(&self, batch: &mut Batch) {
        batch.record(self.key(), self, Expect::Any);
        for principal in self.principals() {
            batch.put(self.seat(principal), Vec::new(), Expect::Any);
        }
    }

    pub fn erase(&self, batch: &mut Batch) {
        batch.delete(self.key(), Expect::Any);
        for principal in self.principals() {
            batch.delete(self.seat(principal), Expect::Any);
        }
    }

    fn key(&self) -> String {
        key(TEAMS, &[&self.tenant, &self.lead, &self.name])
    }

    fn seat(&self, principal: &str) -> String {
        key(SEATS, &[&self.tenant, principal, &self.lead, &self.name])
    }
}

impl Teams {
    /// None unless the caller leads the team or belongs to it.
    pub(crate) async fn find(
        &self,
        caller: &Caller,
        lead: &str,
        name: &str,
    ) -> Result<Option<Team>, StoreError> {
        let stored = self.base.load::<Team>(&key(TEAMS, &[&caller.tenant, lead, name])).await?;
        Ok(stored.map(|stored| stored.record).filter(|team| team.principals().contains(&*caller.principal)))
    }

    pub(crate) async fn team(&self, caller: &Caller, lead: &str, name: &str) -> Result<Team, Error> {
        self.find(caller, lead, name)
            .await?
            .ok_or_else(|| Error::new(Code::NotFound, "there is no such team"))
    }
}
