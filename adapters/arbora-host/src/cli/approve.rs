//! `approve`: shows a waiting call or a held item, asks, and signs if there is a key.

use std::path::Path;

use admission::{Binding, CONFIRM, Item};
use arbora_kernel::{Digest, Json, Object, text};
use serde_json::{Value, json};

use super::{keys, print::say, session::Session};
use crate::{
    fault::{Fault, Result},
    local::Invocation,
};

/// What waits, as the host shows it.
struct Waiting {
    members: Object,
    binding: Binding,
    content: Json,
}

impl Waiting {
    /// The binding must be of what is shown, so that no signature is of anything else.
    async fn fetch(session: &mut Session<'_>, reference: &str, is_item: bool) -> Result<Self> {
        let (op, name, content) =
            if is_item { ("held.get", "item_ref", "content") } else { ("plans.get", "plan_ref", "params") };
        let params = Json::of(&json!({name: reference}));
        let envelope =
            session.send(op, &Invocation { params, idempotency_key: None, plan_ref: None }).await?;
        // A script gets a refusal as an envelope.
        let members = Object::split(&envelope.result().or_else(|_| session.printed(&envelope))?);
        let binding = keys::binding(&members.string("binding").unwrap_or_default())?;
        let content = members.get(content).cloned().unwrap_or(Json::EMPTY);
        if binding.reference != reference || binding.content_sha256 != Digest::of(content.bytes()) {
            return Err(Fault::refused("the host's binding is not of what it shows"));
        }
        Ok(Self { members, binding, content })
    }

    fn line(text: &str) -> String {
        text::shorten(&text::printable(text), 2000)
    }

    fn who(&self) -> String {
        let (Binding { principal, tenant, .. }, kind) =
            (&self.binding, self.members.string("kind").unwrap_or_default());
        Self::line(&format!("{principal} ({kind}, tenant {tenant})"))
    }

    fn warning(&self) -> String {
        let warn = |source| {
            format!("\nIts run has read untrusted content, from {source}, which may have steered it.")
        };
        self.members
            .object("trust_mark")
            .string("source")
            .map(|source| warn(Self::line(&source)))
            .unwrap_or_default()
    }

    fn call(&self, always: bool) -> String {
        let [op, principal] = [&self.binding.op, &self.binding.principal].map(|text| Self::line(text));
        let effect = Self::line(&self.members.string("effect").unwrap_or_default());
        let mut shown =
            format!("{} wants to run {op} [{effect}] with\n{}", self.who(), text::pretty(&self.content));
        shown.push_str(&self.warning());
        if always {
            shown.push_str(&format!(
                "\nWith --always, {principal} may run {op} from now on, with any arguments."
            ));
        }
        shown
    }

    fn item(&self) -> String {
        let mut shown = self.members.clone();
        shown.retain(|name| ["name", "state", "checklist", "verifications"].contains(&name));
        let mut content = Object::split(&self.content);
        content.remove("nonce");
        let [about, content] = [shown, content].map(|part| text::pretty(&part.to_json()));
        format!(
            "A {} of {} is held:\n{about}\n{content}{}",
            Self::line(&self.binding.op),
            self.who(),
            self.warning()
        )
    }
}

fn ask() -> Result {
    eprint!("Approve? [y/N] ");
    let answer = std::io::stdin().lines().next().transpose()?.unwrap_or_default();
    match &*answer.trim().to_lowercase() {
        "y" | "yes" => Ok(()),
        _ => Err(Fault::refused("not approved; it still waits")),
    }
}

pub async fn run(
    session: &mut Session<'_>,
    reference: &str,
    yes: bool,
    always: bool,
    key: Option<&Path>,
) -> Result {
    let (key, is_item) = (key.map(keys::load).transpose()?, reference.starts_with(Item::REF_PREFIX));
    if is_item && always {
        return Err(Fault::usage("--always is for a call, and this is a held item"));
    }
    let waiting = Waiting::fetch(session, reference, is_item).await?;
    if !(yes && session.target.json) {
        let shown = if is_item { waiting.item() } else { waiting.call(always) };
        if session.target.json { eprintln!("{shown}") } else { say(shown)? }
    }
    if !yes {
        ask()?;
    }
    let binding = &waiting.binding;
    let (op, params) = match key {
        Some(key) => {
            let mut params = match is_item {
                true => {
                    json!({"item_ref": reference, "item_kind": binding.op, "content_digest": binding.content_sha256})
                }
                false => json!({"plan_ref": reference, "pending_call_id": binding.pending_call_id}),
            };
            params["confirmation_kind"] = json!(binding.confirmation_kind);
            params["task_id"] = json!(binding.task_id);
            params["signature"] = key.sign(&binding.bytes()).into();
            (CONFIRM, params)
        }
        None if is_item => {
            ("held.admit", json!({"item_ref": reference, "content_digest": binding.content_sha256}))
        }
        None => ("plans.approve", json!({"plan_ref": reference, "always": always})),
    };
    let is_refused = |result: &Value| result["verdict"] == "deny" || result["outcome"] == "rejected";
    let then = match binding.task_id {
        Some(_) => "Approved. Its task goes on.",
        None if is_item => "Approved. The program can now be run.",
        None => "Approved. The caller can now repeat the call.",
    };
    let result =
        session.report(op, params, |result| if is_refused(result) { Ok(()) } else { say(then) }).await?;
    match is_refused(&result) {
        true if is_item => Err(Fault::refused("the decider rejected it, so it stays held")),
        true => Err(Fault::refused("the decider denied it, so it does not run")),
        false => Ok(()),
    }
}
