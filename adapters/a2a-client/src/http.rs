//! One HTTP exchange, with the configured headers and a bounded answer.

use std::fmt;

use arbora_kernel::{Object, net};
use http_body_util::{BodyExt, LengthLimitError, Limited};
use reqwest::{
    Body, Client, Method, StatusCode, Url,
    header::{ACCEPT, CONTENT_TYPE, HeaderMap},
};

const JSON: &str = "application/json";

pub struct Http {
    pub client: Client,
    pub headers: HeaderMap,
    pub most_bytes: usize,
}

pub struct Outgoing {
    pub url: Url,
    /// Version 0.3 has no header.
    pub version: Option<&'static str>,
    /// With none it is a GET.
    pub body: Option<Object>,
}

pub struct Answer {
    pub status: StatusCode,
    /// Empty unless it is a JSON object.
    pub body: Object,
}

/// Why there is no answer. It holds no address.
pub enum Fault {
    Unreached(String),
    Lost(String),
    TooLarge(usize),
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Unreached(why) | Self::Lost(why) => f.write_str(why),
            Self::TooLarge(limit) => write!(f, "its answer is past the limit of {limit} bytes"),
        }
    }
}

impl Http {
    pub async fn exchange(&self, Outgoing { url, version, body }: Outgoing) -> Result<Answer, Fault> {
        let method = if body.is_some() { Method::POST } else { Method::GET };
        let mut request = self.client.request(method, url).header(ACCEPT, JSON);
        if let Some(version) = version {
            request = request.header("a2a-version", version);
        }
        if let Some(body) = body {
            request = request.header(CONTENT_TYPE, JSON).body(body.to_json().bytes().clone());
        }
        let response = request.headers(self.headers.clone()).send().await.map_err(|error| {
            let fault = if error.is_connect() { Fault::Unreached } else { Fault::Lost };
            fault(net::cause(&error.without_url()).to_string())
        })?;
        let status = response.status();
        match Limited::new(Body::from(response), self.most_bytes).collect().await {
            Ok(body) => Ok(Answer { status, body: Object::parse(&body.to_bytes()).unwrap_or_default() }),
            Err(error) if error.is::<LengthLimitError>() => Err(Fault::TooLarge(self.most_bytes)),
            Err(_) => Err(Fault::Lost("its answer was cut off".into())),
        }
    }
}

impl Answer {
    /// A failing status in words, with what to do about it.
    pub fn complaint(&self) -> String {
        let hint = match self.status.as_u16() {
            401 | 403 => "; check its `headers`",
            300..=399 => "; redirects are not followed, so check its `url`",
            404 | 405 => "; check its `url`",
            _ => "",
        };
        format!("it answered HTTP {}{hint}", self.status)
    }
}

/// `url` with more path segments.
pub fn below<'a>(url: &Url, segments: impl IntoIterator<Item = &'a str>) -> Url {
    let mut url = url.clone();
    if let Ok(mut path) = url.path_segments_mut() {
        path.pop_if_empty().extend(segments);
    }
    url
}
