//! `approvals`, `deny` and `grants`.

use admission::Item;
use serde_json::{Value, json};

use super::{
    args::Grants,
    print::{items, plain, say, table},
    session::Session,
};
use crate::fault::Result;

pub async fn list(session: &mut Session<'_>) -> Result {
    let show = |list: &Value, name: &str, columns: &[&str]| {
        table(&list[name], columns, "No call waits for approval.")?;
        match list["total"].as_u64().unwrap_or(0).saturating_sub(items(&list[name]).len() as u64) {
            0 => Ok(()),
            more => say(format_args!("And {more} newer ones.")),
        }
    };
    let columns = ["plan_ref", "op", "principal", "tenant", "kind", "expires_at"];
    let both = |list: &Value| {
        show(list, "plans", &columns)?;
        if items(&list["held"]["items"]).is_empty() {
            return Ok(());
        }
        say("")?;
        show(&list["held"], "items", &["item_ref", "item_kind", "name", "principal", "tenant"])
    };
    session.report("plans.list", json!({}), both).await.map(drop)
}

pub async fn deny(session: &mut Session<'_>, reference: &str) -> Result {
    let (op, name, what) = match reference.starts_with(Item::REF_PREFIX) {
        true => ("held.deny", "item_ref", "name"),
        false => ("plans.deny", "plan_ref", "op"),
    };
    let denied = |it: &Value| say(format_args!("Denied {}.", plain(&it[what])));
    session.report(op, json!({name: reference}), denied).await.map(drop)
}

pub async fn grants(session: &mut Session<'_>, command: Option<Grants>) -> Result {
    match command.unwrap_or(Grants::List) {
        Grants::List => {
            let columns = ["id", "op", "principal", "tenant", "kind", "approver", "granted_at"];
            session
                .report("grants.list", json!({}), |list| {
                    table(&list["grants"], &columns, "No standing grants.")
                })
                .await
        }
        Grants::Revoke { id } => {
            let show = |grant: &Value| {
                say(format_args!(
                    "{} needs approval for {} again.",
                    plain(&grant["principal"]),
                    plain(&grant["op"])
                ))
            };
            session.report("grants.revoke", json!({"id": id}), show).await
        }
    }
    .map(drop)
}
