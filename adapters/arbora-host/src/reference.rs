//! The pages and examples that are generated from the code.

use std::{collections::BTreeMap, fmt::Write as _, sync::Arc};

use arbora_durable::{Base, HostKey};
use arbora_invoke::{Confirm, Principals, Registered};
use arbora_kernel::{Code, Effect};
use serde_json::Value;

use crate::{Arbora, fault::Result, host::Host, system::System};

/// By path from the repository's root.
pub fn files(extensions: Arbora) -> Result<BTreeMap<&'static str, String>> {
    let scratch = tempfile::tempdir()?;
    let store = store_redb::RedbStore::open(&scratch.path().join("empty"), 1 << 20)
        .map_err(crate::fault::Fault::refused)?;
    let base = Base {
        store: Arc::new(store),
        clock: Arc::new(System),
        entropy: Arc::new(System),
        key: HostKey::from_seed([0; 32]).into(),
    };
    let host = Host::compose(extensions, base, arbora_config::load(None, &|_| None)?, None);

    let mut page = String::from(
        "# Operations\n\n<!-- Generated from the registry by `cargo xtask tidy --fix`. -->\n\n\
         Each operation is `POST /api/v1/ops/ID` on REST, `arbora call ID` in a shell, and `op` of its verb on MCP.\n\
         `ops.describe` and `/api/v1/openapi.json` give the whole schemas. A `?` marks an optional param.\n\n\
         | id | does | params | verb | scope | rules |\n|---|---|---|---|---|---|\n",
    );
    page.extend(host.pipeline.registry().iter().map(|op| row(op)));
    page.push_str("\n## Error codes\n\n| code | HTTP status |\n|---|--:|\n");
    Code::ALL.iter().for_each(|code| {
        writeln!(page, "| `{code}` | {} |", code.http_status()).expect("a string takes any text")
    });
    let words: Vec<String> =
        fleet_catalog::DESTRUCTIVE_WORDS.iter().map(|word| format!("`{word}`")).collect();
    page.push_str("\n## Destructive words\n\nA tool with neither `readOnlyHint` nor `destructiveHint` is destructive if a word of its name is one of:\n");
    page.extend([&words.join(", "), ".\n"]);

    let pages = [("docs/operations.md", page), ("docs/configuration.md", arbora_config::reference())];
    Ok(pages.into_iter().chain(arbora_config::examples()).collect())
}

fn row(Registered { spec, params_schema, .. }: &Registered) -> String {
    let schema: Value = params_schema.decode().unwrap_or_default();
    let required =
        |name: &str| schema["required"].as_array().is_some_and(|required| required.contains(&name.into()));
    let names = schema["properties"].as_object().into_iter().flat_map(|properties| properties.keys());
    let params: Vec<String> =
        names.map(|name| format!("`{name}{}`", if required(name) { "" } else { "?" })).collect();
    let rules = [
        (spec.effect != Effect::Read, "write"),
        (spec.confirm == Confirm::Plan, "needs confirming"),
        (spec.administrative, "not on MCP"),
        (spec.principals == Principals::Human, "humans only"),
        (spec.principals == Principals::LocalTenant, "local tenant only"),
        (spec.carrier, "policy judges its targets"),
    ];
    let rules: Vec<&str> = rules.into_iter().filter_map(|(holds, rule)| holds.then_some(rule)).collect();
    let scope = spec.scope.map(|scope| format!("`{scope}`")).unwrap_or_default();
    format!(
        "| `{}` | {} | {} | `{}` | {scope} | {} |\n",
        spec.id,
        spec.summary,
        params.join(", "),
        spec.verb.as_str(),
        rules.join(", ")
    )
}
