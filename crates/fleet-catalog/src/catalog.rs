use std::sync::{Arc, OnceLock};

use arbora_invoke::{ActionClass, Confirm, Exposure, Target};
use arbora_kernel::{
    Digest, Effect, Json, Object,
    policy::{Class, Resource},
};
use foldhash::HashMap;

use crate::{
    Listing,
    effect::classify,
    search::{Document, Index},
};

/// What the configuration says of a server's tools.
pub trait ToolRules {
    fn hides(&self, tool: &str) -> bool;

    /// Beats the tool's annotations.
    fn effect_of(&self, tool: &str) -> Option<Effect>;

    /// `open_world` is what the tool says of itself.
    fn exposure(&self, tool: &str, effect: Effect, open_world: bool) -> Exposure;
}

pub struct Unconfigured;

impl ToolRules for Unconfigured {
    fn hides(&self, _: &str) -> bool {
        false
    }

    fn effect_of(&self, _: &str) -> Option<Effect> {
        None
    }

    fn exposure(&self, _: &str, effect: Effect, open_world: bool) -> Exposure {
        Exposure::of(effect, open_world, true)
    }
}

pub struct Tool {
    pub name: String,
    pub target: Arc<Target>,
    /// As the server sent it.
    pub definition: Object,
    /// Whether the schema asks for arguments to be repeated as HTTP headers.
    pub mirrors_arguments: bool,
}

impl Tool {
    pub fn id(&self) -> &str {
        &self.target.resource.id
    }

    /// Whether it stands for a remote agent.
    pub fn delegates(&self) -> bool {
        self.target.exposure.class == Some(ActionClass::Delegation)
    }

    pub fn description(&self) -> String {
        self.definition
            .string("description")
            .or_else(|| self.definition.string("title"))
            .unwrap_or_default()
            .into_owned()
    }

    /// A tool can ask to be shown to a server's own app alone.
    pub fn is_for_models(&self) -> bool {
        let ui = self.definition.object("_meta").object("ui");
        let audience = ui.get("visibility").and_then(|audience| audience.decode::<Vec<String>>().ok());
        audience.is_none_or(|audience| audience.iter().any(|who| who == "model"))
    }
}

/// One server's listing under its configuration. It never changes: a new listing makes a new catalog.
pub struct Catalog {
    pub listing: Arc<Listing>,
    /// Without those that the configuration hides.
    pub tools: Vec<Arc<Tool>>,
    server: Arc<str>,
    by_name: HashMap<String, usize>,
    index: OnceLock<Index>,
}

impl Catalog {
    pub fn build(server: &Arc<str>, listing: Arc<Listing>, rules: &dyn ToolRules) -> Self {
        let tool = |(definition, fingerprint): (&Json, Digest)| {
            let definition = Object::split(definition);
            let name = definition.string("name").filter(|name| !rules.hides(name))?.into_owned();
            let annotations = definition.object("annotations");
            let effect = rules.effect_of(&name).unwrap_or_else(|| classify(&name, &annotations));
            let open_world = annotations.get("openWorldHint").is_none_or(|hint| hint.bytes() != "false");
            let confirm = if effect == Effect::Destructive { Confirm::Approval } else { Confirm::None };
            let schema =
                definition.get("inputSchema").cloned().unwrap_or(Json::literal(r#"{"type":"object"}"#));
            let mirrors_arguments = memchr::memmem::find(schema.bytes(), b"x-mcp-header").is_some();
            let target = Target::new(
                Resource::offered(Class::Tool, server, &name),
                effect,
                confirm,
                rules.exposure(&name, effect, open_world),
                fingerprint,
                schema,
            );
            Some(Arc::new(Tool { name, target: target.into(), definition, mirrors_arguments }))
        };
        let tools: Vec<_> = listing.tools().filter_map(tool).collect();
        let by_name = tools.iter().enumerate().map(|(at, tool)| (tool.name.clone(), at)).collect();
        Self { listing, tools, server: server.clone(), by_name, index: OnceLock::new() }
    }

    pub fn tool(&self, name: &str) -> Option<&Arc<Tool>> {
        self.by_name.get(name).map(|at| &self.tools[*at])
    }

    /// Its documents are [`Catalog::tools`], in order. It is built on first use.
    pub fn index(&self) -> &Index {
        self.index.get_or_init(|| {
            let texts: Vec<(String, String)> = self.tools.iter().map(|tool| searchable(tool)).collect();
            Index::build(self.tools.iter().zip(&texts).map(|(tool, (description, details))| Document {
                id: tool.id(),
                name: &tool.name,
                group: &self.server,
                description,
                details,
            }))
        })
    }
}

/// The title and description, and the names and descriptions of the parameters.
fn searchable(tool: &Tool) -> (String, String) {
    let description =
        ["title", "description"].map(|key| tool.definition.string(key).unwrap_or_default()).join(" ");
    let mut details = String::new();
    for (name, schema) in Object::split(&tool.target.schema).object("properties").iter() {
        details.extend([&name, " ", &Object::split(schema).string("description").unwrap_or_default(), " "]);
    }
    (description, details)
}
