//! A request's params, read as ProtoJSON is: a name in camel or snake case, and null for what is absent.

use std::str::FromStr;

use arbora_kernel::{Error, Json, Object};
use serde::de::DeserializeOwned;

#[derive(Default)]
pub struct Params(pub Object);

pub fn snake_case(name: &str) -> String {
    let spelled = |letter: char| letter.is_ascii_uppercase().then_some('_').into_iter().chain([letter]);
    name.chars().flat_map(spelled).map(|letter| letter.to_ascii_lowercase()).collect()
}

fn missing(name: &str) -> Error {
    Error::invalid(format!("`{name}` is required")).with("field", name)
}

fn not(name: &str, expected: &str) -> Error {
    Error::invalid(format!("`{name}` must be {expected}")).with("field", name)
}

/// Serde quotes a string that is out of place, and it may be a secret.
fn unreadable(name: &str, error: &serde_json::Error) -> Error {
    let said = error.to_string();
    let said = said.rsplit_once(" at line ").map_or(&*said, |(said, _)| said);
    let why = match said.rsplit_once(", expected ") {
        Some((_, expected)) => format!("a value in it should be {expected}"),
        None if said.starts_with("missing field") || said.starts_with("duplicate field") => said.into(),
        None => "a value in it is of the wrong type".into(),
    };
    Error::invalid(format!("`{name}` cannot be read: {why}")).with("field", name)
}

impl Params {
    pub fn raw(&self, name: &str) -> Option<&Json> {
        let in_snake_case = || {
            let any = self.0.iter().any(|(name, _)| name.contains('_'));
            any.then(|| self.0.get(&snake_case(name)))?
        };
        self.0.get(name).or_else(in_snake_case).filter(|value| !value.is_null())
    }

    pub fn optional<T: DeserializeOwned>(&self, name: &str) -> Result<Option<T>, Error> {
        self.raw(name).map(Json::decode).transpose().map_err(|error| unreadable(name, &error))
    }

    pub fn required<T: DeserializeOwned>(&self, name: &str) -> Result<T, Error> {
        self.optional(name)?.ok_or_else(|| missing(name))
    }

    /// Empty text is absent.
    pub fn text(&self, name: &str) -> Result<Option<String>, Error> {
        let text = self.raw(name).map(|value| value.as_str().ok_or_else(|| not(name, "text"))).transpose()?;
        Ok(text.filter(|text| !text.is_empty()).map(Into::into))
    }

    pub fn id(&self, name: &str) -> Result<String, Error> {
        self.text(name)?.ok_or_else(|| missing(name))
    }

    /// It may be quoted, as everything from a query is.
    pub fn scalar<T: FromStr>(&self, name: &str, expected: &str) -> Result<Option<T>, Error> {
        let text = self.raw(name).map(|value| value.as_str().unwrap_or_else(|| value.text()));
        text.filter(|text| !text.is_empty())
            .map(|text| text.parse().map_err(|_| not(name, expected)))
            .transpose()
    }

    pub fn count(&self, name: &str) -> Result<Option<usize>, Error> {
        self.scalar(name, "a whole number, not below zero")
    }

    pub fn flag(&self, name: &str) -> Result<Option<bool>, Error> {
        self.scalar(name, "true or false")
    }

    /// Empty if it is absent.
    pub fn object(&self, name: &str) -> Result<Self, Error> {
        match self.raw(name) {
            Some(value) if !value.is_object() => Err(not(name, "an object")),
            value => Ok(Self(value.map(Object::split).unwrap_or_default())),
        }
    }

    /// A2A's methods ignore what they do not know. In Arbora's own, a misspelt key must not pass unseen.
    pub fn only(&self, known: &[&str]) -> Result<(), Error> {
        let known = known.iter().chain(&["tenant", "metadata"]);
        let is_known = |name: &str| {
            known.clone().any(|known| *known == name) || known.clone().any(|known| snake_case(known) == name)
        };
        match self.0.iter().find(|(name, _)| !is_known(name)) {
            Some((name, _)) => {
                Err(Error::invalid("a param is not one of this method's").with("unexpected", [name]))
            }
            None => Ok(()),
        }
    }
}

#[cfg(test)]
mod tests {
    use a2a_core::PushConfig;

    use super::*;

    fn params(text: &'static str) -> Params {
        Params(Object::split(&Json::literal(text)))
    }

    #[test]
    fn either_case_and_quoted_numbers_are_read() {
        let params = params(r#"{"history_length":"5","pageSize":7,"pageToken":"","contextId":null}"#);
        assert_eq!((params.count("historyLength"), params.count("pageSize")), (Ok(Some(5)), Ok(Some(7))));
        assert_eq!((params.text("pageToken"), params.text("contextId")), (Ok(None), Ok(None)));
    }

    #[test]
    fn a_bad_param_is_named_and_not_quoted() {
        let params = params(r#"{"id":5,"pageSize":-1,"config":{"authentication":"Bearer secret"}}"#);
        for (error, message) in [
            (params.id("id").err(), "`id` must be text"),
            (params.id("taskId").err(), "`taskId` is required"),
            (params.count("pageSize").err(), "`pageSize` must be a whole number, not below zero"),
            (
                params.required::<PushConfig>("config").err(),
                "`config` cannot be read: a value in it should be struct Authentication",
            ),
        ] {
            assert_eq!(error.unwrap().message, message);
        }
        assert_eq!(
            params.only(&["id", "pageSize"]).unwrap_err().detail("unexpected"),
            Some(["config".to_owned()])
        );
    }
}
