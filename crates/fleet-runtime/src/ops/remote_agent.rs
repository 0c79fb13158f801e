//! Calls to a remote agent. It sees one credential for all principals, so the host tells their tasks apart: each id
//! goes out with a tag that fits one caller, and comes back in only with that tag.

use arbora_durable::HostKey;
use arbora_invoke::Permit;
use arbora_kernel::{Code, Digest, Error, Json, Object};

/// The tool that gives a remote agent a message.
pub const SEND: &str = "send";
const IDS: [&str; 2] = ["task_id", "context_id"];
const TAG_DIGITS: usize = 16;

/// How the text of a result names a task, after the agent's own words, so that the host can tag it there.
pub fn mention(task_id: &str) -> String {
    format!("task_id {}", Json::of(task_id))
}

pub(super) struct AgentCall<'a> {
    pub key: &'a HostKey,
    pub server: &'a str,
    pub permit: &'a Permit,
}

impl AgentCall<'_> {
    /// The call's arguments, with the agent's own ids.
    pub fn arguments(&self, tool: &str) -> Result<Json, Error> {
        let mut arguments = Object::split(self.permit.arguments().raw());
        for field in IDS {
            let Some(given) = arguments.take(field) else { continue };
            let id = given.as_str().and_then(|given| self.untagged(field, &given)).ok_or_else(|| {
                Error::new(Code::NotFound, format!("there is no such {field}; pass one as `send` gave it"))
                    .with("field", field)
            })?;
            arguments.set(field, id);
        }
        // A task follows the remote one with reads, which it can take up again after a restart.
        if tool == SEND && self.permit.task().is_some() {
            arguments.set("wait", Json::of(&false));
        }
        Ok(arguments.to_json())
    }

    /// The agent's result, with the caller's ids.
    pub fn result(&self, mut result: Object) -> Object {
        let mut data = result.object("structuredContent");
        let content = result.get("content").and_then(Json::items).unwrap_or_default();
        if let (Some(id), Some(words), [block]) = (data.string("task_id"), data.string("text"), &content[..])
        {
            let block = Object::split(block);
            // The agent's words stay as they are, whatever they hold.
            let advice = block.string("text").unwrap_or_default();
            let advice = advice.strip_prefix(&*words).unwrap_or_default();
            let text =
                [&*words, &advice.replace(&mention(&id), &mention(&self.tagged("task_id", &id)))].concat();
            result.set("content", Json::array([&block.with("text", Json::of(&text)).to_json()]));
        }
        for field in IDS {
            if let Some(tagged) = data.string(field).map(|id| self.tagged(field, &id)) {
                data.set(field, Json::of(&tagged));
            }
        }
        result.with("structuredContent", data.to_json())
    }

    /// The field counts too, as an agent may number its tasks and its contexts alike.
    fn tagged(&self, field: &str, id: &str) -> String {
        let subject = self.permit.caller().subject().to_string();
        let tag = self.key.keyed(Digest::of_parts(["remote agent", self.server, &subject, field, id]));
        format!("{id}.{}", &tag.to_string()[..TAG_DIGITS])
    }

    fn untagged(&self, field: &str, given: &str) -> Option<Json> {
        let (id, _) = given.rsplit_once('.')?;
        // Comparing digests takes no longer for a tag that is nearly right.
        (Digest::of(self.tagged(field, id)) == Digest::of(given)).then(|| Json::of(id))
    }
}
