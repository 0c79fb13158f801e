//! Arguments, results and schemas.

use arbora_tests::Era::{Legacy, Modern};
use arbora_tests::*;

async fn serving(lab: &Lab) -> (Host, Caller) {
    let host = Host::start(lab.table("lab")).await;
    let alice = host.caller("alice").await;
    (host, alice)
}

fn lab_with_schema(schema: &Value) -> Lab {
    Lab::with(json!({"bare": true, "tools": [{"name": "shaped", "inputSchema": schema}]}))
}

/// The schema of `lab/shaped` in every view that gives it whole.
async fn full_views(alice: &Caller) -> [Value; 3] {
    let mcp = alice.mcp(Legacy).await;
    let loaded = mcp.verb("manage", "fleet.tools.load", json!({"items": ["lab/shaped"]})).await;
    let name = &loaded.data()["result"]["loaded"][0]["name"];
    let tools = mcp.tools().await;
    [
        tools.as_array().unwrap().iter().find(|tool| tool["name"] == *name).unwrap()["inputSchema"].clone(),
        alice.child(Modern, "lab").await.tools().await[0]["inputSchema"].clone(),
        alice.op("ops.describe", json!({"op": "lab/shaped"})).await.result()["params_schema"].clone(),
    ]
}

#[tokio::test]
async fn arguments_sent_as_a_json_string_are_decoded_once() {
    let lab = lab_with_schema(&json!({"type": "object", "properties": {"text": {"type": "string"}}}));
    let (_host, alice) = serving(&lab).await;
    let mcp = alice.mcp(Modern).await;
    let arguments = json!({"x": 1, "text": r#"{"y":2}"#});
    let once = json!(arguments.to_string());

    for refused in [json!(once.to_string()), json!("[1]"), json!("not JSON")] {
        assert_eq!(alice.tool("lab/shaped", refused).await.refusal()["code"], "INVALID_ARGUMENT");
    }
    assert!(lab.journal().effects().is_empty());

    assert_eq!(alice.tool("lab/shaped", once.clone()).await.data(), &arguments);
    assert_eq!(mcp.verb("act", "lab/shaped", once.clone()).await.data(), &arguments);
    let call = json!({"server": "lab", "tool": "shaped", "arguments": once});
    assert_eq!(mcp.verb("act", "fleet.call", call).await.data(), &arguments);
}

#[tokio::test]
async fn large_integers_keep_their_digits_both_ways() {
    let lab = Lab::new();
    let (host, alice) = serving(&lab).await;

    for digits in ["9007199254740993", "123456789012345678901234567891"] {
        let arguments = || json!({"n": verbatim(digits)});
        let member = format!(r#""n":{digits}"#);
        let mut answers = vec![
            alice.tool("lab/write", arguments()).await.text,
            host.cli(&["call", "lab/read", &format!("{{{member}}}"), "--json"]).await.stdout.replace(' ', ""),
        ];
        for era in Era::BOTH {
            answers.push(alice.mcp(era).await.verb("ask", "lab/read", arguments()).await.text);
            answers.push(host.stdio(era, &[]).await.verb("act", "lab/write", arguments()).await.text);
            answers.push(alice.child(era, "lab").await.tool("read", arguments()).await.text);
        }
        for answer in answers {
            assert!(answer.contains(&member), "{answer}");
        }
    }
}

#[tokio::test]
async fn media_blocks_keep_their_types_and_order() {
    let lab = Lab::new();
    let (_host, alice) = serving(&lab).await;
    let result = json!({"content": [
        {"type": "audio", "mimeType": "audio/wav", "data": "UklGRg=="},
        {"type": "text", "text": "between", "annotations": {"priority": 0.5}},
        {"type": "image", "mimeType": "image/png", "data": "iVBORw0KGgo="},
    ]});

    assert_eq!(alice.tool("lab/verbatim", result.clone()).await.result(), &result);
    for era in Era::BOTH {
        let reply = alice.mcp(era).await.verb("ask", "lab/verbatim", result.clone()).await;
        assert_eq!(reply.result()["content"], result["content"], "{era:?}");
    }
}

#[tokio::test]
async fn the_verbs_add_text_only_to_a_result_that_has_none() {
    let lab = Lab::new();
    let (_host, alice) = serving(&lab).await;
    let mcp = alice.mcp(Legacy).await;
    let bare = json!({"content": [], "structuredContent": {"n": 1}});
    let worded = json!({"content": [{"type": "text", "text": "one"}], "structuredContent": {"n": 1}});

    let reply = mcp.verb("ask", "lab/verbatim", bare.clone()).await;
    assert_eq!(reply.data(), &json!({"n": 1}));
    assert_eq!(column(&reply.result()["content"], "text"), [r#"{"n":1}"#]);
    assert_eq!(mcp.verb("ask", "lab/verbatim", worded.clone()).await.result(), &worded);
    assert_eq!(alice.child(Legacy, "lab").await.tool("verbatim", bare.clone()).await.result(), &bare);
}

#[tokio::test]
async fn recursive_references_resolve_in_every_view() {
    let node = json!({"$ref": "#/$defs/Node"});
    let schema = json!({
        "type": "object",
        "properties": {"root": node},
        "$defs": {"Node": {"type": "object", "properties": {"next": node, "n": {"type": "integer"}}}},
    });
    let lab = lab_with_schema(&schema);
    let (_host, alice) = serving(&lab).await;

    let hit = &alice.find("shaped").await[0];
    assert_eq!(hit["op"], "lab/shaped");
    let short = &hit["params_schema"];
    assert!(!short.to_string().contains("$ref") || short.pointer("/$defs/Node").is_some(), "{short}");
    for view in full_views(&alice).await {
        assert_eq!(view, schema);
    }

    let nested = |n: Value| json!({"root": {"next": {"next": {"n": n}}}});
    assert_eq!(alice.tool("lab/shaped", nested(json!("one"))).await.refusal()["code"], "INVALID_ARGUMENT");
    alice.tool("lab/shaped", nested(json!(1))).await.result();
    assert_eq!(lab.journal().effects(), ["shaped"]);
}

#[tokio::test]
async fn keywords_at_the_root_of_a_schema_are_kept() {
    let schema = json!({
        "type": "object",
        "oneOf": [{"required": ["id"]}, {"required": ["name"]}],
        "anyOf": [{"maxProperties": 2}],
        "not": {"required": ["legacy"]},
        "x-vendor": {"kept": true},
    });
    let lab = lab_with_schema(&schema);
    let (_host, alice) = serving(&lab).await;

    for view in full_views(&alice).await {
        assert_eq!(view, schema);
    }
    let both = alice.tool("lab/shaped", json!({"id": 1, "name": "a"})).await;
    assert_eq!(both.refusal()["code"], "INVALID_ARGUMENT");
    assert!(lab.journal().effects().is_empty());
}

#[tokio::test]
async fn a_large_result_arrives_and_one_over_the_limit_fails_alone() {
    const MIB: usize = 1 << 20;
    for transport in [Transport::Stdio, Transport::Http, Transport::Json, Transport::Sse] {
        let lab = Lab::start(Legacy, transport).await;
        let (_host, alice) = serving(&lab).await;
        let mcp = alice.mcp(Legacy).await;

        let over = mcp.verb("ask", "lab/large", json!({"bytes": 65 * MIB})).await;
        assert_eq!(over.refusal()["code"], "PAYLOAD_TOO_LARGE", "{transport:?}");
        let refusal = over.refusal().to_string();
        assert!(refusal.contains("64 MiB") || refusal.contains(&(64 * MIB).to_string()), "{refusal}");

        let under = mcp.verb("ask", "lab/large", json!({"bytes": 2 * MIB})).await;
        assert_eq!(column(&under.result()["content"], "text")[0].len(), 2 * MIB, "{transport:?}");
    }
}
