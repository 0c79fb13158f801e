use std::sync::Arc;

use arbora_kernel::Digest;
use schemars::JsonSchema;
use serde::Serialize;

use crate::{Failure, NoParams, Operation, Permit, Registered, Spec, Verb, async_trait};

/// The operation that lists the operations.
pub const REGISTRY: &str = "ops.registry";

pub struct Publish;

#[derive(Serialize, JsonSchema)]
pub struct Published {
    registry_digest: Digest,
    operations: Vec<Arc<Registered>>,
}

#[async_trait]
impl Operation for Publish {
    type Params = NoParams;
    type Output = Published;
    const SPEC: Spec =
        Spec::read(REGISTRY, Verb::Find, "List the operations that the caller may use.").carrier();

    async fn run(&self, permit: Permit, _: NoParams) -> Result<Published, Failure> {
        let registry = permit.pipeline().registry();
        Ok(Published { registry_digest: registry.digest(), operations: registry.visible(permit.viewer())? })
    }
}
