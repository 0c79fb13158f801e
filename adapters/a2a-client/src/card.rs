//! An agent's card, in either version: what the agent can do, and how to speak to it.

use arbora_kernel::{Json, Object, text::shorten};
use reqwest::Url;

use crate::{
    binding::{Binding, Interface},
    http::{Http, Outgoing, below},
};

const NAME_CHARS: usize = 100;
const PASSAGE_CHARS: usize = 600;
const SUMMARY_CHARS: usize = 4000;

pub struct Card(Object);

impl Card {
    /// `url` is the card's own if it ends in `.json`, and otherwise the agent's base.
    pub async fn fetch(http: &Http, url: &Url) -> Result<Self, String> {
        let is_card = url.path().ends_with(".json");
        let url = if is_card { url.clone() } else { below(url, [".well-known", "agent-card.json"]) };
        let unread = |why: String| format!("its card cannot be read: {why}");
        let answer = http.exchange(Outgoing { url, version: Some("1.0"), body: None }).await;
        match answer.map_err(|fault| unread(fault.to_string()))? {
            answer if !answer.status.is_success() => Err(unread(answer.complaint())),
            answer if answer.body.string("name").is_none() => Err(unread("it is not an agent card".into())),
            answer => Ok(Self(answer.body)),
        }
    }

    /// The best interface. The card gives only its path and query: the origin is always the configured one.
    pub fn interface(&self, configured: &Url) -> Result<Interface, String> {
        let located = |(binding, entry): (Binding, Object)| {
            let (named, mut url) = (configured.join(&entry.string("url")?).ok()?, configured.clone());
            url.set_path(named.path());
            url.set_query(named.query().or(configured.query()));
            let tenant = entry.string("tenant").filter(|tenant| !tenant.is_empty()).map(Into::into);
            Some(Interface { binding, url, tenant })
        };
        self.offers()
            .filter_map(located)
            .min_by_key(|interface| interface.binding)
            .ok_or_else(|| "its card offers neither JSON-RPC 1.0 or 0.3, nor HTTP+JSON 1.0".into())
    }

    fn offers(&self) -> impl Iterator<Item = (Binding, Object)> {
        let current = objects(&self.0, "supportedInterfaces").filter_map(|entry| {
            let version = entry.string("protocolVersion").unwrap_or("1.0".into());
            let binding = match (&*entry.string("protocolBinding")?, &Vec::from_iter(version.split('.'))[..])
            {
                ("JSONRPC", ["1", ..]) => Binding::Rpc,
                ("JSONRPC", ["0", "3", ..]) => Binding::RpcV03,
                ("HTTP+JSON", ["1", ..]) => Binding::Rest,
                _ => return None,
            };
            Some((binding, entry))
        });
        let is_rpc = |entry: &Object, key| entry.string(key).is_none_or(|transport| transport == "JSONRPC");
        let preferred = is_rpc(&self.0, "preferredTransport").then(|| self.0.clone());
        let additional =
            objects(&self.0, "additionalInterfaces").filter(move |entry| is_rpc(entry, "transport"));
        current.chain(preferred.into_iter().chain(additional).map(|entry| (Binding::RpcV03, entry)))
    }

    /// The words by which `find` finds the agent.
    pub fn summary(&self) -> String {
        let text = |object: &Object, key, chars| shorten(&object.string(key).unwrap_or_default(), chars);
        let about = |object: &Object| {
            format!("{}: {}", text(object, "name", NAME_CHARS), text(object, "description", PASSAGE_CHARS))
        };
        let skill = |skill: Object| {
            let list = |key| {
                let words: Vec<String> = skill.get(key)?.decode().ok()?;
                (!words.is_empty()).then(|| format!(" ({key}: {})", words.join("; ")))
            };
            let lists: String = ["tags", "examples"].into_iter().filter_map(list).collect();
            format!(" Skill {} {}", about(&skill), shorten(&lists, PASSAGE_CHARS))
        };
        let skills: String = objects(&self.0, "skills").map(skill).collect();
        shorten(&format!("Send a message to the agent {}{skills}", about(&self.0)), SUMMARY_CHARS)
    }
}

/// The objects in an array that is a member of `parent`.
pub fn objects(parent: &Object, key: &str) -> impl Iterator<Item = Object> + use<> {
    parent.get(key).and_then(Json::items).into_iter().flatten().map(|item| Object::split(&item))
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn offer(binding: &str, version: &str, url: &str) -> Value {
        json!({"protocolBinding": binding, "protocolVersion": version, "url": url})
    }

    #[test]
    fn the_best_interface_is_taken_at_the_configured_origin() {
        let configured = Url::parse("https://agent.test/base").unwrap();
        let (rest, old) = (offer("HTTP+JSON", "1.0", "/rest"), offer("JSONRPC", "0.3.0", "/old"));
        let offering = |offers: &[&Value]| json!({"supportedInterfaces": offers});
        let at = |url| offering(&[&offer("JSONRPC", "1.0", url)]);
        let extra = json!([{"transport": "GRPC", "url": "/grpc"}, {"transport": "JSONRPC", "url": "/extra"}]);
        for (card, expected) in [
            (offering(&[&rest, &old, &offer("JSONRPC", "1.0", "/new")]), Some((Binding::Rpc, "/new"))),
            (offering(&[&rest, &old]), Some((Binding::RpcV03, "/old"))),
            (offering(&[&rest]), Some((Binding::Rest, "/rest"))),
            (offering(&[&offer("GRPC", "1.0", "/grpc"), &offer("JSONRPC", "2.0", "/next")]), None),
            (json!({"url": "https://agent.test/old"}), Some((Binding::RpcV03, "/old"))),
            (
                json!({"url": "/grpc", "preferredTransport": "GRPC", "additionalInterfaces": extra}),
                Some((Binding::RpcV03, "/extra")),
            ),
            (at("http://user:word@other.test:81/rpc?v=1"), Some((Binding::Rpc, "/rpc?v=1"))),
            (at("//other.test/rpc"), Some((Binding::Rpc, "/rpc"))),
            (at("https://other.test//third.test/"), Some((Binding::Rpc, "//third.test/"))),
        ] {
            let chosen = Card(Object::of(&card)).interface(&configured).ok();
            assert_eq!(
                chosen.map(|interface| (interface.binding, interface.url.into())),
                expected.map(|(binding, path)| (binding, format!("https://agent.test{path}"))),
                "{card}"
            );
        }
    }

    #[test]
    fn a_summary_is_bounded_and_no_passage_crowds_out_the_next() {
        let long = "word ".repeat(5000);
        let skill = json!({"name": "Sums", "description": long, "tags": ["algebra"], "examples": [long]});
        let card = json!({"name": long, "description": long, "skills": vec![skill; 20]});
        let summary = Card(Object::of(&card)).summary();
        assert!(summary.contains("algebra") && summary.chars().count() == SUMMARY_CHARS, "{summary}");
    }
}
