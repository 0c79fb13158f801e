//! The methods of the tasks extension.

use a2a_core::Task;
use arbora_kernel::{Code, Json, Object};
use mcp_wire::{ErrorCode, RpcError};

use super::{EXTENSION, extensions, shape::questions, task_id};
use crate::{client::Answer, errors::rpc, exchange::modernize, methods::Context};

impl Context {
    pub async fn modern_task(&self, method: &str, params: &Object) -> Answer {
        if !self.tasks {
            let required = Object::new().with("extensions", extensions()).to_json();
            let message = format!("{method} needs the extension {EXTENSION} among the client's capabilities");
            return Err(RpcError::new(ErrorCode::MISSING_REQUIRED_CLIENT_CAPABILITY, message)
                .with(Object::new().with("requiredCapabilities", required).to_json()));
        }
        let task = self.task(&task_id(params)?).await?;
        match method {
            "tasks/update" => self.desk().answer(&task.id, &self.answers()?).await.map_err(rpc)?,
            "tasks/cancel" => match self.desk().cancel(&task.id).await {
                Err(error) if error.code != Code::TaskNotCancelable => return Err(rpc(error)),
                _ => {}
            },
            _ => return Ok(self.detail(&task)),
        }
        Ok(Object::new())
    }

    fn detail(&self, task: &Task) -> Object {
        let (ending, state) = (self.ending(task), task.status.state);
        let described = self.describe(task, ending.as_ref());
        match ending.map(|answer| modernize("tools/call", answer)) {
            Some(Ok(result)) => described.with("result", result.to_json()),
            Some(Err(error)) => described.with("error", Json::of(&error)),
            None if state.is_active() || state.is_final() => described,
            None => described.with("inputRequests", questions(task)),
        }
    }

    fn answers(&self) -> Answer {
        let answers = self.back.early_answers.as_ref().and_then(|answers| Object::parse(answers.bytes()));
        answers
            .filter(|answers| answers.iter().all(|(_, answer)| answer.is_object()))
            .ok_or_else(|| RpcError::invalid_params("`inputResponses` must be an object of objects"))
    }
}
