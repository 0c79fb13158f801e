//! A2A's model, and durable tasks.

pub mod card;
mod model;
pub mod v03;
mod webhook;

pub use model::{Artifact, Chunk, Content, Event, Message, Part, Role, State, Status, Task};
pub use webhook::{Authentication, Dialect, PushConfig, Webhooks};
