//! A person who signs, with none of the host's code.

use arbora_tests::*;
use base64::prelude::{BASE64_URL_SAFE_NO_PAD as BASE64, Engine as _};
use ed25519_dalek::{Signer, SigningKey};

use crate::governed::*;

pub const CONFIRM: &str = "arbora.plan/confirm";
pub const SCOPES: &str = "plan:approve,mcp:discover,mcp:delegate,kg:read,kg:write";
/// A value that no audit record may hold.
pub const SECRET: &str = "hunter2-hunter2";

#[derive(Clone)]
pub struct Person {
    pub name: &'static str,
    pub client: A2a,
    key: SigningKey,
}

impl Person {
    /// With a registered key.
    pub async fn new(host: &Host, name: &'static str) -> Self {
        let person = Self::unregistered(host, name).await;
        person.register(host, &[]).await;
        person
    }

    /// Their key follows from their name.
    pub async fn unregistered(host: &Host, name: &'static str) -> Self {
        let caller = host.caller_with(name, &["--kind", "human", "--scope", SCOPES]).await;
        let seed = format!("{name:32}").into_bytes().try_into().unwrap();
        Self { name, client: caller.a2a(Binding::JsonRpc), key: SigningKey::from_bytes(&seed) }
    }

    pub fn public_key(&self) -> String {
        BASE64.encode(self.key.verifying_key())
    }

    pub async fn register(&self, host: &Host, flags: &[&str]) {
        owner(host, &[&["keys", "add", "--principal", self.name, &self.public_key()], flags].concat()).await;
    }

    pub async fn revoke(&self, host: &Host) {
        owner(host, &["keys", "revoke", "--principal", self.name]).await;
    }

    pub fn sign(&self, bytes: &[u8]) -> String {
        BASE64.encode(self.key.sign(bytes).to_bytes())
    }

    /// The params that approve a task's pending call.
    #[track_caller]
    pub fn approval(&self, task: &Task) -> Value {
        let call = pending(task);
        json!({
            "confirmation_kind": "tool_action",
            "taskId": task.id(),
            "pendingCallId": call["pending_call_id"],
            "planRef": call["plan_ref"],
            "signature": self.sign(&bytes(&call["binding"])),
        })
    }

    /// The params that admit a held item.
    pub fn admission(&self, item: &Value) -> Value {
        json!({
            "confirmation_kind": "held_item",
            "itemRef": item["item_ref"],
            "itemKind": item["item_kind"],
            "contentDigest": item["content_digest"],
            "signature": self.sign(&bytes(&item["binding"])),
        })
    }

    /// The envelope of a confirmation.
    pub async fn confirm(&self, params: Value) -> Value {
        let answer = self.client.call(CONFIRM, params).await;
        if answer.is_ok() { answer.result() } else { &answer.error()["data"] }.clone()
    }

    /// The same on REST.
    pub async fn confirm_on_rest(&self, params: Value) -> Value {
        self.client.caller.op("plans.confirm", snake_case(params)).await.body
    }

    /// A task of their own, which waits to call `lab/destroy`.
    pub async fn waiting(&self) -> Task {
        self.client.send(call_message("lab/destroy", json!({"password": SECRET}))).await
    }
}

pub fn snake_case(params: Value) -> Value {
    let letter = |it: char| if it.is_uppercase() { format!("_{}", it.to_lowercase()) } else { it.into() };
    let members = params.as_object().unwrap().iter();
    members.map(|(name, value)| (name.chars().map(letter).collect::<String>(), value.clone())).collect()
}

#[track_caller]
pub fn pending(task: &Task) -> &Value {
    task.is("input-required").notice("pending_call")
}

#[track_caller]
pub fn bytes(text: &Value) -> Vec<u8> {
    BASE64.decode(text.as_str().unwrap()).unwrap()
}

/// How an envelope ends: in a verdict or an outcome, or in a refusal's reason or else its code.
#[track_caller]
pub fn ending(envelope: &Value) -> &str {
    let (result, error) = (&envelope["result"], &envelope["error"]);
    let named = [&result["verdict"], &result["outcome"], &error["details"]["reason"], &error["code"]];
    named.into_iter().find_map(Value::as_str).unwrap_or_else(|| panic!("{envelope}"))
}

/// The records that approvers' requests left about a plan or an item. The log must verify, and hold no value.
pub async fn rulings(host: &Host, reference: &Value) -> Vec<Value> {
    assert_eq!(owner(host, &["audit", "verify"]).await["intact"], true);
    let export = host.cli(&["audit", "export"]).await;
    assert!(!export.stdout.contains(SECRET));
    let rules = |op: &str| op.starts_with("plans.") || op.starts_with("held.");
    let linked = |record: &Value| record["ref"] == *reference && record["op"].as_str().is_some_and(rules);
    export.lines().into_iter().filter(linked).collect()
}

/// Why each record refuses, or else its event.
pub fn reasons(records: &[Value]) -> Vec<&str> {
    let named = records.iter().map(|it| [&it["evidence"]["reason"], &it["outcome"], &it["event"]]);
    named.filter_map(|names| names.into_iter().find_map(Value::as_str)).collect()
}

/// What the embedder's decider has been asked about calls and items.
pub fn verdicts(host: &Host) -> Vec<Value> {
    let log = std::fs::read_to_string(host.path("verdicts")).unwrap_or_default();
    log.lines().map(|line| line.parse().unwrap()).collect()
}

/// Ends what a test has ordered of the embedder.
pub fn lift(host: &Host, order: &str) {
    std::fs::remove_file(host.path(order)).unwrap();
}
