use std::{collections::BTreeMap, sync::Arc, time::Duration};

use arbora_invoke::{
    Failure, Handler, Permit, Registry, Route, Router, Routing, Spec, Verb, Viewer, async_trait,
};
use arbora_kernel::{Code, Error, Json, Object};
use fleet_catalog::Tool;
use schemars::JsonSchema;

use super::{remote_agent::AgentCall, text};
use crate::{DELEGATE, DISCOVER, Fleet, Request, child::Lease, view::unknown_tool};

#[derive(JsonSchema)]
#[schemars(deny_unknown_fields)]
#[expect(dead_code, reason = "it documents params that are read raw")]
struct Params {
    server: String,
    tool: String,
    arguments: Option<BTreeMap<String, Json>>,
}

pub(super) fn register(registry: &mut Registry, fleet: &Arc<Fleet>) {
    let summary = "Call a tool of a server. The effect is the tool's own.";
    let spec = Spec::write(Registry::TOOL_CALL, Verb::Act, summary).scope(DELEGATE).carrier();
    registry.add_routed::<Params>(spec, ToolRouter(fleet.clone()));
}

struct ToolRouter(Arc<Fleet>);

#[async_trait]
impl Router for ToolRouter {
    async fn route(&self, viewer: &Viewer, mut params: Object, routing: Routing) -> Result<Route, Error> {
        let arguments = params.take("arguments").map_or(Json::EMPTY, Json::unquoted_object);
        let (server, name) = (text(&params, "server")?, text(&params, "tool")?);
        if params.iter().any(|(key, _)| key != "server" && key != "tool") {
            return Err(Error::invalid(
                "fleet.call takes `server`, `tool` and `arguments`, and nothing else",
            ));
        }
        let server = self.0.server(viewer, &server).ok_or_else(unknown_tool)?;
        let (tool, lease) = match routing {
            Routing::Live => {
                self.0.live_tool(viewer, &server, &name).await.map(|(tool, lease)| (tool, Some(lease)))?
            }
            Routing::Stored => {
                Box::pin(self.0.settle(viewer, std::slice::from_ref(&server))).await?;
                (self.0.known_tool(viewer, &format!("{}/{name}", server.name))?, None)
            }
        };
        let (target, timeout) = (tool.target.clone(), server.spec.load().call_timeout);
        Ok(Route { target, arguments, handler: Arc::new(ToolCall { tool, lease, timeout }) })
    }

    fn candidates(&self, viewer: &Viewer, name: &str) -> Vec<String> {
        let servers = self.0.open_to(viewer).into_iter().filter(|_| viewer.caller.has_scope(DISCOVER));
        let tools = servers.filter_map(|server| server.catalog(&viewer.caller)?.tool(name).cloned());
        tools
            .filter(|tool| viewer.sees(&tool.target) == Ok(true))
            .map(|tool| tool.id().to_owned())
            .take(20)
            .collect()
    }
}

struct ToolCall {
    tool: Arc<Tool>,
    lease: Option<Lease>,
    timeout: Duration,
}

#[async_trait]
impl Handler for ToolCall {
    async fn run(&self, permit: Permit) -> Result<Object, Failure> {
        let lease =
            self.lease.as_ref().ok_or_else(|| Error::new(Code::Internal, "an explanation cannot be run"))?;
        let name = self.tool.definition.get("name").cloned().unwrap_or(Json::NULL);
        let server = &lease.signals.server;
        let agent = server.spec.load().is_agent().then(|| AgentCall {
            key: &server.shared.base.key,
            server: &server.name,
            permit: &permit,
        });
        let arguments = match &agent {
            Some(agent) => agent.arguments(&self.tool.name)?,
            None => permit.arguments().raw().clone(),
        };
        let mut params = Object::new().with("name", name).with("arguments", arguments);
        if self.tool.delegates()
            && let Some(delegation) = permit.delegation()
        {
            params.set("_meta", Object::new().with("arboraDelegation", delegation).to_json());
        }
        let mirrored = self.tool.mirrors_arguments.then_some(&self.tool.target.schema);
        let result = lease
            .request(Request {
                method: "tools/call",
                params,
                mirrored,
                peer: permit.peer(),
                timeout: self.timeout,
            })
            .await?;
        Ok(match agent {
            Some(agent) => agent.result(result),
            None => result,
        })
    }
}
