use std::{collections::BTreeMap, time::Duration};

use arbora_kernel::{Code, Digest, Error, Timestamp};
use foldhash::HashMap;

const MOST_LOADED: usize = 64;
const IDLE: Duration = Duration::from_hours(1);
const NAME_BYTES: usize = 64;

/// A name that every client accepts, and that is the same for a tool id on every host and day.
pub fn exposed_name(id: &str) -> String {
    let allowed = |c: char| c.is_ascii_alphanumeric() || matches!(c, '_' | '-');
    // An operation's name holds no `__`, so it is no tool's.
    let dashed = id.replace('.', "-");
    if !id.contains('-') && !id.contains("__") && dashed.len() <= NAME_BYTES && dashed.chars().all(allowed) {
        return dashed;
    }
    let (server, tool) = id.split_once('/').unwrap_or(("", id));
    let plain = format!("{server}__{tool}");
    // The first `__` must be the separator, or two ids could share a name.
    if plain.len() <= NAME_BYTES && plain.chars().all(allowed) && plain.find("__") == Some(server.len()) {
        return plain;
    }
    let readable: String =
        plain.chars().map(|c| if allowed(c) { c } else { '_' }).take(NAME_BYTES - 9).collect();
    format!("{readable}-{}", &Digest::of(id).to_string()[..8])
}

/// The tools that each principal has put in its own tool list, by exposed name. A list ends after an idle hour.
#[derive(Default)]
pub struct Loads(HashMap<Digest, (BTreeMap<String, String>, Timestamp)>);

impl Loads {
    pub fn of(&mut self, subject: Digest, now: Timestamp) -> Option<&BTreeMap<String, String>> {
        let (loaded, until) = self.0.get_mut(&subject).filter(|(_, until)| now < *until)?;
        *until = now + IDLE;
        Some(loaded)
    }

    /// Loads all of `ids` or none. Returns whether the list changed.
    pub fn load(&mut self, subject: Digest, ids: &[String], now: Timestamp) -> Result<bool, Error> {
        self.0.retain(|_, (_, until)| now < *until);
        let mut loaded = self.of(subject, now).cloned().unwrap_or_default();
        let before = loaded.len();
        loaded.extend(ids.iter().map(|id| (exposed_name(id), id.clone())));
        if loaded.len() > MOST_LOADED {
            return Err(Error::new(
                Code::LoadCapExceeded,
                format!("at most {MOST_LOADED} tools can be loaded; unload some"),
            ));
        }
        let changed = loaded.len() != before;
        self.0.insert(subject, (loaded, now + IDLE));
        Ok(changed)
    }

    /// Returns the ids that were loaded.
    pub fn unload(&mut self, subject: Digest, ids: &[String]) -> Vec<String> {
        let Some((loaded, _)) = self.0.get_mut(&subject) else { return Vec::new() };
        ids.iter().filter_map(|id| loaded.remove(&exposed_name(id))).collect()
    }
}

#[cfg(test)]
mod tests {
    use proptest::{prelude::*, test_runner::RngSeed};

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

        #[test]
        fn exposed_names_are_valid_and_distinct(ids in prop::collection::btree_set("[a_ é]{1,3}/[a_./]{1,3}(x{70})?", 2..60)) {
            let names: std::collections::BTreeSet<String> = ids.iter().map(|id| exposed_name(id)).collect();
            prop_assert_eq!(names.len(), ids.len());
            for name in names {
                prop_assert!(name.len() <= 64 && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_-".contains(&byte)));
            }
        }
    }
}
