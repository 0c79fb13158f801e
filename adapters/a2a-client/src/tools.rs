//! The definitions of the three tools, and their arguments.

use std::collections::BTreeMap;

use a2a_core::State;
use arbora_kernel::{Json, Object};
use fleet_runtime::SEND;
use serde::Deserialize;
use serde_json::{Value, json};

pub const GET: &str = "get";
pub const CANCEL: &str = "cancel";

/// Those of any of the tools. The pipeline has checked them against that tool's schema.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Arguments {
    pub message: String,
    pub task_id: String,
    pub context_id: String,
    pub wait: Option<bool>,
}

pub fn capabilities() -> BTreeMap<String, Json> {
    [("tools".into(), Json::EMPTY)].into()
}

/// The result of `tools/list`. `summary` describes `send`.
pub fn list(summary: &str) -> Object {
    let field = |kind, description| json!({"type": kind, "description": description});
    let task_id = field("string", "As `send` gave it.");
    let write = json!({"readOnlyHint": false, "destructiveHint": false});
    let send = json!({
        "message": field("string", "What to ask or tell the agent."),
        "task_id": field("string", "Continues this task, as when it needs input."),
        "context_id": field("string", "Continues this conversation with a new task."),
        "wait": field("boolean", "False returns at once. By default it waits until the task ends or needs input."),
    });
    let get = json!({
        "task_id": task_id,
        "wait": field("boolean", "True waits up to 30 seconds until the task ends or needs input."),
    });
    let read = json!({"readOnlyHint": true, "openWorldHint": false});
    Object::of(&json!({"tools": [
        tool(SEND, summary, &send, "message", &write),
        tool(GET, "Get the state and result of this agent's task.", &get, "task_id", &read),
        tool(CANCEL, "Cancel this agent's task.", &json!({"task_id": task_id}), "task_id", &write),
    ]}))
}

fn tool(name: &str, description: &str, properties: &Value, required: &str, annotations: &Value) -> Value {
    let (id, states) =
        (json!({"type": ["string", "null"]}), Vec::from_iter(State::ALL.iter().map(|it| it.as_str())));
    json!({
        "name": name,
        "description": description,
        "inputSchema": {"type": "object", "properties": properties, "required": [required], "additionalProperties": false},
        "outputSchema": {
            "type": "object",
            "properties": {
                "task_id": id,
                "context_id": id,
                "state": {"enum": states},
                "text": {"type": "string"},
                "awaits_decision": {"type": "boolean"},
            },
            "required": ["task_id", "context_id", "state", "text"],
        },
        "annotations": annotations,
    })
}
