use std::{
    collections::BTreeSet,
    sync::{Arc, OnceLock},
};

use globset::{Glob, GlobSet};
use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

/// Patterns over names or ids. They are stored as their text.
#[derive(Clone, Debug, Default)]
pub struct Globs {
    globs: Arc<[Glob]>,
    set: Arc<OnceLock<GlobSet>>,
}

impl Globs {
    pub fn new<T: AsRef<str>>(patterns: impl IntoIterator<Item = T>) -> Result<Self, globset::Error> {
        let Self { globs, .. } = Self::admitted(patterns)?;
        Ok(Self { set: Arc::new(GlobSet::new(&*globs)?.into()), globs })
    }

    /// For patterns that allow something, and that [`Self::new`] has accepted before. They are compiled at their
    /// first use, which mostly never comes, and match nothing if that fails.
    pub fn admitted<T: AsRef<str>>(patterns: impl IntoIterator<Item = T>) -> Result<Self, globset::Error> {
        let globs = patterns.into_iter().map(|pattern| Glob::new(pattern.as_ref()));
        Ok(Self { globs: globs.collect::<Result<_, _>>()?, set: Arc::default() })
    }

    fn set(&self) -> &GlobSet {
        self.set.get_or_init(|| GlobSet::new(&*self.globs).unwrap_or_default())
    }

    /// The patterns that match none of `names`.
    pub fn unmatched<'a>(&'a self, names: &[String]) -> impl Iterator<Item = &'a str> + use<'a> {
        let matched: BTreeSet<usize> = names.iter().flat_map(|name| self.set().matches(name)).collect();
        self.globs
            .iter()
            .enumerate()
            .filter(move |(at, _)| !matched.contains(at))
            .map(|(_, glob)| glob.glob())
    }

    pub fn patterns(&self) -> impl Iterator<Item = &str> {
        self.globs.iter().map(Glob::glob)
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
        self.set().is_match(name)
    }
}

impl Serialize for Globs {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(self.patterns())
    }
}

impl<'de> Deserialize<'de> for Globs {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Self::admitted(Vec::<String>::deserialize(deserializer)?).map_err(de::Error::custom)
    }
}
