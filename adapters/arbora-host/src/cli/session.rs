//! A command's way to its host: the local socket, or REST.

use arbora_kernel::{Code, Error, Json, Object};
use serde_json::Value;

use super::{args::Target, print};
use crate::{
    fault::{Fault, Result},
    local::{Connection, Invocation, Purpose, attach, attach_alike},
    system::variable,
};

pub struct Session<'a> {
    pub target: &'a Target,
    local: Option<Connection>,
    remote: Option<reqwest::Client>,
}

pub struct Envelope(Object);

impl Envelope {
    pub fn result(&self) -> Result<Json, Error> {
        let error = self.0.get("error").map(Json::decode::<Error>);
        match (self.0.get("result"), error) {
            (Some(result), _) => Ok(result.clone()),
            (None, Some(Ok(error))) => Err(error),
            _ => Err(Error::new(Code::Unavailable, "the answer is not an Arbora host's")),
        }
    }
}

impl<'a> Session<'a> {
    pub fn new(target: &'a Target) -> Self {
        Self { target, local: None, remote: None }
    }

    pub async fn local(&mut self) -> Result<&mut Connection> {
        let connection = match self.local.take() {
            Some(connection) => connection,
            None => attach(&self.target.place()?, Purpose::Command).await?,
        };
        Ok(self.local.insert(connection))
    }

    /// Readies a local host for calling tools.
    pub async fn attach_alike(&mut self) -> Result {
        if self.target.url().is_none() {
            self.local = Some(attach_alike(&self.target.place()?, Purpose::Command).await?);
        }
        Ok(())
    }

    pub async fn send(&mut self, op: &str, invocation: &Invocation) -> Result<Envelope> {
        match self.target.url() {
            Some(url) => self.post(&url, op, invocation).await,
            None => self.local().await?.request(op, Object::of(invocation)).await,
        }
        .map(Envelope)
    }

    async fn post(&mut self, url: &str, op: &str, invocation: &Invocation) -> Result<Object> {
        let token = variable("ARBORA_TOKEN")
            .ok_or_else(|| Fault::usage("a remote host needs a token in ARBORA_TOKEN"))?;
        let bad_url = || Fault::usage("--url must be an https URL, or an http one on loopback");
        let mut url = reqwest::Url::parse(url)
            .ok()
            .filter(|url| arbora_config::is_protected(url.as_str()))
            .ok_or_else(bad_url)?;
        url.path_segments_mut().map_err(|()| bad_url())?.pop_if_empty().extend(["api", "v1", "ops", op]);
        let unreached = |error: reqwest::Error| {
            Fault::refused(format!(
                "the remote host did not answer: {}",
                arbora_kernel::net::cause(&error.without_url())
            ))
        };
        let client =
            self.remote.take().map_or_else(|| reqwest::Client::builder().build().map_err(unreached), Ok)?;
        let mut request = self
            .remote
            .insert(client)
            .post(url)
            .bearer_auth(token.trim())
            .body(invocation.params.bytes().clone());
        for (name, value) in
            [("idempotency-key", &invocation.idempotency_key), ("arbora-plan-ref", &invocation.plan_ref)]
        {
            request = value.iter().fold(request, |request, value| request.header(name, value));
        }
        let response = request.header("content-type", "application/json").send().await.map_err(unreached)?;
        let status = response.status();
        let body = response.bytes().await.map_err(unreached)?;
        Object::parse(&body).ok_or_else(|| {
            Fault::refused(format!("the remote host answered HTTP {status}, with no envelope"))
        })
    }

    /// Runs an operation that the person asked for by name, and so confirms its plan for them.
    async fn confirmed(&mut self, op: &str, params: Value) -> Result<Envelope> {
        let invocation = Invocation { params: Json::of(&params), idempotency_key: None, plan_ref: None };
        let envelope = self.send(op, &invocation).await?;
        match envelope.result() {
            Err(error) if error.code == Code::ConfirmationRequired => {
                self.send(op, &Invocation { plan_ref: error.detail("plan_ref"), ..invocation }).await
            }
            _ => Ok(envelope),
        }
    }

    pub async fn fetch(&mut self, op: &str, params: Value) -> Result<Json> {
        Ok(self.confirmed(op, params).await?.result()?)
    }

    /// Runs an operation, and prints its envelope with `--json` or else has `show` print its result.
    pub async fn report(
        &mut self,
        op: &str,
        params: Value,
        show: impl FnOnce(&Value) -> Result,
    ) -> Result<Value> {
        let envelope = self.confirmed(op, params).await?;
        let result: Value = self.printed(&envelope)?.decode()?;
        if !self.target.json {
            show(&result)?;
        }
        Ok(result)
    }

    /// The result, after printing the envelope if `--json` asks for it.
    pub fn printed(&self, envelope: &Envelope) -> Result<Json> {
        if !self.target.json {
            return Ok(envelope.result()?);
        }
        print::json(&envelope.0.to_json())?;
        envelope.result().map_err(|error| Fault::from(error).silent())
    }
}
