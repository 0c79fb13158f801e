use std::{
    collections::{BTreeMap, BTreeSet},
    path::PathBuf,
    sync::Arc,
    time::Duration,
};

use arbora_invoke::{ActionClass, Exposure, Globs};
use arbora_kernel::{Digest, Effect, Error, Identity};
use fleet_catalog::ToolRules;
use secrecy::{ExposeSecret, SecretString};

use crate::SEND;

/// One configured server, with its variables expanded.
#[derive(Clone, Debug)]
pub struct ServerSpec {
    /// Holds no `/`, which parts it from the tool in an id.
    pub name: Arc<str>,
    /// How to reach it, or why it is disabled: switched off, or in need of an unset variable.
    pub transport: Result<Transport, String>,
    /// If set, every other tool is hidden.
    pub allow: Option<Globs>,
    pub deny: Globs,
    /// Beats a tool's annotations. The first match wins.
    pub effects: Vec<(Globs, Effect)>,
    /// The tools, prompts and resources whose answers do not mark a run.
    pub trusted: Globs,
    /// The reads that send nothing to the outside world, whatever their annotations say.
    pub closed_world: Globs,
    pub tenants: BTreeSet<String>,
    /// One process or session serves every principal.
    pub shared: bool,
    pub start_timeout: Duration,
    pub call_timeout: Duration,
    /// Stop after this long without a call, even if it has served one and so may hold state.
    pub idle_timeout: Option<Duration>,
    /// Values to blank out of anything that the server prints or that is said about it.
    pub secrets: Vec<SecretString>,
}

/// Arguments and addresses may hold secrets, as variables and headers do.
#[derive(Clone, Debug)]
pub enum Transport {
    Stdio {
        command: String,
        args: Vec<SecretString>,
        env: BTreeMap<String, SecretString>,
        cwd: PathBuf,
    },
    /// Streamable HTTP, or with `sse` the older transport. Without `sse`, a server that turns out to speak
    /// only the older one is still reached.
    Http {
        url: SecretString,
        headers: BTreeMap<String, SecretString>,
        sse: bool,
    },
    /// A remote A2A agent, at its base URL or its card's.
    Agent {
        url: SecretString,
        headers: BTreeMap<String, SecretString>,
    },
}

impl ServerSpec {
    pub const START_TIMEOUT: Duration = Duration::from_secs(60);
    pub const CALL_TIMEOUT: Duration = Duration::from_secs(300);

    pub fn new(name: &str, transport: Result<Transport, String>) -> Self {
        Self {
            name: name.into(),
            transport,
            allow: None,
            deny: Globs::default(),
            effects: Vec::new(),
            trusted: Globs::default(),
            closed_world: Globs::default(),
            tenants: [Identity::LOCAL_TENANT.to_owned()].into(),
            shared: false,
            start_timeout: Self::START_TIMEOUT,
            call_timeout: Self::CALL_TIMEOUT,
            idle_timeout: None,
            secrets: Vec::new(),
        }
    }

    pub fn is_agent(&self) -> bool {
        matches!(self.transport, Ok(Transport::Agent { .. }))
    }

    /// The error of not reaching it, without its secrets.
    pub fn unavailable(&self, why: &str) -> Error {
        Error::unavailable(format!("the server {} is unavailable: {}", self.name, self.redact(why)))
            .with("server", &self.name)
    }

    /// Replaces each of the server's secrets in `text`.
    pub fn redact(&self, text: &str) -> String {
        self.secrets
            .iter()
            .fold(text.to_owned(), |text, secret| text.replace(secret.expose_secret(), "[redacted]"))
    }
}

impl ToolRules for ServerSpec {
    fn hides(&self, tool: &str) -> bool {
        self.deny.matches(tool) || self.allow.as_ref().is_some_and(|allow| !allow.matches(tool))
    }

    fn effect_of(&self, tool: &str) -> Option<Effect> {
        self.effects.iter().find(|(globs, _)| globs.matches(tool)).map(|(_, effect)| *effect)
    }

    fn exposure(&self, tool: &str, effect: Effect, open_world: bool) -> Exposure {
        let exposure =
            Exposure::of(effect, open_world && !self.closed_world.matches(tool), !self.trusted.matches(tool));
        match self.is_agent() && tool == SEND {
            true => Exposure { class: Some(ActionClass::Delegation), ..exposure },
            false => exposure,
        }
    }
}

impl Transport {
    /// Changes when a running server would have to be restarted.
    pub fn digest(&self) -> Digest {
        let (lead, pairs): (Vec<&str>, _) = match self {
            Self::Stdio { command, args, env, cwd } => {
                let lead = ["stdio", command, cwd.to_str().unwrap_or_default()];
                (lead.into_iter().chain(args.iter().map(ExposeSecret::expose_secret)).collect(), env)
            }
            Self::Http { url, headers, sse } => {
                (vec![if *sse { "sse" } else { "http" }, url.expose_secret()], headers)
            }
            Self::Agent { url, headers } => (vec!["a2a", url.expose_secret()], headers),
        };
        let pairs = pairs.iter().flat_map(|(name, value)| [name, value.expose_secret()]);
        Digest::of_parts([Digest::of_parts(lead), Digest::of_parts(pairs)])
    }
}
