use std::path::PathBuf;

use clap::{Parser, Subcommand, ValueEnum};

use crate::{
    fault::{Fault, Result},
    local::Place,
    system::variable,
};

/// One governed gateway between agents and all their MCP servers.
#[derive(Parser)]
#[command(name = "arbora", version)]
pub struct Args {
    #[command(subcommand)]
    pub command: Command,
    #[command(flatten)]
    pub target: Target,
}

#[derive(clap::Args)]
#[command(next_help_heading = "For every command")]
pub struct Target {
    /// An arbora.toml, or a harness's own mcp.json [env: ARBORA_CONFIG]
    #[arg(long, global = true, value_name = "FILE")]
    pub config: Option<PathBuf>,
    /// Where state is kept. By default each configuration has a folder of its own [env: ARBORA_DATA_DIR]
    #[arg(long, global = true, value_name = "DIR")]
    pub data_dir: Option<PathBuf>,
    /// Talk to this remote host, with the token in ARBORA_TOKEN [env: ARBORA_URL]
    #[arg(long, global = true)]
    url: Option<String>,
    /// Print JSON
    #[arg(long, global = true)]
    pub json: bool,
}

fn set(name: &str) -> Option<String> {
    variable(name).filter(|value| !value.is_empty())
}

impl Target {
    /// The remote host, if there is one. A flag that names a local host beats the variable.
    pub fn url(&self) -> Option<String> {
        self.url
            .clone()
            .or_else(|| set("ARBORA_URL").filter(|_| self.config.is_none() && self.data_dir.is_none()))
    }

    pub fn place(&self) -> Result<Place> {
        let named = self.config.clone().or_else(|| set("ARBORA_CONFIG").map(Into::into));
        let data_dir = self.data_dir.clone().or_else(|| set("ARBORA_DATA_DIR").map(Into::into));
        let any_config = named.is_none() && data_dir.is_some();
        let config = named.or_else(|| arbora_config::default_config(&variable));
        let config = config.map(|path| std::path::absolute(&path).map_err(Fault::at(&path))).transpose()?;
        let data_dir = data_dir.map_or_else(|| arbora_config::default_data_dir(config.as_deref()), Ok)?;
        Ok(Place { config, data_dir, any_config })
    }

    /// For a command that works on this machine's files.
    pub fn local(&self, command: &str) -> Result<Place> {
        match self.url() {
            Some(_) => Err(Fault::usage(format!(
                "`{command}` works on this machine, and takes no --url or ARBORA_URL"
            ))),
            None => self.place(),
        }
    }
}

#[derive(Clone, Copy, ValueEnum)]
pub enum Transport {
    #[value(alias = "streamable-http")]
    Http,
    Stdio,
}

#[derive(clap::Args)]
pub struct OneCall {
    /// An operation's id, or a tool's: SERVER/TOOL
    pub op: String,
    /// Its params as a JSON object, or - to read them from standard input
    #[arg(value_name = "JSON", default_value = "{}")]
    pub params: String,
}

#[derive(Subcommand)]
pub enum Command {
    /// Serve the fleet on HTTP, or on stdio for an editor
    Serve {
        #[arg(long, short, default_value = "http")]
        transport: Transport,
        /// The address to listen on [default: 127.0.0.1]
        #[arg(long, short = 'H')]
        host: Option<String>,
        /// 0 picks a free port [default: 8000]
        #[arg(long, short)]
        port: Option<u16>,
        /// On stdio, serve this one server under its own names
        #[arg(long, value_name = "NAME")]
        server: Option<String>,
        #[arg(long, hide = true)]
        on_demand: bool,
    },
    /// Search the tools and operations
    Find {
        query: Vec<String>,
        #[arg(long)]
        limit: Option<usize>,
    },
    /// Call a tool or an operation
    Call {
        #[command(flatten)]
        call: OneCall,
        /// A write repeated with the same key runs once
        #[arg(long, value_name = "KEY")]
        idempotency_key: Option<String>,
        #[arg(long)]
        plan_ref: Option<String>,
    },
    /// Explain whether a call would be allowed, without running it
    Why {
        #[command(flatten)]
        call: OneCall,
    },
    /// Create, list and revoke bearer tokens
    #[command(subcommand)]
    Token(Token),
    /// List the calls that wait for approval, and the held items
    Approvals,
    /// Show a waiting call or a held item, and approve it
    Approve {
        /// A plan's reference, or an item's
        reference: String,
        /// Sign with this private key, from `arbora keys new`
        #[arg(long, value_name = "FILE", conflicts_with = "always")]
        key: Option<PathBuf>,
        /// Do not ask
        #[arg(long, short)]
        yes: bool,
        /// Let this caller run this tool from now on, with any arguments
        #[arg(long)]
        always: bool,
    },
    /// Deny a waiting call or a held item
    Deny { reference: String },
    /// Make, register and revoke the keys that people sign approvals with
    #[command(subcommand)]
    Keys(Keys),
    /// List or revoke standing grants
    Grants {
        #[command(subcommand)]
        command: Option<Grants>,
    },
    /// List or settle writes whose outcome is unknown
    Effects {
        #[command(subcommand)]
        command: Option<Effects>,
    },
    /// Show and manage the servers
    Servers {
        #[command(subcommand)]
        command: Option<Servers>,
        /// Wait until every server has been listed or has failed
        #[arg(long)]
        wait: bool,
    },
    /// Read the configuration again, and restart only what changed
    Reload,
    /// Verify or export the audit log
    #[command(subcommand)]
    Audit(Audit),
    /// Check the configuration, the servers and the stored state
    Doctor,
    /// Print a shell's completion script
    Completions { shell: clap_complete::Shell },
    #[command(hide = true)]
    Reference,
}

#[derive(Subcommand)]
pub enum Token {
    /// Print a new token
    Create {
        #[arg(long)]
        principal: String,
        /// [default: local]
        #[arg(long)]
        tenant: Option<String>,
        #[arg(long, default_value = "agent", value_parser = ["human", "agent", "service"])]
        kind: String,
        /// Repeat for each [default: mcp:discover mcp:delegate kg:read kg:write]
        #[arg(long = "scope", value_name = "SCOPE")]
        scopes: Vec<String>,
        /// A group for the policy to read. Repeat for each
        #[arg(long = "group", value_name = "GROUP")]
        groups: Vec<String>,
        /// How long it lasts, such as 90s, 12h or 30d
        #[arg(long, default_value = "30d")]
        ttl: String,
    },
    /// List the live tokens
    List,
    /// Revoke one token, or all of a principal's
    Revoke {
        /// An id from `token list`
        #[arg(required_unless_present = "principal", conflicts_with = "principal")]
        id: Option<String>,
        #[arg(long)]
        principal: Option<String>,
    },
}

#[derive(Subcommand)]
pub enum Keys {
    /// Write a new private key to a file, and print its public key
    New { file: PathBuf },
    /// Print the public key of a private key
    Public { file: PathBuf },
    /// Print the signature of a binding. It needs no host
    Sign { file: PathBuf, binding: String },
    /// Register a person's public key
    Add {
        #[arg(long)]
        principal: String,
        #[arg(allow_hyphen_values = true)]
        public_key: String,
        /// [default: local]
        #[arg(long)]
        tenant: Option<String>,
        /// Such as 12h or 30d [default: until it is revoked]
        #[arg(long)]
        ttl: Option<String>,
    },
    /// List the live keys
    List,
    /// Revoke a key, or all of a principal's
    Revoke {
        #[arg(required_unless_present = "principal", conflicts_with = "principal")]
        id: Option<String>,
        #[arg(long)]
        principal: Option<String>,
    },
}

#[derive(Subcommand)]
pub enum Grants {
    /// List the standing grants
    List,
    /// Revoke a standing grant
    Revoke { id: String },
}

#[derive(Clone, Copy, ValueEnum)]
pub enum Ending {
    /// It took effect
    Applied,
    /// It did not, and may be tried again
    NotApplied,
}

#[derive(Subcommand)]
pub enum Effects {
    /// List the writes whose outcome is unknown
    List,
    /// Say how one of them ended
    Settle { id: String, outcome: Ending },
}

#[derive(Subcommand)]
pub enum Servers {
    /// Add a server to the configuration file: `add NAME URL`, or `add NAME -- PROGRAM ARGS`
    Add {
        name: String,
        /// A variable for a program. ${VAR} in its value is kept for the host to expand
        #[arg(long, short, value_name = "NAME=VALUE")]
        env: Vec<String>,
        /// A header for a URL
        #[arg(long, value_name = "NAME: VALUE")]
        header: Vec<String>,
        /// The URL is an A2A agent's. Only arbora.toml can hold one
        #[arg(long)]
        a2a: bool,
        #[arg(required = true, value_name = "URL | PROGRAM ARGS")]
        words: Vec<String>,
    },
    /// Switch a server off in the configuration file
    Disable { name: String },
    /// Switch a server on again
    Enable { name: String },
    /// Stop a server's processes, and list it again
    Restart { name: String },
    /// Show what a server printed
    Logs { name: String },
}

#[derive(Subcommand)]
pub enum Audit {
    /// Check the hash chain and its signature
    Verify {
        /// Check an export instead of the host's own log
        file: Option<PathBuf>,
        /// The key that signed the export [default: the host's]
        #[arg(long, requires = "file", value_name = "KEY", allow_hyphen_values = true)]
        public_key: Option<String>,
    },
    /// Print the log as JSON Lines
    Export,
}
