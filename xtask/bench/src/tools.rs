//! The tools that are called under load: their definitions, arguments and results.

use std::sync::LazyLock;

use serde_json::{Value, json};

#[derive(Clone, Copy, PartialEq)]
pub enum Tool {
    SmallRead,
    LargeRead,
    Write,
    /// It needs approval.
    Destroy,
}

/// The 700 objects of a large result: as a text block, and as structured content.
static LARGE: LazyLock<[String; 2]> = LazyLock::new(|| {
    let row = |n: u32| json!({"id": 1000 + n, "name": format!("order {n}"), "open": n.is_multiple_of(3), "qty": n % 97});
    let rows = json!({"rows": (0..700).map(row).collect::<Vec<_>>()});
    [json!({"type": "text", "text": rows.to_string()}).to_string(), format!(r#""structuredContent":{rows}"#)]
});

impl Tool {
    pub const ALL: [Self; 4] = [Self::SmallRead, Self::LargeRead, Self::Write, Self::Destroy];

    pub fn name(self) -> &'static str {
        match self {
            Self::SmallRead => "count_records",
            Self::LargeRead => "list_records",
            Self::Write => "flag_records",
            Self::Destroy => "drop_records",
        }
    }

    pub fn result(self, serial: u64) -> String {
        let receipt = receipt(serial);
        match self.bulk() {
            [text, structured] => format!(r#"{{"content":[{receipt},{text}],{structured},"isError":false}}"#),
            _ => format!(r#"{{"content":[{receipt}],"isError":false}}"#),
        }
    }

    /// The parts of the result that are the same for every call.
    pub fn bulk(self) -> &'static [String] {
        if self == Self::LargeRead { &*LARGE } else { &[] }
    }
}

/// A text block that only the upstream writes, and only for this call.
pub fn receipt(serial: u64) -> String {
    format!(r#"{{"type":"text","text":"receipt {serial}"}}"#)
}

pub fn arguments(serial: u64) -> String {
    const REST: &str = concat!(
        r#""table":"orders","query":"late shipments to the northern depots since March","limit":700,"#,
        r#""order":"descending","fields":["id","name","qty"],"filter":{"status":"open","priority":2}"#,
    );
    format!(r#"{{"serial":{serial},{REST}}}"#)
}

pub fn definitions() -> Vec<Value> {
    let description = "Works on the records of a table that match a query.";
    let define = |tool: Tool| {
        let mut definition =
            definition(tool.name(), description, matches!(tool, Tool::SmallRead | Tool::LargeRead));
        definition["annotations"]["destructiveHint"] = (tool == Tool::Destroy).into();
        definition
    };
    Tool::ALL.map(define).into()
}

pub fn definition(name: &str, description: &str, read_only: bool) -> Value {
    json!({
        "name": name,
        "description": description,
        "annotations": {"readOnlyHint": read_only, "destructiveHint": false},
        "inputSchema": {
            "type": "object",
            "properties": {
                "serial": {"type": "integer", "minimum": 0, "description": "Repeated in the receipt"},
                "table": {"type": "string", "pattern": "^[a-z_]+$", "description": "Where to look"},
                "query": {"type": "string", "minLength": 1, "maxLength": 1000, "description": "Words to match"},
                "limit": {"type": "integer", "minimum": 1, "maximum": 1000, "default": 100},
                "order": {"type": "string", "enum": ["ascending", "descending"]},
                "fields": {"type": "array", "items": {"type": "string"}, "maxItems": 32},
                "filter": {
                    "type": "object",
                    "properties": {"status": {"enum": ["open", "closed"]}, "priority": {"type": "integer"}},
                    "additionalProperties": false,
                },
            },
            "required": ["serial", "table", "query"],
            "additionalProperties": false,
        },
    })
}

#[cfg(test)]
mod tests {
    use super::{Tool, arguments};

    #[test]
    fn the_payloads_have_their_documented_sizes() {
        for (size, documented) in [(arguments(100_000).len(), 200), (Tool::LargeRead.result(1).len(), 80_000)]
        {
            assert!(size.abs_diff(documented) <= documented / 25, "{size} B is not about {documented} B");
        }
    }
}
