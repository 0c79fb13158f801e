//! A2A's objects. They serialize as version 1.0 does, and are stored in that form.

mod message;
mod task;

pub use message::{Content, Message, Part, Role};
pub use task::{Artifact, Chunk, Event, State, Status, Task};

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}
