//! Tokens from an OpenID Connect issuer.

use std::sync::Arc;

use arbora_tests::*;
use axum::routing::get;
use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use jsonwebtoken::{Algorithm, EncodingKey, Header, jwk::Jwk};
use parking_lot::Mutex;

use crate::governed::*;

/// An issuer on loopback that publishes one key at a time.
struct Issuer {
    url: String,
    key: Arc<Mutex<(Header, EncodingKey)>>,
}

fn new_key(id: &str) -> (Header, EncodingKey) {
    let pair = rcgen::KeyPair::generate_for(&rcgen::PKCS_ECDSA_P256_SHA256).unwrap();
    let key = EncodingKey::from_ec_der(&pair.serialize_der());
    (Header { kid: Some(id.into()), ..Header::new(Algorithm::ES256) }, key)
}

impl Issuer {
    async fn start() -> Self {
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let issuer = Self { url, key: Arc::new(new_key("first").into()) };
        let discovery = json!({"issuer": issuer.url, "jwks_uri": format!("{}/keys", issuer.url)}).to_string();
        let current = issuer.key.clone();
        let keys = async move || {
            let (header, key) = &*current.lock();
            let mut jwk = Jwk::from_encoding_key(key, header.alg).unwrap();
            jwk.common.key_id = header.kid.clone();
            json!({"keys": [jwk]}).to_string()
        };
        let routes = axum::Router::new()
            .route("/.well-known/openid-configuration", get(discovery))
            .route("/keys", get(keys));
        tokio::spawn(axum::serve(listener, routes).into_future());
        issuer
    }

    fn table(&self) -> String {
        format!("[auth.oidc]\nissuer = '{}'\naudience = 'arbora'\n", self.url)
    }

    /// Valid claims, but for `changes`.
    fn claims(&self, changes: Value) -> Value {
        let mut claims = json!({"iss": self.url, "aud": "arbora", "sub": "alice", "exp": u32::MAX, "scope": "mcp:delegate"});
        claims.as_object_mut().unwrap().extend(changes.as_object().unwrap().clone());
        claims
    }

    fn token(&self, changes: Value) -> String {
        let (header, key) = &*self.key.lock();
        jsonwebtoken::encode(header, &self.claims(changes), key).unwrap()
    }
}

async fn write(host: &Host, token: &str) -> Envelope {
    Envelope::fetch(http().post(host.url() + "/api/v1/ops/lab/write").bearer_auth(token)).await
}

#[tokio::test]
async fn only_a_valid_token_of_the_issuer_is_accepted() {
    let (issuer, lab) = (Issuer::start().await, Lab::new());
    let host = Host::start(lab.table("lab") + &issuer.table()).await;
    let claims = issuer.claims(json!({}));
    let [none, payload] =
        [&json!({"alg": "none"}), &claims].map(|part| BASE64_URL_SAFE_NO_PAD.encode(part.to_string()));
    let (header, impostor) = new_key("first");
    let shared = EncodingKey::from_secret(b"known to all").unwrap();

    for token in [
        issuer.token(json!({"aud": "another"})),
        issuer.token(json!({"iss": format!("{}/another", issuer.url)})),
        issuer.token(json!({"exp": 1})),
        issuer.token(json!({"exp": null})),
        issuer.token(json!({"nbf": u32::MAX - 1})),
        issuer.token(json!({"sub": "owner"})),
        format!("{none}.{payload}."),
        jsonwebtoken::encode(&header, &claims, &impostor).unwrap(),
        jsonwebtoken::encode(&Header::new(Algorithm::HS256), &claims, &shared).unwrap(),
    ] {
        refused(&write(&host, &token).await, 401, "UNAUTHENTICATED");
    }
    assert!(lab.journal().effects().is_empty());
    write(&host, &issuer.token(json!({}))).await.result();
    write(&host, &host.caller("bob").await.token).await.result();
}

#[tokio::test]
async fn a_rotation_brings_in_the_new_key_and_ends_the_old() {
    let (issuer, lab) = (Issuer::start().await, Lab::new());
    let host = Host::start(lab.table("lab") + &issuer.table()).await;
    write(&host, &issuer.token(json!({}))).await.result();
    let old = issuer.token(json!({"sub": "bob"}));

    *issuer.key.lock() = new_key("second");
    let new = issuer.token(json!({}));
    eventually("the new key", async || write(&host, &new).await.is_ok().then_some(())).await;
    refused(&write(&host, &old).await, 401, "UNAUTHENTICATED");
    assert_eq!(lab.journal().effects(), ["write"; 2]);
}

#[tokio::test]
async fn mapped_claims_reach_scopes_policy_and_the_audit_log() {
    let (issuer, lab) = (Issuer::start().await, Lab::new());
    let mapping = "principal_claim = 'email'\ntenant_claim = 'org.id'\nkind_claim = 'is'\nscopes_claim = 'scp'\n\
                   groups_claim = 'roles'\ngroup_scopes = { staff = ['mcp:delegate'] }";
    let config = format!("{}tenants = ['acme']\n{}{mapping}", lab.table("lab"), issuer.table());
    let forbid = r#"forbid(principal, action == Action::"call", resource) when { principal.groups.contains("away") };"#;
    let host = Host::with_policy(config, &format!("{PERMIT_ALL} {forbid}")).await;
    let as_ada = async |tenant, roles: &[&str]| {
        let claims =
            json!({"email": "ada@example.com", "org": {"id": tenant}, "is": "human", "roles": roles});
        write(&host, &issuer.token(claims)).await
    };

    refused(&as_ada("acme", &[]).await, 403, "SCOPE_REQUIRED");
    refused(&as_ada("acme", &["staff", "away"]).await, 403, "POLICY_DENIED");
    refused(&as_ada("other", &["staff"]).await, 404, "UNKNOWN_TOOL");
    refused(&write(&host, &issuer.token(json!({}))).await, 401, "UNAUTHENTICATED");
    assert!(lab.journal().effects().is_empty());

    as_ada("acme", &["staff"]).await.result();
    let record = &records(&host, "event", "reserved").await[0];
    assert_eq!(["principal", "tenant", "kind"].map(|key| &record[key]), ["ada@example.com", "acme", "human"]);
}

#[tokio::test]
async fn the_challenge_leads_a_client_to_the_issuer() {
    let issuer = Issuer::start().await;
    let host = Host::start(issuer.table()).await;
    for path in ["/mcp", "/mcp/servers/lab"] {
        let response = http().post(host.url() + path).send().await.unwrap();
        assert_eq!(response.status(), 401);
        let url = format!("{}/.well-known/oauth-protected-resource{path}", host.url());
        assert_eq!(response.headers()["www-authenticate"], format!(r#"Bearer resource_metadata="{url}""#));
        let metadata = Envelope::fetch(http().get(url)).await.body;
        assert_eq!(metadata["resource"], host.url() + path);
        assert_eq!(metadata["authorization_servers"], json!([issuer.url]));
    }
}
