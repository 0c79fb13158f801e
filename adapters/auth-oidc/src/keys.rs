//! The issuer's keys, and when they are fetched again.

use std::{sync::Arc, time::Instant};

use arbora_kernel::{Error, Timestamp};
use jsonwebtoken::{
    DecodingKey, Header,
    jwk::{CommonParameters, Jwk, PublicKeyUse},
};
use parking_lot::Mutex;
use serde_json::Value;

use crate::fetch::Source;

/// Keys are trusted for this many seconds, so that one that is withdrawn stops working.
const LIFETIME: i64 = 300;
/// The seconds from the end of one fetch to the start of the next.
const PAUSE: i64 = 1;

pub struct Key {
    pub material: DecodingKey,
    about: CommonParameters,
}

impl Key {
    pub fn read(json: Value) -> Option<Self> {
        let jwk: Jwk = serde_json::from_value(json).ok()?;
        let signs = matches!(jwk.common.public_key_use, None | Some(PublicKeyUse::Signature));
        Some(Self { material: DecodingKey::from_jwk(&jwk).ok().filter(|_| signs)?, about: jwk.common })
    }

    pub fn fits(&self, header: &Header) -> bool {
        self.material.family() == header.alg.family()
            && self.about.key_algorithm.is_none_or(|algorithm| algorithm == header.alg.into())
            && (header.kid.is_none() || header.kid == self.about.key_id)
    }
}

type Fetched = Result<Arc<[Key]>, Error>;

pub struct Keys(Arc<State>);

struct State {
    source: Source,
    /// The last keys that arrived. A fetch under way does not hold up their readers.
    current: Mutex<Option<(Timestamp, Arc<[Key]>)>>,
    /// The end and the outcome of the last fetch. It is locked during one.
    last: tokio::sync::Mutex<Option<(Timestamp, Fetched)>>,
}

impl Keys {
    pub fn new(source: Source) -> Self {
        Self(Arc::new(State { source, current: Mutex::default(), last: Default::default() }))
    }

    pub fn fresh(&self, now: Timestamp) -> Option<Arc<[Key]>> {
        let (fetched, keys) = self.0.current.lock().clone()?;
        within(LIFETIME, fetched, now).then_some(keys)
    }

    /// Fetches the keys, or shares the outcome of a fetch that is under way or has just ended.
    pub async fn refresh(&self, now: Timestamp) -> Fetched {
        // In a task of its own, a fetch is not lost when the caller that started it leaves.
        let state = self.0.clone();
        let task = tokio::spawn(async move { state.refresh(now).await });
        task.await.unwrap_or_else(|_| Err(Error::unavailable("fetching the issuer's keys was interrupted")))
    }
}

impl State {
    async fn refresh(&self, now: Timestamp) -> Fetched {
        let asked = Instant::now();
        let mut last = self.last.lock().await;
        if let Some((_, outcome)) = last.as_ref().filter(|(ended, _)| within(PAUSE, *ended, now)) {
            return outcome.clone();
        }
        let outcome: Fetched = self.source.keys().await.map(Arc::from).map_err(|reason| {
            tracing::warn!(reason, "the OIDC issuer's keys cannot be fetched");
            Error::unavailable(format!("the token's issuer is unavailable: {reason}"))
        });
        if let Ok(keys) = &outcome {
            *self.current.lock() = Some((now, keys.clone()));
        }
        *last = Some((now + asked.elapsed(), outcome.clone()));
        outcome
    }
}

/// `now` is before `then` for a caller that waited, but far before it only if the clock was set back.
fn within(seconds: i64, then: Timestamp, now: Timestamp) -> bool {
    (-60..seconds).contains(&now.duration_since(then).as_secs())
}
