//! Arbora's own lists, and the `arbora://` resources.

use arbora_invoke::REGISTRY;
use arbora_kernel::{Code, Error, Json, Object};
use fleet_runtime::List;
use serde_json::json;

use crate::{client::Answer, errors::rpc, methods::Context};

const OPS: &str = "arbora://ops/";
const JSON: &str = "application/json";
/// Each is the result of an operation: its address, its name, and the operation.
const FIXED: [(&str, &str, &str); 2] =
    [("arbora://registry", "registry", REGISTRY), ("arbora://fleet", "fleet", "fleet.status")];

impl Context {
    pub fn own_list(&self, list: List) -> Json {
        let (viewer, registry) = (self.viewer(), self.server.pipeline.registry());
        let summary =
            |op| registry.get(op).filter(|op| viewer.may_use(op) == Ok(true)).map(|op| op.spec.summary);
        let entry = |(uri, name, op)| {
            Some(json!({"uri": uri, "name": name, "description": summary(op)?, "mimeType": JSON}))
        };
        match list {
            List::Tools => self.own_tools(),
            List::Prompts => Json::literal("[]"),
            List::Resources => Json::of(&FIXED.into_iter().filter_map(entry).collect::<Vec<_>>()),
            List::Templates => Json::of(&[
                json!({"uriTemplate": format!("{OPS}{{+id}}"), "name": "operation", "mimeType": JSON}),
            ]),
        }
    }

    pub async fn read_own(&self, params: &Object) -> Answer {
        let uri = params.string("uri").unwrap_or_default();
        let missing = || Error::new(Code::NotFound, "there is no such resource").with("uri", &uri);
        let call = match (FIXED.iter().find(|(fixed, ..)| *fixed == uri), uri.strip_prefix(OPS)) {
            (Some((.., op)), _) => self.call(*op, Json::EMPTY),
            (None, Some(id)) => self.call(
                "ops.describe",
                Json::of(&json!({"op": percent_encoding::percent_decode_str(id).decode_utf8_lossy()})),
            ),
            (None, None) => return Err(rpc(missing())),
        };
        let result = self.invoke(call).await.result.map_err(|error| match error.code {
            Code::UnknownOp | Code::UnknownTool => rpc(missing()),
            _ => rpc(error),
        })?;
        Ok(Object::new().with(
            "contents",
            Json::of(&[json!({"uri": uri, "mimeType": JSON, "text": result.to_json().text()})]),
        ))
    }
}
