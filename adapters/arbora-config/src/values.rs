//! The types that a key can hold, and how each is read.

use std::{
    collections::{BTreeMap, BTreeSet},
    path::PathBuf,
    time::Duration,
};

use arbora_invoke::ActionClass;
use arbora_kernel::{Effect, Kind, net::Hosts};
use fleet_runtime::Globs;
use secrecy::SecretString;

use crate::{
    Env, Level, Result,
    declare::{Setting, Shape},
    expand::{Expander, Use},
    node::Node,
};

const LONGEST: Duration = Duration::from_secs(365 * 24 * 60 * 60);

pub fn is_span(seconds: &u64) -> bool {
    (1..=LONGEST.as_secs()).contains(seconds)
}

/// Text whose variables wait until its server is known to be enabled.
pub struct Template(pub Node);

/// One glob over tool names.
pub struct Pattern(pub String);

/// All names, none, or those that some globs match.
pub struct Selection(pub Globs);

macro_rules! settings {
    ($($type:ty, $shape:expr, $read:expr;)*) => {$(
        impl Setting for $type {
            fn shape() -> Shape {
                Shape::Value($shape.into())
            }

            fn read(node: &Node, env: Env<'_>) -> Result<Self> {
                let read: fn(&Node, Env<'_>) -> Result<Self> = $read;
                read(node, env)
            }
        }
    )*};
}

/// A type that is read from expanded text, and whose description says what was expected.
macro_rules! parsed {
    ($($type:ty, $shape:expr, $parse:expr;)*) => {settings! {$(
        $type, $shape, |node, env| {
            let parse: fn(&str) -> Option<$type> = $parse;
            parse(String::read(node, env)?.trim()).ok_or_else(|| node.error(concat!("must be ", $shape)))
        };
    )*}};
}

settings! {
    String, "text", |node, env| Ok(Expander::new(env).text(node, Use::Plain)?);
    PathBuf, "a path", |node, env| Ok(Expander::new(env).path(node)?);
    SecretString, "text", |node, env| Ok(String::read(node, env)?.trim().into());
    Template, "text", |node, _| node.text().map(|_| Template(node.clone()));
    Pattern, "a glob", |node, _| Pattern::new(node.text()?, node);
    Globs, "a list, each a glob", |node, env| {
        Pattern::compile(Vec::<Pattern>::read(node, env)?.iter().map(|it| it.0.as_str()), node)
    };
    Selection, "true, false, or a list of globs", |node, env| {
        if node.is_list() || !node.is_set() {
            return Globs::read(node, env).map(Selection);
        }
        let all = bool::read(node, env).map_err(|_| node.error("must be true, false, or a list of globs"))?;
        Pattern::compile(all.then_some("*"), node).map(Selection)
    };
}

parsed! {
    bool, "true or false", |text| text.to_lowercase().parse().ok();
    u16, "a whole number up to 65535", |text| text.parse().ok();
    u32, "a whole number", |text| text.parse().ok();
    u64, "a whole number", |text| text.parse().ok();
    usize, "a whole number of bytes", |text| text.parse().ok();
    Duration, r#"seconds, or text such as "500ms", "90s", "5m" or "2h"; above zero and up to a year"#, duration;
    Hosts, "a host name, an IP address or a CIDR range", Hosts::parse;
    Effect, "read, write or destructive", |text| Effect::ALL.into_iter().find(|it| it.as_str() == text);
    ActionClass, "egress, privileged_call or delegation",
        |text| ActionClass::ALL.into_iter().find(|it| it.as_str() == text);
    Kind, "human, agent or service",
        |text| [Kind::Human, Kind::Agent, Kind::Service].into_iter().find(|it| it.as_str() == text);
    Level, "error, warn, info or debug",
        |text| Level::ALL.into_iter().find(|it| it.as_str().eq_ignore_ascii_case(text));
}

fn duration(text: &str) -> Option<Duration> {
    let number = text.trim_end_matches(char::is_alphabetic);
    let units = [("", 1.0), ("ms", 0.001), ("s", 1.0), ("m", 60.0), ("h", 3600.0), ("d", 86400.0)];
    let (_, unit) = units.into_iter().find(|(unit, _)| *unit == &text[number.len()..])?;
    let duration = Duration::try_from_secs_f64(number.trim().parse::<f64>().ok()? * unit).ok()?;
    (!duration.is_zero() && duration <= LONGEST).then_some(duration)
}

impl Pattern {
    pub fn new(glob: &str, place: &Node) -> Result<Self> {
        Self::compile([glob], place).map(|_| Self(glob.into()))
    }

    pub fn compile<'a>(globs: impl IntoIterator<Item = &'a str>, place: &Node) -> Result<Globs> {
        Globs::new(globs)
            .map_err(|_| place.error("is not a valid glob; close each [ and {, or escape it with \\"))
    }
}

impl<T: Setting> Setting for Option<T> {
    fn shape() -> Shape {
        T::shape()
    }

    fn read(node: &Node, env: Env<'_>) -> Result<Self> {
        node.is_set().then(|| T::read(node, env)).transpose()
    }
}

impl<T: Setting> Setting for Vec<T> {
    fn shape() -> Shape {
        many::<T>("a list")
    }

    fn read(node: &Node, env: Env<'_>) -> Result<Self> {
        node.items()?.iter().filter(|item| item.is_set()).map(|item| T::read(item, env)).collect()
    }
}

impl<T: Setting + Ord> Setting for BTreeSet<T> {
    fn shape() -> Shape {
        Vec::<T>::shape()
    }

    fn read(node: &Node, env: Env<'_>) -> Result<Self> {
        Vec::read(node, env).map(Self::from_iter)
    }
}

impl<T: Setting> Setting for BTreeMap<String, T> {
    fn shape() -> Shape {
        many::<T>("a table")
    }

    fn read(node: &Node, env: Env<'_>) -> Result<Self> {
        let members = node.members()?.iter().filter(|(_, member)| member.is_set());
        members.map(|(name, member)| Ok((name.clone(), T::read(member, env)?))).collect()
    }
}

fn many<T: Setting>(container: &str) -> Shape {
    match T::shape() {
        Shape::Value(one) => Shape::Value(format!("{container}, each {one}")),
        table => table,
    }
}
