//! The stock host with one more operation and agent, and with a store, a policy and a decider that fail when a test
//! says so.
//!
//! A test orders a fault by writing a file in the working folder, and ends it by removing the file.

mod agent;
mod decider;
mod policy;
mod store;

use std::{fs, process::ExitCode, sync::Arc};

use arbora_invoke::{Failure, Operation, Permit, Spec, Verb, async_trait};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// The contents of the file that orders a fault.
fn ordered(fault: &str) -> Option<String> {
    fs::read_to_string(fault).ok()
}

struct Greet;

#[derive(Serialize, Deserialize, JsonSchema)]
struct Words {
    text: String,
}

#[async_trait]
impl Operation for Greet {
    type Params = Words;
    type Output = Words;
    const SPEC: Spec = Spec::read("demo.greet", Verb::Ask, "Salute the caller.").scope("kg:read");

    async fn run(&self, permit: Permit, Words { text }: Words) -> Result<Words, Failure> {
        Ok(Words { text: format!("{text}, {}", permit.caller().principal) })
    }
}

fn main() -> ExitCode {
    arbora_host::Arbora::new()
        .store(|inner| Arc::new(store::Fragile::new(inner)))
        .policy(|inner| Arc::new(policy::Fragile(inner)))
        .decider(|inner| Arc::new(decider::Scripted(inner)))
        .agent("greeter", agent::Greeter)
        .operations(|registry| _ = registry.add(Greet))
        .run()
}
