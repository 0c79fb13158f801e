//! Who may see and do what: surfaces, scopes and principals first, then the policy.

use std::sync::Arc;

use arbora_kernel::{
    Arguments, Caller, Code, Digest, Effect, Error, Identity, Kind,
    policy::{Action, Policy, Query, Resource, Verdict},
};
use foldhash::HashMap;
use parking_lot::RwLock;

use crate::{Principals, Registered, Spec, Subset, Surface, Target};

const CACHED_VERDICTS: usize = 100_000;

/// One policy with its cached verdicts. A new policy gets a new gate.
pub(crate) struct Gate {
    policy: Arc<dyn Policy>,
    verdicts: RwLock<HashMap<(Digest, Action, Resource, Effect), Verdict>>,
}

impl Gate {
    pub fn new(policy: Arc<dyn Policy>) -> Self {
        Self { policy, verdicts: RwLock::default() }
    }

    /// Gives no verdict if the policy has nothing to say.
    fn decide(&self, query: &Query<'_>) -> Result<Option<Verdict>, Error> {
        if !self.policy.narrows() {
            return Ok(None);
        }
        let ask = || {
            self.policy.decide(query).map_err(|down| {
                Error::new(Code::PolicyUnavailable, format!("the policy is unavailable: {down}"))
            })
        };
        if !self.policy.is_always_up()
            || (query.arguments.is_some() && self.policy.reads_arguments(query.resource))
        {
            return ask().map(Some);
        }
        let key = (query.caller.fingerprint(), query.action, query.resource.clone(), query.effect);
        if let Some(verdict) = self.verdicts.read().get(&key) {
            return Ok(Some(verdict.clone()));
        }
        let verdict = ask()?;
        let mut verdicts = self.verdicts.write();
        if verdicts.len() >= CACHED_VERDICTS {
            verdicts.clear();
        }
        verdicts.insert(key, verdict.clone());
        Ok(Some(verdict))
    }
}

/// A caller on a surface, under the policy that held when its request came.
#[derive(Clone)]
pub struct Viewer {
    pub caller: Arc<Caller>,
    pub surface: Surface,
    pub(crate) gate: Arc<Gate>,
    pub subset: Subset,
}

impl Viewer {
    pub fn policy_digest(&self) -> Digest {
        self.gate.policy.digest()
    }

    pub fn may(&self, action: Action, resource: &Resource, effect: Effect) -> Result<bool, Error> {
        let query = Query { caller: &self.caller, action, resource, effect, arguments: None };
        Ok(self.subset.allows(resource) && self.gate.decide(&query)?.is_none_or(|verdict| verdict.allowed))
    }

    pub fn sees(&self, target: &Target) -> Result<bool, Error> {
        self.may(Action::Discover, &target.resource, target.effect)
    }

    /// Whether the operation belongs in this viewer's lists.
    pub fn may_use(&self, op: &Registered) -> Result<bool, Error> {
        Ok(self.check_authority(&op.spec).is_ok() && self.sees_op(op)?)
    }

    /// Whether this is the owner administering the host, which nothing may lock them out of.
    pub(crate) fn is_owner_administering(&self, spec: &Spec) -> bool {
        spec.administrative && self.caller.is_owner()
    }

    pub(crate) fn check_authority(&self, spec: &Spec) -> Result<(), Error> {
        let id = spec.id;
        if spec.administrative && self.surface.is_model_driven() {
            let message = format!("{id} is for people: use the command line or REST");
            return Err(Error::new(Code::SurfaceNotAllowed, message));
        }
        if let Some(scope) = spec.scope {
            self.require_scope(scope)?;
        }
        let needed = match spec.principals {
            Principals::Human if self.caller.kind != Kind::Human => "a human caller",
            Principals::LocalTenant if self.caller.tenant != Identity::LOCAL_TENANT => {
                "a caller of the local tenant"
            }
            _ => return Ok(()),
        };
        Err(Error::new(Code::PrincipalNotAllowed, format!("{id} needs {needed}")))
    }

    pub fn require_scope(&self, scope: &str) -> Result<(), Error> {
        if self.caller.has_scope(scope) {
            return Ok(());
        }
        Err(Error::new(Code::ScopeRequired, format!("this needs the scope {scope}"))
            .with("missing_scopes", [scope]))
    }

    pub(crate) fn sees_op(&self, op: &Registered) -> Result<bool, Error> {
        Ok(self.subset.allows(&op.target.resource)
            && self.judge_op(op, Action::Discover, None)?.is_none_or(|verdict| verdict.allowed))
    }

    pub(crate) fn judge_op(
        &self,
        op: &Registered,
        action: Action,
        arguments: Option<&Arguments>,
    ) -> Result<Option<Verdict>, Error> {
        if self.is_owner_administering(&op.spec) {
            return Ok(None);
        }
        let verdict = self.judge(&op.target, action, arguments)?;
        Ok(verdict.filter(|verdict| !op.spec.carrier || verdict.forbidden_by_name))
    }

    pub(crate) fn judge(
        &self,
        target: &Target,
        action: Action,
        arguments: Option<&Arguments>,
    ) -> Result<Option<Verdict>, Error> {
        let (resource, arguments) = (&target.resource, arguments.map(Arguments::exact));
        self.gate.decide(&Query { caller: &self.caller, action, resource, effect: target.effect, arguments })
    }
}
