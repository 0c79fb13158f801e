//! The task that is one call, with no model.

use arbora_invoke::{Call, Outcome};
use arbora_kernel::{Code, Error, Json, Object};

use super::Run;
use crate::{Artifact, Message, Part, Role, Stop, Task};

/// The metadata of a result that is another server's.
const RELAYED: Json = Json::literal(r#"{"relayed":true}"#);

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

impl Task {
    /// The operation or tool of a task that is one call. It needs the whole history.
    pub fn op(&self) -> Option<String> {
        Invocation::of(self.history.first()?).map(|call| call.op)
    }

    /// How that call ended, if it did.
    pub fn outcome(&self) -> Option<Outcome> {
        let (op, artifact) = (self.op()?, self.artifacts.last()?);
        let envelope = Object::split(artifact.parts.first()?.data.as_ref()?);
        let meta = envelope.object("meta");
        Some(Outcome {
            request_id: meta.string("request_id")?.into(),
            registry_digest: meta.get("registry_digest")?.decode().ok()?,
            op,
            result: match envelope.get("error") {
                Some(error) => Err(error.decode().ok()?),
                None => Ok(envelope.object("result")),
            },
            relayed: artifact.metadata == Some(RELAYED),
            replayed: meta.get("replayed").is_some(),
        })
    }
}

pub async fn run(run: &Run) -> Result<(), Stop> {
    let damaged = || Error::new(Code::Internal, "the stored request is not a call");
    let (Invocation { op, params }, client) =
        (Invocation::of(run.message()).ok_or_else(damaged)?, &run.worker.client);
    let call = Call { verb: client.verb, ..Call::new(run.caller().clone(), client.surface, &op, params) };
    let key = client.key.as_deref().unwrap_or(run.ledger().id());
    let outcome = match run.invoke(call, key.into()).await {
        Err(Stop::Failed(refusal)) => run.worker.pipeline.refusal(&op, refusal),
        other => other?,
    };
    let artifact = Artifact::new("result", vec![Part::data(outcome.envelope())]);
    run.artifact(Artifact {
        metadata: (outcome.relayed && outcome.result.is_ok()).then_some(RELAYED),
        ..artifact
    });
    Ok(outcome.result.map(drop)?)
}
