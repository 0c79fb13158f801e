//! Finding, browsing and describing tools and operations.

use std::sync::{Arc, OnceLock};

use arbora_invoke::{
    Confirm, Failure, Operation, Permit, Registered, Registry, Spec, Verb, Viewer, async_trait,
};
use arbora_kernel::{Code, Effect, Error, Json, text::shorten};
use fleet_catalog::{
    Catalog, Tool,
    search::{Document, Index, rank},
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{DISCOVER, Fleet};

pub const DESCRIBE: &str = "ops.describe";
pub const SEARCH: &str = "fleet.catalog.search";
/// What one answer may spend on schemas, and on summaries. `ops.describe` gives the rest.
const SCHEMA_BYTES: usize = 8000;
const SUMMARY_CHARS: usize = 6000;

pub(super) fn register(registry: &mut Registry, fleet: &Arc<Fleet>) {
    registry.add(Search { fleet: fleet.clone(), ops: OnceLock::new() }).add(Describe(fleet.clone()));
}

#[derive(Clone, Copy)]
enum Found<'a> {
    Tool(&'a Tool),
    Op(&'a Registered),
}

#[derive(Serialize, JsonSchema)]
struct Item {
    /// The id to call.
    op: String,
    kind: &'static str,
    verb: Verb,
    summary: String,
    effect: Effect,
    /// Left out when it does not fit: `ops.describe` gives it.
    #[serde(skip_serializing_if = "Option::is_none")]
    params_schema: Option<Json>,
}

impl Found<'_> {
    fn kind(self) -> &'static str {
        match self {
            Self::Tool(tool) if tool.delegates() => "agent",
            Self::Tool(_) => "tool",
            Self::Op(_) => "op",
        }
    }

    fn is_visible(self, viewer: &Viewer) -> Result<bool, Error> {
        match self {
            Self::Tool(tool) => Ok(viewer.sees(&tool.target)? && tool.is_for_models()),
            Self::Op(op) => viewer.may_use(op),
        }
    }

    fn item(self) -> Item {
        let (op, verb, summary, effect, schema) = match self {
            Self::Tool(tool) => (
                tool.id(),
                Verb::for_tool(tool.target.effect),
                tool.description(),
                tool.target.effect,
                &tool.target.schema,
            ),
            Self::Op(op) => {
                (op.spec.id, op.spec.verb, op.spec.summary.into(), op.spec.effect, &op.params_schema)
            }
        };
        Item { op: op.into(), kind: self.kind(), verb, summary, effect, params_schema: Some(schema.clone()) }
    }
}

struct Search {
    fleet: Arc<Fleet>,
    ops: OnceLock<(Vec<Arc<Registered>>, Index)>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Query {
    /// Words or exact names. Without any, everything is listed in order of server.
    #[serde(default)]
    query: String,
    /// Five, or twenty without a query.
    #[schemars(range(min = 1, max = 100))]
    limit: Option<usize>,
    /// Only these kinds: `tool`, `agent`, `op`.
    kinds: Option<Vec<String>>,
    /// Only this server's tools.
    server: Option<String>,
    /// The previous answer's `next_cursor`.
    cursor: Option<String>,
}

#[derive(Serialize, JsonSchema)]
struct Hits {
    items: Vec<Item>,
    /// Servers that are still being listed.
    pending: Vec<Arc<str>>,
    /// Present when there is more to browse.
    #[serde(skip_serializing_if = "Option::is_none")]
    next_cursor: Option<String>,
}

#[async_trait]
impl Operation for Search {
    type Params = Query;
    type Output = Hits;
    const SPEC: Spec =
        Spec::read(SEARCH, Verb::Find, "Find tools and operations by words or names, best first.")
            .scope(DISCOVER)
            .carrier();

    async fn run(&self, permit: Permit, query: Query) -> Result<Hits, Failure> {
        let viewer = permit.viewer();
        let mut servers = self.fleet.open_to(viewer);
        servers.retain(|server| query.server.as_deref().is_none_or(|name| *name == *server.name));
        let pending = self.fleet.settle(viewer, &servers).await?;
        let catalogs: Vec<Arc<Catalog>> =
            servers.iter().filter_map(|server| server.catalog(&viewer.caller)).collect();
        let (ops, op_index) = self.ops.get_or_init(|| index_of(permit.pipeline().registry()));

        let browsing = query.query.trim().is_empty();
        let indexes: Vec<&Index>;
        let candidates: Box<dyn Iterator<Item = Found<'_>>> = if browsing {
            let tools = catalogs.iter().flat_map(|catalog| &catalog.tools).map(|tool| Found::Tool(tool));
            Box::new(tools.chain(ops.iter().map(|op| Found::Op(op))))
        } else {
            indexes = catalogs.iter().map(|catalog| catalog.index()).chain([op_index]).collect();
            Box::new(rank(&indexes, &query.query).map(|hit| match catalogs.get(hit.index) {
                Some(catalog) => Found::Tool(&catalog.tools[hit.document]),
                None => Found::Op(&ops[hit.document]),
            }))
        };
        let wanted = |found: &Found<'_>| {
            query.kinds.as_ref().is_none_or(|kinds| kinds.iter().any(|kind| kind == found.kind()))
                && (query.server.is_none() || matches!(found, Found::Tool(_)))
        };
        let skip: usize = query
            .cursor
            .as_deref()
            .unwrap_or("0")
            .parse()
            .map_err(|_| Error::invalid("this is not a cursor"))?;
        let limit = query.limit.unwrap_or(if browsing { 20 } else { 5 });
        let visible = candidates
            .filter(wanted)
            .filter_map(|found| found.is_visible(viewer).map(|is| is.then_some(found)).transpose());
        let end = skip.saturating_add(limit);
        let found: Vec<Found<'_>> =
            visible.take(end.saturating_add(browsing.into())).collect::<Result<_, _>>()?;

        let mut schema_budget = if browsing { 0 } else { SCHEMA_BYTES };
        let fit = |mut item: Item| {
            item.summary = shorten(&item.summary, (SUMMARY_CHARS / limit).min(400));
            item.params_schema = item.params_schema.filter(|schema| schema.bytes().len() <= schema_budget);
            schema_budget -= item.params_schema.as_ref().map_or(0, |schema| schema.bytes().len());
            item
        };
        let items = found.iter().take(end).skip(skip).map(|found| found.item()).map(fit).collect();
        Ok(Hits { items, pending, next_cursor: (found.len() > end).then(|| end.to_string()) })
    }
}

fn index_of(registry: &Registry) -> (Vec<Arc<Registered>>, Index) {
    let document =
        |Spec { id, summary, .. }| Document { id, name: id, group: "", description: summary, details: "" };
    (registry.iter().cloned().collect(), Index::build(registry.iter().map(|op| document(op.spec))))
}

struct Describe(Arc<Fleet>);

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Id {
    /// An operation's id, or a tool's.
    op: String,
}

#[derive(Serialize, JsonSchema)]
struct Description {
    op: String,
    kind: &'static str,
    verb: Verb,
    effect: Effect,
    confirm: Confirm,
    description: String,
    params_schema: Option<Json>,
    result_schema: Option<Json>,
}

#[async_trait]
impl Operation for Describe {
    type Params = Id;
    type Output = Description;
    const SPEC: Spec = Spec::read(DESCRIBE, Verb::Find, "Give the whole description and schemas of one id.")
        .scope(DISCOVER)
        .carrier();

    async fn run(&self, permit: Permit, Id { op: id }: Id) -> Result<Description, Failure> {
        let viewer = permit.viewer();
        let (item, confirm, result_schema) = match (id.split_once('/'), permit.pipeline().registry().get(&id))
        {
            (Some((server, _)), _) => {
                self.0.settle(viewer, self.0.server(viewer, server).as_slice()).await?;
                let tool = self.0.known_tool(viewer, &id)?;
                (Found::Tool(&tool).item(), tool.target.confirm, tool.definition.get("outputSchema").cloned())
            }
            (None, Some(op)) if viewer.may_use(op)? => {
                (Found::Op(op).item(), op.spec.confirm, Some(op.result_schema.clone()))
            }
            _ => {
                return Err(
                    Error::new(Code::UnknownOp, "there is no such operation; `find` gives the ids").into()
                );
            }
        };
        let Item { op, kind, verb, summary: description, effect, params_schema } = item;
        Ok(Description { op, kind, verb, effect, confirm, description, params_schema, result_schema })
    }
}
