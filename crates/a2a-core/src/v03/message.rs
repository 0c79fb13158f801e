use std::borrow::Cow;

use arbora_kernel::{Error, Json, Object};
use base64::prelude::{BASE64_STANDARD, Engine as _};
use serde::{Deserialize, Serialize};

use crate::{Content, Message, Part, Role};

/// Data must be an object here. The official SDKs send other data as `{value}`, and set this in its metadata.
const WRAPPED: &str = "data_part_compat";

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Kind {
    Text,
    File,
    Data,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct WireFile<'a> {
    #[serde(skip_serializing_if = "Option::is_none")]
    bytes: Option<Cow<'a, str>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    uri: Option<Cow<'a, str>>,
    #[serde(skip_serializing_if = "Option::is_none", alias = "mime_type")]
    mime_type: Option<Cow<'a, str>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    name: Option<Cow<'a, str>>,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct WirePart<'a> {
    kind: Option<Kind>,
    #[serde(skip_serializing_if = "Option::is_none")]
    text: Option<Cow<'a, str>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    file: Option<WireFile<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    data: Option<Json>,
    #[serde(skip_serializing_if = "Option::is_none")]
    metadata: Option<Json>,
}

pub(super) fn unless_empty(text: &str) -> Option<Cow<'_, str>> {
    (!text.is_empty()).then_some(text.into())
}

pub(super) fn or_empty(text: Option<Cow<'_, str>>) -> String {
    text.unwrap_or_default().into()
}

/// Version 1.0 also allows the URL alphabet, and no padding.
fn plain_base64<'a>(part: &Part, raw: &'a str) -> Cow<'a, str> {
    let other = raw.contains(['-', '_']) || !raw.len().is_multiple_of(4);
    other.then(|| part.bytes()).flatten().map_or(raw.into(), |bytes| BASE64_STANDARD.encode(bytes).into())
}

impl<'a> From<&'a Part> for WirePart<'a> {
    fn from(part: &'a Part) -> Self {
        let of = |kind| Self { kind: Some(kind), metadata: part.metadata.clone(), ..Self::default() };
        let file = |bytes, uri| {
            let (mime_type, name) = (unless_empty(&part.media_type), unless_empty(&part.filename));
            Self { file: Some(WireFile { bytes, uri, mime_type, name }), ..of(Kind::File) }
        };
        match part.content().unwrap_or(Content::Text("")) {
            Content::Text(text) => Self { text: Some(text.into()), ..of(Kind::Text) },
            Content::Raw(raw) => file(Some(plain_base64(part, raw)), None),
            Content::Url(url) => file(None, Some(url.into())),
            Content::Data(data) if data.is_object() => Self { data: Some(data.clone()), ..of(Kind::Data) },
            Content::Data(data) => {
                let metadata = part.metadata.as_ref().map(Object::split).unwrap_or_default();
                Self {
                    data: Some(Object::new().with("value", data.clone()).to_json()),
                    metadata: Some(metadata.with(WRAPPED, Json::of(&true)).to_json()),
                    ..of(Kind::Data)
                }
            }
        }
    }
}

fn unwrapped(data: &Json, metadata: &Json) -> Option<Part> {
    let mut metadata = Object::split(metadata);
    metadata.remove(WRAPPED).filter(Json::is_true)?;
    let metadata = (!metadata.is_empty()).then(|| metadata.to_json());
    Some(Part { metadata, ..Part::data(Object::split(data).remove("value")?) })
}

impl TryFrom<WirePart<'_>> for Part {
    type Error = Error;

    fn try_from(WirePart { kind, text, file, data, metadata }: WirePart<'_>) -> Result<Self, Error> {
        let part = match (kind, text, file, data) {
            (None | Some(Kind::Text), Some(text), None, None) => Self::text(text),
            (None | Some(Kind::File), None, Some(file), None) => Self {
                raw: file.bytes.map(Into::into),
                url: file.uri.map(Into::into),
                filename: or_empty(file.name),
                media_type: or_empty(file.mime_type),
                ..Self::default()
            },
            (None | Some(Kind::Data), None, None, Some(data)) if data.is_object() => {
                match metadata.as_ref().and_then(|metadata| unwrapped(&data, metadata)) {
                    Some(part) => return Ok(part),
                    None => Self::data(data),
                }
            }
            _ => {
                return Err(Error::invalid("a part holds what its kind says: text, a file or a data object"));
            }
        };
        Ok(Self { metadata, ..part })
    }
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "Role", rename_all = "lowercase")]
enum WireRole {
    User,
    Agent,
}

#[derive(Serialize, Deserialize)]
#[serde(tag = "kind", rename = "message", rename_all = "camelCase")]
pub struct WireMessage<'a> {
    #[serde(alias = "message_id")]
    message_id: Cow<'a, str>,
    #[serde(skip_serializing_if = "Option::is_none", alias = "context_id")]
    context_id: Option<Cow<'a, str>>,
    #[serde(skip_serializing_if = "Option::is_none", alias = "task_id")]
    task_id: Option<Cow<'a, str>>,
    #[serde(with = "WireRole")]
    role: Role,
    parts: Vec<WirePart<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    metadata: Option<Json>,
    #[serde(skip_serializing_if = "Option::is_none")]
    extensions: Option<Cow<'a, [String]>>,
    #[serde(skip_serializing_if = "Option::is_none", alias = "reference_task_ids")]
    reference_task_ids: Option<Cow<'a, [String]>>,
}

impl<'a> From<&'a Message> for WireMessage<'a> {
    fn from(message: &'a Message) -> Self {
        let list = |list: &'a [String]| (!list.is_empty()).then_some(list.into());
        Self {
            message_id: message.message_id.as_str().into(),
            context_id: unless_empty(&message.context_id),
            task_id: unless_empty(&message.task_id),
            role: message.role,
            parts: message.parts.iter().map(Into::into).collect(),
            metadata: message.metadata.clone(),
            extensions: list(&message.extensions),
            reference_task_ids: list(&message.reference_task_ids),
        }
    }
}

impl TryFrom<WireMessage<'_>> for Message {
    type Error = Error;

    fn try_from(wire: WireMessage<'_>) -> Result<Self, Error> {
        Ok(Self {
            message_id: wire.message_id.into(),
            context_id: or_empty(wire.context_id),
            task_id: or_empty(wire.task_id),
            role: wire.role,
            parts: wire.parts.into_iter().map(Part::try_from).collect::<Result<_, _>>()?,
            metadata: wire.metadata,
            extensions: wire.extensions.unwrap_or_default().into(),
            reference_task_ids: wire.reference_task_ids.unwrap_or_default().into(),
        })
    }
}
