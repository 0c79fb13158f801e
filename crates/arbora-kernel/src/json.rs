use std::{borrow::Cow, fmt};

use bytes::Bytes;
use serde::{Deserialize, Deserializer, Serialize, Serializer, ser};
use serde_json::value::RawValue;

use crate::{Error, limits::JSON_DEPTH, scan};

/// One valid JSON value, kept as the bytes that arrived. Cloning and slicing copy nothing, and big numbers,
/// key order and unknown fields survive.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Json(Bytes);

impl Json {
    pub const NULL: Self = Self::literal("null");
    pub const EMPTY: Self = Self::literal("{}");

    /// `text` must be valid JSON.
    pub const fn literal(text: &'static str) -> Self {
        Self(Bytes::from_static(text.as_bytes()))
    }

    pub fn parse(bytes: Bytes) -> serde_json::Result<Self> {
        Ok(Self::within(&bytes, serde_json::from_slice(&bytes)?))
    }

    /// Shares the part of `source` that `raw` was borrowed from.
    fn within(source: &Bytes, raw: &RawValue) -> Self {
        Self(source.slice_ref(raw.get().as_bytes()))
    }

    /// # Panics
    /// If the type has no JSON form, as with a map whose keys are not text.
    pub fn of<T: Serialize + ?Sized>(value: &T) -> Self {
        Self(serde_json::to_vec(value).expect("the type has a JSON form").into())
    }

    pub fn array<'a>(items: impl IntoIterator<Item = &'a Json>) -> Self {
        let items: Vec<&[u8]> = items.into_iter().map(|item| &item.0[..]).collect();
        Self([b"[", &items.join(&b',')[..], b"]"].concat().into())
    }

    /// `bytes` is known to be one value, with no space around it.
    pub(crate) fn checked(bytes: Bytes) -> Self {
        Self(bytes)
    }

    pub fn bytes(&self) -> &Bytes {
        &self.0
    }

    pub fn text(&self) -> Cow<'_, str> {
        str::from_utf8(&self.0).unwrap_or_default().into()
    }

    pub fn decode<'a, T: Deserialize<'a>>(&'a self) -> serde_json::Result<T> {
        serde_json::from_slice(&self.0)
    }

    /// The text of a JSON string.
    pub fn as_str(&self) -> Option<Cow<'_, str>> {
        match &self.0[..] {
            [b'"', inner @ .., b'"'] if !inner.contains(&b'\\') => {
                str::from_utf8(inner).ok().map(Cow::Borrowed)
            }
            _ => self.decode().ok().map(Cow::Owned),
        }
    }

    /// The elements of a JSON array.
    pub fn items(&self) -> Option<Vec<Json>> {
        let items: Vec<&RawValue> = self.decode().ok()?;
        Some(items.into_iter().map(|raw| Self::within(&self.0, raw)).collect())
    }

    pub fn check_depth(&self) -> Result<(), Error> {
        let too_deep = || Error::invalid(format!("a value is nested deeper than the limit of {JSON_DEPTH}"));
        scan::value_within(&self.0, 0, JSON_DEPTH).map(drop).ok_or_else(too_deep)
    }

    pub fn is_null(&self) -> bool {
        self.0 == "null"
    }

    pub fn is_true(&self) -> bool {
        self.0 == "true"
    }

    pub fn is_object(&self) -> bool {
        self.0.starts_with(b"{")
    }

    /// The object that this string holds, as some models send their arguments, or else the value itself.
    #[must_use]
    pub fn unquoted_object(self) -> Self {
        if !self.0.starts_with(b"\"") {
            return self;
        }
        let inner = self.decode::<String>().ok().and_then(|text| Self::parse(text.into()).ok());
        inner.filter(Self::is_object).unwrap_or(self)
    }
}

impl fmt::Display for Json {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text())
    }
}

impl fmt::Debug for Json {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

/// Checks the text once more. The hot path splices [`Json::bytes`] instead.
impl Serialize for Json {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.decode::<&RawValue>().map_err(ser::Error::custom)?.serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Json {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let raw: Box<str> = Box::<RawValue>::deserialize(deserializer)?.into();
        Ok(Self(raw.into_string().into()))
    }
}

impl schemars::JsonSchema for Json {
    fn schema_name() -> Cow<'static, str> {
        "Json".into()
    }

    fn inline_schema() -> bool {
        true
    }

    fn json_schema(_: &mut schemars::SchemaGenerator) -> schemars::Schema {
        schemars::json_schema!({})
    }
}
