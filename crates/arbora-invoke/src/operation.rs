use std::sync::Arc;

use arbora_kernel::{Error, Json, Object, store::StoreError};
use async_trait::async_trait;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize, de::DeserializeOwned};

use crate::{Permit, Spec, Target, Viewer};

/// How a call that was permitted did not succeed.
#[derive(Clone, Debug)]
pub enum Failure {
    /// Nothing happened, so it may be tried again.
    NotStarted(Error),
    /// It ran, and this is its answer.
    Failed(Error),
    /// It may or may not have happened. A write that ends so is never sent again.
    Uncertain(Error),
}

impl Failure {
    pub fn into_error(self) -> Error {
        let (Self::NotStarted(error) | Self::Failed(error) | Self::Uncertain(error)) = self;
        error
    }
}

/// `?` on an [`Error`] is for refusals, before any effect.
impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self::NotStarted(error)
    }
}

impl From<StoreError> for Failure {
    fn from(error: StoreError) -> Self {
        match error {
            StoreError::Unknown(_) => Self::Uncertain(error.into()),
            _ => Self::NotStarted(error.into()),
        }
    }
}

/// A typed operation. Its schemas and its form on each surface derive from this.
#[async_trait]
pub trait Operation: Send + Sync + 'static {
    type Params: DeserializeOwned + JsonSchema + Send;
    /// Serializes as an object.
    type Output: Serialize + JsonSchema;
    const SPEC: Spec;
    /// The result holds a secret. It is never stored, so an idempotency key cannot give it again.
    const SECRET_RESULT: bool = false;

    async fn run(&self, permit: Permit, params: Self::Params) -> Result<Self::Output, Failure>;
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct NoParams {}

/// Runs a call on raw JSON.
#[async_trait]
pub trait Handler: Send + Sync + 'static {
    async fn run(&self, permit: Permit) -> Result<Object, Failure>;
}

pub(crate) struct Typed<O>(pub O);

#[async_trait]
impl<O: Operation> Handler for Typed<O> {
    async fn run(&self, permit: Permit) -> Result<Object, Failure> {
        // The decoder's message can quote a value, so only its position is passed on.
        let params = permit.arguments().raw().decode().map_err(|error| {
            Error::invalid(format!(
                "the params of {} hold an unusable value at column {}",
                O::SPEC.id,
                error.column()
            ))
        })?;
        Ok(Object::of(&self.0.run(permit, params).await?))
    }
}

/// A call bound to its real target.
pub struct Route {
    pub target: Arc<Target>,
    pub arguments: Json,
    pub handler: Arc<dyn Handler>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Routing {
    /// For a call that will run: the target's server may be started to learn its current definition.
    Live,
    /// For an explanation: nothing may be started.
    Stored,
}

/// An operation whose params name its real target, as those of `fleet.call` do.
#[async_trait]
pub trait Router: Send + Sync + 'static {
    /// What `viewer` may not discover must fail exactly as what does not exist.
    async fn route(&self, viewer: &Viewer, params: Object, routing: Routing) -> Result<Route, Error>;

    /// The ids of the targets that `viewer` could mean by a bare name.
    fn candidates(&self, _viewer: &Viewer, _name: &str) -> Vec<String> {
        Vec::new()
    }
}
