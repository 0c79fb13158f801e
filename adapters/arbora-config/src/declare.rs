//! Turns one declaration of a table into its type, its reader and its description.

use std::fmt::Debug;

use crate::{Env, Result, document, node::Node};

/// A type that a key can hold.
pub trait Setting: Sized {
    fn shape() -> Shape;

    /// `node` is empty when the key is absent.
    fn read(node: &Node, env: Env<'_>) -> Result<Self>;
}

pub enum Shape {
    /// How the reference page names the type.
    Value(String),
    Table(Vec<Key>),
}

pub trait Section: Sized {
    fn keys() -> Vec<Key>;

    /// Reads the declared keys and leaves any others alone.
    fn from_table(table: &Node, env: Env<'_>) -> Result<Self>;
}

pub struct Key {
    pub name: &'static str,
    pub about: String,
    pub shape: Shape,
    /// As TOML.
    pub default: Option<String>,
    /// As TOML.
    pub example: Option<&'static str>,
    pub variable: Option<&'static str>,
    /// The key whose value stands in for this one's.
    fallback: Option<&'static str>,
}

impl Key {
    pub fn new<T: Setting>(name: &'static str, about: &str) -> Self {
        Self {
            name,
            about: about.trim().into(),
            shape: T::shape(),
            default: None,
            example: None,
            variable: None,
            fallback: None,
        }
    }

    /// Text, numbers, booleans and arrays of them look the same in `Debug` as in TOML.
    pub fn or(self, default: impl Debug) -> Self {
        Self { default: Some(format!("{default:?}")), ..self }
    }

    pub fn or_key(self, name: &'static str) -> Self {
        Self { fallback: Some(name), ..self }
    }

    pub fn example(self, toml: &'static str) -> Self {
        Self { example: Some(toml), ..self }
    }

    pub fn variable(self, name: &'static str) -> Self {
        Self { variable: Some(name), ..self }
    }

    /// The variable, else what the table says, else the default. A mistake in the table is one even then.
    pub fn pick<T>(&self, table: &Node, env: Env<'_>, read: impl Fn(&Node) -> Result<T>) -> Result<T> {
        let written = read(&self.written(table)?)?;
        match self.variable.and_then(|name| Some((name, env(name).filter(|value| !value.is_empty())?))) {
            Some((name, value)) => read(&Node::loose(&format!("the variable {name}")).with_text(value)),
            None => Ok(written),
        }
    }

    fn written(&self, table: &Node) -> Result<Node> {
        let given = table.get(self.fallback.filter(|_| !table.get(self.name).is_set()).unwrap_or(self.name));
        match &self.default {
            Some(default) if !given.is_set() => {
                Ok(document::toml(&Node::loose("a default"), &format!("{}={default}", self.name))?
                    .get(self.name))
            }
            _ => Ok(given),
        }
    }
}

/// Each table with its dotted name and description, parents first.
pub fn tables<'a>(prefix: &str, keys: &'a [Key]) -> Vec<(String, &'a str, &'a [Key])> {
    let mut found = Vec::new();
    for key in keys {
        if let Shape::Table(inner) = &key.shape {
            let name = format!("{prefix}{}", key.name);
            found.push((name.clone(), key.about.as_str(), inner.as_slice()));
            found.extend(tables(&format!("{name}."), inner));
        }
    }
    found
}

pub fn refuse_unknown(table: &Node, keys: &[Key]) -> Result<()> {
    let names: Vec<&str> = keys.iter().map(|key| key.name).collect();
    let Some((unknown, node)) = table.members()?.iter().find(|(name, _)| !names.contains(&name.as_str()))
    else {
        return Ok(());
    };
    let likeness = |name: &&str| strsim::jaro_winkler(&unknown.to_lowercase(), name);
    let nearest = names.iter().copied().max_by(|left, right| likeness(left).total_cmp(&likeness(right)));
    Err(node.error(match nearest.filter(|name| likeness(name) > 0.8) {
        Some(name) => format!("unknown key; did you mean `{name}`?"),
        None => format!("unknown key; the keys here are {}", names.join(", ")),
    }))
}

/// Declares a table. Each key has a type, calls on its [`Key`] in braces, and perhaps a test with the message
/// for failing it. Fields after `plus` are not keys and start as given, and `then` sees the whole table.
macro_rules! section {
    (
        $(#[$meta:meta])*
        $vis:vis struct $name:ident {$(
            $(#[doc = $doc:literal])+
            $key:ident: $type:ty { $($method:ident($argument:expr)),* } $(if $test:expr, else $message:literal)?;
        )*}
        $(plus { $($(#[$extra_meta:meta])* $extra:ident: $extra_type:ty = $initial:expr;)* })?
        $(then $check:path)?
    ) => {
        $(#[$meta])*
        $vis struct $name {
            $($(#[doc = $doc])+ pub $key: $type,)*
            $($($(#[$extra_meta])* pub $extra: $extra_type,)*)?
        }

        impl $crate::declare::Section for $name {
            fn keys() -> Vec<$crate::declare::Key> {
                vec![$($crate::declare::Key::new::<$type>(stringify!($key), concat!($($doc),+))$(.$method($argument))*),*]
            }

            fn from_table(table: &$crate::node::Node, env: $crate::Env<'_>) -> $crate::Result<Self> {
                let mut keys = Self::keys().into_iter();
                let section = Self {
                    $($key: keys.next().expect("each field has a key").pick(table, env, |node| {
                        let value = <$type as $crate::declare::Setting>::read(node, env)?;
                        $(
                            let test: fn(&$type) -> bool = $test;
                            if !test(&value) {
                                return Err(node.error($message));
                            }
                        )?
                        Ok(value)
                    })?,)*
                    $($($extra: $initial,)*)?
                };
                $(
                    let mut section = section;
                    $check(&mut section, table, env)?;
                )?
                Ok(section)
            }
        }

        impl $crate::declare::Setting for $name {
            fn shape() -> $crate::declare::Shape {
                $crate::declare::Shape::Table(<Self as $crate::declare::Section>::keys())
            }

            fn read(node: &$crate::node::Node, env: $crate::Env<'_>) -> $crate::Result<Self> {
                $crate::declare::refuse_unknown(node, &<Self as $crate::declare::Section>::keys())?;
                <Self as $crate::declare::Section>::from_table(node, env)
            }
        }
    };
}

pub(crate) use section;
