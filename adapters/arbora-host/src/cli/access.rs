//! `token`.

use jiff::{Span, SpanRelativeTo};
use serde_json::{Value, json};

use super::{
    args::Token,
    print::{items, plain, say, table},
    session::Session,
};
use crate::fault::{Fault, Result};

pub fn seconds(ttl: &str) -> Result<u64> {
    let span =
        || Some(ttl.parse::<Span>().ok()?.to_duration(SpanRelativeTo::days_are_24_hours()).ok()?.as_secs());
    let seconds = ttl.parse().ok().or_else(span).filter(|seconds| *seconds > 0);
    seconds
        .map(i64::unsigned_abs)
        .ok_or_else(|| Fault::usage("--ttl is a time of at least a second, such as 90s, 12h or 30d"))
}

/// Gives none for the default scopes, which a blank `--scope` must not stand for.
fn named(lists: &[String]) -> Result<Option<Vec<&str>>> {
    let scopes: Vec<&str> =
        lists.iter().flat_map(|list| list.split([' ', ','])).filter(|scope| !scope.is_empty()).collect();
    if scopes.is_empty() && !lists.is_empty() {
        return Err(Fault::usage("--scope names no scope; leave it out for the default ones"));
    }
    Ok(Some(scopes).filter(|scopes| !scopes.is_empty()))
}

pub async fn token(session: &mut Session<'_>, command: Token) -> Result {
    match command {
        Token::Create { principal, tenant, kind, scopes, groups, ttl } => {
            let scopes = named(&scopes)?;
            let params =
                json!({"principal": principal, "tenant": tenant, "kind": kind, "scopes": scopes, "groups": groups, "ttl_seconds": seconds(&ttl)?});
            session.report("access.tokens.create", params, |issued| say(plain(&issued["token"]))).await
        }
        Token::List => {
            let columns = ["id", "principal", "tenant", "kind", "expires_at", "scopes"];
            session.report("access.tokens.list", json!({}), |list| table(&list["tokens"], &columns, "No tokens.")).await
        }
        Token::Revoke { id, principal } => {
            let revoked = |token: &Value| say(format_args!("Revoked {}, of {}.", plain(&token["id"]), plain(&token["principal"])));
            let params = json!({"id": id, "principal": principal});
            session.report("access.tokens.revoke", params, |list| items(&list["tokens"]).iter().try_for_each(revoked)).await
        }
    }
    .map(drop)
}
