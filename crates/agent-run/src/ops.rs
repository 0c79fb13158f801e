//! What can be read of runs, models and usage.

mod models;
mod runs;

use std::sync::Arc;

use arbora_invoke::Registry;

use crate::Agents;

pub fn register(registry: &mut Registry, agents: &Arc<Agents>) {
    let on = || agents.clone();
    registry.add(runs::Get(on())).add(runs::CurrentPlan(on())).add(runs::ExecutionGraph(on()));
    registry.add(models::List(on())).add(models::ReadUsage(on()));
}
