//! Why an attempt failed, whether to make another, and what the caller is told.

use std::{fmt::Display, time::Duration};

use arbora_kernel::{Code, Error, Json, Object, Timestamp, net, text};
use reqwest::StatusCode;

const ATTEMPTS: u32 = 4;
const FIRST_WAIT: Duration = Duration::from_millis(500);
const LONGEST_WAIT: Duration = Duration::from_secs(60);
const SAID_CHARS: usize = 300;
const REDACTED: &str = "[redacted]";

#[derive(Clone, Copy, Debug, PartialEq)]
enum Kind {
    Lasting,
    Passing,
    /// It may pass, but a server that is slow to start its answer only gets slower when it is asked again.
    Silent,
}

#[derive(Debug, thiserror::Error)]
#[error("{what}")]
pub struct Failure {
    kind: Kind,
    what: String,
    /// Words that are not ours, and so may hold secrets.
    said: String,
    status: Option<u16>,
    retry_after: Option<Duration>,
}

impl From<serde_json::Error> for Failure {
    fn from(error: serde_json::Error) -> Self {
        if error.is_eof() { Self::cut_off() } else { Self::unreadable(error) }
    }
}

impl Failure {
    pub fn lasting(what: impl Into<String>) -> Self {
        Self { kind: Kind::Lasting, what: what.into(), said: String::new(), status: None, retry_after: None }
    }

    pub fn cut_off() -> Self {
        Self { kind: Kind::Passing, ..Self::lasting("the model's answer broke off") }
    }

    pub fn too_large(bytes: usize) -> Self {
        Self::lasting(format!("the model's answer is larger than {bytes} bytes"))
    }

    pub fn unreadable(why: impl Display) -> Self {
        Self { said: why.to_string(), ..Self::lasting("the model's answer cannot be read") }
    }

    pub fn of_transport(error: &reqwest::Error) -> Self {
        if error.is_timeout() && !error.is_connect() {
            let what = "the model's server was silent for longer than the profile's `timeout_seconds`";
            return Self { kind: Kind::Silent, ..Self::lasting(what) };
        }
        // The outermost error shows the URL.
        let said =
            std::error::Error::source(error).map(|inner| net::cause(inner).to_string()).unwrap_or_default();
        let what = if error.is_connect() {
            "the model's server cannot be reached".into()
        } else {
            Self::cut_off().what
        };
        Self { what, said, ..Self::cut_off() }
    }

    pub fn refused(status: StatusCode, body: &str, retry_after: Option<Duration>) -> Self {
        let advice = match status.as_u16() {
            300..=399 => " (a redirect is not followed; correct the profile's `url`)",
            401 => " (check the key that the profile's `api_key_env` names)",
            404 | 405 => " (check the profile's `model`, and its `url`, which often ends in /v1)",
            _ => "",
        };
        let what = format!("the model's server answered HTTP {}{advice}", status.as_u16());
        Self { retry_after, ..Self::told(what, Some(status.as_u16()), complaint(body).0) }
    }

    /// An error in the place of an answer or a chunk, after a status that promised one.
    pub fn reported(body: &str) -> Self {
        let (said, status) = complaint(body);
        Self::told("the model's server reported an error".into(), status, said)
    }

    fn told(what: String, status: Option<u16>, said: String) -> Self {
        let kind = if status.is_none_or(net::is_transient) { Kind::Passing } else { Kind::Lasting };
        Self { kind, what, said, status, retry_after: None }
    }

    pub fn may_pass(&self) -> bool {
        self.kind != Kind::Lasting
    }

    /// What the server has against the form of the request.
    pub fn objection(&self) -> Option<&str> {
        matches!(self.status, Some(400 | 422)).then_some(&self.said)
    }

    /// How long to wait after this attempt, if there is to be another.
    pub fn wait(&self, attempt: u32) -> Option<Duration> {
        if self.kind != Kind::Passing || attempt >= ATTEMPTS {
            return None;
        }
        // Spread out, so that runs which failed together do not come back together.
        let spread = f64::from(Timestamp::now().subsec_microsecond() % 256) / 1024.0;
        let backoff = (FIRST_WAIT * (1 << (attempt - 1))).mul_f64(1.0 - spread);
        Some(self.retry_after.unwrap_or(backoff)).filter(|wait| *wait <= LONGEST_WAIT)
    }

    pub fn into_error(self, secrets: &[String], attempts: u32) -> Error {
        let mut message = self.what;
        if attempts > 1 {
            message += &format!(", at the last of {attempts} attempts");
        }
        let asked = self.retry_after.filter(|_| self.kind == Kind::Passing);
        if let Some(wait) = asked.filter(|wait| *wait > LONGEST_WAIT) {
            message += &format!(" and asks for a wait of {} seconds, which is too long", wait.as_secs());
        }
        let said = secrets.iter().fold(self.said, |said, secret| said.replace(secret, REDACTED));
        // A provider's own masking leaves both ends of the key.
        let words = said.split_whitespace().map(|word| if word.contains("***") { REDACTED } else { word });
        let said = text::shorten(&Vec::from_iter(words).join(" "), SAID_CHARS);
        if !said.is_empty() {
            message += &format!(": {}", text::printable(&said));
        }
        let mut error = Error::new(Code::ModelError, message);
        if let Some(status) = self.status {
            error = error.with("status", status);
        }
        match asked.and_then(|wait| u64::try_from(wait.as_millis()).ok()) {
            Some(millis) => error.with("retry_after_ms", millis),
            None => error,
        }
    }
}

/// The message of an error's body, and the HTTP status that it names. A page of HTML says nothing short.
fn complaint(body: &str) -> (String, Option<u16>) {
    let Ok(json) = Json::parse(body.to_owned().into()) else {
        return (if body.trim_start().starts_with('<') { "" } else { body }.into(), None);
    };
    let member = |json: &Json, key| Object::split(json).get(key).filter(|it| !it.is_null()).cloned();
    // Gemini wraps it in a list.
    let outer = json.items().and_then(|items| items.into_iter().next()).unwrap_or(json);
    let inner = member(&outer, "error").unwrap_or_else(|| outer.clone());
    let message = [(&inner, "message"), (&outer, "message"), (&outer, "detail")]
        .into_iter()
        .find_map(|(json, key)| member(json, key))
        .unwrap_or_else(|| inner.clone());
    let status =
        member(&inner, "code").and_then(|code| code.decode().ok()).filter(|code| (400..600).contains(code));
    (message.as_str().unwrap_or_else(|| message.text()).into_owned(), status)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn waits_double_unless_the_server_names_one() {
        let busy = |wait| Failure::refused(StatusCode::SERVICE_UNAVAILABLE, "", wait);
        for (attempt, most) in [(1, 500), (2, 1000), (3, 2000)] {
            assert!((most * 3 / 4..=most).contains(&busy(None).wait(attempt).unwrap().as_millis()));
        }
        assert_eq!(busy(None).wait(ATTEMPTS), None);
        assert_eq!(busy(Some(LONGEST_WAIT)).wait(1), Some(LONGEST_WAIT));
        assert_eq!(busy(Some(Duration::MAX)).wait(1), None);
    }
}
