//! Which agent a path is for.

use std::borrow::Cow;

use arbora_kernel::{Error, Json};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};

use crate::{Refusal, errors::Fault, headers::JSON, rest, rpc};

const CARD: &str = "/.well-known/agent-card.json";
const FLEET: &str = "fleet";
const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');

#[derive(Debug, PartialEq)]
enum Mount<'a> {
    /// `/a2a`
    Default,
    /// `/a2a/agent`
    Fleet,
    /// `/a2a/agents/{name}`
    Named(Cow<'a, str>),
}

#[derive(Debug, PartialEq)]
pub struct Endpoint<'a> {
    mount: Mount<'a>,
    /// The rest of the path, still encoded. It is empty for JSON-RPC.
    pub(crate) below: &'a str,
}

pub(crate) fn decode(segment: &str) -> Cow<'_, str> {
    percent_decode_str(segment).decode_utf8_lossy()
}

pub(crate) fn agent_url(site: &str, name: &str) -> String {
    format!("{site}/a2a/agents/{}", utf8_percent_encode(name, RESERVED))
}

impl<'a> Endpoint<'a> {
    /// None unless the path belongs to A2A.
    pub fn at(path: &'a str) -> Option<Self> {
        if path == CARD {
            return Some(Self { mount: Mount::Default, below: CARD });
        }
        let under =
            |prefix| path.strip_prefix(prefix).filter(|rest| rest.is_empty() || rest.starts_with('/'));
        let (mount, below) = if path.strip_prefix("/a2a/agents") == Some(CARD) {
            // The card of no agent. A token would not help, so none is asked for.
            (Mount::Named("".into()), CARD)
        } else if let Some(rest) = path.strip_prefix("/a2a/agents/") {
            let (name, below) = rest.split_at(rest.find('/').unwrap_or(rest.len()));
            (Mount::Named(decode(name)), below)
        } else if let Some(below) = under("/a2a/agent") {
            (Mount::Fleet, below)
        } else {
            (Mount::Default, under("/a2a")?)
        };
        Some(Self { mount, below: below.trim_end_matches('/') })
    }

    /// A card needs no token.
    pub fn is_card(&self) -> bool {
        self.below == CARD
    }

    pub(crate) fn is_rpc(&self) -> bool {
        self.below.is_empty()
    }

    /// None is the default agent.
    pub(crate) fn agent(&self) -> Option<&str> {
        match &self.mount {
            Mount::Default => None,
            Mount::Fleet => Some(FLEET),
            Mount::Named(name) => Some(name),
        }
    }

    pub(crate) fn url(&self, site: &str) -> String {
        match &self.mount {
            Mount::Default => format!("{site}/a2a"),
            Mount::Fleet => format!("{site}/a2a/agent"),
            Mount::Named(name) => agent_url(site, name),
        }
    }

    /// Refuses a request before it is read, so with an HTTP status in either binding.
    pub fn refuse(&self, error: Error) -> Box<Refusal> {
        self.refuse_under(Json::NULL, error)
    }

    /// `id` is that of the request, if it is JSON-RPC.
    pub(crate) fn refuse_under(&self, id: Json, error: Error) -> Box<Refusal> {
        let fault = Fault::own(error);
        match self.is_rpc() {
            true => rpc::refusal(fault.http_status(), id, fault),
            false => rest::refusal(JSON, fault),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_path_names_an_agent_and_what_is_below_it() {
        for (path, expected) in [
            ("/a2a", Some((None, "", "/a2a"))),
            ("/a2a/", Some((None, "", "/a2a"))),
            ("/a2a/tasks/t:cancel", Some((None, "/tasks/t:cancel", "/a2a"))),
            ("/a2a/agent", Some((Some("fleet"), "", "/a2a/agent"))),
            ("/a2a/agentx/tasks", Some((None, "/agentx/tasks", "/a2a"))),
            ("/a2a/agents/a%2Fb-c/tasks", Some((Some("a/b-c"), "/tasks", "/a2a/agents/a%2Fb-c"))),
            (CARD, Some((None, CARD, "/a2a"))),
            ("/a2ax", None),
            ("/mcp", None),
        ] {
            let endpoint = Endpoint::at(path);
            let found = endpoint.as_ref().map(|at| (at.agent(), at.below, at.url("https://h/prefix")));
            let expected =
                expected.map(|(agent, below, url)| (agent, below, format!("https://h/prefix{url}")));
            assert_eq!(found, expected, "{path}");
        }
    }
}
