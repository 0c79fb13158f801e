use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Failure, Operation, Permit, Spec, Verb, async_trait};

pub struct Ping;

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Text {
    #[serde(default = "pong")]
    text: String,
}

fn pong() -> String {
    "pong".into()
}

#[async_trait]
impl Operation for Ping {
    type Params = Text;
    type Output = Text;
    const SPEC: Spec = Spec::read("ops.ping", Verb::Ask, "Check that the host answers.");

    async fn run(&self, _: Permit, text: Text) -> Result<Text, Failure> {
        Ok(text)
    }
}
