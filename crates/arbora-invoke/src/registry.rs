use std::{
    collections::{BTreeMap, BTreeSet},
    sync::{Arc, OnceLock},
};

use arbora_kernel::{Digest, Error, Json, policy::Resource};
use schemars::{JsonSchema, generate::SchemaSettings};
use serde::Serialize;
use serde_json::json;

use crate::{Confirm, Handler, Operation, Router, Spec, Target, Viewer, operation::Typed, ops};

pub(crate) enum Dispatch {
    Direct(Arc<dyn Handler>),
    Routed(Arc<dyn Router>),
}

/// An operation as the registry publishes it.
#[derive(Serialize, JsonSchema)]
pub struct Registered {
    #[serde(flatten)]
    pub spec: Spec,
    pub params_schema: Json,
    pub result_schema: Json,
    #[serde(skip)]
    pub(crate) secret_result: bool,
    #[serde(skip)]
    pub(crate) target: Arc<Target>,
    #[serde(skip)]
    pub(crate) dispatch: Dispatch,
}

/// The operations of one running host.
#[derive(Default)]
pub struct Registry {
    operations: BTreeMap<&'static str, Arc<Registered>>,
    digest: OnceLock<Digest>,
}

impl Registry {
    /// The operation that a tool id stands for. Its params are `{server, tool, arguments}`.
    pub const TOOL_CALL: &str = "fleet.call";

    /// The pipeline's own operations: ping, explanations, the audit log and uncertain effects.
    pub fn standard() -> Self {
        let mut registry = Self::default();
        ops::register(&mut registry);
        registry
    }

    /// # Panics
    /// If the id is taken or holds a `/`, or an atomic operation needs confirming.
    pub fn add<O: Operation>(&mut self, operation: O) -> &mut Self {
        let dispatch = Dispatch::Direct(Arc::new(Typed(operation)));
        self.insert::<O::Params, O::Output>(O::SPEC, O::SECRET_RESULT, dispatch)
    }

    /// Adds an operation whose result is another server's, passed on as it came. `Params` documents its params.
    pub fn add_routed<Params: JsonSchema>(&mut self, spec: Spec, router: impl Router) -> &mut Self {
        self.insert::<Params, BTreeMap<String, Json>>(spec, false, Dispatch::Routed(Arc::new(router)))
    }

    fn insert<Params: JsonSchema, Output: JsonSchema>(
        &mut self,
        spec: Spec,
        secret_result: bool,
        dispatch: Dispatch,
    ) -> &mut Self {
        assert!(!spec.atomic || spec.confirm == Confirm::None, "{} is atomic, and needs confirming", spec.id);
        let (params_schema, result_schema) = (Self::schema::<Params>(), Self::schema::<Output>());
        let fingerprint = Digest::of_value(json!([spec, params_schema, result_schema]));
        let target = Target::new(
            Resource::op(spec.id),
            spec.effect,
            spec.confirm,
            spec.exposure,
            fingerprint,
            params_schema.clone(),
        );
        let registered =
            Registered { spec, params_schema, result_schema, secret_result, target: target.into(), dispatch };
        let taken = self.operations.insert(spec.id, registered.into()).is_some();
        assert!(!taken && !spec.id.contains('/'), "the operation id {} is taken or holds a slash", spec.id);
        self.digest = OnceLock::new();
        self
    }

    /// A schema that stands alone, so that it can be placed inside any document.
    pub fn schema<T: JsonSchema>() -> Json {
        let settings = SchemaSettings::draft2020_12().with(|settings| {
            settings.inline_subschemas = true;
            settings.meta_schema = None;
        });
        let mut schema = settings.into_generator().into_root_schema_for::<T>();
        schema.remove("title");
        Json::of(&schema)
    }

    /// Identifies the operations and their schemas, whatever the order in which they were added.
    pub fn digest(&self) -> Digest {
        *self.digest.get_or_init(|| Digest::of_parts(self.iter().map(|op| op.target.fingerprint)))
    }

    pub fn get(&self, id: &str) -> Option<&Arc<Registered>> {
        self.operations.get(id)
    }

    /// In order of id.
    pub fn iter(&self) -> impl Iterator<Item = &Arc<Registered>> {
        self.operations.values()
    }

    /// The operations that `viewer` may use.
    pub fn visible(&self, viewer: &Viewer) -> Result<Vec<Arc<Registered>>, Error> {
        let usable =
            |op: &Arc<Registered>| viewer.may_use(op).map(|usable| usable.then(|| op.clone())).transpose();
        self.iter().filter_map(usable).collect()
    }

    /// Every scope that some operation needs.
    pub fn scopes(&self) -> BTreeSet<String> {
        self.iter().filter_map(|op| op.spec.scope).map(String::from).collect()
    }
}
