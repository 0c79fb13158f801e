//! Collects the values that must be blanked out of what a server prints.

use std::{cmp::Reverse, collections::BTreeSet};

use percent_encoding::percent_decode_str;
use secrecy::SecretString;
use url::Url;

/// Blanking anything shorter would hit ordinary words and numbers.
pub const SHORTEST: usize = 6;
const TELLING: [&str; 10] =
    ["token", "secret", "key", "passw", "credential", "auth", "cookie", "bearer", "private", "header"];
const TELLING_WORDS: [&str; 4] = ["pat", "pass", "pwd", "dsn"];

#[derive(Default)]
pub struct Secrets(BTreeSet<String>);

fn looks_secret(name: &str) -> bool {
    let name = name.to_lowercase();
    TELLING.iter().any(|part| name.contains(part))
        || name.split(['_', '-']).any(|it| TELLING_WORDS.contains(&it))
}

impl Secrets {
    /// Logs are read line by line, so each line of a value is a secret of its own.
    pub fn add(&mut self, value: &str) {
        self.0.extend(value.lines().map(str::trim).filter(|line| line.len() >= SHORTEST).map(String::from));
    }

    /// Adds the value, and the credential after a scheme such as `Bearer`.
    pub fn add_header(&mut self, value: &str) {
        self.add(value);
        self.add(value.trim().rsplit(' ').next().unwrap_or_default());
    }

    /// Adds the password and query values of `text`, if it is a URL, both as written and decoded.
    pub fn add_url(&mut self, text: &str) {
        let Ok(url) = Url::parse(text) else { return };
        let query = url.query().unwrap_or_default().split('&').filter_map(|pair| pair.splitn(2, '=').last());
        for part in query.chain([url.password().unwrap_or(url.username())]) {
            self.add(part);
            self.add(&percent_decode_str(part).decode_utf8_lossy());
        }
    }

    pub fn add_named(&mut self, name: &str, value: &str) {
        self.add_url(value);
        if looks_secret(name) {
            self.add_header(value);
        }
    }

    /// Looks at `--name value`, `--name=value` and `NAME=value`.
    pub fn add_args(&mut self, args: &[String]) {
        let mut flag = "";
        for arg in args {
            self.add_named(if arg.starts_with('-') { "" } else { flag }, arg);
            if let Some((name, value)) = arg.split_once('=') {
                self.add_named(name, value);
            }
            flag = if arg.starts_with('-') && !arg.contains('=') { arg } else { "" };
        }
    }

    /// Longest first, so that blanking one never leaves a part of another.
    pub fn into_sorted(self) -> Vec<SecretString> {
        let mut all = Vec::from_iter(self.0);
        all.sort_by_key(|secret| Reverse(secret.len()));
        all.into_iter().map(Into::into).collect()
    }
}
