//! The host's durable tasks, as MCP has them: an extension in the modern era, and part of the last legacy revision.

mod legacy;
mod modern;
mod shape;
mod start;

use std::borrow::Cow;

use a2a_core::{Body, Desk, Feed, Get, READ, Task, Update, WRITE};
use arbora_invoke::Surface;
use arbora_kernel::{Code, Error, Json, Object};
use mcp_wire::RpcError;

use crate::{errors::rpc, methods::Context};

const EXTENSION: &str = "io.modelcontextprotocol/tasks";
const LEGACY_CAPABILITY: Json = Json::literal(r#"{"list":{},"cancel":{},"requests":{"tools":{"call":{}}}}"#);

/// Whether a modern client's capabilities name the extension.
pub fn is_declared(capabilities: &Json) -> bool {
    // Most name none, and are not parsed.
    capabilities.text().contains("extensions")
        && Object::split(capabilities).object("extensions").get(EXTENSION).is_some_and(Json::is_object)
}

fn extensions() -> Json {
    Object::new().with(EXTENSION, Json::EMPTY).to_json()
}

fn task_id(params: &Object) -> Result<Cow<'_, str>, RpcError> {
    params.string("taskId").ok_or_else(|| RpcError::invalid_params("`taskId` must be a string"))
}

/// The task that a new feed begins with.
async fn first(feed: &mut Feed) -> Result<Task, Error> {
    match feed.next().await? {
        Some(Update { body: Body::Task(task), .. }) => Ok(task),
        _ => Err(Error::new(Code::Internal, "a feed began without its task")),
    }
}

/// Applies the feed's next event. Returns whether it had one.
async fn advance(feed: &mut Feed, task: &mut Task) -> Result<bool, Error> {
    let Some(Update { body: Body::Event(event), .. }) = feed.next().await? else { return Ok(false) };
    task.apply(event);
    Ok(true)
}

impl Context {
    fn desk(&self) -> Desk {
        self.server.tasks.desk(self.caller.clone(), Surface::Mcp)
    }

    fn may_have_tasks(&self) -> bool {
        self.caller.has_scope(READ) && self.caller.has_scope(WRITE)
    }

    pub fn has_legacy_tasks(&self) -> bool {
        self.tasks && !self.back.modern && self.may_have_tasks()
    }

    /// Adds tasks to a greeting's capabilities.
    pub fn offer_tasks(&self, greeting: Object) -> Object {
        let capabilities = match greeting.object("capabilities") {
            own if self.back.modern => own.with("extensions", extensions()),
            own if self.has_legacy_tasks() => own.with("tasks", LEGACY_CAPABILITY),
            own => own,
        };
        greeting.with("capabilities", capabilities.to_json())
    }

    /// Says in a tool's definition that it can be called as a task.
    pub fn offer_task(&self, mut tool: Object) -> Object {
        if self.has_legacy_tasks() {
            let execution = tool.object("execution").with("taskSupport", Json::of("optional"));
            tool.set("execution", execution.to_json());
        }
        tool
    }

    /// The client of one server knows only of the calls of that server's tools.
    fn reaches(&self, task: &Task) -> bool {
        self.client.server.as_deref().is_none_or(|server| {
            task.op().is_some_and(|op| op.split_once('/').is_some_and(|(called, _)| called == server))
        })
    }

    async fn task(&self, task_id: &str) -> Result<Task, RpcError> {
        match self.desk().get(Get { task_id: task_id.into(), ..Get::default() }).await {
            Ok(task) if self.reaches(&task) => Ok(task),
            Err(error) if error.code != Code::NotFound => Err(rpc(error)),
            _ => Err(rpc(Error::new(Code::NotFound, "there is no such task"))),
        }
    }
}
