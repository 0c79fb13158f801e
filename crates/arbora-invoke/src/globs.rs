use std::{collections::BTreeSet, sync::Arc};

use globset::{Glob, GlobSet};
use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

/// Patterns over names or ids. They are stored as their text.
#[derive(Clone, Debug, Default)]
pub struct Globs(Arc<GlobSet>, Arc<[Glob]>);

impl Globs {
    pub fn new<T: AsRef<str>>(patterns: impl IntoIterator<Item = T>) -> Result<Self, globset::Error> {
        let globs: Result<Vec<Glob>, _> =
            patterns.into_iter().map(|pattern| Glob::new(pattern.as_ref())).collect();
        let globs = globs?;
        Ok(Self(GlobSet::new(&globs)?.into(), globs.into()))
    }

    /// The patterns that match none of `names`.
    pub fn unmatched<'a>(&'a self, names: &[String]) -> impl Iterator<Item = &'a str> + use<'a> {
        let matched: BTreeSet<usize> = names.iter().flat_map(|name| self.0.matches(name)).collect();
        self.1.iter().enumerate().filter(move |(at, _)| !matched.contains(at)).map(|(_, glob)| glob.glob())
    }

    pub fn patterns(&self) -> impl Iterator<Item = &str> {
        self.1.iter().map(Glob::glob)
    }

    /// False only if no id that starts with `server/` can match.
    pub fn may_match_below(&self, server: &str) -> bool {
        let below = [server, "/"].concat();
        let literal = self
            .patterns()
            .map(|pattern| pattern.split(['*', '?', '[', '{', '\\']).next().unwrap_or_default());
        literal.into_iter().any(|literal| below.starts_with(literal) || literal.starts_with(&below))
    }

    pub fn matches(&self, name: &str) -> bool {
        self.0.is_match(name)
    }
}

impl Serialize for Globs {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(self.patterns())
    }
}

impl<'de> Deserialize<'de> for Globs {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Self::new(Vec::<String>::deserialize(deserializer)?).map_err(de::Error::custom)
    }
}
