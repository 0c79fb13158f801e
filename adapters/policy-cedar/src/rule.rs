//! One Cedar policy, with what is known of it before any request.

use arbora_kernel::policy::{Action, Resource};
use cedar_policy_core::{
    ast::{
        ActionConstraint, Effect, EntityReference, EntityUID, Expr, ExprKind, Literal, Policy,
        PrincipalOrResourceConstraint as Scope, Var,
    },
    evaluator::Evaluator,
};

use crate::request::{ACTIONS, ARGUMENTS, NAMES};

/// How deep an expression may nest. Each `&&` or `||` of a chain is a level.
pub const DEPTH: usize = 256;

/// A generous bound on the stack that Cedar takes for `levels` of expression over the deepest arguments.
pub fn stack_for(levels: usize) -> usize {
    let frame = if cfg!(debug_assertions) { 96 << 10 } else { 8 << 10 };
    (512 << 10) + levels * frame
}

pub struct Rule {
    pub policy: Policy,
    /// Where it starts in the file, in bytes.
    pub offset: usize,
    /// `FILE:LINE`.
    pub place: String,
    /// Its `@id`, else its place.
    pub name: String,
    /// False only if it surely does not.
    pub reads_arguments: bool,
    /// False only if it surely reads no attribute of the caller.
    pub reads_caller: bool,
    /// By [`Action`].
    actions: [bool; 3],
    stack: usize,
}

impl Rule {
    pub fn new(policy: Policy, offset: usize, place: String) -> Self {
        let id = policy.annotations().find(|(key, id)| key.as_ref() == "id" && !id.val.is_empty());
        let condition = || conditions(&policy).map(Expr::expr_kind);
        let contexts = condition().filter(|part| matches!(part, ExprKind::Var(Var::Context))).count();
        let reads_caller = condition().any(|part| match part {
            ExprKind::Lit(Literal::EntityUID(uid)) => *uid.entity_type() == NAMES.caller,
            part => matches!(part, ExprKind::Var(Var::Principal)),
        });
        let scope = policy.action_constraint();
        let branches = policy.condition_ref().subexpressions();
        let branches =
            branches.filter(|part| !matches!(part.expr_kind(), ExprKind::Lit(_) | ExprKind::Var(_)));
        Self {
            name: id.map_or_else(|| place.clone(), |(_, id)| id.val.to_string()),
            reads_arguments: contexts > condition().filter(|part| picks_other_context(part)).count(),
            reads_caller,
            actions: ACTIONS.map(|action| {
                *scope == ActionConstraint::Any || scope.iter_euids().any(|uid| uid == NAMES.action(action))
            }),
            stack: stack_for(branches.count().min(DEPTH)),
            policy,
            offset,
            place,
        }
    }

    pub fn permits(&self) -> bool {
        self.policy.effect() == Effect::Permit
    }

    pub fn covers(&self, action: Action) -> bool {
        self.actions[action as usize]
    }

    pub fn has_open_scope(&self) -> bool {
        let principal = self.policy.template().principal_constraint().as_inner();
        [principal, self.scope()] == [&Scope::Any; 2] && self.actions == [true; 3]
    }

    pub fn names_one_resource(&self) -> bool {
        matches!(self.scope(), Scope::Eq(_))
    }

    /// The id of the entity that the resource must be, or be in.
    pub fn anchor_id(&self) -> Option<&str> {
        self.scope().get_euid().map(|uid| uid.eid().as_ref())
    }

    pub fn admits(&self, resource: &Resource) -> bool {
        let class = NAMES.class(resource.class);
        let is = |uid: &EntityUID| uid.entity_type() == class && uid.eid().as_ref() == &*resource.id;
        let offers = |uid: &EntityUID| {
            uid.entity_type() == NAMES.server() && Some(uid.eid().as_ref()) == resource.server.as_deref()
        };
        match self.scope() {
            Scope::Eq(EntityReference::EUID(uid)) => is(uid),
            Scope::In(EntityReference::EUID(uid)) => is(uid) || offers(uid),
            Scope::IsIn(kind, EntityReference::EUID(uid)) => **kind == *class && (is(uid) || offers(uid)),
            Scope::Is(kind) => **kind == *class,
            _ => true,
        }
    }

    /// Whether the rule applies, or nothing if it fails. The answer does not depend on the caller's stack.
    pub fn evaluate(&self, evaluator: &Evaluator<'_>) -> Option<bool> {
        stacker::maybe_grow(self.stack, self.stack, || evaluator.evaluate(&self.policy).ok())
    }

    fn scope(&self) -> &Scope {
        self.policy.template().resource_constraint().as_inner()
    }
}

/// Every part of the `when` and `unless` clauses.
pub fn conditions(policy: &Policy) -> impl Iterator<Item = &Expr> {
    policy.non_scope_constraints().into_iter().flat_map(Expr::subexpressions)
}

/// Whether this takes from `context` a member other than the arguments.
fn picks_other_context(part: &ExprKind) -> bool {
    let (ExprKind::GetAttr { expr, attr } | ExprKind::HasAttr { expr, attr }) = part else { return false };
    matches!(expr.expr_kind(), ExprKind::Var(Var::Context)) && attr != ARGUMENTS
}
