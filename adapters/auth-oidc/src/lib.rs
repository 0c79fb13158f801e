//! The [`Issuer`] port on JWTs from one OpenID Connect issuer.
//!
//! Nothing is fetched until the first token arrives. No error repeats any part of a token.

mod claims;
mod fetch;
mod keys;
mod settings;
#[cfg(test)]
mod tests;

use arbora_kernel::{Code, Error, Timestamp};
use async_trait::async_trait;
use fetch::Source;
use identity::{Issuer, Verified};
use jsonwebtoken::{Algorithm, Header, Validation, errors::ErrorKind};
use keys::{Key, Keys};
use serde_json::Value;
pub use settings::{Settings, SettingsError};

pub struct OidcVerifier {
    settings: Settings,
    algorithms: Vec<Algorithm>,
    keys: Keys,
}

impl OidcVerifier {
    pub fn new(settings: Settings, client: reqwest::Client) -> Result<Self, SettingsError> {
        let algorithms = settings.check()?;
        let source = Source { client, issuer: settings.issuer.clone(), jwks_url: settings.jwks_url.clone() };
        Ok(Self { settings, algorithms, keys: Keys::new(source) })
    }

    /// The claims of a token from this issuer for this audience. Nothing, if other keys might have signed it.
    fn open(&self, token: &str, header: &Header, keys: &[Key]) -> Option<Result<Value, Error>> {
        let mut validation = Validation::new(header.alg);
        validation.set_issuer(&[&self.settings.issuer]);
        validation.set_audience(&[&self.settings.audience]);
        validation.set_required_spec_claims(&["iss", "aud"]);
        // The library would read the system's clock; `claims` checks the times against the host's.
        validation.validate_exp = false;

        let mut outcome = None;
        for key in keys.iter().filter(|key| key.fits(header)) {
            match jsonwebtoken::decode(token, &key.material, &validation).map_err(|error| error.into_kind()) {
                Ok(decoded) => return Some(Ok(decoded.claims)),
                Err(ErrorKind::InvalidIssuer) => return Some(Err(refusal("is from another issuer"))),
                Err(ErrorKind::InvalidAudience) => return Some(Err(refusal("is for another audience"))),
                Err(ErrorKind::MissingRequiredClaim(name)) => return Some(Err(claims::unusable(&name))),
                Err(_) => outcome = header.kid.as_ref().map(|_| Err(refusal("cannot be verified"))),
            }
        }
        outcome
    }
}

#[async_trait]
impl Issuer for OidcVerifier {
    async fn verify(&self, token: &str, now: Timestamp) -> Result<Verified, Error> {
        let header = jsonwebtoken::decode_header(token).map_err(|_| refusal("is not a signed JWT"))?;
        if !self.algorithms.contains(&header.alg) {
            return Err(refusal("is signed with an algorithm that is not accepted"));
        }
        let outcome = match self.keys.fresh(now).and_then(|keys| self.open(token, &header, &keys)) {
            None => self.open(token, &header, &self.keys.refresh(now).await?),
            outcome => outcome,
        };
        let claims =
            outcome.ok_or_else(|| refusal("is signed with a key that the issuer does not publish"))??;
        claims::read(&claims, &self.settings, now)
    }
}

fn refusal(reason: &str) -> Error {
    Error::new(Code::Unauthenticated, format!("the token {reason}"))
}
