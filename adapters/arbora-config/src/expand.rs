//! Replaces the variables in a value. What a variable or file holds is never expanded again.

use std::{
    collections::BTreeMap,
    path::{MAIN_SEPARATOR_STR, Path, PathBuf},
};

use arbora_kernel::Digest;

use crate::{ConfigError, Env, dialect::Dialect, document, node::Node, secrets::Secrets};

pub const INPUT_PREFIX: &str = "ARBORA_INPUT_";

pub enum Failure {
    Invalid(ConfigError),
    /// Something outside the file is missing. That disables a server, and is an error anywhere else.
    Needs(Node, String),
}

impl From<ConfigError> for Failure {
    fn from(error: ConfigError) -> Self {
        Self::Invalid(error)
    }
}

impl From<Failure> for ConfigError {
    fn from(failure: Failure) -> Self {
        match failure {
            Failure::Invalid(error) => error,
            Failure::Needs(node, what) => node.error(what),
        }
    }
}

type Result<T> = std::result::Result<T, Failure>;

#[derive(Clone, Copy, PartialEq)]
pub enum Use {
    Plain,
    /// The value of a variable or header, which may be just `$NAME` or `Bearer $NAME`.
    Credential,
    /// The text after `sh -c`, where a name that the host does not know is the shell's.
    Script,
}

pub struct Expander<'a> {
    env: Env<'a>,
    /// The server's own variables, which beat the host's.
    pub own: BTreeMap<String, String>,
    pub secrets: Secrets,
    /// Of each file that was read.
    pub digests: Vec<Digest>,
}

pub fn is_name(text: &str) -> bool {
    !text.is_empty() && !text.starts_with(|c: char| c.is_ascii_digit()) && text.chars().all(is_name_char)
}

/// The name of the variable that holds a credential, which people mistake for the place of its value.
pub fn variable_name(node: &Node) -> crate::Result<&str> {
    let name = node.text()?;
    let is_token = name.len() > 24 && name.contains(char::is_lowercase) && name.contains(char::is_numeric);
    if is_name(name) && !is_token {
        Ok(name)
    } else {
        Err(node.error("must name a variable, not give its value; write the bare name, such as API_KEY"))
    }
}

fn is_name_char(c: char) -> bool {
    c.is_ascii_alphanumeric() || c == '_'
}

/// Splits after the `}` that closes a `{` which came just before `text`.
fn braced(text: &str) -> Option<(&str, &str)> {
    let mut depth = 1;
    let end = text.bytes().take(4096).position(|byte| {
        depth += i32::from(byte == b'{') - i32::from(byte == b'}');
        depth == 0
    })?;
    Some((&text[..end], &text[end + 1..]))
}

impl<'a> Expander<'a> {
    pub fn new(env: Env<'a>) -> Self {
        Self { env, own: BTreeMap::new(), secrets: Secrets::default(), digests: Vec::new() }
    }

    pub fn text(&mut self, node: &Node, usage: Use) -> Result<String> {
        let text = node.text()?;
        if usage == Use::Credential
            && node.source().dialect() != Dialect::Arbora
            && let Some((lead @ ("" | "Bearer " | "Basic " | "token "), name)) = text.split_once('$')
            && is_name(name)
            && !name.contains(char::is_lowercase)
        {
            return Ok(format!("{lead}{}", self.required(name, node)?));
        }
        let text = self.expand(text, node, usage)?;
        if text.contains('\0') {
            Err(node.error("holds a NUL character; remove it").into())
        } else {
            Ok(text)
        }
    }

    pub fn path(&mut self, node: &Node) -> Result<PathBuf> {
        let path = self.text(node, Use::Plain)?;
        if path.is_empty() {
            return Err(node.error("is empty; give a path or remove the key").into());
        }
        Ok(node.source().base().join(path).components().collect())
    }

    pub fn file(&mut self, path: &Path, node: &Node) -> Result<String> {
        let text = document::read_text(path).map_err(|error| {
            let key = node.error("").key;
            Failure::Needs(
                node.clone(),
                format!("needs the file named by {key}, which cannot be read: {error}"),
            )
        })?;
        self.digests.push(Digest::of(&text));
        Ok(text.trim_start_matches(document::BOM).into())
    }

    fn expand(&mut self, mut text: &str, node: &Node, usage: Use) -> Result<String> {
        let mut out = String::new();
        if text == "~" || text.starts_with("~/") {
            (out, text) = (self.required("HOME", node)?, &text[1..]);
        }
        while let Some(start) = text.find(['$', '{']) {
            out.push_str(&text[..start]);
            text = &text[start..];
            let (value, rest) = self.reference(text, node, usage)?.unwrap_or((text[..1].into(), &text[1..]));
            out.push_str(&value);
            text = rest;
        }
        Ok(out + text)
    }

    /// The value of the reference that `text` starts with, if it does, and what follows it.
    fn reference<'t>(&mut self, text: &'t str, node: &Node, usage: Use) -> Result<Option<(String, &'t str)>> {
        let dialect = node.source().dialect();
        if let Some(rest) = text.strip_prefix("$${") {
            return Ok(Some(("${".into(), rest)));
        }
        let is_opencode =
            dialect == Dialect::OpenCode && (text.starts_with("{env:") || text.starts_with("{file:"));
        if let Some((inner, rest)) = text.strip_prefix(if is_opencode { "{" } else { "${" }).and_then(braced)
        {
            return Ok(self.value(inner, node, usage)?.map(|value| (value, rest)));
        }
        let Some(after) = text.strip_prefix('$').filter(|_| dialect == Dialect::Gemini) else {
            return Ok(None);
        };
        let (name, rest) = after.split_at(after.find(|c| !is_name_char(c)).unwrap_or(after.len()));
        Ok(if is_name(name) { self.variable(name, usage).map(|value| (value, rest)) } else { None })
    }

    fn value(&mut self, inner: &str, node: &Node, usage: Use) -> Result<Option<String>> {
        let source = node.source();
        Ok(Some(match inner.split_once(':').unwrap_or((inner, "")) {
            ("workspaceFolder" | "workspaceRoot", _) => source.base().display().to_string(),
            ("workspaceFolderBasename", "") => {
                source.base().file_name().unwrap_or_default().display().to_string()
            }
            ("userHome", "") => self.required("HOME", node)?,
            ("pathSeparator" | "/", "") => MAIN_SEPARATOR_STR.into(),
            ("file", path) if !path.is_empty() && !path.starts_with('-') => {
                let path = source.folder().join(self.expand(path, node, Use::Plain)?);
                let text = self.file(&path, node)?.trim().to_owned();
                self.secrets.add(&text);
                text
            }
            ("input", id) if !id.is_empty() && !id.starts_with('-') => {
                let name = INPUT_PREFIX.to_owned() + &id.to_uppercase().replace(|c| !is_name_char(c), "_");
                match source.inputs.get().and_then(|inputs| inputs.get(id)) {
                    Some(default) => self.variable(&name, Use::Plain).unwrap_or_else(|| default.clone()),
                    None => self.required(&name, node)?,
                }
            }
            ("env", name) if name.starts_with(is_name_char) => return self.named(name, node, Use::Plain),
            _ => return self.named(inner, node, usage),
        }))
    }

    /// `NAME` or `NAME:-default`. Anything else, such as a shell's `1` or `name%.txt`, is not ours.
    fn named(&mut self, inner: &str, node: &Node, usage: Use) -> Result<Option<String>> {
        let (name, default) = inner.split_once(":-").map_or((inner, None), |(name, or)| (name, Some(or)));
        if !is_name(name) {
            return Ok(None);
        }
        let value = self.variable(name, usage).filter(|value| default.is_none() || !value.is_empty());
        match (value, default) {
            (None, Some(default)) if usage != Use::Script => self.expand(default, node, usage).map(Some),
            (None, None) if usage != Use::Script => self.required(name, node).map(Some),
            (value, _) => Ok(value),
        }
    }

    fn variable(&mut self, name: &str, usage: Use) -> Option<String> {
        let value = match self.own.get(name) {
            Some(_) if usage == Use::Script => return None,
            Some(value) => value.clone(),
            None => (self.env)(name)?,
        };
        // Blanking these would take most of the meaning out of a server's log.
        if !matches!(name, "HOME" | "PATH" | "PWD" | "USER") {
            self.secrets.add(&value);
        }
        Some(value)
    }

    fn required(&mut self, name: &str, node: &Node) -> Result<String> {
        let unset = || Failure::Needs(node.clone(), format!("needs the variable {name}, which is not set"));
        self.variable(name, Use::Plain).ok_or_else(unset)
    }
}
