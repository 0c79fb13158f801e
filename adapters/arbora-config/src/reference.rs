//! Writes the reference page: `reference.md`, with the tables and limits filled in from their declarations.

use crate::{
    VARIABLES,
    declare::{self, Key, Shape},
    document::FILE_MIB,
    fleet::{self, IMPORT_DEPTH},
    secrets::SHORTEST,
    variables::INHERITED,
};

/// The text of `docs/configuration.md`.
pub fn reference() -> String {
    let root = fleet::root_keys();
    let mut settings = rows(&root);
    for (name, about, keys) in declare::tables("", &root) {
        let name = if matches!(&*name, "servers" | "models" | "agents") { name + ".NAME" } else { name };
        settings += &format!("\n### `[{name}]`\n\n{about}\n\n{}", rows(keys));
    }
    let variables = VARIABLES
        .iter()
        .map(|it| format!("| `{}` | {} | {} |\n", it.name, it.about, if it.secret { "yes" } else { "" }));
    let inherited =
        INHERITED.map(|(purpose, names)| format!("| {purpose} | `{}` |\n", names.replace(' ', "`, `")));
    include_str!("reference.md")
        .replace("@SETTINGS\n", &settings)
        .replace("@VARIABLES\n", &variables.collect::<String>())
        .replace("@INHERITED\n", &inherited.concat())
        .replace("@FILE_MIB", &FILE_MIB.to_string())
        .replace("@IMPORT_DEPTH", &IMPORT_DEPTH.to_string())
        .replace("@SHORTEST", &SHORTEST.to_string())
}

fn rows(keys: &[Key]) -> String {
    let mut out = String::from("| Key | Value | Default | Meaning |\n|---|---|---|---|\n");
    for key in keys {
        if let Shape::Value(shape) = &key.shape {
            let default = key.default.as_ref().map(|it| format!("`{it}`")).unwrap_or_default();
            let variable = key.variable.map(|it| format!(" `{it}` overrides it.")).unwrap_or_default();
            out += &format!("| `{}` | {shape} | {default} | {}{variable} |\n", key.name, key.about);
        }
    }
    out
}
