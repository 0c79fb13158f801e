//! The port to a language model.

use std::ops::AddAssign;

use arbora_invoke::async_trait;
use arbora_kernel::{Error, Json};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq)]
pub enum Input {
    Text(String),
    Image {
        media_type: String,
        /// Standard and padded.
        base64: String,
    },
}

#[derive(Clone, Debug, PartialEq)]
pub struct ToolCall {
    /// The model's own, which may be empty or repeated.
    pub id: String,
    pub name: String,
    /// As the model wrote them, so perhaps not JSON.
    pub arguments: String,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Turn {
    System(String),
    User(Vec<Input>),
    Assistant { text: String, calls: Vec<ToolCall> },
    Tool { call_id: String, text: String },
}

/// A tool, as a model is told of it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Function {
    pub name: String,
    pub description: String,
    pub parameters: Json,
}

#[derive(Clone, Copy, Debug)]
pub struct Prompt<'a> {
    pub turns: &'a [Turn],
    pub functions: &'a [Function],
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Usage {
    pub input_tokens: u64,
    pub output_tokens: u64,
}

impl Usage {
    pub fn total(self) -> u64 {
        self.input_tokens.saturating_add(self.output_tokens)
    }
}

impl AddAssign for Usage {
    fn add_assign(&mut self, more: Self) {
        self.input_tokens = self.input_tokens.saturating_add(more.input_tokens);
        self.output_tokens = self.output_tokens.saturating_add(more.output_tokens);
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Completion {
    pub text: String,
    pub calls: Vec<ToolCall>,
    /// Absent if the server reports none.
    pub usage: Option<Usage>,
    /// The model stopped at a limit of length, or a filter stopped it.
    pub cut_off: bool,
}

#[async_trait]
pub trait Model: Send + Sync + 'static {
    /// Gives `delta` each piece of text as it comes. Dropping the future ends the request.
    ///
    /// An adapter tries again by itself until it has given out text. An error is `retryable` only if the answer
    /// broke off after that, so that the caller can take the text back and ask again.
    async fn complete(
        &self,
        prompt: Prompt<'_>,
        delta: &mut (dyn for<'t> FnMut(&'t str) + Send),
    ) -> Result<Completion, Error>;
}
