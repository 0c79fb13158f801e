//! Tasks as a surface offers them to one caller. Each method is one of the operations, and is governed as that.

use std::sync::Arc;

use arbora_invoke::{Call, Operation, Permit, Surface};
use arbora_kernel::{Caller, Code, Error, Json, Object};
use serde::{Serialize, de::DeserializeOwned};
use serde_json::json;

use crate::{
    Dialect, Feed, Get, Ledger, List, Page, PushConfig, RUN, Request, Sent, Task, Tasks, WRITE,
    ledger::{Client, Owner},
    ops::{push, tasks},
    send::{Sender, Way},
    work::Invocation,
};

pub struct Desk {
    tasks: Arc<Tasks>,
    caller: Arc<Caller>,
    surface: Surface,
}

impl Tasks {
    pub fn desk(self: &Arc<Self>, caller: Arc<Caller>, surface: Surface) -> Desk {
        Desk { tasks: self.clone(), caller, surface }
    }
}

impl Desk {
    fn call(&self, op: &str, params: &impl Serialize) -> Call {
        Call::new(self.caller.clone(), self.surface, op, Json::of(params))
    }

    async fn govern<T, F: Future<Output = Result<T, Error>>>(
        &self,
        op: &str,
        params: &impl Serialize,
        act: impl FnOnce(Permit) -> F,
    ) -> Result<T, Error> {
        self.tasks.pipeline().govern(self.call(op, params), act).await
    }

    async fn invoke<T: DeserializeOwned>(&self, call: Call) -> Result<T, Error> {
        let result = self.tasks.pipeline().invoke(call).await.result?;
        result
            .to_json()
            .decode()
            .map_err(|_| Error::new(Code::Internal, "an operation's result cannot be read"))
    }

    async fn ledger(&self, task_id: &str) -> Result<Ledger, Error> {
        let read = async |permit: Permit| self.tasks.ledger(&permit, task_id).await;
        self.govern(tasks::GetTask::SPEC.id, &json!({"task_id": task_id}), read).await
    }

    pub async fn send(&self, request: Request) -> Result<Sent, Error> {
        self.send_from(Client::on(self.surface), request).await
    }

    /// Runs a call as a task, with its verb and its key. Its peer's capabilities say which questions it can be asked.
    /// `metadata` is kept with the task's first message.
    pub async fn submit(&self, call: &Call, metadata: Json) -> Result<Feed, Error> {
        let capabilities = call.peer.as_ref().map(|peer| peer.capabilities().clone());
        let key = call.idempotency_key.clone();
        let client = Client { surface: self.surface, verb: call.verb, key, capabilities };
        let mut message = Invocation::message(call, self.tasks.base.entropy.hex(16));
        message.metadata = Some(metadata);
        match self.send_from(client, Request::new(message)).await? {
            Sent::Task(feed) => Ok(feed),
            Sent::Message(_) => Err(Error::new(Code::Internal, "a call was answered as a message")),
        }
    }

    async fn send_from(&self, client: Client, request: Request) -> Result<Sent, Error> {
        let (caller, message) = (self.caller.clone(), &request.message);
        // Without the scope it takes the other way, which refuses it on the record.
        if let Some(call) =
            Invocation::of(message).filter(|_| message.task_id.is_empty() && caller.has_scope(WRITE))
        {
            self.tasks.pipeline().throttle(&caller)?;
            return self.tasks.send(Sender { caller, client, way: Way::Call(call) }, request).await;
        }
        if caller.has_scope(WRITE) && message.task_id.is_empty() {
            Invocation::check_not_meant(message)?;
        }
        let agent = self.tasks.agent(request.agent.as_deref()).map(|(name, _)| name);
        let named = |id: &String| Some(id.clone()).filter(|id| !id.is_empty());
        let (context_id, task_id) = (named(&message.context_id), named(&message.task_id));
        let params = json!({"message": message.readable(), "agent": agent, "context_id": context_id, "task_id": task_id});
        let send = |permit: Permit| {
            self.tasks.send(Sender { caller, client, way: Way::Agent(permit.clone()) }, request)
        };
        Box::pin(self.govern(RUN, &params, send)).await
    }

    pub async fn get(&self, get: Get) -> Result<Task, Error> {
        let read = async |permit: Permit| self.tasks.ledger(&permit, &get.task_id).await?.get(&get).await;
        self.govern(tasks::GetTask::SPEC.id, &get, read).await
    }

    pub async fn list(&self, list: List) -> Result<Page, Error> {
        let read = async |_| self.tasks.list(&Owner::of(&self.caller), &list).await;
        self.govern(tasks::ListTasks::SPEC.id, &list, read).await
    }

    pub async fn cancel(&self, task_id: &str) -> Result<Task, Error> {
        self.invoke::<Json>(self.call(tasks::Cancel::SPEC.id, &json!({"task_id": task_id}))).await?;
        Ledger::load(&self.tasks.base, Owner::of(&self.caller).task(task_id)?).await?.task().await
    }

    /// A task that has ended can be followed only from a cursor.
    pub async fn subscribe(&self, task_id: &str, after: Option<u64>) -> Result<Feed, Error> {
        let ledger = self.ledger(task_id).await?;
        if after.is_none() && ledger.state().is_final() {
            let message =
                format!("the task is already {}; get it, or give a cursor", ledger.state().as_str());
            return Err(Error::new(Code::UnsupportedOperation, message));
        }
        Feed::follow(&self.tasks, self.caller.clone(), ledger, after)
    }

    /// Follows a task in any state.
    pub async fn watch(&self, task_id: &str) -> Result<Feed, Error> {
        Feed::follow(&self.tasks, self.caller.clone(), self.ledger(task_id).await?, None)
    }

    /// Answers the questions of a task's call, by key. Only a caller like the one that was asked can.
    pub async fn answer(&self, task_id: &str, answers: &Object) -> Result<(), Error> {
        let worker = self.tasks.slot(&self.ledger(task_id).await?.address).worker();
        let Some(worker) = worker else { return Ok(()) };
        if worker.caller.fingerprint() != self.caller.fingerprint() {
            return Err(Error::new(
                Code::PrincipalNotAllowed,
                "only the caller that started the task can answer for it",
            ));
        }
        worker.answer(answers);
        // What the caller reads next shows that its answers were taken.
        worker.sync().await.ok();
        Ok(())
    }

    pub async fn set_push(&self, config: PushConfig, dialect: Dialect) -> Result<PushConfig, Error> {
        self.invoke(self.call(push::Set::SPEC.id, &push::Target::of(config, dialect))).await
    }

    pub async fn list_push(&self, task_id: &str) -> Result<Vec<PushConfig>, Error> {
        let listed =
            self.invoke::<push::Configs>(self.call(push::ListConfigs::SPEC.id, &json!({"task_id": task_id})));
        Ok(listed.await?.configs)
    }

    pub async fn delete_push(&self, task_id: &str, id: &str) -> Result<(), Error> {
        self.invoke::<Json>(self.call(push::Delete::SPEC.id, &json!({"task_id": task_id, "id": id})))
            .await
            .map(drop)
    }
}
