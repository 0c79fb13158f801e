//! `approvals`, `approve`, `deny` and `grants`.

use arbora_kernel::{Json, Object, text};
use serde_json::{Value, json};

use super::{
    args::Grants,
    print::{plain, say, table},
    session::Session,
};
use crate::fault::{Fault, Result};

pub async fn list(session: &mut Session<'_>) -> Result {
    let columns = ["plan_ref", "op", "principal", "tenant", "kind", "expires_at"];
    session
        .report("plans.list", json!({}), |list| {
            table(&list["plans"], &columns, "No call waits for approval.")
        })
        .await
        .map(drop)
}

pub async fn approve(session: &mut Session<'_>, plan_ref: &str, yes: bool, always: bool) -> Result {
    if !(yes && session.target.json) {
        let plan = Object::split(&session.fetch("plans.get", json!({"plan_ref": plan_ref})).await?);
        let [principal, kind, tenant, op, effect] = ["principal", "kind", "tenant", "op", "effect"]
            .map(|key| text::shorten(&text::printable(&plan.string(key).unwrap_or_default()), 2000));
        let params = text::pretty(plan.get("params").unwrap_or(&Json::EMPTY));
        let standing = if always {
            format!("\nWith --always, {principal} may run {op} from now on, with any arguments.")
        } else {
            String::new()
        };
        let shown = format!(
            "{principal} ({kind}, tenant {tenant}) wants to run {op} [{effect}] with\n{params}{standing}"
        );
        if session.target.json { eprintln!("{shown}") } else { say(shown)? }
    }
    if !yes {
        eprint!("Approve? [y/N] ");
        let answer = std::io::stdin().lines().next().transpose()?.unwrap_or_default();
        if !matches!(&*answer.trim().to_lowercase(), "y" | "yes") {
            return Err(Fault::refused("not approved; the call still waits"));
        }
    }
    let params = json!({"plan_ref": plan_ref, "always": always});
    session
        .report("plans.approve", params, |plan| {
            say(if plan["task"].is_null() {
                "Approved. The caller can now repeat the call."
            } else {
                "Approved. Its task goes on."
            })
        })
        .await
        .map(drop)
}

pub async fn deny(session: &mut Session<'_>, plan_ref: &str) -> Result {
    session
        .report("plans.deny", json!({"plan_ref": plan_ref}), |plan| {
            say(format_args!("Denied {}.", plain(&plan["op"])))
        })
        .await
        .map(drop)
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
