//! The OpenAPI document of the operations that a caller may use.

use arbora_invoke::Registry;
use arbora_kernel::{Code, Error, Json};
use axum::{extract::Request, response::Response};
use http::StatusCode;
use serde_json::{Map, Value, json};

use crate::{Api, rest::json_response};

fn body(schema: Value) -> Value {
    json!({"application/json": {"schema": schema}})
}

fn envelope(ok: bool, member: &str, schema: Value) -> Value {
    let properties =
        json!({"ok": {"const": ok}, member: schema, "meta": {"$ref": "#/components/schemas/Meta"}});
    body(json!({"type": "object", "required": ["ok", member, "meta"], "properties": properties}))
}

fn path(op: &Value) -> (String, Value) {
    let header = |name| json!({"name": name, "in": "header", "schema": {"type": "string", "maxLength": 256}});
    let headers = if op["effect"] == "read" {
        vec![]
    } else {
        vec![header("Idempotency-Key"), header("Arbora-Plan-Ref")]
    };
    let post = json!({
        "operationId": op["op"],
        "summary": op["summary"],
        "security": [{"bearer": op["scope"].as_str().as_slice()}],
        "parameters": headers,
        "requestBody": {"required": true, "content": body(op["params_schema"].clone())},
        "responses": {
            "200": {"description": "The result.", "content": envelope(true, "result", op["result_schema"].clone())},
            "default": {"$ref": "#/components/responses/Refusal"},
        },
    });
    (format!("/api/v1/ops/{}", op["op"].as_str().unwrap_or_default()), json!({"post": post}))
}

impl Api {
    pub(crate) async fn openapi(&self, request: Request) -> Result<Response, Error> {
        let published = self.published(request).await?;
        let operations =
            published.get("operations").and_then(|operations| operations.decode::<Vec<Value>>().ok());
        let operations =
            operations.ok_or_else(|| Error::new(Code::Internal, "the registry cannot be read"))?;
        let text = json!({"type": "string"});
        let meta = json!({"request_id": text, "registry_digest": text, "api_version": text, "replayed": {"type": "boolean"}});
        let mut error = json!(Registry::schema::<Error>());
        error["properties"]["op"] = text;
        let document = json!({
            "openapi": "3.1.0",
            "info": {"title": "Arbora", "version": env!("CARGO_PKG_VERSION")},
            "servers": [{"url": self.site.load().url}],
            "paths": operations.iter().map(path).collect::<Map<_, _>>(),
            "components": {
                "securitySchemes": {"bearer": {"type": "http", "scheme": "bearer"}},
                "schemas": {"Meta": {"type": "object", "properties": meta}, "Error": error},
                "responses": {"Refusal": {
                    "description": "A refusal or a failure.",
                    "content": envelope(false, "error", json!({"$ref": "#/components/schemas/Error"})),
                }},
            },
        });
        Ok(json_response(StatusCode::OK, &Json::of(&document)))
    }
}
