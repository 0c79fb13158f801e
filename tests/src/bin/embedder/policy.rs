//! A policy that cannot be asked about the actions that the file `policy-down` names.

use std::sync::Arc;

use arbora_kernel::{
    Digest,
    policy::{Policy, PolicyDown, Query, Resource, Verdict},
};

use crate::ordered;

pub struct Fragile(pub Arc<dyn Policy>);

impl Policy for Fragile {
    fn decide(&self, query: &Query<'_>) -> Result<Verdict, PolicyDown> {
        if ordered("policy-down").is_some_and(|actions| actions.contains(query.action.as_str())) {
            return Err(PolicyDown("switched off".into()));
        }
        self.0.decide(query)
    }

    fn digest(&self) -> Digest {
        self.0.digest()
    }

    /// So that no verdict on a call is remembered.
    fn reads_arguments(&self, _: &Resource) -> bool {
        true
    }

    fn narrows(&self) -> bool {
        true
    }
}
