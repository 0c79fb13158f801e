use arbora_kernel::{Error, Json, Object, limits::NAME_BYTES};
use base64::{
    Engine as _, alphabet,
    engine::{GeneralPurpose, general_purpose::PAD_INDIFFERENT},
};
use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, Serialize};

use super::or_default;

const MOST_PARTS: usize = 1024;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum Role {
    #[serde(rename = "ROLE_USER")]
    User,
    #[serde(rename = "ROLE_AGENT")]
    Agent,
}

/// Exactly one of `text`, `raw`, `url` and `data` is set.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Part {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub text: Option<String>,
    /// A file's bytes, in base64.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub raw: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub url: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none", deserialize_with = "null_too")]
    pub data: Option<Json>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub metadata: Option<Json>,
    #[serde(deserialize_with = "or_default", skip_serializing_if = "String::is_empty")]
    pub filename: String,
    #[serde(deserialize_with = "or_default", skip_serializing_if = "String::is_empty", alias = "media_type")]
    pub media_type: String,
}

fn null_too<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Json>, D::Error> {
    Json::deserialize(deserializer).map(Some)
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Content<'a> {
    Text(&'a str),
    Raw(&'a str),
    Url(&'a str),
    Data(&'a Json),
}

impl Part {
    pub fn text(text: impl Into<String>) -> Self {
        Self { text: Some(text.into()), ..Self::default() }
    }

    pub fn data(data: Json) -> Self {
        Self { data: Some(data), ..Self::default() }
    }

    /// The data `{name: value}`.
    pub fn named(name: &'static str, value: &impl Serialize) -> Self {
        Self::data(Object::new().with(name, Json::of(value)).to_json())
    }

    /// None unless the part holds exactly one thing. A null beside something else counts as absent.
    pub fn content(&self) -> Option<Content<'_>> {
        let data = self.data.as_ref();
        match (
            self.text.as_deref(),
            self.raw.as_deref(),
            self.url.as_deref(),
            data.filter(|data| !data.is_null()),
        ) {
            (Some(text), None, None, None) => Some(Content::Text(text)),
            (None, Some(raw), None, None) => Some(Content::Raw(raw)),
            (None, None, Some(url), None) => Some(Content::Url(url)),
            (None, None, None, _) => data.map(Content::Data),
            _ => None,
        }
    }

    /// A file's bytes. ProtoJSON allows either base64 alphabet, padded or not.
    pub fn bytes(&self) -> Option<Vec<u8>> {
        let raw = self.raw.as_deref()?;
        let alphabet = if raw.contains(['-', '_']) { &alphabet::URL_SAFE } else { &alphabet::STANDARD };
        GeneralPurpose::new(alphabet, PAD_INDIFFERENT).decode(raw).ok()
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Message {
    #[serde(alias = "message_id")]
    pub message_id: String,
    #[serde(
        default,
        deserialize_with = "or_default",
        skip_serializing_if = "String::is_empty",
        alias = "context_id"
    )]
    pub context_id: String,
    #[serde(
        default,
        deserialize_with = "or_default",
        skip_serializing_if = "String::is_empty",
        alias = "task_id"
    )]
    pub task_id: String,
    pub role: Role,
    pub parts: Vec<Part>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub metadata: Option<Json>,
    #[serde(default, deserialize_with = "or_default", skip_serializing_if = "Vec::is_empty")]
    pub extensions: Vec<String>,
    #[serde(
        default,
        deserialize_with = "or_default",
        skip_serializing_if = "Vec::is_empty",
        alias = "reference_task_ids"
    )]
    pub reference_task_ids: Vec<String>,
}

impl Message {
    pub fn new(message_id: impl Into<String>, role: Role, parts: Vec<Part>) -> Self {
        let (context_id, task_id, metadata, extensions, reference_task_ids) = Default::default();
        Self {
            message_id: message_id.into(),
            context_id,
            task_id,
            role,
            parts,
            metadata,
            extensions,
            reference_task_ids,
        }
    }

    /// Its text parts, a blank line apart.
    pub fn text(&self) -> String {
        self.parts.iter().filter_map(|part| part.text.as_deref()).collect::<Vec<_>>().join("\n\n")
    }

    /// All of it that is text to a model: its text, its data and its text files.
    pub fn readable(&self) -> String {
        let read = |part: &Part| match part.content()? {
            Content::Text(text) | Content::Url(text) => Some(text.into()),
            Content::Data(data) => Some(data.to_string()),
            Content::Raw(_) => String::from_utf8(part.bytes()?).ok(),
        };
        self.parts.iter().filter_map(read).collect::<Vec<_>>().join("\n\n")
    }

    /// Refuses what no caller may send.
    pub(crate) fn check(&self, file_bytes: usize) -> Result<(), Error> {
        let is_name = |id: &&String| id.len() <= NAME_BYTES && !id.contains(char::is_control);
        if self.message_id.is_empty()
            || ![&self.message_id, &self.context_id, &self.task_id].iter().all(is_name)
        {
            return Err(Error::invalid(format!(
                "a message needs a messageId, and an id is at most {NAME_BYTES} bytes of printable text"
            )));
        }
        if self.role != Role::User {
            return Err(Error::invalid("a caller's message has the user's role"));
        }
        if !(1..=MOST_PARTS).contains(&self.parts.len()) {
            return Err(Error::invalid(format!("a message has 1 to {MOST_PARTS} parts")));
        }
        let metadata = self.parts.iter().map(|part| &part.metadata).chain([&self.metadata]).flatten();
        let data = self.parts.iter().filter_map(|part| part.data.as_ref());
        if !metadata.clone().all(Json::is_object) {
            return Err(Error::invalid("metadata must be an object"));
        }
        metadata.chain(data).try_for_each(Json::check_depth)?;
        self.parts.iter().try_for_each(|part| match part.content() {
            None => Err(Error::invalid("a part holds exactly one of text, a file and data")),
            Some(Content::Raw(_)) => match part.bytes() {
                None => Err(Error::invalid("a file's bytes must be base64")),
                Some(bytes) if bytes.len() > file_bytes => Err(Error::new(
                    arbora_kernel::Code::PayloadTooLarge,
                    format!("a file is past the limit of {file_bytes} bytes"),
                )
                .with("limit_bytes", file_bytes)),
                Some(_) => Ok(()),
            },
            Some(_) => Ok(()),
        })
    }
}
