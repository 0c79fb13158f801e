//! A caller's config as the address and headers of a request. No error repeats any of it.

use a2a_core::{Authentication, PushConfig};
use arbora_kernel::{Error, net};
use reqwest::{
    Url,
    header::{AUTHORIZATION, CONTENT_TYPE, HeaderMap, HeaderName, HeaderValue},
};

use crate::guard::{Guard, Refused};

const TOKEN: HeaderName = HeaderName::from_static("x-a2a-notification-token");
/// A2A also has `application/a2a+json`, which common body parsers pass over.
const JSON: HeaderValue = HeaderValue::from_static("application/json");
/// Of an address or a header. Common servers refuse longer ones.
const LINE_BYTES: usize = 8192;

pub struct Target {
    pub url: Url,
    pub headers: HeaderMap,
}

impl Target {
    pub fn of(config: &PushConfig, guard: &Guard) -> Result<Self, Error> {
        let url = Url::parse(&config.url)
            .ok()
            .filter(|url| matches!(url.scheme(), "http" | "https") && url.as_str().len() <= LINE_BYTES)
            .filter(|url| url.as_str().parse::<http::Uri>().is_ok())
            .ok_or_else(|| {
                Error::invalid(format!("a webhook's url must be http or https, of up to {LINE_BYTES} bytes"))
            })?;
        if !url.username().is_empty() || url.password().is_some() {
            return Err(Error::invalid(
                "a webhook's url must hold no user or password; give them as `authentication`",
            ));
        }
        // An address is connected to without the resolver. Parsing has put it in its usual spelling.
        if url.host_str().and_then(net::literal).is_some_and(|address| !guard.allows(address)) {
            return Err(Refused.into());
        }
        let mut headers = HeaderMap::from_iter([(CONTENT_TYPE, JSON)]);
        if !config.token.is_empty() {
            headers.insert(TOKEN, secret("token", &config.token)?);
        }
        if let Some(Authentication { scheme, credentials }) = &config.authentication
            && !credentials.is_empty()
        {
            // A scheme is spelled as a header's name is.
            HeaderName::try_from(scheme).map_err(|_| {
                Error::invalid("a webhook's credentials need a scheme of one word, such as Bearer")
            })?;
            headers.insert(AUTHORIZATION, secret("credentials", &format!("{scheme} {credentials}"))?);
        }
        Ok(Self { url, headers })
    }
}

/// A receiver would trim space from a value, and might decode what is not ASCII in any way.
fn secret(field: &str, text: &str) -> Result<HeaderValue, Error> {
    let survives = text.is_ascii() && text.trim() == text && text.len() <= LINE_BYTES;
    let mut value = HeaderValue::try_from(text).ok().filter(|_| survives).ok_or_else(|| {
        Error::invalid(format!(
            "a webhook's {field} must be up to {LINE_BYTES} bytes of printable ASCII, with no space at either end"
        ))
    })?;
    value.set_sensitive(true);
    Ok(value)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_address_is_refused_in_any_spelling() {
        let target = |host| {
            let config = PushConfig { url: format!("http://{host}/"), ..PushConfig::default() };
            Target::of(&config, &Guard([].into())).map(drop)
        };
        for host in [
            "2130706433",
            "0x7f.1",
            "0177.0.0.1",
            "127.1.",
            "%31%30.0.0.1",
            "１０。0。0。1",
            "0",
            "[::ffff:a00:1]",
        ] {
            assert_eq!(target(host), Err(Refused.into()), "{host}");
        }
        assert_eq!(target("0x08080808"), Ok(()));
    }
}
