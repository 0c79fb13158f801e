use std::sync::Arc;

use arbora_invoke::{Failure, Operation, Permit, Registry, Spec, Verb, async_trait};
use arbora_kernel::Object;
use fleet_catalog::{List, exposed_name};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{DELEGATE, Fleet, Notice};

pub(super) fn register(registry: &mut Registry, fleet: &Arc<Fleet>) {
    registry.add(Load(fleet.clone())).add(Unload(fleet.clone()));
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Items {
    /// Tool ids.
    #[schemars(length(max = 256))]
    items: Vec<String>,
}

fn announce(fleet: &Fleet, permit: &Permit) {
    let (audience, method) = (Some(permit.caller().subject()), List::Tools.changed().into());
    fleet.shared.notices.send(Notice { server: None, audience, method, params: Object::new() }).ok();
}

struct Load(Arc<Fleet>);

#[derive(Serialize, JsonSchema)]
struct Exposed {
    op: String,
    /// Its name in the caller's tool list.
    name: String,
}

#[derive(Serialize, JsonSchema)]
struct Loaded {
    loaded: Vec<Exposed>,
}

#[async_trait]
impl Operation for Load {
    type Params = Items;
    type Output = Loaded;
    const SPEC: Spec =
        Spec::write("fleet.tools.load", Verb::Manage, "Put tools in the caller's own MCP tool list.")
            .scope(DELEGATE)
            .carrier();

    async fn run(&self, permit: Permit, Items { items }: Items) -> Result<Loaded, Failure> {
        let (fleet, viewer) = (&self.0, permit.viewer());
        let servers: Vec<_> =
            items.iter().filter_map(|id| fleet.server(viewer, id.split_once('/')?.0)).collect();
        fleet.settle(viewer, &servers).await?;
        items.iter().try_for_each(|id| fleet.loadable(viewer, id).map(drop))?;
        if fleet.loads.lock().load(viewer.caller.subject(), &items, fleet.shared.base.clock.now())? {
            announce(fleet, &permit);
        }
        Ok(Loaded { loaded: items.into_iter().map(|op| Exposed { name: exposed_name(&op), op }).collect() })
    }
}

struct Unload(Arc<Fleet>);

#[derive(Serialize, JsonSchema)]
struct Unloaded {
    unloaded: Vec<String>,
}

#[async_trait]
impl Operation for Unload {
    type Params = Items;
    type Output = Unloaded;
    const SPEC: Spec =
        Spec::write("fleet.tools.unload", Verb::Manage, "Take tools out of the caller's MCP tool list.")
            .scope(DELEGATE)
            .carrier();

    async fn run(&self, permit: Permit, Items { items }: Items) -> Result<Unloaded, Failure> {
        let unloaded = self.0.loads.lock().unload(permit.caller().subject(), &items);
        if !unloaded.is_empty() {
            announce(&self.0, &permit);
        }
        Ok(Unloaded { unloaded })
    }
}
