//! The [`Policy`] port on Cedar.
//!
//! It differs from Cedar's own authorizer in one way: a rule that fails to evaluate denies, where Cedar would
//! skip it. It drives Cedar's evaluator directly, which lets a decision visit only the rules whose scope can
//! match and build only the values that they read. A test holds it to the authorizer's answers.

mod parse;
mod request;
mod rule;
#[cfg(test)]
mod tests;
mod warnings;

use arbora_kernel::{
    Digest,
    policy::{Action, Class, Policy, PolicyDown, Query, Resource, Verdict},
};
use cedar_policy_core::{evaluator::Evaluator, extensions::Extensions};
pub use parse::ParseError;
use rule::Rule;

pub struct CedarPolicy {
    rules: Vec<Rule>,
    /// The positions of the rules whose scope names a resource or a server, by its id.
    anchored: foldhash::HashMap<String, Vec<usize>>,
    /// The positions of the others.
    general: Vec<usize>,
    digest: Digest,
}

impl CedarPolicy {
    /// `file_name` is used only to name rules and errors.
    pub fn parse(file_name: &str, text: &str) -> Result<Self, ParseError> {
        let rules = parse::rules(file_name, text)?;
        let (mut anchored, mut general) = (foldhash::HashMap::default(), Vec::new());
        for (at, rule) in rules.iter().enumerate() {
            match rule.anchor_id() {
                Some(id) => anchored.entry(id.to_owned()).or_insert_with(Vec::new).push(at),
                None => general.push(at),
            }
        }
        Ok(Self { rules, anchored, general, digest: Digest::of_parts([file_name, text]) })
    }

    /// Likely mistakes, each with its place and its remedy.
    pub fn warnings(&self) -> Vec<String> {
        warnings::of(&self.rules)
    }

    /// The servers, and what they offer, that rules name: each with its rule's place, its class and its id.
    pub fn named(&self) -> Vec<(String, Class, String)> {
        self.rules.iter().flat_map(warnings::named).collect()
    }

    /// The rules whose scope admits this action on this resource.
    fn candidates(&self, action: Action, resource: &Resource) -> impl Iterator<Item = &Rule> {
        let server = resource.server.iter().filter(|server| **server != resource.id);
        let anchored = server.chain([&resource.id]).filter_map(|id| self.anchored.get(&**id)).flatten();
        let rules = self.general.iter().chain(anchored).map(|at| &self.rules[*at]);
        rules.filter(move |rule| rule.covers(action) && rule.admits(resource))
    }
}

impl Policy for CedarPolicy {
    fn decide(&self, query: &Query<'_>) -> Result<Verdict, PolicyDown> {
        let mut candidates: Vec<&Rule> = self.candidates(query.action, query.resource).collect();
        candidates.sort_by_key(|rule| rule.offset);
        let (request, entities) = request::build(query, &candidates)?;
        let evaluator = Evaluator::new(request, &entities, Extensions::all_available());

        let (mut permits, mut refusals, mut forbidden_by_name) = (Vec::new(), Vec::new(), false);
        for rule in candidates {
            match rule.evaluate(&evaluator) {
                Some(false) => {}
                Some(true) if rule.permits() => permits.push(rule),
                outcome => {
                    forbidden_by_name |= outcome.is_some() && rule.names_one_resource();
                    refusals.push(rule);
                }
            }
        }
        let allowed = refusals.is_empty() && !permits.is_empty();
        let deciding = if allowed { permits } else { refusals };
        Ok(Verdict {
            allowed,
            forbidden_by_name,
            rules: deciding.iter().map(|rule| rule.name.clone()).collect(),
        })
    }

    fn digest(&self) -> Digest {
        self.digest
    }

    fn reads_arguments(&self, resource: &Resource) -> bool {
        self.candidates(Action::Call, resource).any(|rule| rule.reads_arguments)
    }

    fn is_always_up(&self) -> bool {
        true
    }

    fn narrows(&self) -> bool {
        // A condition can fail to evaluate, and so refuse, even in a permit.
        let can_refuse = |rule: &Rule| !rule.permits() || rule.policy.non_scope_constraints().is_some();
        self.rules.iter().any(can_refuse) || !self.rules.iter().any(Rule::has_open_scope)
    }
}
