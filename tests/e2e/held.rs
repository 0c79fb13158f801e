//! What is held until a person and the decider admit it.

mod outputs;
mod programs;

use arbora_tests::*;

use crate::agents::rig::with;

async fn verifier(host: &Host, name: &str) -> Caller {
    host.caller_with(name, &["--scope", "held:verify"]).await
}

/// The params that name an item.
fn named(item: &Value) -> Value {
    json!({"item_ref": item["item_ref"]})
}

/// The params of `held.admit`, and the start of those of `held.verify`.
fn seen(item: &Value) -> Value {
    with(named(item), "content_digest", item["content_digest"].clone())
}

fn reference(item: &Value) -> &str {
    item["item_ref"].as_str().unwrap()
}
