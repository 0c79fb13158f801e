//! Reads `arbora.toml` and the MCP server lists of editors and agent harnesses.
//!
//! Every file becomes one tree whose nodes remember their line. A harness's entry is translated into the keys
//! of a `[servers.NAME]` table, so all servers are checked and expanded by the same code. No error or warning
//! holds a value from a file or a variable.
//!
//! ```
//! let config = arbora_config::load(None, &|name| (name == "ARBORA_BIND_PORT").then(|| "9000".into()))?;
//! assert_eq!((config.http.host.as_str(), config.http.port), ("127.0.0.1", 9000));
//! # Ok::<(), arbora_config::ConfigError>(())
//! ```

mod address;
mod agents;
mod declare;
mod dialect;
mod document;
pub mod edit;
mod env_file;
mod error;
mod examples;
mod expand;
mod fleet;
mod folders;
mod harness;
mod models;
mod node;
mod reference;
mod secrets;
mod server;
mod settings;
mod values;
mod variables;

use std::path::Path;

use arbora_kernel::Digest;

pub use crate::{
    address::is_protected,
    agents::{Agent, FLEET_AGENT},
    error::ConfigError,
    examples::examples,
    folders::{default_config, default_data_dir},
    models::{KeyVariable, ModelProfile},
    reference::reference,
    server::SWITCHED_OFF,
    settings::{Audit, Auth, Config, Http, Level, Limits, Log, Oidc, Policy, Push, Search, Store, Tasks},
    variables::{VARIABLES, Variable, inherited_environment},
};
use crate::{declare::Section, dialect::Dialect, document::Document, fleet::Fleet, node::Node};

type Result<T, E = ConfigError> = std::result::Result<T, E>;
type Env<'a> = &'a dyn Fn(&str) -> Option<String>;

/// Reads and checks a file and all that it imports. Without a file there are defaults and no servers.
pub fn load(path: Option<&Path>, env: &dyn Fn(&str) -> Option<String>) -> Result<Config> {
    let defaults = Node::loose("the default settings");
    let Some(path) = path else { return Config::from_table(&defaults, env) };
    let document = Document::open(path)?;
    let Fleet { servers, mut warnings, mut digests } = Fleet::of(&document, env)?;
    let settings = if document.dialect() == Dialect::Arbora { &document.root } else { &defaults };
    let mut config = Config::from_table(settings, env)?;
    for (name, table) in &servers {
        config.servers.push(server::resolve(name, table, env, &mut digests)?);
    }
    config.warnings.append(&mut warnings);
    config.path = Some(document.root.source().path.clone());
    config.digest = Digest::of_parts(digests);
    Ok(config)
}
