use std::{collections::BTreeMap, sync::Arc};

use arbora_kernel::{Identity, Kind};
use aws_lc_rs::{
    encoding::AsDer,
    rsa::{KeyPair, KeySize},
    signature::{ECDSA_P256_SHA256_FIXED_SIGNING, EcdsaKeyPair},
};
use axum::http::{StatusCode, Uri};
use jsonwebtoken::{EncodingKey, jwk::Jwk};
use parking_lot::Mutex;
use serde_json::json;

use super::*;

const DISCOVERY: &str = "/realm/.well-known/openid-configuration";
const KEYS: &str = "/keys";

struct Signer {
    header: Header,
    key: EncodingKey,
}

impl Signer {
    fn new(algorithm: Algorithm, kid: Option<&str>) -> Self {
        let key = match algorithm {
            Algorithm::ES256 => {
                let pair = EcdsaKeyPair::generate(&ECDSA_P256_SHA256_FIXED_SIGNING).unwrap();
                EncodingKey::from_ec_der(pair.to_pkcs8v1().unwrap().as_ref())
            }
            Algorithm::HS256 => EncodingKey::from_secret(b"published").unwrap(),
            // The PKCS #1 form follows 26 bytes of PKCS #8 wrapping.
            _ => EncodingKey::from_rsa_der(
                &KeyPair::generate(KeySize::Rsa2048).unwrap().as_der().unwrap().as_ref()[26..],
            ),
        };
        Self { header: Header { kid: kid.map(String::from), ..Header::new(algorithm) }, key }
    }

    fn jwk(&self) -> Value {
        let mut jwk = Jwk::from_encoding_key(&self.key, self.header.alg).unwrap();
        jwk.common.key_id = self.header.kid.clone();
        json!(jwk)
    }
}

/// An issuer on loopback.
#[derive(Clone)]
struct Server {
    url: String,
    pages: Arc<Mutex<BTreeMap<&'static str, String>>>,
    requests: Arc<Mutex<Vec<Uri>>>,
}

impl Server {
    async fn start(keys: &[Value]) -> Self {
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let server = Self { url, pages: Arc::default(), requests: Arc::default() };
        server.set(DISCOVERY, json!({"issuer": server.issuer(), "jwks_uri": server.url.clone() + KEYS}));
        server.set(KEYS, json!({"keys": keys}));
        let state = server.clone();
        let app = axum::Router::new().fallback(async move |uri: Uri| {
            state.requests.lock().push(uri.clone());
            state.pages.lock().get(uri.path()).cloned().ok_or(StatusCode::SERVICE_UNAVAILABLE)
        });
        tokio::spawn(axum::serve(listener, app).into_future());
        server
    }

    fn set(&self, path: &'static str, page: Value) {
        self.pages.lock().insert(path, page.to_string());
    }

    fn fetches(&self, path: &str) -> usize {
        self.requests.lock().iter().filter(|uri| uri.path() == path).count()
    }

    fn issuer(&self) -> String {
        format!("{}/realm/", self.url)
    }

    fn verifier(&self, change: impl FnOnce(&mut Settings)) -> OidcVerifier {
        let mut settings = settings(self.issuer());
        change(&mut settings);
        OidcVerifier::new(settings, client()).unwrap()
    }

    /// Good claims with `changes` laid over them, where a null removes one.
    fn token(&self, signer: &Signer, changes: Value) -> String {
        let good = json!({"iss": self.issuer(), "aud": "arbora", "sub": "alice", "exp": 9000, "org": {"id": "acme"}});
        let mut claims = good.as_object().unwrap().clone();
        claims.extend(changes.as_object().unwrap().clone());
        claims.retain(|_, value| !value.is_null());
        jsonwebtoken::encode(&signer.header, &claims, &signer.key).unwrap()
    }
}

fn client() -> reqwest::Client {
    reqwest::Client::builder().no_proxy().tls_certs_only([]).build().unwrap()
}

fn settings(issuer: String) -> Settings {
    Settings {
        issuer,
        audience: "arbora".into(),
        jwks_url: None,
        algorithms: vec!["RS256".into(), "ES256".into()],
        principal_claim: "sub".into(),
        tenant_claim: Some("org.id".into()),
        tenant: "local".into(),
        kind_claim: Some("kind".into()),
        kind: Kind::Agent,
        scopes_claim: "scope".into(),
        groups_claim: "https://issuer.test/access.groups".into(),
        group_scopes: [("on call".into(), vec!["plan:approve".into()])].into(),
    }
}

fn at(second: i64) -> Timestamp {
    Timestamp::from_second(second).unwrap()
}

/// `ok`, or the code and the message.
async fn outcome(verifier: &OidcVerifier, token: &str, second: i64) -> String {
    let text =
        verifier.verify(token, at(second)).await.map_or_else(|error| error.to_string(), |_| "ok".into());
    assert!(token.split('.').all(|part| part.is_empty() || !text.contains(part)), "{text}");
    text
}

#[tokio::test]
async fn claims_become_an_identity() {
    let signer = Signer::new(Algorithm::RS256, Some("a"));
    let server = Server::start(&[json!({"kty": "new"}), json!(7), signer.jwk()]).await;
    let verifier = server.verifier(|_| ());
    let groups = |groups| json!({"https://issuer.test/access": {"groups": groups}, "scope": "a"});
    for (claims, kind, scopes, groups) in [
        (json!({"aud": ["other", "arbora"], "nbf": 1030}), "agent", json!([]), json!([])),
        (json!({"scope": "a  b", "kind": "human"}), "human", json!(["a", "b"]), json!([])),
        (json!({"scope": ["a", "b"], "exp": 9000.5}), "agent", json!(["a", "b"]), json!([])),
        (groups(json!("on call")), "agent", json!(["a", "plan:approve"]), json!(["on call"])),
        (groups(json!(["x", "y"])), "agent", json!(["a"]), json!(["x", "y"])),
    ] {
        let verified = verifier.verify(&server.token(&signer, claims.clone()), at(1000)).await.unwrap();
        let expected =
            json!({"principal": "alice", "tenant": "acme", "kind": kind, "scopes": scopes, "groups": groups});
        assert_eq!(verified.identity, serde_json::from_value::<Identity>(expected).unwrap(), "{claims}");
        assert_eq!(verified.expires, at(9000));
    }
    assert_eq!((server.fetches(DISCOVERY), server.fetches(KEYS)), (1, 1));

    let direct = server.verifier(|settings| {
        settings.jwks_url = Some(server.url.clone() + KEYS);
        settings.tenant_claim = None;
    });
    let verified = direct.verify(&server.token(&signer, json!({})), at(1000)).await.unwrap();
    assert_eq!((&*verified.identity.tenant, server.fetches(DISCOVERY)), ("local", 1));
}

#[tokio::test]
async fn bad_tokens_are_refused_with_the_reason() {
    let ec = |kid| Signer::new(Algorithm::ES256, Some(kid));
    let (good, sealing, secret) = (ec("a"), ec("sealing"), Signer::new(Algorithm::HS256, Some("secret")));
    let mut sealing_key = sealing.jwk();
    sealing_key["use"] = "enc".into();
    let server = Server::start(&[good.jwk(), sealing_key, secret.jwk()]).await;
    let verifier = server.verifier(|_| ());
    let with = |claims| server.token(&good, claims);
    let by = |signer| server.token(signer, json!({}));
    for (token, reason) in [
        (with(json!({"exp": 1000})), "expired"),
        (with(json!({"exp": null})), "`exp`"),
        (with(json!({"exp": "9000"})), "`exp`"),
        (with(json!({"nbf": 1031})), "not valid yet"),
        (with(json!({"nbf": "soon"})), "`nbf`"),
        (with(json!({"iss": server.url})), "another issuer"),
        (with(json!({"iss": null})), "`iss`"),
        (with(json!({"aud": "other"})), "another audience"),
        (with(json!({"aud": []})), "another audience"),
        (with(json!({"aud": null})), "`aud`"),
        (with(json!({"sub": null})), "`sub`"),
        (with(json!({"org": null})), "`org.id`"),
        (with(json!({"kind": "robot"})), "`kind`"),
        (with(json!({"scope": [1]})), "`scope`"),
        (by(&ec("a")), "cannot be verified"),
        (by(&ec("b")), "does not publish"),
        (by(&sealing), "does not publish"),
        (by(&secret), "algorithm"),
        // `{"alg":"none"}` and `{}`.
        ("eyJhbGciOiJub25lIn0.e30.".into(), "not a signed JWT"),
        ("garbage".into(), "not a signed JWT"),
    ] {
        let text = outcome(&verifier, &token, 1000).await;
        assert!(text.starts_with("UNAUTHENTICATED") && text.contains(reason), "{reason}: {text}");
    }
}

#[tokio::test]
async fn keys_follow_the_issuer() {
    for kids in [[Some("old"), Some("new")], [None, None]] {
        let [old, new] = &kids.map(|kid| Signer::new(Algorithm::ES256, kid));
        let server = Server::start(&[]).await;
        let verifier = server.verifier(|_| ());
        for (step, published, signer, second, expected, fetches) in [
            ("first use", Some(vec![old]), old, 1000, "ok", 1),
            ("too soon to ask again", Some(vec![old, new]), new, 1000, "UNAUTHENTICATED", 1),
            ("a new key", Some(vec![old, new]), new, 1020, "ok", 2),
            ("an outage, and a stranger", None, &Signer::new(Algorithm::ES256, None), 1040, "UNAVAILABLE", 3),
            ("an outage, and a known key", None, old, 1040, "ok", 3),
            ("just withdrawn", Some(vec![new]), old, 1319, "ok", 3),
            ("long withdrawn", Some(vec![new]), old, 1320, "UNAUTHENTICATED", 4),
            ("an outage outlasts the keys", None, new, 1620, "UNAVAILABLE", 5),
            ("the issuer is back", Some(vec![new]), new, 1640, "ok", 6),
            ("the clock is set back", Some(vec![old]), old, 100, "ok", 7),
        ] {
            let keys = published.map(|keys| keys.into_iter().map(Signer::jwk).collect::<Vec<_>>());
            server.set(KEYS, json!({"keys": keys}));
            let token = server.token(signer, json!({}));
            for text in
                futures_util::future::join_all((0..8).map(|_| outcome(&verifier, &token, second))).await
            {
                assert!(text.starts_with(expected), "{step}: {text}");
            }
            assert_eq!(server.fetches(KEYS), fetches, "{step}");
        }
    }
}

#[tokio::test]
async fn a_faulty_issuer_is_unavailable() {
    let signer = Signer::new(Algorithm::ES256, Some("a"));
    for (path, member, value, reason) in [
        (DISCOVERY, "issuer", json!("https://other.test"), "names the issuer"),
        (DISCOVERY, "jwks_uri", json!("keys"), "https"),
        (DISCOVERY, "jwks_uri", Value::Null, "cannot be read"),
        (KEYS, "padding", json!("x".repeat(fetch::DOCUMENT_BYTES)), "larger than"),
        (KEYS, "", Value::Null, "HTTP 503"),
    ] {
        let server = Server::start(&[signer.jwk()]).await;
        let mut page: Value = server.pages.lock().remove(path).unwrap().parse().unwrap();
        if !member.is_empty() {
            page[member] = value;
            server.set(path, page);
        }
        let text = outcome(&server.verifier(|_| ()), &server.token(&signer, json!({})), 1000).await;
        assert!(text.starts_with("UNAVAILABLE") && text.contains(reason), "{reason}: {text}");
    }
}

#[test]
fn unsafe_settings_are_refused_by_name() {
    let good = || settings("https://issuer.test".into());
    for (settings, setting) in [
        (good(), None),
        (settings("http://localhost:8080".into()), None),
        (settings("http://issuer.test".into()), Some("issuer")),
        (Settings { jwks_url: Some("keys.json".into()), ..good() }, Some("jwks_url")),
        (Settings { audience: String::new(), ..good() }, Some("audience")),
        (Settings { algorithms: vec![], ..good() }, Some("algorithms")),
        (Settings { algorithms: vec!["RS256".into(), "HS256".into()], ..good() }, Some("algorithms")),
        (Settings { algorithms: vec!["none".into()], ..good() }, Some("algorithms")),
    ] {
        assert_eq!(settings.check().err().map(|error| error.setting), setting, "{settings:?}");
    }
}
