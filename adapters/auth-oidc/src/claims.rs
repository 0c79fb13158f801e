//! Turns the claims of a token whose signature holds into an identity.

use std::{collections::BTreeSet, time::Duration};

use arbora_kernel::{Error, Identity, Kind, Timestamp};
use identity::Verified;
use serde::Deserialize;
use serde_json::Value;

use crate::{Settings, refusal};

/// How far the issuer's clock may be ahead of the host's.
const SKEW: Duration = Duration::from_secs(30);

pub fn read(claims: &Value, settings: &Settings, now: Timestamp) -> Result<Verified, Error> {
    let expires = instant(claims, "exp")?.ok_or_else(|| unusable("exp"))?;
    if expires <= now {
        return Err(refusal("has expired"));
    }
    if instant(claims, "nbf")?.is_some_and(|start| start > now + SKEW) {
        return Err(refusal("is not valid yet"));
    }

    let principal = name(claims, &settings.principal_claim)?;
    let tenant =
        settings.tenant_claim.as_ref().map_or(Ok(settings.tenant.clone()), |path| name(claims, path))?;
    let kind = match settings.kind_claim.as_ref().and_then(|path| Some((path, find(claims, path)?))) {
        Some((path, kind)) => Kind::deserialize(kind).map_err(|_| unusable(path))?,
        None => settings.kind,
    };
    let groups: BTreeSet<String> =
        texts(claims, &settings.groups_claim)?.into_iter().map(String::from).collect();
    let own =
        texts(claims, &settings.scopes_claim)?.into_iter().flat_map(str::split_whitespace).map(String::from);
    let granted = groups.iter().filter_map(|group| settings.group_scopes.get(group)).flatten().cloned();
    let scopes = own.chain(granted).collect();
    Ok(Verified { identity: Identity { principal, tenant, kind, scopes, groups }, expires })
}

pub fn unusable(claim: &str) -> Error {
    refusal(&format!("has no usable `{claim}` claim"))
}

/// A name may itself hold dots, as `https://example.com/roles` does. A null counts as absent.
fn find<'a>(claims: &'a Value, path: &str) -> Option<&'a Value> {
    let nested =
        || path.match_indices('.').find_map(|(at, _)| find(claims.get(&path[..at])?, &path[at + 1..]));
    claims.get(path).filter(|value| !value.is_null()).or_else(nested)
}

fn instant(claims: &Value, claim: &str) -> Result<Option<Timestamp>, Error> {
    let read = |seconds: &Value| Timestamp::from_second(seconds.as_f64()? as i64).ok();
    find(claims, claim).map(|seconds| read(seconds).ok_or_else(|| unusable(claim))).transpose()
}

fn name(claims: &Value, path: &str) -> Result<String, Error> {
    find(claims, path).and_then(Value::as_str).map(String::from).ok_or_else(|| unusable(path))
}

/// One string or an array of them. Any other form is refused, since a lost group could dodge a `forbid`.
fn texts<'a>(claims: &'a Value, path: &str) -> Result<Vec<&'a str>, Error> {
    let items = match find(claims, path) {
        Some(Value::Array(items)) => items,
        other => other.map_or(&[][..], std::slice::from_ref),
    };
    items.iter().map(|item| item.as_str().ok_or_else(|| unusable(path))).collect()
}
