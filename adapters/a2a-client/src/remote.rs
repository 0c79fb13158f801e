//! One request to an agent, and what its failure says about whether it ran.

use std::{sync::Arc, time::Duration};

use arbora_invoke::Failure;
use arbora_kernel::{Code, Error, Json, Object, net, text::shorten};
use fleet_runtime::{Events, ServerSpec};
use reqwest::StatusCode;
use tokio::time::{Instant, sleep, timeout_at};

use crate::{
    binding::{Binding, Call, Interface},
    http::{Answer, Fault, Http},
    report::Report,
};

const FIRST_PAUSE: Duration = Duration::from_millis(20);
const LONGEST_PAUSE: Duration = Duration::from_secs(1);
const ERROR_CHARS: usize = 1000;
/// An unknown task, in JSON-RPC and in HTTP+JSON.
const NOT_FOUND: [i64; 2] = [-32001, 404];

pub struct Remote {
    pub http: Http,
    pub interface: Interface,
    pub spec: ServerSpec,
    pub events: Arc<dyn Events>,
}

impl Remote {
    pub async fn call(&self, call: Call<'_>, deadline: Instant) -> Result<Report, Failure> {
        match timeout_at(deadline, self.http.exchange(self.interface.request(call))).await {
            Ok(Ok(answer)) => self.read(answer),
            Ok(Err(Fault::Unreached(why))) => {
                self.events.ended(&why);
                Err(Failure::NotStarted(self.spec.unavailable(&why)))
            }
            Ok(Err(Fault::Lost(why))) => Err(Failure::Uncertain(self.spec.unavailable(&why))),
            Ok(Err(fault @ Fault::TooLarge(limit))) => {
                let error = Error::new(Code::PayloadTooLarge, format!("the agent was reached, and {fault}"));
                Err(Failure::Failed(error.with("limit_bytes", limit)))
            }
            Err(_) => {
                let message = format!("the agent {} did not answer within its call timeout", self.spec.name);
                Err(Failure::Uncertain(Error::new(Code::Timeout, message)))
            }
        }
    }

    /// Keeps `report` up to date while it is `unsettled`. The deadline or a failure leaves it as it last was.
    pub async fn follow(&self, report: &mut Report, deadline: Instant, unsettled: impl Fn(&Report) -> bool) {
        let (Some(id), mut pause) = (report.task_id.clone(), FIRST_PAUSE) else { return };
        while unsettled(report) && timeout_at(deadline, sleep(pause)).await.is_ok() {
            let Ok(next) = self.call(Call::Get(&id), deadline).await else { return };
            (*report, pause) = (next, LONGEST_PAUSE.min(pause * 3 / 2));
        }
    }

    /// Agents refuse to cancel a task that has ended, each in its own words, so its state decides.
    pub async fn cancel(&self, id: &str, deadline: Instant) -> Result<Report, Failure> {
        match self.call(Call::Cancel(id), deadline).await {
            Err(refusal @ Failure::Failed(_)) => self
                .call(Call::Get(id), deadline)
                .await
                .ok()
                .filter(|task| task.state.is_final())
                .ok_or(refusal),
            outcome => outcome,
        }
    }

    fn read(&self, answer: Answer) -> Result<Report, Failure> {
        let (status, error) = (answer.status, answer.body.object("error"));
        let with_status = |error: Error| error.with("http_status", status.as_u16());
        if net::is_transient(status.as_u16()) {
            // A proxy in front of the agent can give the others after the message has arrived.
            let failure = if status == StatusCode::TOO_MANY_REQUESTS {
                Failure::NotStarted
            } else {
                Failure::Uncertain
            };
            return Err(failure(with_status(self.spec.unavailable(&answer.complaint()))));
        }
        if !error.is_empty() && !matches!(status, StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN) {
            return Err(Failure::Failed(self.refusal(&error)));
        }
        if matches!(status, StatusCode::NOT_FOUND | StatusCode::METHOD_NOT_ALLOWED) {
            // The interface may have moved, so the next use reads the card again.
            self.events.ended(&answer.complaint());
        }
        if !status.is_success() {
            let message = format!("the agent {} refused: {}", self.spec.name, answer.complaint());
            return Err(Failure::Failed(with_status(Error::new(Code::ServerError, message))));
        }
        let binding = self.interface.binding;
        let result = if binding == Binding::Rest { answer.body } else { answer.body.object("result") };
        Report::read(result, binding == Binding::RpcV03).ok_or_else(|| {
            Failure::Uncertain(Error::new(Code::ServerError, "the agent's answer is no A2A task or message"))
        })
    }

    /// The agent's own error. `details` has its code.
    fn refusal(&self, error: &Object) -> Error {
        let code: Option<i64> = error.get("code").map(Json::decode).and_then(Result::ok);
        let said = shorten(&self.spec.redact(&error.string("message").unwrap_or_default()), ERROR_CHARS);
        let kind = if code.is_some_and(|code| NOT_FOUND.contains(&code)) {
            Code::NotFound
        } else {
            Code::ServerError
        };
        Error::new(kind, format!("the agent {} refused: {said}", self.spec.name)).with("code", code)
    }
}
