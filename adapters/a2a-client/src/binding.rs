//! The three requests, as each binding writes them.

use a2a_core::{Message, v03};
use arbora_kernel::{Json, Object};
use reqwest::Url;

use crate::http::{Outgoing, below};

/// In order of preference.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Binding {
    Rpc,
    RpcV03,
    Rest,
}

#[derive(Clone, Copy)]
pub enum Call<'a> {
    /// The agent answers without waiting for the task.
    Send(&'a Message),
    Get(&'a str),
    Cancel(&'a str),
}

pub struct Interface {
    pub binding: Binding,
    pub url: Url,
    pub tenant: Option<String>,
}

impl Interface {
    pub fn request(&self, call: Call<'_>) -> Outgoing {
        let is_v03 = self.binding == Binding::RpcV03;
        let mut params = params(call, is_v03);
        if let Some(tenant) = self.tenant.as_ref().filter(|_| !is_v03) {
            params.set("tenant", Json::of(tenant));
        }
        let (url, body) = match self.binding {
            Binding::Rest => (self.path(call), (!matches!(call, Call::Get(_))).then_some(params)),
            _ => (self.url.clone(), Some(envelope(call, is_v03, &params))),
        };
        Outgoing { url, version: (!is_v03).then_some("1.0"), body }
    }

    fn path(&self, call: Call<'_>) -> Url {
        let base = below(&self.url, self.tenant.as_deref());
        match call {
            Call::Send(_) => below(&base, ["message:send"]),
            Call::Cancel(id) => below(&base, ["tasks", &format!("{id}:cancel")]),
            Call::Get(id) => {
                let mut url = below(&base, ["tasks", id]);
                url.query_pairs_mut().append_pair("historyLength", "0");
                url
            }
        }
    }
}

fn params(call: Call<'_>, is_v03: bool) -> Object {
    match call {
        Call::Send(message) => {
            let (message, configuration) = match is_v03 {
                true => (v03::message(message), r#"{"blocking":false,"historyLength":0}"#),
                false => (Json::of(message), r#"{"returnImmediately":true,"historyLength":0}"#),
            };
            Object::new().with("message", message).with("configuration", Json::literal(configuration))
        }
        Call::Get(id) => Object::new().with("id", Json::of(id)).with("historyLength", Json::literal("0")),
        Call::Cancel(id) => Object::new().with("id", Json::of(id)),
    }
}

fn envelope(call: Call<'_>, is_v03: bool, params: &Object) -> Object {
    let (current, older) = match call {
        Call::Send(_) => ("SendMessage", "message/send"),
        Call::Get(_) => ("GetTask", "tasks/get"),
        Call::Cancel(_) => ("CancelTask", "tasks/cancel"),
    };
    Object::new()
        .with("jsonrpc", Json::of("2.0"))
        .with("id", Json::literal("1"))
        .with("method", Json::of(if is_v03 { older } else { current }))
        .with("params", params.to_json())
}
