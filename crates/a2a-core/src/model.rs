//! A2A's objects. They serialize as version 1.0 does, and are stored in that form.

mod message;
mod task;

pub use message::{Content, Message, Part, Role};
use serde::{Deserialize, Deserializer};
pub use task::{Artifact, Chunk, Event, State, Status, Task};

pub(crate) fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

/// ProtoJSON reads a null as the default.
pub(crate) fn or_default<'de, D: Deserializer<'de>, T: Default + Deserialize<'de>>(
    deserializer: D,
) -> Result<T, D::Error> {
    Option::deserialize(deserializer).map(Option::unwrap_or_default)
}
