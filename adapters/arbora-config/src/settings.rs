//! The host's settings. Each key is declared here once, with the words that the reference page shows.

use std::{
    collections::{BTreeMap, BTreeSet},
    net::IpAddr,
    path::PathBuf,
    time::Duration,
};

use arbora_invoke::ActionClass;
use arbora_kernel::{Digest, Identity, Kind, limits, net::Hosts};
use fleet_runtime::ServerSpec;

use crate::{Agent, Env, ModelProfile, Result, address, agents, declare::section, node::Node};

const ALGORITHMS: [&str; 9] =
    ["RS256", "RS384", "RS512", "PS256", "PS384", "PS512", "ES256", "ES384", "EdDSA"];

section! {
    /// A checked configuration, with variables expanded and paths absolute.
    #[derive(Clone, Debug)]
    pub struct Config {
        /// One model profile: a model, and where it is served. Agents use the one named `default` unless they
        /// name others.
        models: BTreeMap<String, ModelProfile> {};
        /// One agent, served at `/a2a/agents/NAME`. Its name is letters, digits, `-` and `_`. The agent `fleet`
        /// always exists, and a table of that name changes it.
        agents: BTreeMap<String, Agent> {};
        /// What is kept of A2A tasks.
        tasks: Tasks {};
        /// Who approves calls, and what the embedded decider admits.
        approvals: Approvals {};
        /// How a task's events are pushed to webhooks.
        push: Push {};
        /// What callers may do, within what their scopes allow.
        policy: Policy {};
        /// Who callers are.
        auth: Auth {};
        /// The listener of `arbora serve`.
        http: Http {};
        /// Bounds on callers and servers.
        limits: Limits {};
        /// The audit log.
        audit: Audit {};
        /// Where state is kept.
        store: Store {};
        /// How `find` ranks.
        search: Search {};
        /// The host's own log.
        log: Log {};
    }
    plus {
        /// The file that was read, as an absolute path.
        path: Option<PathBuf> = None;
        /// In the order that they were written, imported ones first.
        servers: Vec<ServerSpec> = Vec::new();
        /// What was skipped, renamed or found lacking, each with its file and line.
        warnings: Vec<String> = Vec::new();
        /// Of the text of the file, its imports, and the files that its servers need.
        digest: Digest = Digest::default();
    }
    then agents::settle
}

section! {
    #[derive(Clone, Debug, PartialEq, Eq)]
    pub struct Tasks {
        /// How long a finished task is kept.
        retention_days: u32 { or(30) } if |days| *days > 0, else "must be at least 1";
        /// The largest file in a message.
        file_bytes: usize { or(8 << 20) } if |bytes| *bytes > 0, else "must be above zero";
        /// Keeps a file in a message from marking its run as having read untrusted content.
        trusted_files: bool { or(false) };
        /// How long a chain of delegations may be. 0 allows none.
        max_depth: u32 { or(3) } if |depth| *depth <= 16, else "must be at most 16";
    }
}

section! {
    #[derive(Clone, Debug, PartialEq, Eq)]
    pub struct Approvals {
        /// People who may approve the calls of anyone in their tenant, each as `PRINCIPAL` of the tenant `local` or as
        /// `TENANT/PRINCIPAL`. They still need a human's token with the scope `plan:approve`.
        approvers: BTreeSet<String> { example(r#"["security-lead"]"#) }
            if |names| names.iter().all(|name| !name.splitn(2, '/').any(str::is_empty)),
            else "must list each as PRINCIPAL or TENANT/PRINCIPAL";
        /// How long a call waits for approval, and how long an approval lasts from the start of that wait.
        lifetime: Duration { or("10m") }
            if |time| *time <= Duration::from_hours(6 * 24), else "must be at most six days";
        /// Refuses an approval that comes with a token and no signature. The data folder's own commands and stdio
        /// clients need none.
        require_signature: bool { or(false) };
        /// The actions that a marked run may not take even if a person approves. A write that sends data away is a
        /// `privileged_call`, and not `egress`.
        deny_marked: Vec<ActionClass> { example(r#"["egress", "delegation"]"#) };
        /// How many passes a stored program needs, from verifiers other than its compiler. Without it, no program is
        /// admitted.
        program_passes: Option<u32> { example("2") }
            if |passes| passes.is_none_or(|passes| (1..=32).contains(&passes)), else "must be from 1 to 32";
        /// How many failed verifications retire a stored program. Without it, no program is admitted.
        program_failures: Option<u32> { example("1") }
            if |failures| failures.is_none_or(|failures| (1..=32).contains(&failures)), else "must be from 1 to 32";
    }
    then paired_thresholds
}

section! {
    #[derive(Clone, Debug, PartialEq, Eq)]
    pub struct Push {
        /// Targets that may be pushed to though they are loopback, private or link-local. A name allows whatever it
        /// resolves to.
        allow_private: Vec<Hosts> { example(r#"["localhost", "10.1.0.0/16"]"#) };
        /// How often a delivery is tried before it is a dead letter.
        attempts: u32 { or(12) } if |attempts| *attempts > 0, else "must be at least 1";
        /// The first wait between attempts, in milliseconds. It doubles, up to five minutes.
        retry_ms: u64 { or(1000) } if |millis| (1..=300_000).contains(millis), else "must be from 1 to 300000";
    }
}

section! {
    #[derive(Clone, Debug, PartialEq, Eq)]
    pub struct Policy {
        /// A Cedar file, which is the whole policy. Without one, scopes alone decide.
        file: Option<PathBuf> { example(r#""policy.cedar""#) };
    }
}

section! {
    #[derive(Clone, Debug, PartialEq, Eq)]
    pub struct Auth {
        /// The key that signs tokens, grants and the audit log. It is made if absent, by default in the data
        /// folder.
        signing_key_file: Option<PathBuf> { example(r#""host.key""#) };
        /// Scopes that the owner's stdio clients hold besides the default ones.
        stdio_scopes: BTreeSet<String> { example(r#"["capacity:read"]"#) };
        /// Accepts JWTs from an OpenID Connect issuer as well as the host's own tokens.
        oidc: Option<Oidc> {};
    }
}

section! {
    #[derive(Clone, Debug, PartialEq, Eq)]
    pub struct Oidc {
        /// Required. The exact `iss` of its tokens: https, unless on loopback.
        issuer: String { example(r#""https://login.example.com""#) }
            if |url| address::is_protected(url), else "must be an https URL, or http on loopback";
        /// Required. A token's `aud` must hold this.
        audience: String { example(r#""https://arbora.example.com""#) }
            if |audience| !audience.is_empty(), else "must not be empty";
        /// Where the issuer's keys are: https, unless on loopback. By default the issuer is asked.
        jwks_url: Option<String> { example(r#""https://login.example.com/keys""#) }
            if |url| url.as_deref().is_none_or(address::is_protected),
            else "must be an https URL, or http on loopback";
        /// The signatures to accept. Shared-secret ones (`HS*`) are refused.
        algorithms: Vec<String> { or(["RS256", "ES256", "EdDSA"]) }
            if |all| !all.is_empty() && all.iter().all(|one| ALGORITHMS.contains(&one.as_str())),
            else "must list public-key algorithms: RS256, RS384, RS512, PS256, PS384, PS512, ES256, ES384, EdDSA";
        /// The claim that names the caller.
        principal_claim: String { or("sub") };
        /// The claim that names the caller's tenant.
        tenant_claim: Option<String> { example(r#""org""#) };
        /// The tenant of every caller when there is no `tenant_claim`.
        tenant: String { or(Identity::LOCAL_TENANT) };
        /// The claim that says what kind of caller this is.
        kind_claim: Option<String> { example(r#""kind""#) };
        /// The kind of every caller when there is no `kind_claim`.
        kind: Kind { or("agent") };
        /// The claim that holds scopes.
        scopes_claim: String { or("scope") };
        /// The claim that holds groups.
        groups_claim: String { or("groups") };
        /// Scopes that the members of each group gain.
        group_scopes: BTreeMap<String, Vec<String>> {
            example(r#"{ developers = ["mcp:discover", "mcp:delegate"] }"#)
        };
    }
}

section! {
    #[derive(Clone, Debug, PartialEq, Eq)]
    pub struct Http {
        /// The address to listen on. Beyond loopback it needs TLS or `tls_terminated`.
        host: String { or("127.0.0.1"), variable("ARBORA_BIND_HOST") }
            if |host| host.parse::<IpAddr>().is_ok() || url::Host::parse(host).is_ok(),
            else "must be an IP address or a host name, with no scheme or port";
        /// The port to listen on. 0 picks a free one.
        port: u16 { or(8000), variable("ARBORA_BIND_PORT") };
        /// The address that clients use, when it is not the listener's.
        public_url: Option<String> {
            example(r#""https://arbora.example.com""#), variable("ARBORA_PUBLIC_BASE_URL")
        } if |url| url.as_deref().is_none_or(|url| address::web(url).is_some()),
            else "must be a URL that starts with http:// or https://";
        /// Further values of the `Host` header to accept.
        allowed_hosts: Vec<String> { example(r#"["arbora.internal"]"#) }
            if |hosts| hosts.iter().all(|host| !host.is_empty() && !host.contains('/')),
            else "must list host names, with no scheme or path";
        /// Further values of the `Origin` header to accept.
        allowed_origins: Vec<String> { example(r#"["https://app.example.com"]"#) }
            if |origins| origins.iter().all(|origin| origin.contains("://")),
            else "must list origins with their scheme, such as https://app.example.com";
        /// The certificate chain, in PEM. It needs `tls_key_file`.
        tls_cert_file: Option<PathBuf> { example(r#""cert.pem""#) };
        /// The certificate's private key, in PEM. It needs `tls_cert_file`.
        tls_key_file: Option<PathBuf> { example(r#""key.pem""#) };
        /// States that a proxy in front of the host does the TLS.
        tls_terminated: bool { or(false) };
    }
    then paired_tls
}

fn paired_thresholds(_: &mut Approvals, table: &Node, _: Env<'_>) -> Result<()> {
    paired(table, ["program_passes", "program_failures"])
}

fn paired_tls(_: &mut Http, table: &Node, _: Env<'_>) -> Result<()> {
    paired(table, ["tls_cert_file", "tls_key_file"])
}

fn paired(table: &Node, [first, second]: [&str; 2]) -> Result<()> {
    let lacks =
        |set: &str, unset: &str| Err(table.get(set).error(format!("needs {unset}; set both or neither")));
    match [first, second].map(|key| table.get(key).is_set()) {
        [true, false] => lacks(first, second),
        [false, true] => lacks(second, first),
        _ => Ok(()),
    }
}

section! {
    #[derive(Clone, Debug, PartialEq, Eq)]
    pub struct Limits {
        /// The largest request from a caller.
        request_bytes: usize { or(limits::REQUEST_BYTES) } if |bytes| *bytes > 0, else "must be above zero";
        /// The largest result from a server.
        result_bytes: usize { or(limits::RESULT_BYTES) } if |bytes| *bytes > 0, else "must be above zero";
        /// The rate limit of each caller but the local owner. 0 turns it off.
        calls_per_second: u32 { or(250_000) };
    }
}

section! {
    #[derive(Clone, Debug, PartialEq, Eq)]
    pub struct Audit {
        /// How long records are kept.
        retention_days: u32 { or(90) } if |days| *days > 0, else "must be at least 1";
    }
}

section! {
    #[derive(Clone, Debug, PartialEq, Eq)]
    pub struct Store {
        /// The memory that the store may use as a cache.
        cache_bytes: usize { or(16 << 20) };
        /// Leave it out: the only store is the one in the data folder.
        url: Option<String> {}
            if Option::is_none, else "an external store is not supported; remove the key to use the data folder";
    }
}

section! {
    #[derive(Clone, Debug, PartialEq, Eq)]
    pub struct Search {
        /// Only `"none"`: search is lexical.
        model: Option<String> { example(r#""none""#) }
            if |model| model.as_deref().is_none_or(|model| model == "none"),
            else "search models are not supported; write \"none\" or remove the key";
    }
}

section! {
    #[derive(Clone, Debug, PartialEq, Eq)]
    pub struct Log {
        /// The least serious messages to show.
        level: Level { or("info"), variable("ARBORA_LOG") };
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Level {
    Error,
    Warn,
    Info,
    Debug,
}

impl Level {
    pub const ALL: [Self; 4] = [Self::Error, Self::Warn, Self::Info, Self::Debug];

    pub fn as_str(self) -> &'static str {
        match self {
            Self::Error => "error",
            Self::Warn => "warn",
            Self::Info => "info",
            Self::Debug => "debug",
        }
    }
}
