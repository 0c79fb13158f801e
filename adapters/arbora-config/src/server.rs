//! A `[servers.NAME]` table, and how it becomes a [`ServerSpec`].

use std::{
    cmp::Reverse,
    collections::{BTreeMap, BTreeSet},
    path::Path,
    time::Duration,
};

use arbora_kernel::{Digest, Effect, Identity};
use fleet_runtime::{Globs, ServerSpec, Transport};
use http::{HeaderName, HeaderValue};

use crate::{
    Env, Result, address,
    declare::{Setting, section},
    dialect::Dialect,
    env_file,
    expand::{Expander, Failure, Use},
    node::Node,
    values::{Pattern, Selection, Template},
};

pub const STDIO_KEYS: [&str; 5] = ["command", "args", "env", "env_file", "cwd"];
pub const HTTP_KEYS: [&str; 3] = ["url", "headers", "transport"];

/// Why a server is disabled, when its entry says so.
pub const SWITCHED_OFF: &str = "disabled in the configuration";

section! {
    pub struct Server {
        /// The program to start. A name is looked up on `PATH`; one with a slash is a path.
        command: Option<Template> { example(r#""uvx""#) };
        /// The program's arguments. No shell reads them.
        args: Vec<Template> { example(r#"["mcp-server-git"]"#) };
        /// Variables for the program, besides those that it inherits.
        env: BTreeMap<String, Template> { example(r#"{ GIT_AUTHOR_NAME = "${USER:-arbora}" }"#) };
        /// A file of `NAME=value` lines with more variables. `env` beats it.
        env_file: Option<Template> { example(r#"".env""#) };
        /// The folder that the program starts in. By default, that of the file.
        cwd: Option<Template> { example(r#"".""#) };
        /// The address of a remote server, in place of `command`.
        url: Option<Template> { example(r#""https://docs.example.com/mcp""#) };
        /// Headers for each request to it.
        headers: BTreeMap<String, Template> { example(r#"{ Authorization = "Bearer ${DOCS_TOKEN}" }"#) };
        /// `"http"` is streamable HTTP, falling back to the older transport. `"sse"` is only the older one.
        /// `"a2a"` is a [remote agent](servers.md#remote-agents).
        transport: String { or("http") }
            if |it| it == "http" || it == "sse" || it == "a2a", else "must be \"http\", \"sse\" or \"a2a\"";
        /// If set, every tool that it does not match is hidden from everyone.
        allow: Option<Globs> { example(r#"["git_*"]"#) };
        /// Tools to hide from everyone. It beats `allow`.
        deny: Globs { example(r#"["git_reset"]"#) };
        /// The effect of the tools that each glob matches, whatever their annotations say. An exact name wins,
        /// then the glob with the most plain characters, then the graver effect.
        effects: BTreeMap<String, Effect> { example(r#"{ "git_diff*" = "read" }"#) };
        /// The tools, prompts and resources whose answers do not mark an agent's run as having read untrusted content.
        trusted: Selection { example("false") };
        /// The reads that send nothing to the outside world, so that a marked run may call them without approval. A
        /// tool whose `openWorldHint` is false is one already.
        closed_world: Selection { example(r#"["git_log", "git_diff*"]"#) };
        /// The tenants that can see the server.
        tenants: BTreeSet<String> { or([Identity::LOCAL_TENANT]) };
        /// Lets one process or session serve every principal, instead of one each.
        shared: bool { or(false) };
        /// Keeps the server from starting. Its variables need not be set.
        disabled: bool { or(false) };
        /// How long it may take to start.
        start_timeout: Duration { or(ServerSpec::START_TIMEOUT.as_secs()) };
        /// How long one call may take.
        call_timeout: Duration { or(ServerSpec::CALL_TIMEOUT.as_secs()) };
        /// Stops it after this long without a call, even though it may hold state.
        idle_timeout: Option<Duration> { example(r#""15m""#) };
    }
}

/// Adds to `digests` those of the files that the entry names.
pub fn resolve(name: &str, table: &Node, env: Env<'_>, digests: &mut Vec<Digest>) -> Result<ServerSpec> {
    let server = Server::read(table, env)?;
    let mut expander = Expander::new(env);
    let transport = match server.transport(table, &mut expander) {
        Ok(transport) => transport.ok_or_else(|| SWITCHED_OFF.into()),
        Err(Failure::Needs(_, what)) => Err(what),
        Err(Failure::Invalid(error)) => return Err(error),
    };
    digests.append(&mut expander.digests);
    let mut effects = Vec::from_iter(&server.effects);
    effects.sort_by_key(|(glob, effect)| Reverse((specificity(glob), **effect)));
    let effects = effects.into_iter().map(|(glob, effect)| {
        Ok((Pattern::compile([glob.as_str()], &table.at(&["effects", glob]))?, *effect))
    });
    Ok(ServerSpec {
        name: name.into(),
        transport,
        allow: server.allow,
        deny: server.deny,
        effects: effects.collect::<Result<_>>()?,
        trusted: server.trusted.0,
        closed_world: server.closed_world.0,
        tenants: server.tenants,
        shared: server.shared,
        start_timeout: server.start_timeout,
        call_timeout: server.call_timeout,
        idle_timeout: server.idle_timeout,
        secrets: expander.secrets.into_sorted(),
    })
}

/// Whether a glob is an exact name, and how many of its characters stand for themselves.
fn specificity(glob: &str) -> (bool, usize) {
    let outside_groups = glob.split(['[', ']', '{', '}']).step_by(2);
    let plain = outside_groups.flat_map(str::chars).filter(|c| !matches!(c, '*' | '?')).count();
    (plain == glob.chars().count(), plain)
}

impl Server {
    /// None if the server is switched off.
    fn transport(&self, table: &Node, expander: &mut Expander<'_>) -> Result<Option<Transport>, Failure> {
        // A harness's remote entry may define, in `env`, the variables that its headers use.
        let (ours, foreign) =
            if self.url.is_some() { ("url", &STDIO_KEYS[..]) } else { ("command", &HTTP_KEYS[..]) };
        let stray = foreign
            .iter()
            .map(|key| table.get(key))
            .find(|node| node.is_set() && node.source().dialect() == Dialect::Arbora);
        match (&self.command, &self.url, stray) {
            (None, None, _) => {
                Err(table.error("needs a command or a url; add one, or correct the name").into())
            }
            (_, _, Some(stray)) => Err(stray.error(format!("does not go with `{ours}`; remove one")).into()),
            _ if self.disabled => Ok(None),
            (_, Some(Template(url)), _) => self.http(url, expander).map(Some),
            (Some(Template(command)), ..) => self.stdio(command, expander).map(Some),
        }
    }

    fn environment(&self, expander: &mut Expander<'_>) -> Result<(), Failure> {
        if let Some(Template(node)) = &self.env_file {
            let path = expander.path(node)?;
            let pairs = env_file::parse(&expander.file(&path, node)?).map_err(|line| {
                node.error(format!("line {line} of the file that it names must be NAME=value"))
            })?;
            expander.own.extend(pairs);
        }
        let mut own = expander.own.clone();
        for (name, Template(node)) in &self.env {
            if name.is_empty() || name.contains(['=', '\0']) {
                return Err(node.error("is not a variable's name; give the name and its value apart").into());
            }
            own.insert(name.clone(), expander.text(node, Use::Credential)?);
        }
        own.iter().for_each(|(name, value)| expander.secrets.add_named(name, value));
        expander.own = own;
        Ok(())
    }

    fn stdio(&self, node: &Node, expander: &mut Expander<'_>) -> Result<Transport, Failure> {
        self.environment(expander)?;
        let command = match expander.text(node, Use::Plain)?.trim() {
            "" => return Err(node.error("is empty; name the program to start").into()),
            path if path.contains('/') => expander.path(node)?.display().to_string(),
            name => name.to_owned(),
        };
        let mut args: Vec<String> = Vec::new();
        for Template(arg) in &self.args {
            let usage = if starts_script(&command, &args) { Use::Script } else { Use::Plain };
            args.push(expander.text(arg, usage)?);
        }
        expander.secrets.add_args(&args);
        let cwd = match &self.cwd {
            Some(Template(cwd)) => expander.path(cwd)?,
            None => node.source().base().into(),
        };
        let env = expander.own.iter().map(|(name, value)| (name.clone(), value.as_str().into())).collect();
        Ok(Transport::Stdio { command, args: args.into_iter().map(Into::into).collect(), env, cwd })
    }

    fn http(&self, node: &Node, expander: &mut Expander<'_>) -> Result<Transport, Failure> {
        self.environment(expander)?;
        let url = expander.text(node, Use::Plain)?;
        address::web(&url).ok_or_else(|| node.error("must be a URL that starts with http:// or https://"))?;
        expander.secrets.add_url(&url);
        let (mut headers, mut seen) = (BTreeMap::new(), BTreeSet::new());
        for (name, Template(node)) in &self.headers {
            HeaderName::try_from(name)
                .map_err(|_| node.error("is not a header's name; use letters, digits and -"))?;
            if !seen.insert(name.to_lowercase()) {
                return Err(node.error("is given twice, since case does not matter; remove one").into());
            }
            let value = expander.text(node, Use::Credential)?;
            let value = value.trim();
            HeaderValue::try_from(value).map_err(|_| node.error("must be one line of printable ASCII"))?;
            expander.secrets.add_header(value);
            headers.insert(name.clone(), value.into());
        }
        let url = url.trim().into();
        Ok(match &*self.transport {
            "a2a" => Transport::Agent { url, headers },
            other => Transport::Http { url, headers, sse: other == "sse" },
        })
    }
}

/// Whether the next argument follows a shell and its `-c`.
fn starts_script(command: &str, before: &[String]) -> bool {
    let is_shell =
        |word: &str| ["sh", "bash", "zsh", "dash"].iter().any(|shell| Path::new(word).ends_with(shell));
    before.last().is_some_and(|flag| flag.starts_with('-') && !flag.starts_with("--") && flag.contains('c'))
        && (is_shell(command) || before.iter().any(|word| is_shell(word)))
}
