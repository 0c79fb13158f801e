//! A prompt as the body of a request.

use std::borrow::Cow;

use agent_run::{Function, Input, Prompt, ToolCall, Turn};
use arbora_kernel::Json;
use serde::{Serialize, Serializer};

use crate::{Settings, calls, form::Form};

/// Gemini's documented stand-in for the signature of the thinking behind a call, which a run does not keep.
const UNSIGNED: Json =
    Json::literal(r#"{"google":{"thought_signature":"skip_thought_signature_validator"}}"#);

#[derive(Serialize)]
struct Request<'a> {
    model: &'a str,
    messages: Vec<Message<'a>>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    tools: Vec<Tool<'a>>,
    stream: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    stream_options: Option<StreamOptions>,
    #[serde(skip_serializing_if = "Option::is_none")]
    max_tokens: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    max_completion_tokens: Option<u64>,
}

#[derive(Serialize)]
struct StreamOptions {
    include_usage: bool,
}

#[derive(Serialize)]
#[serde(tag = "type", rename = "function")]
struct Tool<'a> {
    function: &'a Function,
}

#[derive(Serialize)]
#[serde(tag = "role", rename_all = "lowercase")]
enum Message<'a> {
    System {
        content: &'a str,
    },
    User {
        content: Content<'a>,
    },
    Assistant {
        content: Option<&'a str>,
        #[serde(skip_serializing_if = "Vec::is_empty")]
        tool_calls: Vec<Call<'a>>,
    },
    Tool {
        tool_call_id: &'a str,
        content: &'a str,
    },
}

#[derive(Serialize)]
#[serde(untagged)]
enum Content<'a> {
    Text(Cow<'a, str>),
    Parts(Vec<Part<'a>>),
}

#[derive(Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum Part<'a> {
    Text { text: &'a str },
    ImageUrl { image_url: Image<'a> },
}

#[derive(Serialize)]
struct Image<'a> {
    #[serde(serialize_with = "data_url")]
    url: (&'a str, &'a str),
}

#[derive(Serialize)]
#[serde(tag = "type", rename = "function")]
struct Call<'a> {
    id: &'a str,
    function: Called<'a>,
    #[serde(skip_serializing_if = "Option::is_none")]
    extra_content: Option<Json>,
}

#[derive(Serialize)]
struct Called<'a> {
    name: &'a str,
    arguments: &'a str,
}

pub fn body(settings: &Settings, form: Form, prompt: Prompt<'_>) -> Vec<u8> {
    let request = Request {
        model: &settings.model,
        messages: prompt.turns.iter().map(|turn| message(turn, form)).collect(),
        tools: prompt.functions.iter().map(|function| Tool { function }).collect(),
        stream: true,
        stream_options: (!form.lacks_stream_options).then_some(StreamOptions { include_usage: true }),
        max_tokens: settings.max_output_tokens.filter(|_| !form.renames_limit),
        max_completion_tokens: settings.max_output_tokens.filter(|_| form.renames_limit),
    };
    let mut body = Vec::with_capacity(4096);
    serde_json::to_writer(&mut body, &request).expect("a request has a JSON form");
    body
}

fn message(turn: &Turn, form: Form) -> Message<'_> {
    match turn {
        Turn::System(text) => Message::System { content: text },
        Turn::User(inputs) => Message::User { content: content(inputs) },
        Turn::Assistant { text, calls } => Message::Assistant {
            content: (calls.is_empty() || !text.is_empty()).then_some(text),
            tool_calls: calls.iter().map(|it| call(it, form)).collect(),
        },
        Turn::Tool { call_id, text } => Message::Tool { tool_call_id: call_id, content: text },
    }
}

/// Text alone goes as one string, since a server without vision may refuse a list of parts.
fn content(inputs: &[Input]) -> Content<'_> {
    let texts = inputs.iter().map(|input| if let Input::Text(text) = input { Some(&**text) } else { None });
    match texts.collect::<Option<Vec<_>>>().as_deref() {
        Some([text]) => Content::Text(Cow::Borrowed(text)),
        Some(texts) => Content::Text(texts.join("\n\n").into()),
        None => Content::Parts(inputs.iter().map(part).collect()),
    }
}

fn part(input: &Input) -> Part<'_> {
    match input {
        Input::Text(text) => Part::Text { text },
        Input::Image { media_type, base64 } => {
            Part::ImageUrl { image_url: Image { url: (media_type, base64) } }
        }
    }
}

fn data_url<S: Serializer>((media_type, base64): &(&str, &str), serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_str(&format_args!("data:{media_type};base64,{base64}"))
}

/// A server that parses earlier arguments for its template would refuse the whole conversation over bad ones.
fn call(call: &ToolCall, form: Form) -> Call<'_> {
    let arguments = if calls::is_object(&call.arguments) { &call.arguments } else { "{}" };
    Call {
        id: &call.id,
        function: Called { name: &call.name, arguments },
        extra_content: form.wants_signatures.then_some(UNSIGNED),
    }
}
