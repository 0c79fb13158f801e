//! The pipeline's own operations.

mod audit;
mod effects;
pub(crate) mod explain;
mod ping;
pub(crate) mod registry;

use crate::Registry;

pub(crate) fn register(registry: &mut Registry) {
    registry.add(ping::Ping).add(explain::Explain).add(registry::Publish);
    registry.add(audit::Verify).add(audit::Export).add(effects::List).add(effects::Settle);
}
