//! The fleet as one caller may see it. What is hidden answers as what does not exist.

use std::{sync::Arc, time::Duration};

use arbora_invoke::Viewer;
use arbora_kernel::{
    Code, Effect, Error,
    policy::{Action, Class, Resource},
};
use fleet_catalog::{Catalog, Greeting, List, Tool, ToolRules};

use crate::{DELEGATE, DISCOVER, Fleet, Globs, Subscription, child::Lease, server::Server};

/// How long a request waits for a listing before it goes on with what is known.
pub(crate) const BRIEF: Duration = Duration::from_secs(3);

pub(crate) fn unknown_tool() -> Error {
    Error::new(Code::UnknownTool, "there is no such tool; `find` gives the ids")
}

pub(crate) fn unknown_server() -> Error {
    Error::new(Code::NotFound, "there is no such server")
}

impl Server {
    fn is_open_to(&self, viewer: &Viewer) -> bool {
        self.spec.load().tenants.contains(&viewer.caller.tenant)
    }

    /// The policy shows a server by permitting it, or any of its tools.
    pub(crate) fn is_visible(&self, viewer: &Viewer) -> Result<bool, Error> {
        if !self.is_open_to(viewer) {
            return Ok(false);
        }
        Ok(viewer.may(Action::Discover, &Resource::server(&self.name), Effect::Read)?
            || !self.tools(viewer)?.is_empty())
    }

    pub(crate) fn tools(&self, viewer: &Viewer) -> Result<Vec<Arc<Tool>>, Error> {
        let visible =
            |tool: &Arc<Tool>| viewer.sees(&tool.target).map(|sees| sees.then(|| tool.clone())).transpose();
        self.catalog(&viewer.caller).iter().flat_map(|catalog| &catalog.tools).filter_map(visible).collect()
    }

    /// The caller's child, started if need be.
    pub(crate) async fn lease(self: &Arc<Self>, viewer: &Viewer) -> Result<Lease, Error> {
        match self.existing_slot(&viewer.caller).and_then(|slot| slot.lease()) {
            Some(lease) => Ok(lease),
            None => Box::pin(self.slot(&viewer.caller)?.acquire(self)).await,
        }
    }
}

fn find(viewer: &Viewer, catalog: Option<&Catalog>, name: &str) -> Result<Option<Arc<Tool>>, Error> {
    match catalog.and_then(|catalog| catalog.tool(name)) {
        Some(tool) if viewer.sees(&tool.target)? => Ok(Some(tool.clone())),
        _ => Ok(None),
    }
}

impl Fleet {
    /// The servers of the caller's tenant. The policy is not applied yet.
    pub(crate) fn open_to(&self, viewer: &Viewer) -> Vec<Arc<Server>> {
        self.servers.load().values().filter(|server| server.is_open_to(viewer)).cloned().collect()
    }

    pub(crate) fn server(&self, viewer: &Viewer, name: &str) -> Option<Arc<Server>> {
        self.servers.load().get(name).filter(|server| server.is_open_to(viewer)).cloned()
    }

    /// A tool by its id, from what is known now.
    pub fn known_tool(&self, viewer: &Viewer, id: &str) -> Result<Arc<Tool>, Error> {
        let (server, name) = id.split_once('/').ok_or_else(unknown_tool)?;
        let catalog = self.server(viewer, server).and_then(|server| server.catalog(&viewer.caller));
        find(viewer, catalog.as_deref(), name)?.ok_or_else(unknown_tool)
    }

    /// Every tool that the caller's model may be told of, or none while a server is still being listed.
    pub async fn model_tools(
        &self,
        viewer: &Viewer,
        wanted: &Globs,
    ) -> Result<Option<Vec<Arc<Tool>>>, Error> {
        let mut servers = self.open_to(viewer);
        servers.retain(|server| viewer.caller.has_scope(DELEGATE) && wanted.may_match_below(&server.name));
        if !self.settle(viewer, &servers).await?.is_empty() {
            return Ok(None);
        }
        let mut tools = Vec::new();
        for server in servers {
            tools.extend(
                server
                    .tools(viewer)?
                    .into_iter()
                    .filter(|tool| wanted.matches(tool.id()) && tool.is_for_models()),
            );
        }
        Ok(Some(tools))
    }

    /// A tool as the caller's running child defines it. No child starts for a name that the caller cannot see.
    pub(crate) async fn live_tool(
        &self,
        viewer: &Viewer,
        server: &Arc<Server>,
        name: &str,
    ) -> Result<(Arc<Tool>, Lease), Error> {
        let running = server.existing_slot(&viewer.caller).and_then(|slot| slot.lease());
        let (lease, fresh) = match running {
            Some(lease) => (lease, false),
            None => (Box::pin(self.start_for(viewer, server, name)).await?, true),
        };
        if !fresh && lease.catalog.load().tool(name).is_none() && could_see(viewer, server, name)? {
            // Not every server announces a new tool.
            lease.signals.relist(List::Tools, false);
        }
        if !lease.signals.is_current() {
            Box::pin(self.briefly(BRIEF, lease.signals.current())).await;
        }
        let tool = find(viewer, Some(&lease.catalog.load()), name)?.ok_or_else(unknown_tool)?;
        Ok((tool, lease))
    }

    async fn start_for(&self, viewer: &Viewer, server: &Arc<Server>, name: &str) -> Result<Lease, Error> {
        let stored = server.stored.load_full();
        let known = find(viewer, stored.as_deref(), name)?.is_some();
        let listed = stored.as_ref().is_some_and(|catalog| catalog.tool(name).is_some());
        if !known && (listed || !could_see(viewer, server, name)?) {
            return Err(unknown_tool());
        }
        // A failed start must not tell a name that is missing from one that is hidden.
        server
            .lease(viewer)
            .await
            .map_err(|error| if known || stored.is_none() { error } else { unknown_tool() })
    }

    /// Waits briefly for listings that are under way, and names the servers that still lack one.
    pub(crate) async fn settle(
        &self,
        viewer: &Viewer,
        servers: &[Arc<Server>],
    ) -> Result<Vec<Arc<str>>, Error> {
        let child = |server: &Server| server.existing_slot(&viewer.caller).and_then(|slot| slot.child());
        let unsettled = |server: &&Arc<Server>| {
            server.is_pending() || child(server).is_some_and(|child| !child.signals.is_current())
        };
        servers.iter().filter(|server| server.is_unlisted()).for_each(|server| server.start_listing());
        let waiting: Vec<&Arc<Server>> = servers.iter().filter(unsettled).collect();
        // A server that hangs holds up the first searches, and not each one until it times out.
        let now = self.shared.base.clock.now();
        let is_recent =
            |server: &&&Arc<Server>| server.health.borrow().since.is_none_or(|since| now < since + BRIEF);
        let all = async {
            for server in waiting.iter().filter(is_recent) {
                match child(server) {
                    Some(child) => child.signals.current().await,
                    None => drop(server.health.subscribe().wait_for(|health| health.attempted).await.is_ok()),
                }
            }
        };
        self.briefly(BRIEF, all).await;
        let named = |server: &Arc<Server>| {
            server.is_visible(viewer).map(|sees| sees.then(|| server.name.clone())).transpose()
        };
        waiting.into_iter().filter(unsettled).filter_map(named).collect()
    }

    /// A server that the caller sees, once it has a catalog.
    pub(crate) async fn listed_server(
        &self,
        viewer: &Viewer,
        name: &str,
    ) -> Result<(Arc<Server>, Arc<Catalog>), Error> {
        let server = self.server(viewer, name).ok_or_else(unknown_server)?;
        if server.is_unlisted() {
            server.start_listing();
            server.health.subscribe().wait_for(|health| health.attempted).await.ok();
        }
        if !server.is_visible(viewer)? {
            return Err(unknown_server());
        }
        let catalog = server.catalog(&viewer.caller).ok_or_else(|| {
            let why = server.spec.load().transport.as_ref().err().map(|why| format!("it is disabled: {why}"));
            server.unavailable(&why.or_else(|| server.health.borrow().error.clone()).unwrap_or_default())
        })?;
        Ok((server, catalog))
    }

    /// What a server says of itself, for a caller who may find or call its tools.
    pub async fn greeting(&self, viewer: &Viewer, name: &str) -> Result<Greeting, Error> {
        viewer.require_scope(DELEGATE).or_else(|_| viewer.require_scope(DISCOVER))?;
        Ok(self.listed_server(viewer, name).await?.1.listing.greeting.clone())
    }

    pub fn sees_server(&self, viewer: &Viewer, name: &str) -> bool {
        self.server(viewer, name).is_some_and(|server| server.is_visible(viewer) == Ok(true))
    }

    /// The enabled servers that the caller may discover.
    pub fn server_names(&self, viewer: &Viewer) -> Vec<Arc<str>> {
        let shown = |server: &Arc<Server>| {
            viewer.caller.has_scope(DISCOVER)
                && server.spec.load().transport.is_ok()
                && server.is_visible(viewer) == Ok(true)
        };
        self.open_to(viewer).into_iter().filter(shown).map(|server| server.name.clone()).collect()
    }

    /// The caller's loaded tools that it may still load, by exposed name.
    pub fn loaded(&self, viewer: &Viewer) -> Vec<(String, Arc<Tool>)> {
        let now = self.shared.base.clock.now();
        let loaded = self.loads.lock().of(viewer.caller.subject(), now).cloned().unwrap_or_default();
        loaded.into_iter().filter_map(|(name, id)| Some((name, self.loadable(viewer, &id).ok()?))).collect()
    }

    /// The id behind the name of a loaded tool.
    pub fn loaded_id(&self, viewer: &Viewer, name: &str) -> Option<String> {
        self.loads.lock().of(viewer.caller.subject(), self.shared.base.clock.now())?.get(name).cloned()
    }

    pub fn has_loaded_from(&self, viewer: &Viewer, server: &str) -> bool {
        let mut loads = self.loads.lock();
        let mut ids = loads
            .of(viewer.caller.subject(), self.shared.base.clock.now())
            .into_iter()
            .flat_map(|loaded| loaded.values());
        ids.any(|id| id.split_once('/').is_some_and(|(from, _)| from == server))
    }

    pub(crate) fn loadable(&self, viewer: &Viewer, id: &str) -> Result<Arc<Tool>, Error> {
        viewer.require_scope(DELEGATE)?;
        let tool = self.known_tool(viewer, id)?;
        match viewer.may(Action::Load, &tool.target.resource, tool.target.effect)? {
            true => Ok(tool),
            false => Err(Error::new(Code::PolicyDenied, format!("the policy does not allow loading {id}"))),
        }
    }

    /// Keeps a resource followed, across restarts of the child, after the pipeline has allowed the subscription.
    pub fn hold(&self, viewer: &Viewer, server: &str, uri: &str) -> Option<Subscription> {
        Some(Subscription::new(self.server(viewer, server)?.existing_slot(&viewer.caller)?, uri))
    }
}

/// Whether a tool of this name would be visible with any effect.
fn could_see(viewer: &Viewer, server: &Server, name: &str) -> Result<bool, Error> {
    if name.len() > 1024 || server.spec.load().hides(name) {
        return Ok(false);
    }
    let resource = Resource::offered(Class::Tool, &server.name, name);
    Effect::ALL
        .into_iter()
        .try_fold(false, |seen, effect| Ok(seen || viewer.may(Action::Discover, &resource, effect)?))
}
