//! Where requests go, and the client that takes them there.

use std::cmp::Reverse;

use arbora_kernel::net;
use http_client::Route;
use reqwest::{
    Client, Response, Url,
    header::{ACCEPT, AUTHORIZATION, CONTENT_TYPE, HeaderMap, HeaderValue},
};
use secrecy::ExposeSecret;

use crate::Settings;

const PATH: &str = "/chat/completions";

pub struct Endpoint {
    client: Client,
    url: Url,
    headers: HeaderMap,
    /// What to blank out of the server's words, longest first.
    pub secrets: Vec<String>,
}

impl Endpoint {
    pub fn new(settings: &Settings) -> Result<Self, String> {
        let mut url = Url::parse(settings.url.expose_secret())
            .map_err(|error| format!("the model's url cannot be read: {error}"))?;
        let base = url.path().trim_end_matches('/').trim_end_matches(PATH);
        url.set_path(&[base, PATH].concat());

        let key = settings.api_key.as_ref().map(ExposeSecret::expose_secret);
        let mut headers = HeaderMap::from_iter([
            (CONTENT_TYPE, HeaderValue::from_static("application/json")),
            (ACCEPT, HeaderValue::from_static("text/event-stream, application/json")),
        ]);
        if let Some(key) = key {
            let mut bearer = HeaderValue::try_from(format!("Bearer {key}"))
                .map_err(|_| "the model's API key must be one line of printable ASCII")?;
            bearer.set_sensitive(true);
            headers.insert(AUTHORIZATION, bearer);
        }

        let client = Route::to(&url)
            .builder()
            .read_timeout(settings.timeout)
            .build()
            .map_err(|error| format!("the model's client cannot be built: {}", net::cause(&error)))?;
        Ok(Self { client, secrets: secrets(&url, key), url, headers })
    }

    pub async fn post(&self, body: Vec<u8>) -> reqwest::Result<Response> {
        self.client.post(self.url.clone()).headers(self.headers.clone()).body(body).send().await
    }
}

/// Blanking anything shorter than these would hit ordinary words.
fn secrets(url: &Url, key: Option<&str>) -> Vec<String> {
    let query = url.query().unwrap_or_default().split('&').filter_map(|pair| pair.splitn(2, '=').last());
    let credentials = query.chain([url.password().unwrap_or(url.username())]).chain(key).map(String::from);
    let decoded = url.query_pairs().map(|(_, value)| value.into_owned());
    let path = url.path().split('/').filter(|segment| segment.len() >= 16).map(String::from);
    let mut all: Vec<String> = credentials.chain(decoded).filter(|it| it.len() >= 4).chain(path).collect();
    all.sort_by_key(|secret| Reverse(secret.len()));
    all
}
