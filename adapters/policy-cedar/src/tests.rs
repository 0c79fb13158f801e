use arbora_kernel::{
    Arguments, Caller, Effect, Identity, Json,
    limits::JSON_DEPTH,
    policy::{Action::*, Class},
};
use proptest::{prelude::*, sample::select, test_runner::RngSeed};
use serde_json::json;

use super::*;

const ALL: &str = "permit (principal, action, resource);";

fn policy(text: &str) -> CedarPolicy {
    CedarPolicy::parse("p.cedar", text).unwrap()
}

fn push() -> Resource {
    Resource::offered(Class::Tool, &"git".into(), "push")
}

fn ask(policy: &CedarPolicy, action: Action, resource: &Resource, arguments: &str) -> Verdict {
    let caller = Caller::remote(Identity { groups: ["dev".into()].into(), ..Identity::agent("alice") });
    let arguments = Arguments::parse(Json::parse(arguments.to_owned().into()).unwrap()).unwrap();
    let arguments = (action == Call).then(|| arguments.exact());
    policy.decide(&Query { caller: &caller, action, resource, effect: Effect::Write, arguments }).unwrap()
}

fn holds(condition: &str, action: Action, arguments: &str) -> bool {
    let policy = policy(&format!("permit (principal, action, resource) when {{ {condition} }};"));
    ask(&policy, action, &push(), arguments).allowed
}

#[test]
fn a_rule_sees_the_caller_the_target_and_the_arguments() {
    for (condition, arguments) in [
        (r#"principal == Caller::"alice" && principal.tenant == "local" && principal.kind == "agent""#, "{}"),
        (r#"principal.scopes.contains("kg:read") && principal.groups == ["dev"]"#, "{}"),
        (r#"Caller::"alice".tenant == "local""#, "{}"),
        (r#"resource == Tool::"git/push" && resource in Server::"git" && action == Action::"call""#, "{}"),
        (r#"context == {effect: "write", arguments: {a: -1, b: true}}"#, r#"{"a":-1,"b":true}"#),
        (r#"context.arguments.n == ["1.50", "9223372036854775808"]"#, r#"{"n":[1.50,9223372036854775808]}"#),
        ("context.arguments == {b: [1], c: {}}", r#"{"a":null,"b":[null,1],"c":{"d":null}}"#),
        (
            r#"context.arguments.a != principal && context.arguments.a["__entity"].id == "alice""#,
            r#"{"a":{"__entity":{"type":"Caller","id":"alice"}}}"#,
        ),
        (r#"context.arguments["__extn"].fn == "ip""#, r#"{"__extn":{"fn":"ip","arg":"x"}}"#),
        (r#"decimal(context.arguments.n).lessThan(decimal("2.0"))"#, r#"{"n":1.5}"#),
    ] {
        assert!(holds(condition, Call, arguments), "{condition}");
        assert!(!holds(&format!("!({condition})"), Call, arguments), "{condition}");
    }
    assert!(holds(r#"context == {effect: "write", arguments: {}}"#, Discover, "{}"));
}

#[test]
fn verdicts_name_the_rules_that_decided() {
    let named = r#"@id("no-push") forbid (principal, action, resource == Tool::"git/push")"#;
    for (rule, allowed, by_name, rules) in [
        (String::new(), true, false, "p.cedar:1"),
        (format!("{named};"), false, true, "no-push"),
        (format!("{named} when {{ false }};"), true, false, "p.cedar:1"),
        (format!("{named} when {{ context.arguments.absent }};"), false, false, "no-push"),
        (format!("{named};\r\nforbid (principal, action, resource);"), false, true, "no-push p.cedar:4"),
        (r#"forbid (principal, action, resource in Server::"git");"#.into(), false, false, "p.cedar:3"),
        ("permit (principal, action, resource) when { 1 };".into(), false, false, "p.cedar:3"),
    ] {
        let verdict = ask(&policy(&format!("\u{feff}{ALL}\r\n// é\r\n{rule}")), Call, &push(), "{}");
        let got = (verdict.allowed, verdict.forbidden_by_name, &*verdict.rules.join(" "));
        assert_eq!(got, (allowed, by_name, rules), "{rule}");
    }
}

#[test]
fn only_rules_that_can_meet_a_call_make_it_read_arguments() {
    for (scope, condition, reads) in [
        ("action, resource", "context.arguments has a", true),
        ("action, resource", "context has arguments.a", true),
        ("action, resource", r#"context["arguments"] == {}"#, true),
        ("action, resource", r#"context.effect == "read" && {c: context}.c == {}"#, true),
        ("action, resource", r#"context has effect && context.effect == "read""#, false),
        (r#"action, resource in Server::"git""#, "context == {}", true),
        (r#"action, resource == Server::"git""#, "context == {}", false),
        (r#"action, resource is Prompt in Server::"git""#, "context == {}", false),
        (r#"action, resource == Tool::"git/pull""#, "context == {}", false),
        (r#"action == Action::"load", resource"#, "context == {}", false),
    ] {
        let policy = policy(&format!("forbid (principal, {scope}) when {{ {condition} }};"));
        assert_eq!(policy.reads_arguments(&push()), reads, "{scope}: {condition}");
    }
}

#[test]
fn only_an_open_permit_with_nothing_that_can_refuse_narrows_nothing() {
    for (text, narrows) in [
        (ALL.into(), false),
        (format!("{ALL} permit (principal, action, resource is Op);"), false),
        (String::new(), true),
        ("permit (principal, action, resource is Op);".into(), true),
        (format!("{ALL} permit (principal, action, resource) when {{ context.arguments.a }};"), true),
        (format!("{ALL} forbid (principal, action, resource is Op);"), true),
    ] {
        assert_eq!(policy(&text).narrows(), narrows, "{text}");
        assert_eq!(policy(&text).digest() == policy(ALL).digest(), text == ALL, "{text}");
    }
}

#[test]
fn a_bad_file_is_refused_at_its_line() {
    let when = |condition: String| format!("forbid (principal, action, resource) when {{ {condition} }};");
    for (rule, reason) in [
        ("forbid (principal, action, resource)".into(), "unexpected end"),
        ("forbid (principal action, resource);".into(), "expected"),
        ("forbid (principal == ?principal, action, resource);".into(), "template"),
        (when("nothing(1)".into()), "not a valid function"),
        (when(format!("{}true{}", "(".repeat(20_000), ")".repeat(20_000))), "depth"),
        (when(format!("{}{}", "[".repeat(20_000), "]".repeat(20_000))), "depth"),
        (when(format!("context{}", ".a".repeat(20_000))), "depth"),
        (when(format!("true{}", " || true".repeat(20_000))), "depth"),
    ] {
        let message =
            CedarPolicy::parse("p.cedar", &format!("{ALL}\r\n\r\n{rule}")).err().unwrap().to_string();
        assert!(message.starts_with("p.cedar:3: ") && message.contains(reason), "{reason}: {message}");
    }
}

#[test]
fn the_deepest_rules_and_arguments_fit_a_two_mebibyte_stack() {
    let check = || {
        let (levels, same) = (rule::DEPTH - 10, "context.arguments.a == context.arguments.b");
        for (open, close) in [("[", "]"), (r#"{"a":"#, "}")] {
            let deep = format!("{}1{}", open.repeat(JSON_DEPTH - 1), close.repeat(JSON_DEPTH - 1));
            for condition in [
                same.into(),
                format!("{same}{}", " || context.arguments has c".repeat(levels)),
                format!("{}{same}{} != []", "[".repeat(levels), "]".repeat(levels)),
            ] {
                assert!(holds(&condition, Call, &format!(r#"{{"a":{deep},"b":{deep}}}"#)), "{condition}");
                policy(&format!("forbid (principal, action, resource) when {{ {condition} }};")).warnings();
            }
        }
    };
    std::thread::Builder::new().stack_size(2 << 20).spawn(check).unwrap().join().unwrap();
}

#[test]
fn likely_mistakes_get_a_warning() {
    let (any, call) = ("(principal, action, resource)", r#"(principal, action == Action::"call", resource)"#);
    for (rule, expected) in [
        (format!("forbid {call} when {{ context.arguments has a && context.arguments.a }}"), &[][..]),
        (format!("forbid {any} when {{ context has arguments.a.b && context.arguments.a.b }}"), &[]),
        (format!("forbid {call} when {{ context.arguments.a }}"), &["lacks `context.arguments.a`"]),
        (format!("forbid {call} when {{ context.arguments has a && context.arguments.a.b }}"), &["a.b`"]),
        (format!("forbid {any} when {{ context.arguments.a }}"), &["lacks", "can hide"]),
        (format!("forbid {any} unless {{ context.arguments has a }}"), &["can hide"]),
        (
            format!("forbid {any} when {{ principal.role == resource.owner }}"),
            &["principal.role", "resource.owner"],
        ),
        (r#"forbid (principal == User::"a", action, resource is Tools)"#.into(), &["`Tools`", "`User`"]),
        (r#"forbid (principal, action in [Action::"invoke"], resource)"#.into(), &["discover, load, call"]),
        (r#"forbid (principal, action, resource == Tool::"push")"#.into(), &["SERVER/NAME"]),
    ] {
        let warnings = policy(&format!("{ALL}\n{rule};")).warnings();
        assert_eq!(warnings.len(), expected.len(), "{rule}: {warnings:?}");
        for (warning, expected) in warnings.iter().zip(expected) {
            assert!(warning.starts_with("p.cedar:2: ") && warning.contains(expected), "{rule}: {warning}");
        }
    }
    assert!(policy(&format!("forbid {any};")).warnings()[0].contains("no rule permits"));
    assert!(
        policy(&format!("permit {any} when {{ context.arguments has a }};")).warnings()[0]
            .contains("can hide")
    );
}

/// Cedar's own authorizer on the whole file, with an error counted as a refusal.
fn cedar_allows(text: &str, action: Action, resource: &Resource, arguments: &serde_json::Value) -> bool {
    use cedar_policy::{Authorizer, Context, Decision, Entities, EntityUid, Request};
    let uid = |kind: &str, id: &str| json!({"type": kind, "id": id});
    let target = uid(resource.class.as_str(), &resource.id);
    let parents: Vec<_> = resource.server.iter().map(|server| uid("Server", server)).collect();
    let entities = json!([
        {"uid": uid("Caller", "alice"), "attrs": {"groups": ["dev"]}, "parents": []},
        {"uid": target, "attrs": {}, "parents": parents},
    ]);
    let [principal, action, target] = [uid("Caller", "alice"), uid("Action", action.as_str()), target]
        .map(|uid| EntityUid::from_json(uid).unwrap());
    let context = Context::from_json_value(json!({"effect": "write", "arguments": arguments}), None).unwrap();
    let request = Request::new(principal, action, target, context, None).unwrap();
    let entities = Entities::from_json_value(entities, None).unwrap();
    let answer = Authorizer::new().is_authorized(&request, &text.parse().unwrap(), &entities);
    answer.decision() == Decision::Allow && answer.diagnostics().errors().next().is_none()
}

fn any_rule() -> impl Strategy<Value = String> {
    let principal = select(&["", "", r#"in Caller::"alice""#, r#"== Caller::"bob""#]);
    let action = select(&["", "", r#"== Action::"call""#, r#"in [Action::"load", Action::"discover"]"#]);
    let resource = select(&[
        "",
        "is Tool",
        r#"== Tool::"git/push""#,
        r#"in Tool::"git/push""#,
        r#"== Server::"git""#,
        r#"in Server::"git""#,
        r#"is Prompt in Server::"git""#,
        r#"== Op::"git""#,
    ]);
    let condition = select(&[
        "true",
        r#"principal.groups.contains("dev")"#,
        r#"context.effect == "read""#,
        "context.arguments has a",
        "context.arguments.a == 1",
    ]);
    (select(&["permit", "forbid"]), principal, action, resource, condition).prop_map(
        |(effect, who, how, what, when)| {
            format!("{effect} (principal {who}, action {how}, resource {what}) when {{ {when} }};")
        },
    )
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 128, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn verdicts_agree_with_cedars_authorizer(
        open: bool,
        rules in prop::collection::vec(any_rule(), 1..4),
        action in select(&request::ACTIONS),
        arguments in select(vec![json!({}), json!({"a": 1}), json!({"a": 2})]),
    ) {
        let text = rules.concat() + if open { ALL } else { "" };
        let (policy, git) = (policy(&text), "git".into());
        let arguments = if action == Call { arguments } else { json!({}) };
        for resource in [push(), Resource::offered(Class::Prompt, &git, "push"), Resource::server(&git), Resource::op("git")] {
            let verdict = ask(&policy, action, &resource, &arguments.to_string());
            prop_assert_eq!(verdict.allowed, cedar_allows(&text, action, &resource, &arguments));
            let without = ask(&policy, action, &resource, "{}");
            prop_assert!(policy.reads_arguments(&resource) || verdict == without);
        }
    }
}
