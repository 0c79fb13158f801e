//! `keys`: an approver's key pair, and its registration with a host.

use std::path::Path;

use admission::Binding;
use arbora_durable::PlainKey;
use arbora_kernel::{Json, text};
use serde_json::{Value, json};

use super::{
    access::seconds,
    args::Keys,
    print::{self, items, plain, say, table},
    session::Session,
};
use crate::{
    fault::{Fault, Result},
    folder::{make_seed, read_seed},
};

pub fn load(file: &Path) -> Result<PlainKey> {
    read_seed(file).map(PlainKey::from_seed)
}

pub fn binding(text: &str) -> Result<Binding> {
    Binding::decode(text.trim())
        .ok_or_else(|| Fault::usage("this is not the `binding` of a call or an item that waits"))
}

fn give(session: &Session<'_>, name: &str, value: &str) -> Result {
    if session.target.json { print::json(&Json::of(&json!({name: value}))) } else { say(value) }
}

pub async fn run(session: &mut Session<'_>, command: Keys) -> Result {
    match command {
        Keys::New { file } => {
            make_seed(&file).map_err(Fault::at(&file))?;
            give(session, "public_key", &load(&file)?.public())
        }
        Keys::Public { file } => give(session, "public_key", &load(&file)?.public()),
        Keys::Sign { file, binding: text } => {
            let (key, binding) = (load(&file)?, binding(&text)?);
            eprintln!("Signed {}", text::pretty(&Json::of(&binding)));
            give(session, "signature", &key.sign(&binding.bytes()))
        }
        Keys::Add { principal, public_key, tenant, ttl } => {
            let ttl = ttl.as_deref().map(seconds).transpose()?;
            let params = json!({"principal": principal, "public_key": public_key, "tenant": tenant, "ttl_seconds": ttl});
            let added = |key: &Value| {
                say(format_args!("Added {}, for {}.", plain(&key["id"]), plain(&key["principal"])))
            };
            session.report("access.keys.add", params, added).await.map(drop)
        }
        Keys::List => {
            let columns = ["id", "principal", "tenant", "public_key", "added_by", "added_at", "expires_at"];
            let show = |list: &Value| table(&list["keys"], &columns, "No keys.");
            session.report("access.keys.list", json!({}), show).await.map(drop)
        }
        Keys::Revoke { id, principal } => {
            let revoked = |key: &Value| {
                say(format_args!("Revoked {}, of {}.", plain(&key["id"]), plain(&key["principal"])))
            };
            let show = |list: &Value| items(&list["keys"]).iter().try_for_each(revoked);
            session
                .report("access.keys.revoke", json!({"id": id, "principal": principal}), show)
                .await
                .map(drop)
        }
    }
}
