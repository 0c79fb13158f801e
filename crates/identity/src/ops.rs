use std::{collections::BTreeSet, sync::Arc, time::Duration};

use arbora_invoke::{
    Confirm, Failure, NoParams, Operation, Permit, Principals, Registry, Spec, Verb, async_trait,
};
use arbora_kernel::{Code, Error, Identity, Kind};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Claims, Tokens};

const SCOPE: &str = "access:admin";

pub fn register(registry: &mut Registry, tokens: &Arc<Tokens>) {
    registry.add(Create(tokens.clone())).add(List(tokens.clone())).add(Revoke(tokens.clone()));
}

struct Create(Arc<Tokens>);

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Request {
    principal: String,
    /// The caller's own, if absent. Only the owner can name another.
    tenant: Option<String>,
    #[serde(default)]
    kind: Kind,
    /// The default scopes, if absent. Only the owner can give a scope that they do not hold.
    scopes: Option<BTreeSet<String>>,
    #[serde(default)]
    groups: BTreeSet<String>,
    /// Thirty days, if absent.
    #[schemars(range(min = 1))]
    ttl_seconds: Option<u64>,
}

#[derive(Serialize, JsonSchema)]
struct Issued {
    token: String,
    #[serde(flatten)]
    claims: Claims,
}

#[async_trait]
impl Operation for Create {
    type Params = Request;
    type Output = Issued;
    const SPEC: Spec = Spec::write("access.tokens.create", Verb::Manage, "Issue a bearer token.")
        .scope(SCOPE)
        .administrative(Principals::Any);
    const SECRET_RESULT: bool = true;

    async fn run(&self, permit: Permit, request: Request) -> Result<Issued, Failure> {
        let caller = permit.caller();
        let identity = Identity {
            tenant: request.tenant.unwrap_or_else(|| caller.tenant.clone()),
            kind: request.kind,
            scopes: request.scopes.unwrap_or_else(|| Identity::DEFAULT_SCOPES.map(String::from).into()),
            groups: request.groups,
            principal: request.principal,
        };
        identity.check_names()?;
        if !caller.is_owner() {
            identity.scopes.iter().try_for_each(|scope| permit.viewer().require_scope(scope))?;
            let widens = identity.tenant != caller.tenant
                || !identity.groups.is_subset(&caller.groups)
                || (identity.kind == Kind::Human && caller.kind != Kind::Human)
                || (identity.principal == Identity::OWNER && caller.principal != Identity::OWNER);
            if widens {
                let message = "only the owner can issue a token for another tenant, for a group that the issuer is not in, \
                               or for the owner; and only a human can issue one for a human";
                return Err(Error::new(Code::PrincipalNotAllowed, message).into());
            }
        }
        let lifetime = request.ttl_seconds.map_or(Duration::from_hours(30 * 24), Duration::from_secs);
        let (token, claims) = self.0.issue(identity, lifetime).await?;
        Ok(Issued { token, claims })
    }
}

struct List(Arc<Tokens>);

#[derive(Serialize, JsonSchema)]
struct Listing {
    tokens: Vec<Claims>,
}

#[async_trait]
impl Operation for List {
    type Params = NoParams;
    type Output = Listing;
    const SPEC: Spec =
        Spec::read("access.tokens.list", Verb::Ask, "List the live tokens, without their secrets.")
            .scope(SCOPE)
            .administrative(Principals::Any);

    async fn run(&self, permit: Permit, _: NoParams) -> Result<Listing, Failure> {
        Ok(Listing {
            tokens: self.0.list(permit.tenant_limit()).await?.into_iter().map(|token| token.record).collect(),
        })
    }
}

struct Revoke(Arc<Tokens>);

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Selection {
    /// One token's id.
    id: Option<String>,
    /// All tokens of this principal.
    principal: Option<String>,
}

#[async_trait]
impl Operation for Revoke {
    type Params = Selection;
    type Output = Listing;
    const SPEC: Spec =
        Spec::write("access.tokens.revoke", Verb::Manage, "Revoke a token, or all tokens of a principal.")
            .scope(SCOPE)
            .administrative(Principals::Any)
            .confirm(Confirm::Plan);

    async fn run(&self, permit: Permit, Selection { id, principal }: Selection) -> Result<Listing, Failure> {
        if id.is_some() == principal.is_some() {
            return Err(Error::invalid("give either `id` or `principal`").into());
        }
        let mut tokens = self.0.list(permit.tenant_limit()).await?;
        tokens.retain(|token| {
            Some(&token.record.id) == id.as_ref()
                || Some(&token.record.identity.principal) == principal.as_ref()
        });
        if tokens.is_empty() {
            return Err(Error::new(Code::NotFound, "no live token matches").into());
        }
        for token in &tokens {
            self.0.revoke(token).await?;
        }
        Ok(Listing { tokens: tokens.into_iter().map(|token| token.record).collect() })
    }
}
