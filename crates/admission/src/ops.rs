//! Plans, grants, keys and held items as operations.

mod confirm;
mod held;
mod keys;
mod plans;

use std::sync::Arc;

use arbora_invoke::{Admitted, Principals, Registry, Spec};
pub use confirm::CONFIRM;

use crate::{APPROVE, Approvals};

/// How many a list gives.
const MOST_LISTED: usize = 1000;

pub fn register(registry: &mut Registry, approvals: &Arc<Approvals>) {
    for register in [confirm::register, held::register, keys::register, plans::register] {
        register(registry, approvals);
    }
}

const fn for_approvers(spec: Spec) -> Spec {
    spec.scope(APPROVE).administrative(Principals::Human)
}

/// How an unsigned decision came.
fn via(by: &Admitted) -> &'static str {
    if by.caller().is_local() { "cli" } else { "rest" }
}
