//! Serves the cards, and the key that signs them.

use std::time::SystemTime;

use a2a_core::{
    Dialect,
    card::{Card, KEY_SET, Listed},
};
use arbora_kernel::{Caller, Digest, Error, Json};
use axum::response::{IntoResponse, Response};
use foldhash::HashMap;
use http::{Method, StatusCode, header, request::Parts};
use httpdate::HttpDate;
use parking_lot::Mutex;

use crate::{
    A2aServer, Endpoint, HttpRequest, Refusal,
    endpoint::agent_url,
    headers::{self, JSON},
    no_agent,
};

/// The digest of each card that was served, by its URL and whether it is for 1.0, and since when it has had it.
#[derive(Default)]
pub struct Editions(Mutex<HashMap<(String, bool), (Digest, HttpDate)>>);

impl Editions {
    fn since(&self, url: String, dialect: Dialect, digest: Digest) -> HttpDate {
        let (mut editions, new) = (self.0.lock(), (digest, SystemTime::now().into()));
        let edition = editions.entry((url, dialect == Dialect::V1)).or_insert(new);
        if edition.0 != digest {
            *edition = new;
        }
        edition.1
    }
}

/// RFC 9110, section 13: a date counts only if there is no tag.
fn is_fresh(parts: &Parts, tag: &str, modified: HttpDate) -> bool {
    match headers::text(parts, "if-none-match") {
        Some(tags) => {
            tags.split(',').any(|known| [tag, "*"].contains(&known.trim().trim_start_matches("W/")))
        }
        None => headers::text(parts, "if-modified-since")
            .is_some_and(|date| date.parse().is_ok_and(|date: HttpDate| modified <= date)),
    }
}

impl A2aServer {
    /// With a caller it is the extended card.
    fn card(
        &self,
        endpoint: &Endpoint<'_>,
        site: &str,
        dialect: Dialect,
        caller: Option<&Caller>,
    ) -> Option<Json> {
        let (name, profile) = self.tasks.profile(endpoint.agent())?;
        let usable = caller.map(|caller| self.tasks.profiles_for(caller)).unwrap_or_default();
        // A client may resolve the card's path against this URL, which without the slash would drop the name.
        let agents =
            usable.iter().map(|(name, profile)| Listed { name, profile, url: agent_url(site, name) + "/" });
        let card = Card {
            agent: Listed { name: &name, profile: &profile, url: endpoint.url(site) },
            pushes: self.tasks.pushes(),
            agents: agents.collect(),
        };
        Some(self.signer.sign(&card, dialect, &format!("{site}{KEY_SET}")))
    }

    pub(crate) fn extended_card(&self, request: &HttpRequest<'_>, dialect: Dialect) -> Result<Json, Error> {
        self.card(request.endpoint, request.site, dialect, Some(&request.caller)).ok_or_else(no_agent)
    }

    /// `site` is the base URL that clients use.
    pub fn serve_card(
        &self,
        endpoint: &Endpoint<'_>,
        site: &str,
        parts: &Parts,
    ) -> Result<Response, Box<Refusal>> {
        if ![Method::GET, Method::HEAD].contains(&parts.method) {
            return Ok((StatusCode::METHOD_NOT_ALLOWED, [(header::ALLOW, "GET, HEAD")]).into_response());
        }
        // A client of some other version learns from the card which versions there are.
        let dialect = headers::dialect(parts).unwrap_or(Dialect::V1);
        let card = self.card(endpoint, site, dialect, None).ok_or_else(|| endpoint.refuse(no_agent()))?;
        let digest = Digest::of(card.bytes());
        let (tag, modified) =
            (format!("\"{digest}\""), self.editions.since(endpoint.url(""), dialect, digest));
        let response = match is_fresh(parts, &tag, modified) {
            true => StatusCode::NOT_MODIFIED.into_response(),
            false => headers::respond(StatusCode::OK, JSON, &card),
        };
        let caching = [(header::CACHE_CONTROL, "public, max-age=60"), (header::VARY, "a2a-version, origin")];
        let validators = [(header::ETAG, tag), (header::LAST_MODIFIED, modified.to_string())];
        Ok((caching, validators, response).into_response())
    }

    pub fn key_set(&self) -> Json {
        self.signer.key_set()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_tag_decides_before_a_date() {
        let (before, then) = ("Sun, 06 Nov 1994 08:49:36 GMT", "Sun, 06 Nov 1994 08:49:37 GMT");
        for (tags, date, fresh) in [
            ("", "", false),
            (r#""b", W/"a""#, before, true),
            ("*", "", true),
            (r#""b""#, then, false),
            ("", then, true),
            ("", before, false),
            ("", "soon", false),
        ] {
            let request =
                http::Request::get("/").header("if-none-match", tags).header("if-modified-since", date);
            let (parts, ()) = request.body(()).unwrap().into_parts();
            assert_eq!(is_fresh(&parts, r#""a""#, then.parse().unwrap()), fresh, "{tags} {date}");
        }
    }
}
