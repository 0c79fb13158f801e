//! Gathers a completion from the chunks of a stream, or from one whole document.

use std::borrow::Cow;

use agent_run::{Completion, Usage};
use serde::Deserialize;
use serde_json::value::RawValue;

use crate::{
    calls::{Calls, Fragment},
    failure::Failure,
};

/// Of the text and the calls together.
const ANSWER_BYTES: usize = 8 << 20;
const MOST_CALLS: usize = 256;

type Delta<'a> = dyn for<'t> FnMut(&'t str) + Send + 'a;

/// A `Cow` inside an `Option` would always copy.
#[derive(Default, Deserialize)]
struct Text<'a>(#[serde(borrow)] Cow<'a, str>);

#[derive(Deserialize)]
struct Chunk<'a> {
    #[serde(borrow)]
    choices: Option<Vec<Choice<'a>>>,
    usage: Option<Tokens>,
    error: Option<&'a RawValue>,
    object: Option<Text<'a>>,
}

#[derive(Deserialize)]
struct Choice<'a> {
    #[serde(borrow)]
    delta: Option<Message<'a>>,
    message: Option<Message<'a>>,
    finish_reason: Option<Text<'a>>,
}

#[derive(Deserialize)]
struct Message<'a> {
    /// Text, or a list of parts.
    #[serde(borrow)]
    content: Option<&'a RawValue>,
    refusal: Option<Text<'a>>,
    tool_calls: Option<Vec<Call<'a>>>,
}

#[derive(Deserialize)]
struct Part<'a> {
    #[serde(borrow)]
    text: Option<Text<'a>>,
}

#[derive(Deserialize)]
struct Call<'a> {
    index: Option<i64>,
    #[serde(borrow)]
    id: Option<&'a RawValue>,
    function: Option<Called<'a>>,
}

#[derive(Default, Deserialize)]
struct Called<'a> {
    #[serde(borrow)]
    name: Option<Text<'a>>,
    /// JSON in a string, or the object itself.
    arguments: Option<&'a RawValue>,
}

#[derive(Deserialize)]
struct Tokens {
    prompt_tokens: Option<u64>,
    completion_tokens: Option<u64>,
    total_tokens: Option<u64>,
}

pub struct Answer<'a, 'd> {
    delta: &'a mut Delta<'d>,
    completion: Completion,
    calls: Calls,
    bytes: usize,
    /// The server has sent a choice.
    pub started: bool,
    /// The server has said why the model stopped.
    pub finished: bool,
}

/// What a string holds, and any other value as it is written.
fn unquoted(value: Option<&RawValue>) -> serde_json::Result<Cow<'_, str>> {
    match value.map_or("", RawValue::get) {
        string if string.starts_with('"') => serde_json::from_str(string).map(|Text(text)| text),
        other => Ok(other.into()),
    }
}

impl<'a, 'd> Answer<'a, 'd> {
    pub fn new(delta: &'a mut Delta<'d>) -> Self {
        let (completion, calls) = Default::default();
        Self { delta, completion, calls, bytes: 0, started: false, finished: false }
    }

    pub fn has_text(&self) -> bool {
        !self.completion.text.is_empty()
    }

    pub fn into_completion(self) -> Completion {
        Completion { calls: self.calls.into_calls(), ..self.completion }
    }

    pub fn take(&mut self, json: &str) -> Result<(), Failure> {
        let chunk: Chunk<'_> = serde_json::from_str(json)?;
        if chunk.error.is_some() || chunk.object.is_some_and(|object| object.0 == "error") {
            return Err(Failure::reported(json));
        }
        self.completion.usage = chunk.usage.and_then(Tokens::usage).or(self.completion.usage);
        let Some(choice) = chunk.choices.and_then(|choices| choices.into_iter().next()) else {
            return Ok(());
        };
        match (choice.delta, choice.message) {
            (Some(piece), _) => self.message(piece, Calls::add)?,
            // After pieces, a whole message only repeats them.
            (None, Some(whole)) if self.bytes == 0 => self.message(whole, Calls::start)?,
            _ => {}
        }
        self.started = true;
        match &*choice.finish_reason.unwrap_or_default().0 {
            "" => {}
            "error" | "abort" => return Err(Failure::cut_off()),
            reason => {
                self.finished = true;
                self.completion.cut_off |= matches!(reason, "length" | "model_length" | "content_filter");
            }
        }
        Ok(())
    }

    fn message(&mut self, message: Message<'_>, add: fn(&mut Calls, Fragment<'_>)) -> Result<(), Failure> {
        match message.content {
            Some(parts) if parts.get().starts_with('[') => {
                for part in serde_json::from_str::<Vec<Part<'_>>>(parts.get())? {
                    self.say(&part.text.unwrap_or_default().0)?;
                }
            }
            text => self.say(&unquoted(text)?)?,
        }
        self.say(&message.refusal.unwrap_or_default().0)?;
        for Call { index, id, function } in message.tool_calls.unwrap_or_default() {
            let Called { name, arguments } = function.unwrap_or_default();
            let (id, Text(name), arguments) = (unquoted(id)?, name.unwrap_or_default(), unquoted(arguments)?);
            self.grow(id.len() + name.len() + arguments.len())?;
            add(&mut self.calls, Fragment { index, id: &id, name: &name, arguments: &arguments });
            if self.calls.count() > MOST_CALLS {
                return Err(Failure::lasting(format!(
                    "the model made more than {MOST_CALLS} tool calls at once"
                )));
            }
        }
        Ok(())
    }

    fn say(&mut self, text: &str) -> Result<(), Failure> {
        if !text.is_empty() {
            self.grow(text.len())?;
            self.completion.text += text;
            (self.delta)(text);
        }
        Ok(())
    }

    fn grow(&mut self, bytes: usize) -> Result<(), Failure> {
        self.bytes += bytes;
        if self.bytes > ANSWER_BYTES { Err(Failure::too_large(ANSWER_BYTES)) } else { Ok(()) }
    }
}

impl Tokens {
    fn usage(self) -> Option<Usage> {
        let input_tokens = self.prompt_tokens.unwrap_or(0);
        // Some servers count a model's thinking only in the total.
        let rest = self.total_tokens.unwrap_or(0).saturating_sub(input_tokens);
        let usage = Usage { input_tokens, output_tokens: self.completion_tokens.unwrap_or(0).max(rest) };
        (usage.total() > 0).then_some(usage)
    }
}
