//! The task methods of the last legacy revision.

use a2a_core::{List, Task};
use arbora_invoke::{Peer, Question};
use arbora_kernel::{Code, Error, Json, Object};
use mcp_wire::{RpcError, meta};

use super::{advance, first, shape::questions, task_id};
use crate::{client::Answer, errors::rpc, methods::Context};

/// Marks a question or a result as this task's.
fn related(message: Object, task: &Task) -> Object {
    let related = Object::new().with("taskId", Json::of(&task.id)).to_json();
    let meta = message.object("_meta").with(meta::RELATED_TASK, related);
    message.with("_meta", meta.to_json())
}

impl Context {
    pub async fn legacy_task(&self, method: &str, params: &Object) -> Answer {
        let task = self.task(&task_id(params)?).await?;
        match method {
            "tasks/result" => {
                let task = self.see_through(task).await.map_err(rpc)?;
                let cancelled = || Err(rpc(Error::new(Code::Cancelled, "the task was cancelled")));
                self.ending(&task).unwrap_or_else(cancelled).map(|result| related(result, &task))
            }
            "tasks/cancel" => Ok(self.outline(&self.desk().cancel(&task.id).await.map_err(rpc)?)),
            _ => Ok(self.outline(&task)),
        }
    }

    pub async fn list_tasks(&self, params: &Object) -> Answer {
        let cursor = params.get("cursor").map_or(Ok(None), Json::decode);
        let cursor = cursor.map_err(|_| RpcError::invalid_params("`cursor` must be a string"))?;
        // A task's status depends on its call and its result.
        let list =
            List { cursor, history_length: Some(usize::MAX), include_artifacts: true, ..List::default() };
        let page = self.desk().list(list).await.map_err(rpc)?;
        let tasks = page.tasks.iter().filter(|task| self.reaches(task));
        let tasks: Vec<Json> = tasks.map(|task| self.outline(task).to_json()).collect();
        let listed = Object::new().with("tasks", Json::array(&tasks));
        Ok(page.next_cursor.iter().fold(listed, |listed, cursor| listed.with("nextCursor", Json::of(cursor))))
    }

    /// Waits for the task's end, unless the client or the host leaves first.
    async fn see_through(&self, mut task: Task) -> Result<Task, Error> {
        let left = self.client.state.lock().left.get_or_insert_default().clone();
        while !task.status.state.is_final() {
            let attend = self.back.cancel.run_until_cancelled(self.attend(&task.id));
            let attended = self.server.stopping.run_until_cancelled(left.run_until_cancelled(attend)).await;
            let over = || Error::unavailable("the wait was cut short; the task goes on, so ask again");
            task = attended.flatten().flatten().ok_or_else(over)??;
        }
        Ok(task)
    }

    /// Follows one feed to its end, and puts the task's questions to the client meanwhile.
    async fn attend(&self, task_id: &str) -> Result<Task, Error> {
        let desk = self.desk();
        let mut feed = desk.watch(task_id).await?;
        let mut task = first(&mut feed).await?;
        let mut open = self.answerable(&task);
        loop {
            let asking = !open.is_empty();
            tokio::select! {
                biased;
                advanced = advance(&mut feed, &mut task) => match advanced? {
                    true => open = self.answerable(&task),
                    false => return Ok(task),
                },
                answers = self.back.ask(std::mem::take(&mut open)), if asking => {
                    desk.answer(task_id, &answers?).await?;
                }
            }
        }
    }

    fn answerable(&self, task: &Task) -> Vec<Question> {
        let open = Object::split(&questions(task));
        let open = open.iter().map(|(key, request)| {
            let request = Object::split(request);
            let method = request.string("method").unwrap_or_default().into();
            Question { key: key.into(), method, params: related(request.object("params"), task) }
        });
        open.filter(|question| self.back.can_answer(question)).collect()
    }
}
