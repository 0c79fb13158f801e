//! The policy port. A policy is asked only after scopes have allowed a step, so it can only narrow.

use std::sync::Arc;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{Caller, Digest};

/// What a call can do to the world.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Effect {
    Read,
    Write,
    Destructive,
}

impl Effect {
    pub const ALL: [Self; 3] = [Self::Read, Self::Write, Self::Destructive];

    pub fn as_str(self) -> &'static str {
        match self {
            Self::Read => "read",
            Self::Write => "write",
            Self::Destructive => "destructive",
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Action {
    Discover,
    Load,
    Call,
}

impl Action {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Discover => "discover",
            Self::Load => "load",
            Self::Call => "call",
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Class {
    Op,
    Server,
    Tool,
    Prompt,
    Resource,
}

impl Class {
    /// The entity type that a policy writes.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Op => "Op",
            Self::Server => "Server",
            Self::Tool => "Tool",
            Self::Prompt => "Prompt",
            Self::Resource => "Resource",
        }
    }
}

/// The real target of a step, such as `Tool::"git/git_push"` in `Server::"git"`.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Resource {
    pub class: Class,
    pub id: Arc<str>,
    /// The server that offers a tool, prompt or resource.
    pub server: Option<Arc<str>>,
}

impl Resource {
    pub fn op(id: &str) -> Self {
        Self { class: Class::Op, id: id.into(), server: None }
    }

    pub fn server(name: &Arc<str>) -> Self {
        Self { class: Class::Server, id: name.clone(), server: None }
    }

    pub fn is_callable(&self) -> bool {
        matches!(self.class, Class::Op | Class::Tool)
    }

    /// What a record or a log may call it. A prompt's name and a resource's address are a caller's own text, and may
    /// hold a secret, so their server stands for them.
    pub fn label(&self) -> &str {
        self.server.as_ref().filter(|_| !self.is_callable()).unwrap_or(&self.id)
    }

    pub fn offered(class: Class, server: &Arc<str>, name: &str) -> Self {
        Self { class, id: format!("{server}/{name}").into(), server: Some(server.clone()) }
    }
}

#[derive(Clone, Copy)]
pub struct Query<'a> {
    pub caller: &'a Caller,
    pub action: Action,
    pub resource: &'a Resource,
    pub effect: Effect,
    /// [`Arguments::exact`](crate::Arguments::exact) in a call, and nothing outside one.
    pub arguments: Option<&'a Value>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Verdict {
    pub allowed: bool,
    /// A rule that names this very resource forbids it, rather than a catch-all or the lack of a permit.
    pub forbidden_by_name: bool,
    /// The names of the rules that decided, those that failed to evaluate included.
    pub rules: Arc<[String]>,
}

/// The policy could not be asked. Nothing may run.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{0}")]
pub struct PolicyDown(pub String);

pub trait Policy: Send + Sync + 'static {
    fn decide(&self, query: &Query<'_>) -> Result<Verdict, PolicyDown>;

    /// Changes whenever a verdict could.
    fn digest(&self) -> Digest;

    /// Whether a verdict on calling `resource` can depend on the arguments. If not, it may be cached.
    fn reads_arguments(&self, resource: &Resource) -> bool;

    /// Whether any query can be refused.
    fn narrows(&self) -> bool;

    /// Whether [`Policy::decide`] always gives a verdict. Only then are verdicts cached, so that nothing runs
    /// on an old one while the policy is down.
    fn is_always_up(&self) -> bool {
        false
    }
}

/// The default: whatever scopes allow.
pub struct PermitAll;

impl Policy for PermitAll {
    fn decide(&self, _: &Query<'_>) -> Result<Verdict, PolicyDown> {
        Ok(Verdict { allowed: true, forbidden_by_name: false, rules: Arc::from([]) })
    }

    fn digest(&self) -> Digest {
        Digest::default()
    }

    fn reads_arguments(&self, _: &Resource) -> bool {
        false
    }

    fn narrows(&self) -> bool {
        false
    }
}
