//! An agent with no model, which passes its message to `demo.greet`.

use a2a_core::{Agent, Artifact, Part, Profile, Run, Skill, Stop};
use arbora_invoke::async_trait;
use arbora_kernel::Json;

use crate::Words;

pub struct Greeter;

#[async_trait]
impl Agent for Greeter {
    fn profile(&self) -> Profile {
        let (description, modes) = (String::from("Salutes its caller."), vec![String::from("text/plain")]);
        let (id, name, tags) = ("greet".into(), "Greet".into(), vec!["manners".into()]);
        let skills = vec![Skill { id, name, description: description.clone(), tags }];
        Profile { description, skills, input_modes: modes.clone(), output_modes: modes, tenants: None }
    }

    async fn run(&self, run: &Run) -> Result<(), Stop> {
        let params = Json::of(&Words { text: run.message().text() });
        let greeting = run.call("greet", "demo.greet", params, None).await?.result?;
        run.artifact(Artifact::new(
            "greeting",
            vec![Part::text(greeting.string("text").unwrap_or_default())],
        ));
        Ok(())
    }
}
