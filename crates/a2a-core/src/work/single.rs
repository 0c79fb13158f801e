//! The task that is one call, with no model.

use arbora_invoke::{Call, Outcome, Surface};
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

    /// Refuses data that is meant as a call and is none, which a model would otherwise get as a prompt.
    pub fn check_not_meant(message: &Message) -> Result<(), Error> {
        const OF_CALLS: [&str; 7] =
            ["op", "params", "arguments", "planRef", "plan_ref", "idempotencyKey", "idempotency_key"];
        let [Part { data: Some(data), .. }] = &message.parts[..] else { return Ok(()) };
        let data = Object::parse(data.bytes()).unwrap_or_default();
        if data.get("op").is_some() && data.iter().all(|(name, _)| OF_CALLS.contains(&&*name)) {
            return Err(Error::invalid(
                "a call is the data {op, params}, with text for `op`, and nothing else; its key is the \
                 header Idempotency-Key",
            ));
        }
        Ok(())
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
            reached: None,
        })
    }
}

/// A2A's data is a protobuf `Struct`, whose every number is a double: an SDK sends 2 as 2.0.
fn with_whole_numbers(params: Json) -> Json {
    let (text, mut kept, mut from) = (params.bytes(), Vec::new(), 0);
    let (mut is_quoted, mut is_escaped) = (false, false);
    for (at, &byte) in text.iter().enumerate() {
        if !is_quoted
            && matches!(text[at..], [b'.', b'0', b',' | b'}' | b']' | b' ' | b'\n' | b'\r' | b'\t', ..])
        {
            kept.extend(&text[from..at]);
            from = at + 2;
        }
        is_quoted ^= byte == b'"' && !is_escaped;
        is_escaped = byte == b'\\' && !is_escaped;
    }
    if from == 0 {
        return params;
    }
    kept.extend(&text[from..]);
    Json::parse(kept.into()).unwrap_or(params)
}

pub async fn run(run: &Run) -> Result<(), Stop> {
    let damaged = || Error::new(Code::Internal, "the stored request is not a call");
    let (ledger, client) = (run.ledger(), &run.worker.client);
    // A later message answers an agent that the call delegated to.
    let first = match ledger.row.open.as_ref().is_some_and(|open| open.message > 1) {
        true => ledger.status_at(1).await.map_err(|_| Stop::Interrupted)?.message,
        false => None,
    };
    let Invocation { op, params } =
        Invocation::of(first.as_ref().unwrap_or(run.message())).ok_or_else(damaged)?;
    let params = if client.surface == Surface::A2a { with_whole_numbers(params) } else { params };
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_whole_number_loses_its_fraction() {
        for (sent, read) in [
            (r#"{"n":2.0,"all":[-1.0, 10.0 ],"last":0.0}"#, r#"{"n":2,"all":[-1, 10 ],"last":0}"#),
            (r#"{"a":2.05,"b":1.0e3,"c":2.50}"#, r#"{"a":2.05,"b":1.0e3,"c":2.50}"#),
            (r#"{"v1.0,":"2.0, \"3.0}\\","n":4.0}"#, r#"{"v1.0,":"2.0, \"3.0}\\","n":4}"#),
        ] {
            assert_eq!(with_whole_numbers(Json::literal(sent)).text(), read);
        }
    }
}
