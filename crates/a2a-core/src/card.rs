//! Agent cards. A card is built from what is wired, and holds no empty value, because verifiers disagree on
//! whether one is signed.

mod sign;

use serde_json::{Value, json};
pub use sign::{KEY_SET, Signer};

use crate::{Profile, READ, Skill, WRITE};

const DATA: &str = "application/json";
/// The extension that lists, on the extended card, the agents that its caller may use.
const AGENTS: &str = "urn:arbora:a2a:agents:v1";
const OLD_VERSION: &str = "0.3.0";
const SCOPES: [&str; 2] = [READ, WRITE];

/// An agent, and where it is served.
pub struct Listed<'a> {
    pub name: &'a str,
    pub profile: &'a Profile,
    pub url: String,
}

pub struct Card<'a> {
    pub agent: Listed<'a>,
    pub pushes: bool,
    /// Empty on a public card.
    pub agents: Vec<Listed<'a>>,
}

fn or<'a>(text: &'a str, otherwise: &'a str) -> &'a str {
    if text.is_empty() { otherwise } else { text }
}

fn skill(Skill { id, name, description, tags }: &Skill) -> Value {
    let (name, tags) = (or(name, id), if tags.is_empty() { std::slice::from_ref(id) } else { tags });
    json!({"id": id, "name": name, "description": or(description, name), "tags": tags})
}

/// Every endpoint takes a call as data, and answers it so.
fn with_data(modes: &[String]) -> Vec<&str> {
    modes.iter().map(String::as_str).filter(|mode| *mode != DATA).chain([DATA]).collect()
}

impl Listed<'_> {
    fn description(&self) -> &str {
        or(&self.profile.description, self.name)
    }
}

impl Card<'_> {
    /// What both versions say alike.
    fn common(&self) -> Value {
        let Listed { name, profile, .. } = self.agent;
        let call = json!({
            "id": "arbora.call",
            "name": "Run one call",
            "description": "A message whose one part is the data {op, params} runs that call as a durable task, \
                with no model. Its artifact is the call's envelope.",
            "tags": ["operations"],
            "inputModes": [DATA],
            "outputModes": [DATA],
        });
        let mut card = json!({
            "name": name,
            "description": self.agent.description(),
            "version": env!("CARGO_PKG_VERSION"),
            "capabilities": {"streaming": true, "pushNotifications": self.pushes},
            "defaultInputModes": with_data(&profile.input_modes),
            "defaultOutputModes": with_data(&profile.output_modes),
            "skills": profile.skills.iter().map(skill).chain([call]).collect::<Value>(),
        });
        if !self.agents.is_empty() {
            let listed = |agent: &Listed| json!({"name": agent.name, "description": agent.description(), "url": agent.url});
            card["capabilities"]["extensions"] = json!([{
                "uri": AGENTS,
                "description": "The agents of this host that the caller may use.",
                "params": {"agents": self.agents.iter().map(listed).collect::<Value>()},
            }]);
        }
        card
    }

    fn v1(&self) -> Value {
        let interfaces = [("JSONRPC", "1.0"), ("HTTP+JSON", "1.0"), ("JSONRPC", "0.3")].map(|(binding, version)| {
            json!({"url": self.agent.url, "protocolBinding": binding, "protocolVersion": version})
        });
        let own = json!({
            "supportedInterfaces": interfaces,
            "capabilities": {"extendedAgentCard": true},
            "securitySchemes": {"bearer": {"httpAuthSecurityScheme": {"scheme": "bearer"}}},
            "securityRequirements": [{"schemes": {"bearer": {"list": SCOPES}}}],
        });
        merged(self.common(), own)
    }

    /// Without the members that have their default values, which is how it is signed.
    fn v03_signed(&self) -> Value {
        let own = json!({
            "url": self.agent.url,
            "supportsAuthenticatedExtendedCard": true,
            "capabilities": {"stateTransitionHistory": true},
            "securitySchemes": {"bearer": {"scheme": "bearer"}},
            "security": [{"bearer": SCOPES}],
        });
        merged(self.common(), own)
    }

    /// What a client of 1.0 makes of the card for 0.3, if it reads only that version's members.
    fn v03_as_v1(&self) -> Value {
        let interface =
            json!({"url": self.agent.url, "protocolBinding": "JSONRPC", "protocolVersion": OLD_VERSION});
        merged(self.v1(), json!({"supportedInterfaces": [interface]}))
    }

    /// A client of 1.0 may fetch a card before it names its version, so the card for 0.3 is both in one.
    fn both(&self) -> Value {
        let defaults = json!({
            "protocolVersion": OLD_VERSION,
            "preferredTransport": "JSONRPC",
            "securitySchemes": {"bearer": {"type": "http"}},
        });
        merged(merged(self.v1(), self.v03_signed()), defaults)
    }
}

fn merged(base: Value, more: Value) -> Value {
    match (base, more) {
        (Value::Object(mut base), Value::Object(more)) => {
            for (name, value) in more {
                let member = base.entry(name).or_insert(Value::Null);
                *member = merged(member.take(), value);
            }
            base.into()
        }
        (_, more) => more,
    }
}

#[cfg(test)]
mod tests;
