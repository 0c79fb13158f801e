//! The Arbora host with one more agent. The start of a message's id chooses what the agent does, as the A2A TCK
//! expects. The host gives it tasks that survive a crash, streams, push, a card and every version of the protocol.

use a2a_core::{Agent, Artifact, Intake, Message, Part, Profile, Run, Skill, Stop};
use arbora_invoke::{Viewer, async_trait};
use arbora_kernel::{Code, Error, Json};

const TEXT: &str = "text/plain";

struct Scripted;

#[async_trait]
impl Agent for Scripted {
    fn profile(&self) -> Profile {
        let description = "Answers as the start of the message's id says.".to_owned();
        let skill = Skill {
            id: "script".into(),
            name: "Follow a script".into(),
            description: description.clone(),
            tags: vec!["example".into()],
        };
        let modes = vec![TEXT.to_owned()];
        Profile {
            description,
            skills: vec![skill],
            input_modes: modes.clone(),
            output_modes: modes,
            tenants: None,
        }
    }

    /// A refusal or a reply from here leaves no task.
    async fn accept(&self, _: &Viewer, message: &Message) -> Result<Intake, Error> {
        if message.parts.iter().any(|part| !["", TEXT, "application/json"].contains(&&*part.media_type)) {
            return Err(Error::new(Code::ContentTypeNotSupported, "this agent reads only text and JSON"));
        }
        Ok(match message.message_id.starts_with("tck-message-response") {
            true => Intake::Reply(vec![Part::text("Direct message response")]),
            false => Intake::TASK,
        })
    }

    async fn run(&self, run: &Run) -> Result<(), Stop> {
        let file = Part { filename: "output.txt".into(), media_type: TEXT.into(), ..Part::default() };
        let asks = |script| run.message().message_id.starts_with(script);
        let answer = if asks("tck-input-required") {
            return Err(Stop::Ask(vec![Part::text("Say more.")]));
        } else if asks("tck-artifact-file-url") {
            Part { url: Some("https://example.com/output.txt".into()), ..file }
        } else if asks("tck-artifact-file") {
            Part { raw: Some("SGVsbG8u".into()), ..file }
        } else if asks("tck-artifact-data") {
            Part::data(Json::literal(r#"{"key": "value", "count": 42}"#))
        } else {
            Part::text("Generated text content")
        };
        run.artifact(Artifact::new("answer", vec![answer]));
        Ok(())
    }
}

fn main() -> std::process::ExitCode {
    arbora_host::Arbora::new().agent("scripted", Scripted).default_agent("scripted").run()
}
