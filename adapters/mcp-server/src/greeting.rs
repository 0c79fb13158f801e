//! `initialize` and `server/discover`.

use std::borrow::Cow;

use arbora_kernel::{Json, Object};
use mcp_wire::{IMPLEMENTATION, LATEST_LEGACY, MODERN, RpcError};

use crate::{
    client::Answer,
    errors::{is_supported, rpc, supported_versions},
    methods::Context,
};

const OWN: Json = Json::literal(r#"{"tools":{"listChanged":true},"resources":{},"logging":{}}"#);
const MOST_NAMED: usize = 100;

/// The revision that answers an `initialize`.
pub fn negotiate(params: &Object) -> Cow<'_, str> {
    let known = |wanted: &str| wanted != MODERN && is_supported(wanted);
    params.string("protocolVersion").filter(|wanted| known(wanted)).unwrap_or(LATEST_LEGACY.into())
}

impl Context {
    pub async fn initialize(&self, params: &Object) -> Answer {
        let (greeting, version) = (self.offer_tasks(self.greeting().await?), negotiate(params));
        Ok(greeting.with("protocolVersion", Json::of(&version)).with("serverInfo", IMPLEMENTATION))
    }

    pub async fn discover(&self) -> Answer {
        Ok(self
            .offer_tasks(self.greeting().await?)
            .with("supportedVersions", Json::of(&supported_versions())))
    }

    /// `capabilities` and `instructions`.
    pub async fn greeting(&self) -> Result<Object, RpcError> {
        let Some(name) = &self.client.server else {
            return Ok(Object::new()
                .with("capabilities", OWN)
                .with("instructions", Json::of(&self.instructions())));
        };
        let mut theirs = self.server.fleet.greeting(&self.viewer(), name).await.map_err(rpc)?;
        theirs.capabilities.entry("tools".into()).or_insert(Json::EMPTY);
        let mut capabilities = Object::new();
        for (name, capability) in theirs.capabilities {
            match &*name {
                // A restart or a reload can change any list.
                "tools" | "prompts" | "resources" => capabilities
                    .set(name, Object::split(&capability).with("listChanged", Json::of(&true)).to_json()),
                "completions" | "logging" => capabilities.set(name, capability),
                _ => {}
            }
        }
        let greeting = Object::new().with("capabilities", capabilities.to_json());
        Ok(theirs
            .instructions
            .iter()
            .fold(greeting, |greeting, text| greeting.with("instructions", Json::of(text))))
    }

    fn instructions(&self) -> String {
        let names = self.server.fleet.server_names(&self.viewer());
        let servers = match names.len() {
            0 => "none".into(),
            1..=MOST_NAMED => names.join(", "),
            all => format!("{} and {} more", names[..MOST_NAMED].join(", "), all - MOST_NAMED),
        };
        format!(
            "Arbora is the gateway to these servers: {servers}.\n\
             Use `find` with a few words to get a tool's id and schema. Then pass the id as `op`, and its arguments as \
             `params`, to the verb that the hit names: `ask` for reads, `act` for the rest.\n\
             Registry digest: {}",
            self.server.pipeline.registry().digest()
        )
    }
}
