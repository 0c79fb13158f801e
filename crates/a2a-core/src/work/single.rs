//! The task that is one call, with no model.

use arbora_invoke::Call;
use arbora_kernel::{Code, Error, Json, Object};

use super::Run;
use crate::{Artifact, Message, Part, Role, Stop};

pub struct Invocation {
    pub op: String,
    pub params: Json,
}

impl Invocation {
    /// Of a message whose one part is the data `{op, params}`.
    pub fn of(message: &Message) -> Option<Self> {
        let [Part { data: Some(data), .. }] = &message.parts[..] else { return None };
        let mut data = Object::parse(data.bytes())?;
        let (op, params) = (data.remove("op")?, data.take("params").unwrap_or(Json::EMPTY));
        Some(Self { op: op.as_str().filter(|_| data.is_empty())?.into(), params })
    }

    pub fn message(call: &Call, message_id: String) -> Message {
        let data = Object::new().with("op", Json::of(&call.op)).with("params", call.params.clone());
        Message::new(message_id, Role::User, vec![Part::data(data.to_json())])
    }
}

pub async fn run(run: &Run) -> Result<(), Stop> {
    let damaged = || Error::new(Code::Internal, "the stored request is not a call");
    let (Invocation { op, params }, client) =
        (Invocation::of(run.message()).ok_or_else(damaged)?, &run.worker.client);
    let call = Call { verb: client.verb, ..Call::new(run.caller().clone(), client.surface, &op, params) };
    let outcome = match run.invoke(call, run.ledger().id().into()).await {
        Err(Stop::Failed(refusal)) => run.worker.pipeline.refusal(&op, refusal),
        other => other?,
    };
    run.artifact(Artifact::new("result", vec![Part::data(outcome.envelope())]));
    Ok(outcome.result.map(drop)?)
}
