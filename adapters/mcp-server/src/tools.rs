//! `tools/call` and `tools/list`.

use arbora_invoke::{Outcome, Verb};
use arbora_kernel::{Code, Json, Object};
use mcp_wire::RpcError;
use serde::{Deserialize, Serialize};

use crate::{client::Answer, errors, methods::Context, verbs};

/// How a call was made, which shapes its answer. A task keeps it.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Manner {
    /// None for a tool that was called by its name.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub verb: Option<Verb>,
    /// The params that a preview is about.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub preview: Option<Json>,
}

impl Context {
    pub async fn call_tool(&self, mut params: Object) -> Answer {
        let arguments = params.take("arguments").map_or(Json::EMPTY, Json::unquoted_object);
        let name =
            params.string("name").ok_or_else(|| RpcError::invalid_params("`name` must be a string"))?;
        let unknown = || RpcError::invalid_params("Unknown tool");
        let verb =
            Verb::ALL.into_iter().find(|verb| verb.as_str() == name).filter(|_| self.client.server.is_none());
        let call = match (verb, &self.client.server) {
            (Some(verb), _) => self.verb_call(verb, arguments),
            (None, Some(server)) => Ok((self.call([server, "/", &name].concat(), arguments), None)),
            (None, None) => Ok((
                self.call(self.server.fleet.loaded_id(&self.viewer(), &name).ok_or_else(unknown)?, arguments),
                None,
            )),
        };
        let (call, preview) = match call {
            Ok(call) => call,
            Err(error) if self.demands_task(&params) => return Err(errors::rpc(error)),
            Err(error) => return Ok(enveloped(&self.server.pipeline.refusal("", error), true)),
        };
        if self.demands_task(&params) || self.prefers_task(&call) {
            return Box::pin(self.start_task(call, Manner { verb, preview })).await;
        }
        self.present(self.invoke(call).await, Manner { verb, preview })
    }

    /// The answer to a `tools/call` that ended so.
    pub fn present(&self, outcome: Outcome, Manner { verb, preview }: Manner) -> Answer {
        let outcome = previewed(outcome, preview);
        match outcome.result {
            Ok(result) if outcome.relayed => Ok(self.fit_result(result, verb.is_some())),
            Err(ref error) if verb.is_none() => {
                if error.code == Code::UnknownTool {
                    return Err(errors::rpc(error.clone()));
                }
                errors::relayed(error).map_or(Ok(()), Err)?;
                // Clients hold any structured content to the tool's output schema.
                let tool = self.server.fleet.known_tool(&self.viewer(), &outcome.op);
                Ok(enveloped(&outcome, !tool.is_ok_and(|tool| tool.definition.get("outputSchema").is_some())))
            }
            _ => Ok(enveloped(&outcome, true)),
        }
    }

    /// Changes a server's result only where this client could not use it.
    fn fit_result(&self, mut result: Object, by_verb: bool) -> Object {
        let Some(structured) = result.get("structuredContent").cloned() else { return result };
        let empty = |content: &Json| content.bytes().iter().all(|byte| b"[] \t\r\n".contains(byte));
        if by_verb && result.get("content").is_none_or(empty) {
            result.set("content", text_content(&structured.text()));
        }
        if !self.back.modern && !structured.is_object() {
            result.set("structuredContent", Object::new().with("result", structured).to_json());
        }
        result
    }

    /// A legacy client refuses a whole list in which an output schema is not an object's.
    fn fit_tool(&self, mut tool: Object) -> Json {
        if !self.back.modern && tool.object("outputSchema").string("type").as_deref() != Some("object") {
            tool.remove("outputSchema");
        }
        self.offer_task(tool).to_json()
    }

    pub fn fit_tools(&self, list: Object) -> Object {
        let tools: Vec<Json> = list
            .get("tools")
            .and_then(Json::items)
            .iter()
            .flatten()
            .map(|tool| self.fit_tool(Object::split(tool)))
            .collect();
        list.with("tools", Json::array(&tools))
    }

    /// The verbs, then the caller's loaded tools.
    pub fn own_tools(&self) -> Json {
        let loaded = self.server.fleet.loaded(&self.viewer()).into_iter();
        let loaded: Vec<Json> = loaded
            .map(|(name, tool)| self.fit_tool(tool.definition.clone().with("name", Json::of(&name))))
            .collect();
        if self.has_legacy_tasks() {
            let verbs = verbs::TOOLS.iter().map(|verb| self.offer_task(Object::split(verb)).to_json());
            return Json::array(&verbs.chain(loaded).collect::<Vec<_>>());
        }
        Json::array(verbs::TOOLS.iter().chain(&loaded))
    }
}

fn previewed(mut outcome: Outcome, params: Option<Json>) -> Outcome {
    if let Some(params) = params {
        outcome.result =
            outcome.result.map(|result| result.with("preview", Json::of(&true)).with("params", params));
    }
    outcome
}

fn text_content(text: &str) -> Json {
    Json::array([&Object::new()
        .with("type", Json::literal(r#""text""#))
        .with("text", Json::of(text))
        .to_json()])
}

fn enveloped(outcome: &Outcome, structured: bool) -> Object {
    let envelope = outcome.envelope();
    let result = Object::new().with("content", text_content(&envelope.text())).with(
        "isError",
        Json::of(&!outcome.result.as_ref().is_ok_and(|result| result.get("isError").is_none())),
    );
    if structured { result.with("structuredContent", envelope) } else { result }
}
