//! Steps that the tests of approval, effects, audit and identity share.

use arbora_tests::*;
use reqwest::RequestBuilder;

pub const PERMIT_ALL: &str = "permit(principal, action, resource);";
pub const APPROVER: [&str; 4] = ["--kind", "human", "--scope", "plan:approve,mcp:discover,mcp:delegate"];

/// A host in front of the server `lab`, and the agent alice.
pub async fn setup() -> (Lab, Host, Caller) {
    let lab = Lab::new();
    let host = Host::start(lab.table("lab")).await;
    let alice = host.caller("alice").await;
    (lab, host, alice)
}

/// The result of one of the owner's commands.
pub async fn owner(host: &Host, args: &[&str]) -> Value {
    let output = host.cli(&[args, &["--json"]].concat()).await;
    output.success();
    output.json()["result"].take()
}

pub async fn approve(host: &Host, plan: &str) {
    owner(host, &["approve", plan, "--yes"]).await;
}

pub async fn set_policy(host: &Host, policy: &str) {
    host.write("policy.cedar", policy);
    owner(host, &["reload"]).await;
}

pub async fn keyed(request: RequestBuilder, key: &str) -> Envelope {
    Envelope::fetch(request.header("idempotency-key", key)).await
}

pub async fn planned(request: RequestBuilder, plan: &str) -> Envelope {
    Envelope::fetch(request.header("arbora-plan-ref", plan)).await
}

#[track_caller]
pub fn refused(answer: &Envelope, status: u16, code: &str) {
    assert_eq!((answer.status, &answer.refusal()["code"]), (status, &json!(code)), "{}", answer.text);
}

/// A text among the details of an error that must have this code.
#[track_caller]
pub fn detail(error: &Value, code: &str, name: &str) -> String {
    assert_eq!(error["code"], code, "{error}");
    error["details"][name].as_str().unwrap().into()
}

/// Makes a call that must wait for approval, and gives its plan.
pub async fn step_up(caller: &Caller, tool: &str, arguments: Value) -> String {
    detail(caller.tool(tool, arguments).await.refusal(), "STEP_UP_REQUIRED", "plan_ref")
}

/// The audit records whose member `key` is `value`, in order.
pub async fn records(host: &Host, key: &str, value: &str) -> Value {
    let export = host.cli(&["audit", "export"]).await;
    let all = export.success().lines().map(|line| line.parse::<Value>().unwrap());
    all.filter(|record| record[key] == value).collect()
}
