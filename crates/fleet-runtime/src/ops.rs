//! The operations on the fleet.

mod call;
pub(crate) mod lists;
mod loads;
pub(crate) mod relay;
pub(crate) mod remote_agent;
pub(crate) mod search;
mod servers;

use std::sync::Arc;

use arbora_invoke::Registry;
use arbora_kernel::{Error, Object};

use crate::Fleet;

pub fn register(registry: &mut Registry, fleet: &Arc<Fleet>) {
    for register in [
        call::register,
        lists::register,
        loads::register,
        relay::register,
        search::register,
        servers::register,
    ] {
        register(registry, fleet);
    }
}

fn text<'a>(params: &'a Object, key: &str) -> Result<std::borrow::Cow<'a, str>, Error> {
    params.string(key).ok_or_else(|| Error::invalid(format!("`{key}` must be a string")).with("field", key))
}
