//! Prompts, resources and completions: reads that are passed to a child.

use std::{collections::BTreeMap, sync::Arc};

use arbora_invoke::{
    Confirm, Failure, Handler, Permit, Registry, Route, Router, Routing, Spec, Target, Verb, Viewer,
    async_trait,
};
use arbora_kernel::{
    Code, Digest, Effect, Error, Json, Object,
    policy::{Class, Resource},
};
use schemars::JsonSchema;

use super::text;
use crate::{DELEGATE, Fleet, Request, ToolRules, server::Server};

pub const GET_PROMPT: &str = "fleet.prompts.get";
pub const READ_RESOURCE: &str = "fleet.resources.read";
pub const SUBSCRIBE: &str = "fleet.resources.subscribe";
pub const COMPLETE: &str = "fleet.complete";
const NAME_BYTES: usize = 8192;

#[derive(JsonSchema)]
#[expect(dead_code, reason = "it documents params that are read raw")]
struct PromptParams {
    server: String,
    name: String,
    arguments: Option<BTreeMap<String, String>>,
}

#[derive(JsonSchema)]
#[expect(dead_code, reason = "it documents params that are read raw")]
struct ResourceParams {
    server: String,
    uri: String,
}

#[derive(JsonSchema)]
#[expect(dead_code, reason = "it documents params that are read raw")]
struct CompleteParams {
    server: String,
    r#ref: BTreeMap<String, String>,
    argument: BTreeMap<String, String>,
    context: Option<Json>,
}

pub(super) fn register(registry: &mut Registry, fleet: &Arc<Fleet>) {
    let spec = |id, summary| Spec::read(id, Verb::Ask, summary).scope(DELEGATE).carrier();
    let relay = |method| Relay { fleet: fleet.clone(), method };
    registry
        .add_routed::<PromptParams>(spec(GET_PROMPT, "Get a prompt of a server."), relay("prompts/get"))
        .add_routed::<ResourceParams>(
            spec(READ_RESOURCE, "Read a resource of a server."),
            relay("resources/read"),
        )
        .add_routed::<ResourceParams>(
            spec(SUBSCRIBE, "Have a server report changes of a resource."),
            relay("resources/subscribe"),
        )
        .add_routed::<CompleteParams>(
            spec(COMPLETE, "Complete an argument of a prompt or template."),
            relay("completion/complete"),
        );
}

struct Relay {
    fleet: Arc<Fleet>,
    method: &'static str,
}

#[async_trait]
impl Router for Relay {
    async fn route(&self, viewer: &Viewer, mut params: Object, _: Routing) -> Result<Route, Error> {
        let server = self.fleet.server(viewer, &text(&params, "server")?);
        let reference = params.object("ref");
        let (class, name) = match self.method {
            "prompts/get" => (Class::Prompt, text(&params, "name")?),
            "completion/complete" if reference.string("type").as_deref() == Some("ref/prompt") => {
                (Class::Prompt, text(&reference, "name")?)
            }
            "completion/complete" => (Class::Resource, text(&reference, "uri")?),
            _ => (Class::Resource, text(&params, "uri")?),
        };
        if name.len() > NAME_BYTES {
            return Err(Error::invalid(format!("a name or address is longer than {NAME_BYTES} bytes")));
        }
        let missing = || match class {
            Class::Prompt => Error::new(Code::NotFound, "there is no such prompt"),
            _ => Error::new(Code::NotFound, "there is no such resource").with("uri", &name),
        };
        let server = server.ok_or_else(missing)?;
        let resource = Resource::offered(class, &server.name, &name);
        let exposure = server.spec.load().exposure(&name, Effect::Read, true);
        let target = Target::new(
            resource,
            Effect::Read,
            Confirm::None,
            exposure,
            Digest::default(),
            Json::literal("true"),
        );
        if !viewer.sees(&target)? {
            return Err(missing());
        }
        let missing = missing();
        params.retain(|key| ["name", "uri", "arguments", "ref", "argument", "context"].contains(&key));
        Ok(Route {
            target: target.into(),
            arguments: params.to_json(),
            handler: Arc::new(Read { server, method: self.method, missing }),
        })
    }
}

struct Read {
    server: Arc<Server>,
    method: &'static str,
    missing: Error,
}

#[async_trait]
impl Handler for Read {
    async fn run(&self, permit: Permit) -> Result<Object, Failure> {
        let request = Request::new(
            self.method,
            Object::split(permit.arguments().raw()),
            self.server.spec.load().call_timeout,
        );
        let lease = self.server.lease(permit.viewer()).await?;
        match lease.request(Request { peer: permit.peer(), ..request }).await {
            // What the child lacks must read like what the policy hides.
            Err(Failure::Failed(error)) if self.is_missing(&error, &lease.catalog.load(), &permit) => {
                Err(Failure::Failed(self.missing.clone()))
            }
            other => other,
        }
    }
}

impl Read {
    fn is_missing(&self, error: &Error, catalog: &fleet_catalog::Catalog, permit: &Permit) -> bool {
        let asked = permit.arguments().value();
        let is_asked =
            |prompt: &Json| Object::split(prompt).string("name").as_deref() == asked["name"].as_str();
        match (self.method, error.detail::<i64>("code")) {
            ("resources/read", Some(-32002 | -32602)) => true,
            ("prompts/get", Some(_)) => {
                !catalog.listing.items(fleet_catalog::List::Prompts).iter().any(is_asked)
            }
            _ => false,
        }
    }
}
