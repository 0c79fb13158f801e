//! Runs, models, usage and scripts as operations.

mod models;
mod runs;

use std::sync::Arc;

use arbora_invoke::Registry;

use crate::{
    Agents,
    scripts::{program, rlm},
};

pub fn register(registry: &mut Registry, agents: &Arc<Agents>) {
    let on = || agents.clone();
    registry.add(runs::Get(on())).add(runs::CurrentPlan(on())).add(runs::ExecutionGraph(on()));
    registry.add(models::List(on())).add(models::ReadUsage(on()));
    registry.add(program::Record(on())).add(program::List(on())).add(program::Retire(on()));
    registry.add(program::Start(on())).add(rlm::Start(on()));
}
