//! What takes a message and works on it.

use std::collections::BTreeSet;

use arbora_invoke::{Viewer, async_trait};
use arbora_kernel::{Caller, Error, Json, Object, store::StoreError};
use schemars::JsonSchema;
use serde::Serialize;

use crate::{Held, Message, Part, Run};

#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
pub struct Skill {
    pub id: String,
    pub name: String,
    pub description: String,
    pub tags: Vec<String>,
}

/// What an agent's card says of it. A card is public.
#[derive(Clone, Debug, Default, PartialEq, Serialize, JsonSchema)]
pub struct Profile {
    pub description: String,
    pub skills: Vec<Skill>,
    /// Media types.
    pub input_modes: Vec<String>,
    pub output_modes: Vec<String>,
    /// Whose callers may use it, if not everyone's.
    #[serde(skip)]
    pub tenants: Option<BTreeSet<String>>,
}

impl Profile {
    pub fn serves(&self, caller: &Caller) -> bool {
        self.tenants.as_ref().is_none_or(|tenants| tenants.contains(&caller.tenant))
    }
}

/// How an agent takes a message.
pub enum Intake {
    /// As a task, which starts with this metadata and checkpoint. A follow-up keeps those that its task has.
    Task { metadata: Object, checkpoint: Option<Json> },
    /// With an answer, and no task.
    Reply(Vec<Part>),
}

impl Intake {
    pub const TASK: Self = Self::Task { metadata: Object::new(), checkpoint: None };
}

/// Why a turn ended short of completing its task.
#[derive(Debug)]
pub enum Stop {
    Failed(Error),
    /// The task waits for its caller's next message.
    Ask(Vec<Part>),
    /// Something waits for a person, as the parts say. Pass it on: the next turn starts once they have decided.
    Held(Box<Held>, Vec<Part>),
    /// The host cannot go on now. Pass it on: the next turn starts from what is stored.
    Interrupted,
}

impl From<Error> for Stop {
    fn from(error: Error) -> Self {
        Self::Failed(error)
    }
}

impl From<StoreError> for Stop {
    fn from(_: StoreError) -> Self {
        Self::Interrupted
    }
}

#[async_trait]
pub trait Agent: Send + Sync + 'static {
    fn profile(&self) -> Profile;

    /// Sees a message before anything is stored. It already has the ids that its task would have.
    async fn accept(&self, _viewer: &Viewer, _message: &Message) -> Result<Intake, Error> {
        Ok(Intake::TASK)
    }

    /// One turn of a task. `Ok` completes it.
    ///
    /// A turn also starts after a wait and after a crash, and must then go on from the run's checkpoint or events.
    /// The future is dropped when the task is canceled or the host stops.
    async fn run(&self, run: &Run) -> Result<(), Stop>;
}
