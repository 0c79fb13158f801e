//! The variables that a configuration reads. A shared host has one value for each, so a client with another
//! value means other servers than the host's.

use std::{cell::RefCell, collections::BTreeMap, path::Path};

use arbora_config::Config;
use arbora_kernel::Digest;
use serde::{Deserialize, Serialize};

use crate::{fault::Result, system::variable};

/// Values by name, which beat the host's own environment.
pub type Values = BTreeMap<String, String>;

#[derive(Clone, PartialEq, Serialize, Deserialize)]
enum Seen {
    Set(Digest),
    /// A default stood in for it.
    Unset,
    /// A server or a model is disabled for the lack of it.
    Missing,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Variables(BTreeMap<String, Seen>);

/// `PATH` and its like differ between any two programs of one user, and the host's own settings are no client's.
fn is_ambient(name: &str) -> bool {
    (name.starts_with("ARBORA_") && !name.starts_with("ARBORA_INPUT_"))
        || !arbora_config::inherited_environment([(name.into(), "".into())].into_iter()).is_empty()
}

impl Variables {
    /// Loads a configuration, and notes what it read.
    pub fn load(path: Option<&Path>, given: &Values) -> Result<(Config, Self)> {
        let read = RefCell::new(BTreeMap::new());
        let config = arbora_config::load(path, &|name| {
            let value = given.get(name).cloned().or_else(|| variable(name));
            read.borrow_mut().insert(name.to_owned(), value.as_ref().map(Digest::of));
            value
        })?;
        let lacking = |name: &str| {
            let servers = config.servers.iter().filter_map(|server| server.transport.as_ref().err());
            let mut reasons =
                servers.chain(config.models.values().filter_map(|model| model.api_key.as_ref().err()));
            reasons.any(|why| why.split([' ', ',', ';']).any(|word| word == name))
        };
        let seen =
            read.into_inner().into_iter().filter(|(name, _)| !is_ambient(name)).map(|(name, digest)| {
                let seen = digest
                    .map_or_else(|| if lacking(&name) { Seen::Missing } else { Seen::Unset }, Seen::Set);
                (name, seen)
            });
        let variables = Self(seen.collect());
        Ok((config, variables))
    }

    /// The values that this process has for them.
    pub fn here(&self) -> Values {
        self.0.keys().filter_map(|name| Some((name.clone(), variable(name)?))).collect()
    }

    /// Those that this process sets to something else than what the host's servers run with.
    pub fn conflicts(&self) -> Vec<String> {
        let differs = |(name, value): &(String, String)| {
            ![Seen::Missing, Seen::Set(Digest::of(value))].contains(&self.0[name])
        };
        self.here().into_iter().filter(differs).map(|(name, _)| name).collect()
    }
}
