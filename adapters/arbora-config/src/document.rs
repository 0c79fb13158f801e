//! Reads one file into a tree. The parsers' own error displays quote the source, so they are not used.

use std::{
    collections::HashSet,
    fs::File,
    io::{self, Read},
    path::{self, Path},
};

use jsonc_parser::{ParseOptions, ast, common::Ranged, errors::ParseErrorKind};
use toml_edit::{Item, TableLike};

use crate::{
    ConfigError, Result,
    dialect::Dialect,
    node::{Node, Source},
};

pub const FILE_MIB: u64 = 64;
pub const BOM: char = '\u{feff}';
const REPEATED: &str = "is given twice; remove one";

pub struct Document {
    pub root: Node,
    pub is_json: bool,
}

pub fn read_text(path: &Path) -> io::Result<String> {
    let mut reader = File::open(path)?.take((FILE_MIB << 20) + 1);
    let text = io::read_to_string(&mut reader);
    if reader.limit() == 0 {
        Err(io::Error::other(format!("it is larger than {FILE_MIB} MiB")))
    } else {
        text
    }
}

pub fn unreadable(path: &Path, error: &io::Error) -> ConfigError {
    ConfigError::of_file(path, format!("cannot be read: {error}; name a readable file of UTF-8 text"))
}

pub fn json_options() -> ParseOptions {
    ParseOptions { allow_missing_commas: false, ..ParseOptions::default() }
}

impl Document {
    pub fn open(path: &Path) -> Result<Self> {
        Self::parse(path, &read_text(path).map_err(|error| unreadable(path, &error))?)
    }

    /// The text decides the format. Only an empty file is judged by its name.
    pub fn parse(path: &Path, text: &str) -> Result<Self> {
        let text = text.trim_start_matches(BOM);
        let is_json = match text.trim_start().chars().next() {
            Some(first) => matches!(first, '{' | '/'),
            None => path.extension().is_none_or(|extension| extension != "toml"),
        };
        let path = path::absolute(path).map_err(|error| unreadable(path, &error))?;
        let root = Node::root(Source { path, text: text.into(), ..Source::default() });
        let root = if is_json { json(&root, text)? } else { toml(&root, text)? };
        root.members()?;
        root.source().dialect.get_or_init(|| Dialect::of(&root, is_json));
        Ok(Self { root, is_json })
    }

    pub fn dialect(&self) -> Dialect {
        self.root.source().dialect()
    }
}

fn json(root: &Node, text: &str) -> Result<Node> {
    let parsed = jsonc_parser::parse_to_ast(text, &Default::default(), &json_options()).map_err(|error| {
        let problem = match error.kind() {
            ParseErrorKind::String(_) => r"a string is not closed, or has a \ that should be \\".into(),
            kind => kind.to_string().to_lowercase(),
        };
        let place = root.child(None, Some(error.range().start));
        place.error(format!("not valid JSON at column {}: {problem}", error.column_display()))
    })?;
    parsed.value.map_or(Ok(root.clone()), |value| from_json(root, &value))
}

fn from_json(node: &Node, value: &ast::Value<'_>) -> Result<Node> {
    Ok(match value {
        ast::Value::NullKeyword(_) => node.clone(),
        ast::Value::StringLit(text) => node.with_text(&text.value),
        ast::Value::NumberLit(number) => node.with_text(number.value),
        ast::Value::BooleanLit(flag) => node.with_text(flag.value.to_string()),
        ast::Value::Array(array) => {
            let items =
                array.elements.iter().map(|item| from_json(&node.child(None, Some(item.start())), item));
            node.with_items(items.collect::<Result<Vec<_>>>()?)
        }
        ast::Value::Object(object) => {
            let mut seen = HashSet::new();
            let members = object.properties.iter().map(|member| {
                let key = member.name.as_str();
                let child = node.child(Some(key), Some(member.start()));
                // Strict JSON has no comments, so people write them as `"//"` keys.
                if !seen.insert(key) && key != "//" {
                    return Err(child.error(REPEATED));
                }
                Ok((key.to_owned(), from_json(&child, &member.value)?))
            });
            node.with_members(members.collect::<Result<Vec<_>>>()?)
        }
    })
}

pub fn toml(root: &Node, text: &str) -> Result<Node> {
    let document = toml_edit::Document::parse(text).map_err(|error| {
        let span = error.span().unwrap_or_default();
        match error.message() {
            "duplicate key" => root.child(text.get(span.clone()), Some(span.start)).error(REPEATED),
            _ if root.source().path.extension().is_some_and(|it| it == "json" || it == "jsonc") => {
                root.error("is neither TOML nor a JSON object; remove whatever comes before the first {")
            }
            problem => root.child(None, Some(span.start)).error(format!("not valid TOML: {problem}")),
        }
    })?;
    Ok(from_table(root, document.as_table(), text))
}

fn from_table(node: &Node, table: &dyn TableLike, text: &str) -> Node {
    node.with_members(table.iter().map(|(key, item)| {
        let child = node.child(Some(key), table.key(key).and_then(|key| key.span()).map(|span| span.start));
        let child = match item {
            Item::None => child,
            Item::Value(value) => from_value(&child, value, text),
            Item::Table(table) => from_table(&child, table, text),
            Item::ArrayOfTables(all) => child.with_items(all.iter().map(|one| from_table(&child, one, text))),
        };
        (key.to_owned(), child)
    }))
}

fn from_value(node: &Node, value: &toml_edit::Value, text: &str) -> Node {
    match value {
        toml_edit::Value::String(string) => node.with_text(string.value()),
        toml_edit::Value::Integer(number) => node.with_text(number.value().to_string()),
        toml_edit::Value::InlineTable(table) => from_table(node, table, text),
        toml_edit::Value::Array(items) => node.with_items(
            items
                .iter()
                .map(|item| from_value(&node.child(None, item.span().map(|span| span.start)), item, text)),
        ),
        _ => node.with_text(&text[value.span().unwrap_or_default()]),
    }
}
