//! The six tools that stand for every operation and every fleet tool.

use std::sync::{Arc, LazyLock};

use arbora_invoke::{Call, EXPLAIN, Verb};
use arbora_kernel::{Error, Json, Object};
use fleet_runtime::SEARCH;
use rmcp::model::{Tool, ToolAnnotations};
use serde_json::json;

use crate::methods::Context;

pub static TOOLS: LazyLock<Vec<Json>> = LazyLock::new(|| {
    let schema = json!({
        "type": "object",
        "properties": {
            "op": {"type": "string", "description": "An id from `find`, such as `git/git_status`."},
            "intent": {"type": "string", "description": "For `find`: what you want to do, in a few words."},
            "params": {"type": "object", "description": "The arguments.", "additionalProperties": true},
            "plan_ref": {"type": "string", "description": "From an answer that asked for confirming."},
            "execute": {"type": "boolean", "description": "False gives a preview."},
            "idempotency_key": {"type": "string", "description": "A write repeated with the same key runs once."},
        },
        "additionalProperties": false,
    });
    let schema = Arc::new(schema.as_object().cloned().unwrap_or_default());
    let tool = |verb: Verb| {
        let (description, read_only, destructive) = match verb {
            Verb::Find => (
                "Search the tools of every server by `intent`, and get their ids and schemas. Start here. With no intent it browses; op `ops.describe` gives one id in full.",
                true,
                false,
            ),
            Verb::Ask => ("Run a tool or operation that only reads.", true, false),
            Verb::Why => (
                "Explain whether a call of `op` with `params` would be allowed, without running it.",
                true,
                false,
            ),
            Verb::Write => ("Run one of Arbora's own operations that store something.", false, false),
            Verb::Act => {
                ("Run any tool of any server, including those that change or delete things.", false, true)
            }
            Verb::Manage => (
                "Put tools in this tool list, or take them out: op `fleet.tools.load` or `fleet.tools.unload`, with params {items: [ids]}.",
                false,
                false,
            ),
        };
        let annotations = ToolAnnotations::new().read_only(read_only).destructive(destructive);
        Json::of(&Tool::new(verb.as_str(), description, schema.clone()).with_annotations(annotations))
    };
    Verb::ALL.map(tool).into()
});

/// Models often send an empty string for what they mean to leave out.
fn text(arguments: &mut Object, key: &str) -> Result<Option<String>, Error> {
    let Some(value) = arguments.take(key) else { return Ok(None) };
    let text = value
        .as_str()
        .ok_or_else(|| Error::invalid(format!("`{key}` must be a string")).with("field", key))?;
    Ok(Some(text.into_owned()).filter(|text| !text.is_empty()))
}

impl Context {
    /// The call, and for a preview the params that it is about.
    pub fn verb_call(&self, verb: Verb, arguments: Json) -> Result<(Call, Option<Json>), Error> {
        let mut arguments = Object::params(&arguments)?;
        let (op, intent) = (text(&mut arguments, "op")?, text(&mut arguments, "intent")?);
        let (plan_ref, key) = (text(&mut arguments, "plan_ref")?, text(&mut arguments, "idempotency_key")?);
        let mut params = arguments.take("params").map_or(Json::EMPTY, Json::unquoted_object);
        let execute = arguments.take("execute").map_or(Ok(true), |execute| execute.decode());
        let execute: bool = execute.map_err(|_| Error::invalid("`execute` must be true or false"))?;
        if !arguments.is_empty() {
            let unexpected: Vec<_> = arguments.iter().map(|(key, _)| key).take(20).collect();
            return Err(
                Error::invalid("a tool's own arguments go inside `params`").with("unexpected", unexpected)
            );
        }
        let op = match op {
            Some(op) => op,
            None if verb == Verb::Find => SEARCH.into(),
            None => {
                return Err(Error::invalid("`op` is missing: `find` with your intent gives the id")
                    .with("missing", ["op"]));
            }
        };
        if let Some(intent) = intent.filter(|_| op == SEARCH && params.is_object()) {
            params = Object::split(&params).with("query", Json::of(&intent)).to_json();
        }
        if !execute || (verb == Verb::Why && op != EXPLAIN) {
            let about = Object::new().with("op", Json::of(&op)).with("params", params.clone());
            return Ok((self.call(EXPLAIN, about.to_json()), (!execute).then_some(params)));
        }
        let call = self.call(op, params);
        Ok((Call { verb: Some(verb), plan_ref, idempotency_key: key.or(call.idempotency_key), ..call }, None))
    }
}
