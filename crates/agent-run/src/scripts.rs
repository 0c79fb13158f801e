//! Tasks whose calls no model chooses.

pub(crate) mod program;
pub(crate) mod rlm;

use std::{collections::BTreeMap, sync::Arc};

use a2a_core::{Agent, Message};
use arbora_kernel::{Code, Error};
use serde::de::DeserializeOwned;

use crate::Agents;

impl Agents {
    /// For [`a2a_core::Settings::scripts`].
    pub fn scripts(self: &Arc<Self>) -> BTreeMap<Arc<str>, Arc<dyn Agent>> {
        BTreeMap::from([
            (program::RUN.into(), Arc::new(program::Player(self.clone())) as Arc<dyn Agent>),
            (rlm::RUN.into(), Arc::new(rlm::Reader)),
        ])
    }
}

/// What the operation that started a script left for it, as the one part of the task's first message.
fn order<T: DeserializeOwned>(first: Option<&Message>) -> Result<T, Error> {
    let order = first.and_then(|message| message.parts.first()?.data.as_ref()?.decode().ok());
    order.ok_or_else(|| Error::new(Code::Internal, "the task's stored request cannot be read"))
}
