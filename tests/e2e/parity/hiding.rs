//! What is hidden answers exactly as it does on a host that lacks it.

use arbora_tests::*;

/// Everything that a caller can ask about the server `vault` and the tool `lab/secret`, with the whole answers.
async fn interrogate(host: &Host) -> Vec<String> {
    host.cli(&["servers", "--wait"]).await.success();
    let alice = host.caller("alice").await;
    let mut answers = Vec::new();
    let mut calls = vec![
        ("fleet.status", json!({})),
        ("fleet.catalog.search", json!({})),
        ("fleet.catalog.search", json!({"query": "secret vault"})),
        ("fleet.catalog.search", json!({"server": "vault"})),
        ("fleet.resources.read", json!({"server": "vault", "uri": "lab://note"})),
        ("fleet.prompts.get", json!({"server": "vault", "name": "greet", "arguments": {"who": "me"}})),
        ("fleet.prompts.list", json!({"server": "vault"})),
        ("secret", json!({})),
    ];
    for (server, id) in [("lab", "lab/secret"), ("vault", "vault/secret")] {
        calls.extend([
            ("fleet.tools.list", json!({"server": server})),
            ("fleet.call", json!({"server": server, "tool": "secret"})),
            ("fleet.tools.load", json!({"items": [id]})),
            ("ops.describe", json!({"op": id})),
            ("access.explain", json!({"op": id})),
        ]);
    }
    for (op, params) in calls {
        let answer = alice.op(op, params.clone()).await;
        answers.push(format!("{op} {params}: {} {}", answer.status, answer.text));
    }
    for era in Era::BOTH {
        let (mcp, child) = (alice.mcp(era).await, alice.child(era, "lab").await);
        let vault = Mcp::try_http(era, &format!("{}/mcp/servers/vault", host.url()), &alice.token).await;
        answers.extend([
            mcp.server.to_string(),
            mcp.verb("act", "vault/secret", json!({})).await.text,
            mcp.request("resources/read", json!({"uri": "arbora://ops/lab/secret"})).await.text,
            child.tool("secret", json!({})).await.text,
            vault.err().expect("a refused handshake").to_string(),
        ]);
    }
    answers.iter().map(|answer| without_request_ids(answer)).collect()
}

fn without_request_ids(text: &str) -> String {
    let rest =
        |part: &str| part.trim_start_matches(|c: char| c.is_ascii_hexdigit() || r#"\":"#.contains(c)).into();
    text.split("request_id").map(rest).collect::<Vec<String>>().concat()
}

fn offering(names: &[&str]) -> Lab {
    Lab::with(
        json!({"bare": true, "tools": names.iter().map(|name| json!({"name": name})).collect::<Value>()}),
    )
}

async fn answers_as_if_absent(lab_keys: &str, vault_keys: &str, rules: &str) {
    let policy = format!("permit(principal, action, resource); {rules}");
    let (lab, vault, plain) = (offering(&["open", "secret"]), offering(&["secret"]), offering(&["open"]));
    let config = format!("{}{lab_keys}\n{}{vault_keys}", lab.table("lab"), vault.table("vault"));
    let hiding = interrogate(&Host::with_policy(config, &policy).await).await;
    let lacking = interrogate(&Host::with_policy(plain.table("lab"), &policy).await).await;

    let differing: Vec<_> = hiding.iter().zip(&lacking).filter(|(hidden, absent)| hidden != absent).collect();
    assert!(differing.is_empty(), "{differing:#?}");
    assert!(lab.journal().effects().is_empty() && vault.journal().effects().is_empty());
}

#[tokio::test]
async fn by_policy() {
    let rules = r#"forbid(principal, action, resource == Tool::"lab/secret");
                   forbid(principal, action, resource in Server::"vault");"#;
    answers_as_if_absent("", "", rules).await;
}

#[tokio::test]
async fn by_deny_and_tenants() {
    answers_as_if_absent("deny = ['sec*']", "tenants = ['other']", "").await;
}
