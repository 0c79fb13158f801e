//! A task's events as a conversation. They are all the checkpoint that its turns need.

use std::mem;

use a2a_core::{Event, Message, Part, Role, State};
use arbora_kernel::{Json, Object};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize, de::DeserializeOwned};

use crate::{Input, ToolCall, Turn, input};

const CALL: &str = "tool_call";
const RESULT: &str = "tool_result";

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Called {
    pub id: String,
    pub name: String,
    /// An object, or else a string of what the model wrote.
    pub arguments: Json,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Answered {
    pub id: String,
    pub name: String,
    pub ok: bool,
    /// As the model gets it.
    pub content: String,
}

impl Called {
    pub fn part(&self) -> Part {
        Part::named(CALL, self)
    }

    fn for_model(&self) -> ToolCall {
        // Servers refuse a history whose arguments are not an object.
        let arguments = if self.arguments.is_object() { &self.arguments } else { &Json::EMPTY };
        ToolCall { id: self.id.clone(), name: self.name.clone(), arguments: arguments.to_string() }
    }
}

impl Answered {
    pub fn part(&self) -> Part {
        Part::named(RESULT, self)
    }
}

fn named<T: DeserializeOwned>(message: &Message, name: &str) -> Vec<T> {
    let data = message.parts.iter().filter_map(|part| part.data.as_ref());
    data.filter_map(|data| Object::split(data).get(name)?.decode().ok()).collect()
}

/// One answer of the model that called tools, with the results so far, in order.
#[derive(Clone, Debug)]
pub struct Step {
    pub text: String,
    pub calls: Vec<Called>,
    pub results: Vec<Answered>,
}

impl Step {
    pub fn unanswered(&self) -> &[Called] {
        self.calls.get(self.results.len()..).unwrap_or_default()
    }

    fn turns(&self) -> impl Iterator<Item = Turn> {
        let calls = self.calls.iter().map(Called::for_model).collect();
        let results = self.calls.iter().enumerate().map(|(at, call)| {
            let text = self
                .results
                .get(at)
                .map_or("The run ended before this call answered.", |result| &result.content);
            Turn::Tool { call_id: call.id.clone(), text: text.into() }
        });
        [Turn::Assistant { text: self.text.clone(), calls }].into_iter().chain(results)
    }
}

/// One task.
#[derive(Clone, Debug, Default)]
pub struct Exchange {
    pub task_id: String,
    pub request: Vec<Input>,
    /// How many steps came before `steps`, and no longer fit.
    pub shed: usize,
    pub steps: Vec<Step>,
    /// The text after the last step: the answer, or what a cut-off step had streamed.
    pub text: String,
}

impl Exchange {
    pub fn of(task_id: &str, events: Vec<Event>) -> Self {
        let mut exchange = Self { task_id: task_id.into(), ..Self::default() };
        for event in events {
            match event {
                Event::Artifact(chunk) => {
                    let data = chunk.artifact.parts.iter().filter_map(|part| part.data.as_ref());
                    let text = chunk.artifact.text() + &data.map(Json::to_string).collect::<String>();
                    if chunk.append { exchange.text.push_str(&text) } else { exchange.text = text }
                }
                Event::Status(status) => match (status.message, status.state) {
                    (Some(message), _) if message.role == Role::User => {
                        exchange.request.extend(
                            input::of(&message).unwrap_or_else(|_| vec![Input::Text(message.text())]),
                        );
                    }
                    (Some(message), State::Working) => exchange.hear(&message),
                    (_, state @ (State::Failed | State::Canceled | State::Rejected)) => {
                        exchange.text.push_str(&format!("\n[This task ended as {}.]", state.as_str()));
                    }
                    _ => {}
                },
            }
        }
        exchange
    }

    fn hear(&mut self, message: &Message) {
        let calls: Vec<Called> = named(message, CALL);
        if !calls.is_empty() {
            self.steps.push(Step { text: mem::take(&mut self.text), calls, results: Vec::new() });
        }
        self.steps.last_mut().into_iter().for_each(|step| step.results.extend(named(message, RESULT)));
    }

    pub fn steps_taken(&self) -> usize {
        self.shed + self.steps.len()
    }

    /// Takes out its first `steps` steps, as an exchange of their own.
    pub fn shed(&mut self, steps: usize) -> Self {
        let steps: Vec<Step> = self.steps.drain(..steps.min(self.steps.len())).collect();
        self.shed += steps.len();
        Self { steps, ..Self::default() }
    }

    pub fn step_turns(&self) -> impl Iterator<Item = Turn> {
        self.steps.iter().flat_map(Step::turns)
    }

    /// As an earlier part of a conversation.
    pub fn turns(&self) -> impl Iterator<Item = Turn> {
        let text =
            Some(self.text.clone()).filter(|text| !text.is_empty()).unwrap_or_else(|| "[No answer.]".into());
        [Turn::User(self.request.clone())]
            .into_iter()
            .chain(self.step_turns())
            .chain([Turn::Assistant { text, calls: Vec::new() }])
    }
}
