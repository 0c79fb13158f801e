//! Host, Origin and TLS.

use arbora_tests::*;
use reqwest::{Certificate, Client, Method};

use crate::governed::*;

#[tokio::test]
async fn a_foreign_host_or_origin_is_refused_despite_a_good_token() {
    let lab = Lab::new();
    let http = "[http]\nallowed_hosts = ['gateway.test']\nallowed_origins = ['https://app.test']";
    let host = Host::start(lab.table("lab") + http).await;
    let alice = host.caller("alice").await;
    let post = async |path, name, value: &str| {
        Envelope::fetch(alice.request(Method::POST, path).header(name, value)).await
    };

    for (name, value) in [
        ("host", "other.test"),
        ("host", "localhost.other.test"),
        ("origin", "https://other.test"),
        ("origin", "http://app.test"),
        ("origin", "http://127.0.0.1:1"),
        ("origin", "null"),
    ] {
        for path in ["/api/v1/ops/lab/write", "/mcp", "/mcp/servers/lab"] {
            refused(&post(path, name, value).await, 403, "SURFACE_NOT_ALLOWED");
        }
    }
    assert!(lab.journal().effects().is_empty());
    for (name, value) in
        [("host", "gateway.test:443"), ("origin", "https://app.test"), ("origin", &host.url())]
    {
        post("/api/v1/ops/lab/write", name, value).await.result();
    }
}

#[tokio::test]
async fn a_host_with_a_certificate_speaks_only_tls() {
    let (lab, made) = (Lab::new(), rcgen::generate_simple_self_signed(["127.0.0.1".into()]).unwrap());
    let mut host =
        Host::new(lab.table("lab") + "[http]\ntls_cert_file = 'cert.pem'\ntls_key_file = 'key.pem'");
    host.write("cert.pem", &made.cert.pem());
    host.write("key.pem", &made.signing_key.serialize_pem());
    host.serve().await;
    let (token, url) = (host.caller("alice").await.token, host.url() + "/api/v1/ops/lab/write");

    let plain = http().post(url.replace("https:", "http:")).bearer_auth(&token);
    assert!(Envelope::try_fetch(plain).await.is_err());
    let remote = async |host: &Host| host.cli(&["call", "lab/write", "--url", &host.url()]).await;
    host.env.push(("ARBORA_TOKEN".into(), token.clone()));
    assert_eq!(remote(&host).await.code, Some(1));
    assert!(lab.journal().effects().is_empty());

    let trusting =
        Client::builder().no_proxy().tls_certs_only([Certificate::from_der(made.cert.der()).unwrap()]);
    Envelope::fetch(trusting.build().unwrap().post(url).bearer_auth(token)).await.result();
    host.env.push(("SSL_CERT_FILE".into(), "cert.pem".into()));
    remote(&host).await.success();
    assert_eq!(lab.journal().effects(), ["write"; 2]);
}

#[tokio::test]
async fn listening_beyond_loopback_is_refused_without_tls() {
    let lab = Lab::new();
    let host = Host::new(lab.table("lab"));
    // No machine has this documentation address, so nothing listens even if the check fails.
    let output = host.cli(&["serve", "--host", "192.0.2.1", "--port", "0"]).await;
    assert_eq!(output.code, Some(2));
    assert!(
        output.stderr.contains("http.tls_cert_file") && output.stderr.contains("tls_terminated"),
        "{output:?}"
    );
    assert!(lab.journal().starts().is_empty() && !host.path("data/host.json").exists());
}
