//! Finds rules that parse but are unlikely to do what their author meant.

use std::collections::BTreeSet;

use arbora_kernel::policy::{Action, Class};
use cedar_policy_core::ast::{EntityType, EntityUID, Expr, ExprKind, Literal, UnaryOp, Var};

use crate::{
    request::{ACTIONS, ARGUMENTS, CALLER_ATTRIBUTES, CLASSES, CONTEXT_MEMBERS, NAMES},
    rule::{Rule, conditions},
};

pub fn of(rules: &[Rule]) -> Vec<String> {
    let discoverable =
        rules.iter().any(|rule| rule.permits() && rule.covers(Action::Discover) && !rule.reads_arguments);
    let mut warnings = Vec::new();
    for rule in rules {
        let parts = rule.policy.condition_ref().subexpressions();
        let mut found: BTreeSet<String> = parts.filter_map(unknown_name).collect();
        let unguarded = unguarded_argument(rule);
        if hides(rule, unguarded.is_some(), discoverable) {
            found.insert(
                "the arguments are empty outside a call, so this rule can hide what it covers; limit it to \
                 `action == Action::\"call\"`, and permit the other actions apart"
                    .into(),
            );
        }
        found.extend(unguarded.map(|path| {
            format!(
                "a call that lacks `context.{path}` is denied; test `context has {path}` before reading it"
            )
        }));
        warnings.extend(found.into_iter().map(|warning| format!("{}: {warning}", rule.place)));
    }
    if !rules.iter().any(Rule::permits) {
        warnings.push(
            "no rule permits anything, so everything is denied; to deny only what is forbidden, add \
             `permit (principal, action, resource);`"
                .into(),
        );
    }
    warnings
}

pub fn named(rule: &Rule) -> Vec<(String, Class, String)> {
    let name = |part: &Expr| {
        let ExprKind::Lit(Literal::EntityUID(uid)) = part.expr_kind() else { return None };
        let class = CLASSES
            .into_iter()
            .find(|class| *class != Class::Op && NAMES.class(*class) == uid.entity_type())?;
        Some((rule.place.clone(), class, uid.eid().as_ref().to_owned()))
    };
    rule.policy.condition_ref().subexpressions().filter_map(name).collect()
}

fn unknown_name(part: &Expr) -> Option<String> {
    match part.expr_kind() {
        ExprKind::Lit(Literal::EntityUID(uid)) => unknown_entity(uid),
        ExprKind::Is { entity_type, .. } => unknown_type(entity_type),
        ExprKind::GetAttr { expr, attr } | ExprKind::HasAttr { expr, attr } => {
            let ExprKind::Var(variable) = expr.expr_kind() else { return None };
            let known: &[&str] = match variable {
                Var::Principal => &CALLER_ATTRIBUTES,
                Var::Context => &CONTEXT_MEMBERS,
                Var::Action | Var::Resource => &[],
            };
            let list = if known.is_empty() { "no attributes".into() } else { known.join(", ") };
            (!known.contains(&attr.as_str()))
                .then(|| format!("there is no `{variable}.{attr}`; it has {list}"))
        }
        _ => None,
    }
}

fn unknown_entity(uid: &EntityUID) -> Option<String> {
    if uid.is_action() {
        let known = ACTIONS.map(Action::as_str).join(", ");
        return (!NAMES.actions.contains(uid))
            .then(|| format!("there is no `{uid}`; the actions are {known}"));
    }
    let offered = [Class::Tool, Class::Prompt, Class::Resource].map(|class| NAMES.class(class));
    if offered.contains(&uid.entity_type()) && !uid.eid().as_ref().contains('/') {
        return Some(format!("`{uid}` matches nothing; write its id as `SERVER/NAME`"));
    }
    unknown_type(uid.entity_type())
}

fn unknown_type(kind: &EntityType) -> Option<String> {
    let known = *kind == NAMES.caller || kind.is_action() || NAMES.classes.contains(kind);
    let classes = CLASSES.map(Class::as_str).join(", ");
    (!known).then(|| {
        format!("no entity has the type `{kind}`; a principal is a Caller, and a resource one of {classes}")
    })
}

/// The members that lead from `context` to `part`, if it is the arguments or lies in them.
fn argument_path(mut part: &Expr) -> Option<Vec<&str>> {
    let mut path = Vec::new();
    while let ExprKind::GetAttr { expr, attr } = part.expr_kind() {
        path.insert(0, attr.as_str());
        part = expr;
    }
    let rooted = matches!(part.expr_kind(), ExprKind::Var(Var::Context));
    (rooted && path.first().is_none_or(|first| *first == ARGUMENTS)).then_some(path)
}

/// The path of the argument whose presence `part` tests.
fn tested_path(part: &Expr) -> Option<Vec<&str>> {
    let (record, members) = match part.expr_kind() {
        ExprKind::HasAttr { expr, attr } => (expr, vec![attr.as_str()]),
        ExprKind::ExtHasAttr { expr, attrs } => (expr, attrs.iter().map(|attr| attr.as_str()).collect()),
        _ => return None,
    };
    Some([argument_path(record)?, members].concat()).filter(|path| path.len() > 1 && path[0] == ARGUMENTS)
}

fn unguarded_argument(rule: &Rule) -> Option<String> {
    let tested: Vec<_> = conditions(&rule.policy).filter_map(tested_path).collect();
    let mut read = conditions(&rule.policy).filter_map(argument_path);
    read.find(|path| path.len() > 1 && !tested.iter().any(|tested| tested.starts_with(path)))
        .map(|path| path.join("."))
}

/// Whether a rule about arguments refuses discovery or loading, where there are none.
fn hides(rule: &Rule, unguarded: bool, discoverable: bool) -> bool {
    let reads_action =
        conditions(&rule.policy).any(|part| matches!(part.expr_kind(), ExprKind::Var(Var::Action)));
    if !rule.reads_arguments || reads_action || !(rule.covers(Action::Discover) || rule.covers(Action::Load))
    {
        return false;
    }
    let silent = without_arguments(rule.policy.condition_ref()) == Some(false);
    unguarded || if rule.permits() { silent && !discoverable } else { !silent }
}

/// The value of a condition when there are no arguments, if that alone settles it.
fn without_arguments(part: &Expr) -> Option<bool> {
    let join = |decisive: bool, sides: [&Expr; 2]| match sides.map(without_arguments) {
        sides if sides.contains(&Some(decisive)) => Some(decisive),
        [left, right] => left.and(right),
    };
    match part.expr_kind() {
        ExprKind::And { left, right } => join(false, [left, right]),
        ExprKind::Or { left, right } => join(true, [left, right]),
        ExprKind::UnaryApp { op: UnaryOp::Not, arg } => without_arguments(arg).map(|value| !value),
        _ => tested_path(part).map(|_| false),
    }
}
