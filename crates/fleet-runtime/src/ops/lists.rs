//! One server's own lists, without what the caller may not discover.

use std::{collections::BTreeMap, sync::Arc};

use arbora_invoke::{Failure, Operation, Permit, Registry, Spec, Verb, async_trait};
use arbora_kernel::{
    Effect, Json, Object,
    policy::{Action, Resource},
};
use fleet_catalog::List;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::{DISCOVER, Fleet};

const OPS: [(&str, &str); 4] = [
    ("fleet.tools.list", "List the tools of one server, as it defines them."),
    ("fleet.prompts.list", "List the prompts of one server."),
    ("fleet.resources.list", "List the resources of one server."),
    ("fleet.templates.list", "List the resource templates of one server."),
];

/// The id of the operation that gives a list.
pub fn list_op(list: List) -> &'static str {
    OPS[list as usize].0
}

pub(super) fn register(registry: &mut Registry, fleet: &Arc<Fleet>) {
    let shared = || fleet.clone();
    registry
        .add(Lister::<0>(shared()))
        .add(Lister::<1>(shared()))
        .add(Lister::<2>(shared()))
        .add(Lister::<3>(shared()));
}

struct Lister<const LIST: usize>(Arc<Fleet>);

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Params {
    server: String,
}

#[async_trait]
impl<const LIST: usize> Operation for Lister<LIST> {
    type Params = Params;
    type Output = BTreeMap<&'static str, Vec<Json>>;
    const SPEC: Spec = Spec::read(OPS[LIST].0, Verb::Find, OPS[LIST].1).scope(DISCOVER).carrier();

    async fn run(&self, permit: Permit, params: Params) -> Result<Self::Output, Failure> {
        let (list, viewer) = (List::ALL[LIST], permit.viewer());
        let (server, catalog) = self.0.listed_server(viewer, &params.server).await?;
        // Resources come and go unannounced, so a running child is asked again.
        if let Some(child) = server
            .existing_slot(&viewer.caller)
            .and_then(|slot| slot.child())
            .filter(|_| list == List::Resources)
        {
            child.signals.relist(list, false);
        }
        self.0.settle(viewer, std::slice::from_ref(&server)).await?;
        let mut items = Vec::new();
        if list == List::Tools {
            items.extend(server.tools(viewer)?.iter().map(|tool| tool.definition.to_json()));
        } else {
            for item in server.catalog(&viewer.caller).unwrap_or(catalog).listing.items(list) {
                let name = Object::split(item).string(list.key()).unwrap_or_default().into_owned();
                if viewer.may(
                    Action::Discover,
                    &Resource::offered(list.class(), &server.name, &name),
                    Effect::Read,
                )? {
                    items.push(item.clone());
                }
            }
        }
        Ok([(list.member(), items)].into())
    }
}
