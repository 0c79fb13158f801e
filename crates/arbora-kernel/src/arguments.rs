use std::{cell::Cell, fmt};

use serde::{
    Deserializer, Serialize, Serializer,
    de::{self, DeserializeSeed, MapAccess, SeqAccess, Visitor},
};
use serde_json::{Map, Value, map::Entry};

use crate::{Digest, Error, Json, limits::JSON_DEPTH};

/// The arguments of one call: the bytes that will be sent on, and the one reading of them that is checked.
///
/// A repeated key is refused, because a server might keep the copy that the policy did not see.
#[derive(Clone, Debug)]
pub struct Arguments {
    raw: Json,
    value: Value,
    exact: Option<Value>,
}

impl Arguments {
    pub fn parse(raw: Json) -> Result<Self, Error> {
        if !raw.is_object() {
            return Err(Error::invalid("the arguments must be a JSON object"));
        }
        let (value, inexact) = read(raw.bytes())?;
        let exact = if inexact { Some(read(&quote_inexact_numbers(raw.bytes()))?.0) } else { None };
        Ok(Self { raw, value, exact })
    }

    pub fn raw(&self) -> &Json {
        &self.raw
    }

    /// The arguments with numbers beyond 64 bits rounded.
    pub fn value(&self) -> &Value {
        &self.value
    }

    /// The arguments with each number that is not an `i64` as a string of the digits that were sent.
    pub fn exact(&self) -> &Value {
        self.exact.as_ref().unwrap_or(&self.value)
    }

    /// Equal for arguments that differ only in key order, spacing and string escapes.
    pub fn digest(&self) -> Digest {
        let mut text = Vec::with_capacity(self.raw.bytes().len());
        for view in [Some(&self.value), self.exact.as_ref()].into_iter().flatten() {
            serde_json::to_writer(&mut text, &Sorted(view)).expect("a value has a JSON form");
        }
        Digest::of(text)
    }
}

struct Sorted<'a>(&'a Value);

impl Serialize for Sorted<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self.0 {
            Value::Array(items) => serializer.collect_seq(items.iter().map(Sorted)),
            Value::Object(members) => {
                let mut members: Vec<_> = members.iter().map(|(key, value)| (key, Sorted(value))).collect();
                members.sort_unstable_by_key(|(key, _)| *key);
                serializer.collect_map(members)
            }
            scalar => scalar.serialize(serializer),
        }
    }
}

/// Returns the value, and whether it holds a number that is not an `i64`.
fn read(text: &[u8]) -> Result<(Value, bool), Error> {
    let inexact = Cell::new(false);
    let mut deserializer = serde_json::Deserializer::from_slice(text);
    deserializer.disable_recursion_limit();
    let value = Strict { depth: 0, inexact: &inexact }
        .deserialize(&mut deserializer)
        .map_err(|error| Error::invalid(format!("the arguments cannot be read: {error}")))?;
    Ok((value, inexact.get()))
}

/// `text` is valid JSON, so outside strings only a number starts with a digit or a minus sign.
fn quote_inexact_numbers(mut text: &[u8]) -> Vec<u8> {
    let mut out = Vec::with_capacity(text.len() + 16);
    while let Some(&first) = text.first() {
        let length = match first {
            b'"' => string_length(text),
            b'-' | b'0'..=b'9' => text.iter().take_while(|byte| b"+-.eE0123456789".contains(byte)).count(),
            _ => 1,
        };
        let (token, rest) = text.split_at(length);
        if matches!(first, b'-' | b'0'..=b'9') && serde_json::from_slice::<i64>(token).is_err() {
            out.extend([b"\"", token, b"\""].into_iter().flatten());
        } else {
            out.extend_from_slice(token);
        }
        text = rest;
    }
    out
}

fn string_length(text: &[u8]) -> usize {
    let mut at = 1;
    while let Some(next) = memchr::memchr2(b'"', b'\\', &text[at..]) {
        if text[at + next] == b'"' {
            return at + next + 1;
        }
        at += next + 2;
    }
    text.len()
}

#[derive(Clone, Copy)]
struct Strict<'a> {
    depth: usize,
    inexact: &'a Cell<bool>,
}

impl Strict<'_> {
    fn nested<E: de::Error>(self) -> Result<Self, E> {
        if self.depth == JSON_DEPTH {
            return Err(E::custom(format_args!("nested deeper than the limit of {JSON_DEPTH}")));
        }
        Ok(Self { depth: self.depth + 1, ..self })
    }
}

impl<'de> DeserializeSeed<'de> for Strict<'_> {
    type Value = Value;

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<Value, D::Error> {
        deserializer.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for Strict<'_> {
    type Value = Value;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a JSON value")
    }

    fn visit_unit<E>(self) -> Result<Value, E> {
        Ok(Value::Null)
    }

    fn visit_bool<E>(self, value: bool) -> Result<Value, E> {
        Ok(value.into())
    }

    fn visit_i64<E>(self, value: i64) -> Result<Value, E> {
        Ok(value.into())
    }

    fn visit_u64<E>(self, value: u64) -> Result<Value, E> {
        self.inexact.update(|seen| seen || i64::try_from(value).is_err());
        Ok(value.into())
    }

    fn visit_f64<E>(self, value: f64) -> Result<Value, E> {
        self.inexact.set(true);
        Ok(value.into())
    }

    fn visit_str<E>(self, value: &str) -> Result<Value, E> {
        Ok(value.into())
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut seq: A) -> Result<Value, A::Error> {
        let inner = self.nested()?;
        std::iter::from_fn(|| seq.next_element_seed(inner).transpose()).collect()
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Value, A::Error> {
        let inner = self.nested()?;
        // Room for a typical call, since growing a map hashes its keys again.
        let mut members = Map::with_capacity(if self.depth == 0 { 7 } else { 0 });
        while let Some(key) = map.next_key::<String>()? {
            match members.entry(key) {
                Entry::Vacant(slot) => slot.insert(map.next_value_seed(inner)?),
                Entry::Occupied(_) => return Err(de::Error::custom("a key is repeated")),
            };
        }
        Ok(Value::Object(members))
    }
}

#[cfg(test)]
mod tests {
    use proptest::{prelude::*, test_runner::RngSeed};
    use serde_json::json;

    use super::*;

    fn parse(text: &str) -> Result<Arguments, Error> {
        Arguments::parse(Json::parse(text.to_owned().into()).unwrap())
    }

    #[test]
    fn digests_ignore_spelling_and_nothing_else() {
        for (left, right, same) in [
            (r#"{"a":1,"b":{"c":2,"d":3}}"#, r#"{ "b":{"d":3, "c":2}, "\u0061":1 }"#, true),
            (r#"{"n":9007199254740992}"#, r#"{"n":9007199254740993}"#, false),
            (r#"{"n":100000000000000000000000000001}"#, r#"{"n":100000000000000000000000000002}"#, false),
            (r#"{"n":1.5,"m":"1.5"}"#, r#"{"n":"1.5","m":1.5}"#, false),
            (r#"{"n":[1,2]}"#, r#"{"n":[2,1]}"#, false),
        ] {
            assert_eq!(parse(left).unwrap().digest() == parse(right).unwrap().digest(), same, "{left}");
        }
    }

    #[test]
    fn repeated_keys_and_excess_depth_are_refused() {
        let nested = |depth: usize| format!("{{\"a\":{}{}}}", "[".repeat(depth - 1), "]".repeat(depth - 1));
        assert!(parse(&nested(JSON_DEPTH)).is_ok());
        assert!(parse(&nested(JSON_DEPTH + 1)).unwrap_err().message.contains("limit of 128"));
        assert!(parse(r#"{"a":{"path":1,"p\u0061th":2}}"#).unwrap_err().message.contains("repeated"));
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

        #[test]
        fn the_exact_view_keeps_text_and_digits(text in r#"[\\"0-9e. -]{0,12}"#, small: i64, big in "[1-9][0-9]{19,40}") {
            let arguments = parse(&format!(r#"{{"t":{},"s":{small},"b":[{big},true,-1.50]}}"#, json!(text))).unwrap();
            prop_assert_eq!(arguments.exact(), &json!({"t": text, "s": small, "b": [big, true, "-1.50"]}));
        }
    }
}
