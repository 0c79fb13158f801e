//! The socket in the data folder, by which commands and stdio clients reach the host as the owner.
//!
//! It carries JSON-RPC, one message to a line. The first is a [`Hello`]. After it, a command sends requests whose
//! method is an operation and gets envelopes, and a stdio client speaks MCP.

mod attach;
mod server;
pub mod stdio;

use std::path::{Path, PathBuf};

use arbora_kernel::Json;
pub use attach::{Connection, attach, attach_alike, take_over};
use serde::{Deserialize, Serialize};
pub use server::{listen, serve};

use crate::{fault::Result, folder::Folder, variables::Variables};

/// What a host that was started on demand prints once it listens.
pub const READY: &str = "ready";

/// Which host a command means.
pub struct Place {
    pub config: Option<PathBuf>,
    pub data_dir: PathBuf,
    /// Only the data folder was named, so whatever host runs there is the one.
    pub any_config: bool,
}

impl Place {
    pub fn folder(&self) -> Result<Folder> {
        Folder::open(&self.data_dir)
    }
}

/// The same for every way of naming one configuration file.
fn identify(config: &Path) -> String {
    config.canonicalize().unwrap_or_else(|_| config.into()).display().to_string()
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Purpose {
    Command,
    Mcp {
        server: Option<String>,
    },
    /// A person's own host wants the data folder.
    TakeOver,
}

#[derive(Serialize, Deserialize)]
struct Hello {
    purpose: Purpose,
    config: Option<String>,
    any_config: bool,
}

#[derive(Serialize, Deserialize)]
pub struct Welcome {
    pub pid: u32,
    pub on_demand: bool,
    pub variables: Variables,
    pub request_bytes: usize,
    /// Of the configuration files as the host last read them.
    pub config_digest: arbora_kernel::Digest,
}

impl Welcome {
    /// How to give this host the variables of this process.
    pub fn remedy(&self) -> String {
        match self.on_demand {
            true => "run `arbora reload` where it is set as it should be, to give the host that value".into(),
            false => {
                format!("start `arbora serve` (process {}) again where it is set as it should be", self.pid)
            }
        }
    }
}

/// The params of a command's request.
#[derive(Clone, Serialize, Deserialize)]
pub struct Invocation {
    pub params: Json,
    pub idempotency_key: Option<String>,
    pub plan_ref: Option<String>,
}
