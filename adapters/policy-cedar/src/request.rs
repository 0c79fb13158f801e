//! A query as Cedar sees it. Values are built directly, so no key in the arguments has a special meaning.

use std::{
    collections::{BTreeSet, HashSet},
    sync::{Arc, LazyLock},
};

use arbora_kernel::{
    Caller,
    policy::{Action, Class, PolicyDown, Query},
};
use cedar_policy_core::{
    ast::{Context, Eid, Entity, EntityType, EntityUID, EntityUIDEntry, Request, Value},
    entities::{Entities, NoEntitiesSchema, TCComputation},
    extensions::Extensions,
};

use crate::rule::Rule;

/// In the order of their declaration, as are the classes.
pub const ACTIONS: [Action; 3] = [Action::Discover, Action::Load, Action::Call];
pub const CLASSES: [Class; 5] = [Class::Op, Class::Server, Class::Tool, Class::Prompt, Class::Resource];
pub const ARGUMENTS: &str = "arguments";
pub const CONTEXT_MEMBERS: [&str; 2] = ["effect", ARGUMENTS];
pub const CALLER_ATTRIBUTES: [&str; 4] = ["tenant", "kind", "scopes", "groups"];

pub static NAMES: LazyLock<Names> = LazyLock::new(|| {
    let kind = |name| EntityType::from_normalized_str(name).expect("a type's name is an identifier");
    Names {
        caller: kind("Caller"),
        classes: CLASSES.map(|class| kind(class.as_str())),
        actions: ACTIONS.map(|action| uid(&kind("Action"), action.as_str())),
    }
});

/// Every entity type and action, parsed once.
pub struct Names {
    pub caller: EntityType,
    pub classes: [EntityType; 5],
    pub actions: [EntityUID; 3],
}

impl Names {
    pub fn class(&self, class: Class) -> &EntityType {
        &self.classes[class as usize]
    }

    pub fn server(&self) -> &EntityType {
        self.class(Class::Server)
    }

    pub fn action(&self, action: Action) -> &EntityUID {
        &self.actions[action as usize]
    }
}

/// Leaves out the caller's attributes and the arguments when none of `rules` reads them.
pub fn build(query: &Query<'_>, rules: &[&Rule]) -> Result<(Request, Entities), PolicyDown> {
    let principal = uid(&NAMES.caller, &query.caller.principal);
    let resource = uid(NAMES.class(query.resource.class), &query.resource.id);

    let parents = query.resource.server.iter().map(|server| uid(NAMES.server(), server)).collect();
    let target = Entity::new_with_attr_partial_value(resource.clone(), [], HashSet::new(), parents, []);
    let caller = rules.iter().any(|rule| rule.reads_caller).then(|| caller(principal.clone(), query.caller));
    let entities = Entities::from_entities(
        caller.into_iter().chain([target]),
        None::<&NoEntitiesSchema>,
        TCComputation::AssumeAlreadyComputed,
        Extensions::all_available(),
    );

    let arguments = query.arguments.filter(|_| rules.iter().any(|rule| rule.reads_arguments));
    let arguments = arguments.and_then(value).unwrap_or_else(|| Value::empty_record(None));
    let members = CONTEXT_MEMBERS.map(Into::into).into_iter().zip([query.effect.as_str().into(), arguments]);
    let context = Context::Value(Arc::new(members.collect()));

    let [principal, action, resource] =
        [principal, NAMES.action(query.action).clone(), resource].map(|uid| EntityUIDEntry::known(uid, None));
    let request = Request::new_unchecked(principal, action, resource, Some(context));
    Ok((request, entities.map_err(|error| PolicyDown(error.to_string()))?))
}

fn uid(kind: &EntityType, id: &str) -> EntityUID {
    EntityUID::from_components(kind.clone(), Eid::new(id), None)
}

fn caller(uid: EntityUID, caller: &Caller) -> Entity {
    let set =
        |names: &BTreeSet<String>| Value::set_of_lits(names.iter().map(|name| name.as_str().into()), None);
    let values =
        [(*caller.tenant).into(), caller.kind.as_str().into(), set(&caller.scopes), set(&caller.groups)];
    let attributes =
        CALLER_ATTRIBUTES.into_iter().zip(values).map(|(name, value)| (name.into(), value.into()));
    Entity::new_with_attr_partial_value(uid, attributes, HashSet::new(), HashSet::new(), [])
}

/// Nothing for a null.
fn value(json: &serde_json::Value) -> Option<Value> {
    use serde_json::Value as Json;
    Some(match json {
        Json::Null => return None,
        Json::Bool(flag) => (*flag).into(),
        Json::Number(number) => number.as_i64().map_or_else(|| number.to_string().into(), Value::from),
        Json::String(text) => text.as_str().into(),
        Json::Array(items) => Value::set(items.iter().filter_map(value), None),
        Json::Object(members) => {
            Value::record(members.iter().filter_map(|(key, json)| Some((key.as_str(), value(json)?))), None)
        }
    })
}
