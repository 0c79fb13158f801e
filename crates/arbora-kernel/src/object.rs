use std::{borrow::Cow, fmt};

use bytes::Bytes;
use serde::{
    Deserializer, Serialize,
    de::{self, DeserializeSeed, MapAccess, Visitor},
};
use serde_json::value::RawValue;

use crate::{Error, Json};

/// A JSON object split into its members, whose values stay raw. It lets a relay read or change one member
/// of a large result without decoding the rest.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Object(Vec<(Bytes, Json)>);

impl Object {
    pub const fn new() -> Self {
        Self(Vec::new())
    }

    pub fn parse(bytes: &Bytes) -> serde_json::Result<Self> {
        let mut deserializer = serde_json::Deserializer::from_slice(bytes);
        let object = Self::seed(bytes).deserialize(&mut deserializer)?;
        deserializer.end().map(|()| object)
    }

    /// Reads a caller's params, in which a repeated key is a mistake that must not pass unseen.
    pub fn params(json: &Json) -> Result<Self, Error> {
        let object =
            Self::parse(json.bytes()).map_err(|_| Error::invalid("the params must be a JSON object"))?;
        let mut names: Vec<&[u8]> = object.0.iter().map(|(name, _)| &name[..]).collect();
        names.sort_unstable();
        if names.array_windows().any(|[left, right]| left == right) {
            return Err(Error::invalid("the params cannot be read: a key is repeated"));
        }
        Ok(object)
    }

    /// Reads an object that is nested in `source`, in the same pass as what surrounds it.
    pub fn seed<'de>(source: &'de Bytes) -> impl DeserializeSeed<'de, Value = Self> {
        Members(source)
    }

    /// The members of `json`, or none if it is not an object.
    pub fn split(json: &Json) -> Self {
        Self::parse(json.bytes()).unwrap_or_default()
    }

    pub fn of<T: Serialize + ?Sized>(value: &T) -> Self {
        Self::split(&Json::of(value))
    }

    /// The last member of that name, which is the one that JSON parsers keep.
    pub fn get(&self, key: &str) -> Option<&Json> {
        self.0.iter().rfind(|(name, _)| name == key).map(|(_, value)| value)
    }

    pub fn string(&self, key: &str) -> Option<Cow<'_, str>> {
        self.get(key)?.as_str()
    }

    /// A nested object, empty if there is none.
    pub fn object(&self, key: &str) -> Self {
        self.get(key).map(Self::split).unwrap_or_default()
    }

    pub fn remove(&mut self, key: &str) -> Option<Json> {
        self.0.extract_if(.., |(name, _)| name == key).last().map(|(_, value)| value)
    }

    /// Removes a member, and reads `null` as absent.
    pub fn take(&mut self, key: &str) -> Option<Json> {
        self.remove(key).filter(|value| !value.is_null())
    }

    pub fn set(&mut self, key: impl Into<Bytes>, value: Json) {
        let key = key.into();
        match self.0.iter_mut().rfind(|(name, _)| *name == key) {
            Some(member) => member.1 = value,
            None => self.0.push((key, value)),
        }
    }

    #[must_use]
    pub fn with(mut self, key: impl Into<Bytes>, value: Json) -> Self {
        self.set(key, value);
        self
    }

    pub fn retain(&mut self, mut keep: impl FnMut(&str) -> bool) {
        self.0.retain(|(name, _)| keep(&String::from_utf8_lossy(name)));
    }

    pub fn iter(&self) -> impl Iterator<Item = (Cow<'_, str>, &Json)> {
        self.0.iter().map(|(name, value)| (String::from_utf8_lossy(name), value))
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// About how many bytes [`Object::write`] adds.
    pub fn size(&self) -> usize {
        self.0.iter().map(|(name, value)| name.len() + value.bytes().len() + 4).sum::<usize>() + 2
    }

    pub fn write(&self, out: &mut Vec<u8>) {
        out.reserve(self.size());
        out.push(b'{');
        for (index, (name, value)) in self.0.iter().enumerate() {
            if index > 0 {
                out.push(b',');
            }
            if name.iter().any(|byte| matches!(byte, ..b' ' | b'"' | b'\\')) {
                out.extend_from_slice(Json::of(&String::from_utf8_lossy(name)).bytes());
            } else {
                out.push(b'"');
                out.extend_from_slice(name);
                out.push(b'"');
            }
            out.push(b':');
            out.extend_from_slice(value.bytes());
        }
        out.push(b'}');
    }

    pub fn to_json(&self) -> Json {
        let mut out = Vec::new();
        self.write(&mut out);
        Json::assembled(out)
    }
}

struct Members<'de>(&'de Bytes);

impl<'de> DeserializeSeed<'de> for Members<'de> {
    type Value = Object;

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<Object, D::Error> {
        deserializer.deserialize_map(self)
    }
}

impl<'de> Visitor<'de> for Members<'de> {
    type Value = Object;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Object, A::Error> {
        let mut members = Vec::with_capacity(6);
        while let Some(name) = map.next_key_seed(Name(self.0))? {
            members.push((name, Json::within(self.0, map.next_value::<&RawValue>()?)));
        }
        Ok(Object(members))
    }
}

struct Name<'de>(&'de Bytes);

impl<'de> DeserializeSeed<'de> for Name<'de> {
    type Value = Bytes;

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<Bytes, D::Error> {
        deserializer.deserialize_str(self)
    }
}

impl<'de> Visitor<'de> for Name<'de> {
    type Value = Bytes;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a member's name")
    }

    fn visit_borrowed_str<E: de::Error>(self, name: &'de str) -> Result<Bytes, E> {
        Ok(self.0.slice_ref(name.as_bytes()))
    }

    fn visit_str<E: de::Error>(self, name: &str) -> Result<Bytes, E> {
        Ok(Bytes::copy_from_slice(name.as_bytes()))
    }
}
