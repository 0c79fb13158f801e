//! Bounds on how often a caller calls, and on what it sends.

use arbora_tests::*;
use reqwest::Method;

use crate::governed::*;

#[tokio::test]
async fn the_rate_limit_binds_one_caller_and_never_the_owner() {
    let lab = Lab::new();
    let host = Host::start(lab.table("lab") + "[limits]\ncalls_per_second = 1").await;
    let (alice, bob) = (host.caller("alice").await, host.caller("bob").await);
    let mut allowed = 0;
    let limited = eventually("the limit", async || {
        let response = alice.prepare_tool("lab/write", json!({})).send().await.unwrap();
        allowed += usize::from(response.status() == 200);
        (response.status() != 200).then_some(response)
    })
    .await;
    assert!(limited.status() == 429 && limited.headers().contains_key("retry-after"), "{limited:?}");
    let error = &limited.text().await.unwrap().parse::<Value>().unwrap()["error"];
    assert_eq!(json!([error["code"], error["retryable"]]), json!(["RATE_LIMITED", true]));

    bob.op("ops.ping", json!({})).await.result();
    let editor = host.stdio(Era::Modern, &[]).await;
    for _ in 0..10 {
        editor.verb("ask", "ops.ping", json!({})).await.result();
    }
    assert_eq!(lab.journal().effects().len(), allowed);
}

#[tokio::test]
async fn a_request_past_the_size_limit_is_refused() {
    const LIMIT: usize = 4096;
    let lab = Lab::new();
    let host = Host::start(format!("{}[limits]\nrequest_bytes = {LIMIT}", lab.table("lab"))).await;
    let alice = host.caller("alice").await;
    let post =
        |path, bytes| Envelope::fetch(alice.request(Method::POST, path).body(format!("{:>bytes$}", "{}")));
    for path in ["/api/v1/ops/lab/write", "/mcp", "/mcp/servers/lab"] {
        refused(&post(path, LIMIT + 1).await, 413, "PAYLOAD_TOO_LARGE");
    }
    assert!(lab.journal().effects().is_empty());
    post("/api/v1/ops/lab/write", LIMIT).await.result();
}

/// Makes a `fleet.call` with these params on REST, MCP and the command line.
async fn invalid_everywhere(host: &Host, caller: &Caller, params: &str) {
    let request = caller.request(Method::POST, "/api/v1/ops/fleet.call").body(params.to_owned());
    refused(&Envelope::fetch(request).await, 400, "INVALID_ARGUMENT");
    for era in Era::BOTH {
        for client in [caller.mcp(era).await, host.stdio(era, &[]).await] {
            // The verb unwraps params that come as a string of JSON.
            let reply = client.verb("act", "fleet.call", params.into()).await;
            assert_eq!(reply.refusal()["code"], "INVALID_ARGUMENT");
        }
    }
    assert_eq!(host.cli(&["call", "fleet.call", params]).await.code, Some(2));
}

fn write_with(arguments: &str) -> String {
    format!(r#"{{"server":"lab","tool":"write","arguments":{arguments}}}"#)
}

#[tokio::test]
async fn arguments_nest_128_deep_and_no_deeper() {
    let (lab, host, alice) = setup().await;
    let arrays = |count| "[".repeat(count) + &"]".repeat(count);
    for count in [128, 50_000] {
        invalid_everywhere(&host, &alice, &write_with(&format!(r#"{{"a":{}}}"#, arrays(count)))).await;
        let reply = alice
            .mcp(Era::Modern)
            .await
            .verb("act", "lab/write", json!({"a": verbatim(&arrays(count))}))
            .await;
        assert_eq!(reply.refusal()["code"], "INVALID_ARGUMENT");
    }
    assert!(lab.journal().effects().is_empty());
    let deepest = alice.prepare_tool("lab/write", json!({"a": verbatim(&arrays(127))}));
    assert_eq!(deepest.send().await.unwrap().status(), 200);
}

#[tokio::test]
async fn a_key_repeated_in_the_arguments_is_refused() {
    let (lab, host, alice) = setup().await;
    for arguments in [r#"{"path":1,"path":2}"#, r#"{"a":[{"path":1,"p\u0061th":2}]}"#] {
        invalid_everywhere(&host, &alice, &write_with(arguments)).await;
    }
    assert!(lab.journal().effects().is_empty());
}

#[tokio::test]
async fn a_key_repeated_beside_the_arguments_is_refused() {
    let (lab, host, alice) = setup().await;
    for params in
        [r#"{"server":"lab","tool":"read","tool":"write"}"#, &write_with(r#"{},"arguments":{"a":1}"#)]
    {
        invalid_everywhere(&host, &alice, params).await;
    }
    assert!(lab.journal().effects().is_empty());
}
