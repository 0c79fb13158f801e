//! Discovery. Each list is the caller's own, so no other principal's records are scanned.

use std::sync::Arc;

use a2a_core::READ;
use arbora_durable::{decode, parts};
use arbora_invoke::{Failure, Operation, Permit, Spec, Verb, async_trait};
use arbora_kernel::store::Scan;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    Teams,
    assignment::{self, Pointer},
    team::seats,
    view::{AssignmentView, TeamView},
};

const PAGE: usize = 20;
/// How many teams one page of a query looks at.
const MOST_SEARCHED: usize = 1000;

pub struct List(pub Arc<Teams>);

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Query {
    /// Words that must all be among a team's names, description and roles.
    #[schemars(length(max = 256))]
    query: Option<String>,
    /// Twenty, if absent.
    #[schemars(range(min = 1, max = 100))]
    limit: Option<usize>,
    /// The previous page's `next_cursor`.
    cursor: Option<String>,
}

#[derive(Serialize, JsonSchema)]
pub struct Page {
    teams: Vec<TeamView>,
    next_cursor: Option<String>,
}

#[async_trait]
impl Operation for List {
    type Params = Query;
    type Output = Page;
    const SPEC: Spec = Spec::read(
        "teams.list",
        Verb::Find,
        "List the teams that you lead or belong to, or find them by role.",
    )
    .scope(READ);

    async fn run(&self, permit: Permit, Query { query, limit, cursor }: Query) -> Result<Page, Failure> {
        let (caller, prefix) = (permit.caller(), seats(permit.caller()));
        let words: Vec<_> =
            query.iter().flat_map(|query| query.split_whitespace()).map(str::to_lowercase).collect();
        let mut seats = self.0.base.entries(&prefix, cursor.map(|cursor| format!("{prefix}{cursor}")), 128);
        let (mut teams, mut searched, mut last) = (Vec::new(), 0, None);
        while let Some(seat) = seats.next().await? {
            if teams.len() == limit.unwrap_or(PAGE) || searched == MOST_SEARCHED {
                return Ok(Page { teams, next_cursor: last });
            }
            if let [.., lead, name] = &parts(&seat.key)[..] {
                let found = self.0.find(caller, lead, name).await?.filter(|team| team.mentions(&words));
                teams.extend(found.map(|team| self.0.show_team(team)));
            }
            (searched, last) = (searched + 1, Some(seat.key[prefix.len()..].into()));
        }
        Ok(Page { teams, next_cursor: None })
    }
}

pub struct Get(pub Arc<Teams>);

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Selection {
    team: String,
    /// You, if absent.
    lead: Option<String>,
    /// Of assignments. Twenty, if absent.
    #[schemars(range(min = 1, max = 100))]
    limit: Option<usize>,
    /// The previous page's `next_cursor`.
    #[schemars(regex(pattern = "^[0-9a-f]{32}$"))]
    cursor: Option<String>,
}

#[derive(Serialize, JsonSchema)]
pub struct Whole {
    #[serde(flatten)]
    team: TeamView,
    /// Newest first. A member gets only those that its sessions took.
    assignments: Vec<AssignmentView>,
    next_cursor: Option<String>,
}

#[async_trait]
impl Operation for Get {
    type Params = Selection;
    type Output = Whole;
    const SPEC: Spec =
        Spec::read("teams.get", Verb::Ask, "Get a team's members, and its assignments with their states.")
            .scope(READ);

    async fn run(&self, permit: Permit, selection: Selection) -> Result<Whole, Failure> {
        let (teams, caller, Selection { team, lead, limit, cursor }) = (&self.0, permit.caller(), selection);
        let team = teams.team(caller, lead.as_ref().unwrap_or(&caller.principal), &team).await?;
        let (prefix, limit) = (assignment::list(&team, &caller.principal), limit.unwrap_or(PAGE));
        let after = cursor.map(|cursor| format!("{prefix}{cursor}"));
        let scan = Scan { prefix: &prefix, after: after.as_deref(), limit: limit + 1 };
        let places = teams.base.store.scan(scan).await?;
        let next_cursor = (places.len() > limit).then(|| places[limit - 1].key[prefix.len()..].into());
        let mut assignments = Vec::new();
        for place in places.into_iter().take(limit) {
            if let Some(assignment) =
                teams.assignment(&caller.tenant, &decode::<Pointer>(place)?.record.id).await?
            {
                assignments.push(teams.show(&permit, assignment).await?);
            }
        }
        Ok(Whole { team: teams.show_team(team), assignments, next_cursor })
    }
}
