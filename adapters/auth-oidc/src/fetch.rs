//! Reads the issuer's discovery document and key set over HTTP.

use std::time::Duration;

use serde::{Deserialize, de::DeserializeOwned};
use serde_json::Value;

use crate::{keys::Key, settings::is_protected};

const TIMEOUT: Duration = Duration::from_secs(5);
pub const DOCUMENT_BYTES: usize = 1 << 20;

pub struct Source {
    pub client: reqwest::Client,
    pub issuer: String,
    pub jwks_url: Option<String>,
}

#[derive(Deserialize)]
struct Discovery {
    issuer: String,
    jwks_uri: String,
}

#[derive(Deserialize)]
struct KeySet {
    keys: Vec<Value>,
}

impl Source {
    /// Skips the keys that cannot verify a signature here.
    pub async fn keys(&self) -> Result<Vec<Key>, String> {
        let url = match &self.jwks_url {
            Some(url) => url.clone(),
            None => self.discover().await.map_err(|reason| format!("its discovery document {reason}"))?,
        };
        let set: KeySet = self.get(&url).await.map_err(|reason| format!("its key set {reason}"))?;
        Ok(set.keys.into_iter().filter_map(Key::read).collect())
    }

    async fn discover(&self) -> Result<String, String> {
        let url = format!("{}/.well-known/openid-configuration", self.issuer.trim_end_matches('/'));
        match self.get(&url).await? {
            Discovery { issuer, .. } if issuer != self.issuer => Err(format!("names the issuer {issuer:?}")),
            Discovery { jwks_uri, .. } if is_protected(&jwks_uri) => Ok(jwks_uri),
            _ => Err("names keys that are not served over https".into()),
        }
    }

    async fn get<T: DeserializeOwned>(&self, url: &str) -> Result<T, String> {
        let mut response = self.client.get(url).timeout(TIMEOUT).send().await.map_err(unreachable)?;
        if !response.status().is_success() {
            return Err(format!("was answered with HTTP {}", response.status()));
        }
        let mut body = Vec::new();
        while let Some(chunk) = response.chunk().await.map_err(unreachable)? {
            if body.len() + chunk.len() > DOCUMENT_BYTES {
                return Err(format!("is larger than {DOCUMENT_BYTES} bytes"));
            }
            body.extend_from_slice(&chunk);
        }
        serde_json::from_slice(&body).map_err(|error| format!("cannot be read: {error}"))
    }
}

fn unreachable(error: reqwest::Error) -> String {
    format!("cannot be reached: {}", arbora_kernel::net::cause(&error.without_url()))
}
