use std::borrow::Cow;

use bytes::Bytes;
use serde::Serialize;

use crate::{Error, Json, scan};

/// A JSON object split into its members, whose values stay raw. It lets a relay read or change one member
/// of a large result without decoding the rest.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Object(Vec<(Bytes, Json)>);

impl Object {
    pub const fn new() -> Self {
        Self(Vec::new())
    }

    /// Gives none unless `bytes` is one JSON object.
    pub fn parse(bytes: &Bytes) -> Option<Self> {
        Self::parse_nested(bytes, []).map(|(object, [])| object)
    }

    /// Also splits the members with these names, if they are objects, in the same pass.
    pub fn parse_nested<const N: usize>(
        bytes: &Bytes,
        names: [&str; N],
    ) -> Option<(Self, [Option<Self>; N])> {
        let mut nested = [const { None }; N];
        let (object, end) = Self::read(bytes, scan::space(bytes, 0), |name, at| {
            let Some(slot) =
                names.iter().position(|wanted| name == wanted).filter(|_| bytes.get(at) == Some(&b'{'))
            else {
                return scan::value(bytes, at);
            };
            let (inner, end) = Self::read(bytes, at, |_, at| scan::value(bytes, at))?;
            nested[slot] = Some(inner);
            Some(end)
        })?;
        (scan::space(bytes, end) == bytes.len() && str::from_utf8(bytes).is_ok()).then_some((object, nested))
    }

    /// The object at `at`, and its end. `value_end` gets each member's name and the start of its value.
    fn read(
        bytes: &Bytes,
        at: usize,
        mut value_end: impl FnMut(&Bytes, usize) -> Option<usize>,
    ) -> Option<(Self, usize)> {
        let mut members = Vec::with_capacity(6);
        let end = scan::object(bytes, at, |quoted, start| {
            let name = match bytes[quoted.clone()].contains(&b'\\') {
                true => serde_json::from_slice::<String>(&bytes[quoted]).ok()?.into(),
                false => bytes.slice(quoted.start + 1..quoted.end - 1),
            };
            let end = value_end(&name, start)?;
            members.push((name, Json::checked(bytes.slice(start..end))));
            Some(end)
        })?;
        Some((Self(members), end))
    }

    /// Reads a caller's params, in which a repeated key is a mistake that must not pass unseen.
    pub fn params(json: &Json) -> Result<Self, Error> {
        let object =
            Self::parse(json.bytes()).ok_or_else(|| Error::invalid("the params must be a JSON object"))?;
        let mut names: Vec<&[u8]> = object.0.iter().map(|(name, _)| &name[..]).collect();
        names.sort_unstable();
        if names.array_windows().any(|[left, right]| left == right) {
            return Err(Error::invalid("the params cannot be read: a key is repeated"));
        }
        Ok(object)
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
        Json::checked(out.into())
    }
}
