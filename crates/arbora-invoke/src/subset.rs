//! The only operations and tools that a run may use. The rest answer as if they did not exist.

use std::{collections::BTreeSet, sync::Arc};

use arbora_kernel::policy::{Class, Resource};
use serde::{Deserialize, Serialize};

use crate::Globs;

#[derive(Debug, Serialize, Deserialize)]
struct Layer {
    ids: BTreeSet<String>,
    globs: Globs,
    except_ops: Vec<String>,
}

/// It can be stored, and only ever narrowed. The default one allows everything.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Subset(Vec<Arc<Layer>>);

impl Subset {
    /// These ids, and those that `globs` match, but for the operations that start with one of `except_ops`.
    pub fn new(ids: BTreeSet<String>, globs: Globs, except_ops: &[&str]) -> Self {
        let except_ops = except_ops.iter().map(|&prefix| prefix.into()).collect();
        Self(vec![Layer { ids, globs, except_ops }.into()])
    }

    /// What both allow.
    #[must_use]
    pub fn within(mut self, outer: &Self) -> Self {
        self.0.extend(outer.0.iter().cloned());
        self
    }

    pub fn allows(&self, Resource { class, id, .. }: &Resource) -> bool {
        self.0.iter().map(Arc::as_ref).all(|Layer { ids, globs, except_ops }| {
            *class == Class::Server
                || ids.contains(&**id)
                || (globs.matches(id)
                    && !(*class == Class::Op && except_ops.iter().any(|prefix| id.starts_with(prefix))))
        })
    }
}
