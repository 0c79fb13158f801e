//! The tree that JSON and TOML both become. Each node knows where it was written, even after it has been moved
//! to another table.

use std::{
    cell::OnceCell,
    collections::BTreeMap,
    iter,
    path::{Path, PathBuf},
    rc::Rc,
};

use crate::{ConfigError, Result, dialect::Dialect};

#[derive(Default)]
pub struct Source {
    pub path: PathBuf,
    pub text: String,
    pub dialect: OnceCell<Dialect>,
    /// The defaults of VS Code's `inputs`, by id.
    pub inputs: OnceCell<BTreeMap<String, String>>,
}

impl Source {
    pub fn dialect(&self) -> Dialect {
        self.dialect.get().copied().unwrap_or(Dialect::Arbora)
    }

    pub fn folder(&self) -> &Path {
        self.path.parent().unwrap_or(&self.path)
    }

    pub fn is_in(&self, folder: &str) -> bool {
        self.folder().ends_with(folder)
    }

    /// Where relative paths start: the file's folder, or the project that a harness's folder belongs to.
    pub fn base(&self) -> &Path {
        let nested = [".vscode", ".cursor", ".codex", ".gemini", ".zed", ".roo", ".opencode"];
        let nested = self.dialect() != Dialect::Arbora && nested.iter().any(|folder| self.is_in(folder));
        self.folder().parent().filter(|_| nested).unwrap_or(self.folder())
    }
}

struct Place {
    source: Rc<Source>,
    offset: Option<usize>,
    key: Option<(Rc<Place>, String)>,
}

pub type Members = Vec<(String, Node)>;

#[derive(Clone)]
pub enum Value {
    /// Also stands for a key that is absent.
    Null,
    /// A string, or a number or boolean as it was written.
    Text(Rc<str>),
    List(Rc<[Node]>),
    Table(Rc<[(String, Node)]>),
}

#[derive(Clone)]
pub struct Node {
    place: Rc<Place>,
    pub value: Value,
}

impl Node {
    pub fn root(source: Source) -> Self {
        Self { place: Rc::new(Place { source: source.into(), offset: None, key: None }), value: Value::Null }
    }

    /// A node from no file, which errors call `origin`.
    pub fn loose(origin: &str) -> Self {
        Self::root(Source { path: origin.into(), ..Source::default() })
    }

    /// An empty node below this one. An item of a list has no key of its own.
    pub fn child(&self, key: Option<&str>, offset: Option<usize>) -> Self {
        let key = key.map(|key| (self.place.clone(), key.into())).or_else(|| self.place.key.clone());
        let place = Place { source: self.place.source.clone(), offset: offset.or(self.place.offset), key };
        Self { place: place.into(), value: Value::Null }
    }

    pub fn with(&self, value: Value) -> Self {
        Self { place: self.place.clone(), value }
    }

    pub fn with_text(&self, text: impl AsRef<str>) -> Self {
        self.with(Value::Text(text.as_ref().into()))
    }

    pub fn with_items(&self, items: impl IntoIterator<Item = Node>) -> Self {
        self.with(Value::List(items.into_iter().collect()))
    }

    pub fn with_members(&self, members: impl IntoIterator<Item = (String, Node)>) -> Self {
        self.with(Value::Table(members.into_iter().collect()))
    }

    pub fn source(&self) -> &Source {
        &self.place.source
    }

    pub fn is_set(&self) -> bool {
        !matches!(self.value, Value::Null)
    }

    pub fn is_table(&self) -> bool {
        matches!(self.value, Value::Table(_))
    }

    pub fn is_list(&self) -> bool {
        matches!(self.value, Value::List(_))
    }

    /// The member of that name, or an empty node.
    pub fn get(&self, key: &str) -> Self {
        let found = self.members().unwrap_or_default().iter().rfind(|(name, _)| name == key);
        found.map_or_else(|| self.child(Some(key), None), |(_, node)| node.clone())
    }

    pub fn at(&self, keys: &[impl AsRef<str>]) -> Self {
        keys.iter().fold(self.clone(), |node, key| node.get(key.as_ref()))
    }

    /// The first of these members that is set.
    pub fn any(&self, keys: &[&str]) -> Option<Self> {
        keys.iter().map(|key| self.get(key)).find(Self::is_set)
    }

    pub fn as_str(&self) -> Option<&str> {
        if let Value::Text(text) = &self.value { Some(text) } else { None }
    }

    pub fn text(&self) -> Result<&str> {
        let problem =
            if self.is_set() { "must be text, not a list or a table" } else { "is missing; add it" };
        self.as_str().ok_or_else(|| self.error(problem))
    }

    pub fn items(&self) -> Result<&[Node]> {
        match &self.value {
            Value::Null => Ok(&[]),
            Value::List(items) => Ok(items),
            _ => Err(self.error(r#"must be a list, such as ["one", "two"]"#)),
        }
    }

    pub fn members(&self) -> Result<&[(String, Node)]> {
        match &self.value {
            Value::Null => Ok(&[]),
            Value::Table(members) => Ok(members),
            _ => Err(self.error("must be a table of names and values, in { }")),
        }
    }

    pub fn error(&self, message: impl Into<String>) -> ConfigError {
        let Place { source, offset, key } = &*self.place;
        let before = |offset| source.text.bytes().take(offset).filter(|byte| *byte == b'\n').count();
        // A key such as `TOKEN=abc` or `Authorization: abc` is a value typed in the wrong place.
        let mut keys: Vec<&str> = iter::successors(key.as_ref(), |(parent, _)| parent.key.as_ref())
            .map(
                |(_, key)| {
                    if key.contains(['=', ':']) || key.contains(char::is_control) { "…" } else { key }
                },
            )
            .collect();
        keys.reverse();
        ConfigError {
            line: offset.map(|offset| before(offset) + 1),
            key: keys.join("."),
            ..ConfigError::of_file(&source.path, message)
        }
    }
}
