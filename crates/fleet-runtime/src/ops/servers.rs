use std::sync::Arc;

use arbora_invoke::{
    Confirm, Failure, NoParams, Operation, Permit, Principals, Registry, Spec, Verb, Viewer, async_trait,
};
use arbora_kernel::Error;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{DISCOVER, Fleet, server::Server, view::unknown_server};

const ADMIN: &str = "ops:admin";

pub(super) fn register(registry: &mut Registry, fleet: &Arc<Fleet>) {
    registry
        .add(Status(fleet.clone()))
        .add(All(fleet.clone()))
        .add(Restart(fleet.clone()))
        .add(Logs(fleet.clone()));
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum State {
    /// It is being listed for the first time.
    Pending,
    /// Its tools are known, and it starts on first use.
    Idle,
    Running,
    Failed,
    Disabled,
}

#[derive(Serialize, JsonSchema)]
struct Report {
    name: Arc<str>,
    state: State,
    tools: usize,
    #[serde(skip_serializing_if = "Option::is_none")]
    error: Option<String>,
    warnings: Vec<String>,
    /// For administrators: the name of every tool that it lists, hidden or not.
    #[serde(skip_serializing_if = "Option::is_none")]
    offered: Option<Vec<String>>,
    /// Shown to the owner.
    #[serde(skip_serializing_if = "Option::is_none")]
    pids: Option<Vec<u32>>,
}

/// With no viewer, nothing is hidden.
fn report(server: &Server, permit: &Permit, viewer: Option<&Viewer>) -> Result<Report, Error> {
    let (spec, children, catalog) = (server.spec.load(), server.children(), server.catalog(permit.caller()));
    let (state, error) = match (&spec.transport, server.health.borrow().error.clone()) {
        (Err(why), _) => (State::Disabled, Some(why.clone())),
        _ if !children.is_empty() => (State::Running, None),
        (_, Some(error)) => (State::Failed, Some(error)),
        _ if catalog.is_none() => (State::Pending, None),
        _ => (State::Idle, None),
    };
    let tools = match viewer {
        Some(viewer) => server.tools(viewer)?,
        None => catalog.iter().flat_map(|catalog| catalog.tools.clone()).collect(),
    };
    let unchecked = tools.iter().filter(|tool| tool.target.schema_fault().is_some());
    let mut warnings: Vec<String> =
        (catalog.iter().flat_map(|catalog| catalog.listing.warnings()).map(|warning| spec.redact(warning)))
            .chain(unchecked.map(|tool| {
                format!("the schema of {} does not compile, so its arguments go unchecked", tool.name)
            }))
            .collect();
    let listing = catalog.as_ref().filter(|_| viewer.is_none()).map(|catalog| &catalog.listing);
    let offered = listing.map(|listing| listing.tool_names());
    if let Some((listing, offered)) = listing.zip(offered.as_ref()) {
        let rules =
            [&spec.deny].into_iter().chain(&spec.allow).chain(spec.effects.iter().map(|(globs, _)| globs));
        // These also name prompts and resources, and a resource's address need not be listed.
        let names = listing.names();
        let trust = [&spec.trusted, &spec.closed_world].into_iter().flat_map(|globs| globs.unmatched(&names));
        let unmatched = rules
            .flat_map(|globs| globs.unmatched(offered))
            .chain(trust.filter(|pattern| !pattern.contains(':')));
        warnings.extend(
            unmatched.map(|pattern| format!("the configured pattern {pattern} matches none of its tools")),
        );
    }
    let pids =
        permit.caller().is_owner().then(|| children.iter().filter_map(|child| child.link.pid()).collect());
    Ok(Report { name: server.name.clone(), state, tools: tools.len(), error, warnings, offered, pids })
}

#[derive(Serialize, JsonSchema)]
struct Search {
    /// Whether `find` ranks by meaning as well as by words.
    semantic: bool,
}

#[derive(Serialize, JsonSchema)]
struct Fleetwide {
    servers: Vec<Report>,
    search: Search,
}

const LEXICAL: Search = Search { semantic: false };

struct Status(Arc<Fleet>);

#[async_trait]
impl Operation for Status {
    type Params = NoParams;
    type Output = Fleetwide;
    const SPEC: Spec =
        Spec::read("fleet.status", Verb::Find, "Show the state of each server.").scope(DISCOVER);

    async fn run(&self, permit: Permit, _: NoParams) -> Result<Fleetwide, Failure> {
        let (viewer, mut servers) = (permit.viewer(), Vec::new());
        for server in self.0.open_to(viewer) {
            if server.is_visible(viewer)? {
                if server.is_pending() {
                    server.start_listing();
                }
                servers.push(report(&server, &permit, Some(viewer))?);
            }
        }
        Ok(Fleetwide { servers, search: LEXICAL })
    }
}

struct All(Arc<Fleet>);

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Patience {
    /// Wait until every server has been listed or has failed.
    #[serde(default)]
    wait: bool,
    /// Start each server that is not running, to see whether it still works, and wait for that.
    #[serde(default)]
    probe: bool,
}

#[async_trait]
impl Operation for All {
    type Params = Patience;
    type Output = Fleetwide;
    const SPEC: Spec =
        Spec::read("fleet.servers.list", Verb::Find, "Show every configured server, of any tenant.")
            .scope(ADMIN)
            .administrative(Principals::LocalTenant);

    async fn run(&self, permit: Permit, Patience { wait, probe }: Patience) -> Result<Fleetwide, Failure> {
        let servers = self.0.servers.load_full();
        servers
            .values()
            .filter(|server| probe || server.is_pending())
            .for_each(|server| server.start_listing());
        for server in servers.values().filter(|_| wait || probe) {
            server.started().await;
        }
        let servers =
            servers.values().map(|server| report(server, &permit, None)).collect::<Result<_, _>>()?;
        Ok(Fleetwide { servers, search: LEXICAL })
    }
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Name {
    server: String,
}

impl Name {
    fn of(&self, fleet: &Fleet) -> Result<Arc<Server>, Error> {
        fleet.servers.load().get(&*self.server).cloned().ok_or_else(unknown_server)
    }
}

struct Restart(Arc<Fleet>);

#[async_trait]
impl Operation for Restart {
    type Params = Name;
    type Output = Report;
    const SPEC: Spec =
        Spec::write("fleet.servers.restart", Verb::Manage, "Stop a server's children, and list it again.")
            .scope(ADMIN)
            .administrative(Principals::LocalTenant)
            .confirm(Confirm::Plan);

    async fn run(&self, permit: Permit, name: Name) -> Result<Report, Failure> {
        let server = name.of(&self.0)?;
        server.restart().await;
        server.started().await;
        Ok(report(&server, &permit, None)?)
    }
}

struct Logs(Arc<Fleet>);

#[derive(Serialize, JsonSchema)]
struct Lines {
    /// The latest 500, oldest first, without the server's configured secrets.
    lines: Vec<String>,
}

#[async_trait]
impl Operation for Logs {
    type Params = Name;
    type Output = Lines;
    const SPEC: Spec = Spec::read("fleet.servers.logs", Verb::Ask, "Show what a server printed.")
        .scope(ADMIN)
        .administrative(Principals::LocalTenant);

    async fn run(&self, _: Permit, name: Name) -> Result<Lines, Failure> {
        Ok(Lines { lines: name.of(&self.0)?.lines() })
    }
}
