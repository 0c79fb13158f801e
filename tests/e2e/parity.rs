//! Who may do what does not depend on the surface.

mod cedar;
mod hiding;
mod surface;

use arbora_tests::*;
use surface::Surface;

const POLICY: &str = r#"
    permit(principal, action, resource);
    forbid(principal == Caller::"barred", action in [Action::"load", Action::"call"], resource in Server::"lab");
    forbid(principal, action == Action::"call", resource == Tool::"lab/write")
        when { context.arguments has path && context.arguments.path like "/etc/*" };"#;

/// The flags of each principal's token. The owner needs none. A task takes `kg:write`, which gives no call.
const PRINCIPALS: [(&str, &str); 7] = [
    ("agent", ""),
    ("finder", "--scope mcp:discover --scope kg:write"),
    ("delegate", "--scope mcp:delegate --scope kg:write"),
    ("admin", "--scope admin --scope kg:admin --scope kg:write"),
    ("stranger", "--tenant other"),
    ("barred", ""),
    (
        "approver",
        "--kind human --scope mcp:discover --scope mcp:delegate --scope plan:approve --scope kg:write",
    ),
];

/// A row holds on every surface that can carry it, or only on those that a `model` or a `person` drives.
const TABLE: &str = r#"
on     verb   op                   params                  agent   finder  delegate admin   stranger barred  approver owner
any    ask    ops.ping             {}                      ok      ok      ok       ok      ok       ok      ok       ok
any    ask    ops.absent           {}                      no-op   no-op   no-op    no-op   no-op    no-op   no-op    no-op
any    find   fleet.catalog.search {"query":"echo"}        ok      ok      scope    scope   ok       ok      ok       ok
any    find   fleet.status         {}                      ok      ok      scope    scope   ok       ok      ok       ok
any    manage fleet.tools.load     {"items":["lab/read"]}  ok      scope   ok       scope   no-tool  policy  ok       ok
any    ask    lab/read             {}                      ok      scope   ok       scope   no-tool  policy  ok       ok
any    act    lab/write            {"path":"/srv/a"}       ok      scope   ok       scope   no-tool  policy  ok       ok
any    act    lab/write            {"path":"/etc/a"}       policy  scope   policy   scope   no-tool  policy  policy   policy
any    act    lab/destroy          {}                      approve scope   approve  scope   no-tool  policy  approve  approve
any    act    lab/typed            {"count":"many"}        invalid scope   invalid  scope   no-tool  invalid invalid  invalid
any    ask    lab/env              {}                      no-tool scope   no-tool  scope   no-tool  no-tool no-tool  no-tool
any    act    lab/absent           {}                      no-tool scope   no-tool  scope   no-tool  no-tool no-tool  no-tool
person ask    plans.list           {}                      scope   scope   scope    scope   scope    scope   ok       ok
model  ask    plans.list           {}                      surface surface surface  surface surface  surface surface  surface
person manage access.tokens.create {"principal":"new"}     scope   scope   scope    scope   scope    scope   scope    ok
model  manage access.tokens.create {"principal":"new"}     surface surface surface  surface surface  surface surface  surface
"#;

fn code(cell: &str) -> &str {
    match cell {
        "scope" => "SCOPE_REQUIRED",
        "policy" => "POLICY_DENIED",
        "approve" => "STEP_UP_REQUIRED",
        "invalid" => "INVALID_ARGUMENT",
        "surface" => "SURFACE_NOT_ALLOWED",
        "no-tool" => "UNKNOWN_TOOL",
        "no-op" => "UNKNOWN_OP",
        other => other,
    }
}

#[tokio::test]
async fn every_surface_decides_alike_and_a_refusal_has_no_effect() {
    let schema = json!({"type": "object", "properties": {"count": {"type": "integer"}}});
    let lab = Lab::with(json!({"tools": [{"name": "typed", "inputSchema": schema}]}));
    let host = Host::with_policy(lab.table("lab") + "deny = ['env']\nshared = true", POLICY).await;
    let mut table = TABLE.trim().lines().map(|line| line.split_whitespace().collect::<Vec<_>>());
    let (heading, rows): (_, Vec<_>) = (table.next().unwrap(), table.collect());

    let mut wrong = Vec::new();
    for (at, principal) in heading.iter().enumerate().skip(4) {
        let surfaces = match PRINCIPALS.iter().find(|(name, _)| name == principal) {
            Some((_, flags)) => {
                let flags: Vec<_> = flags.split_whitespace().collect();
                Surface::remote(&host, host.caller_with(principal, &flags).await, "lab").await
            }
            None => Surface::local(&host, "lab").await,
        };
        for row in &rows {
            let (on, verb, op, params) =
                (row[0], row[1], row[2], serde_json::from_str::<Value>(row[3]).unwrap());
            for (name, surface) in surfaces.iter().filter(|(_, surface)| surface.carries(on, op)) {
                let before = lab.journal().effects().len();
                let decision = surface.decide(&host, verb, op, &params).await;
                let effects = lab.journal().effects().len() - before;
                let runs = row[at] == "ok" && op.contains('/');
                if decision != code(row[at]) || effects != usize::from(runs) {
                    wrong.push(format!("{principal}, {op} {params}, {name}: {decision}, {effects} effects"));
                }
            }
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
    let tokens = host.cli(&["token", "list", "--json"]).await.json();
    assert_eq!(column(&tokens["result"]["tokens"], "principal").iter().filter(|it| **it == "new").count(), 1);
}
