//! Every way to make a call, behind one method.

use arbora_tests::*;

pub enum Surface {
    Rest(Caller),
    /// Remote with a caller, and otherwise the owner's.
    Cli(Option<Caller>),
    Verbs(Mcp),
    /// One server under its own names, or the message that refused the handshake.
    Child(Result<Mcp, Value>),
    /// `arbora.op/invoke`.
    Invoke(A2a),
    /// A task that runs one tool.
    Task(A2a),
}

/// Leaves every prompt for approval unanswered.
fn undecided(mut mcp: Mcp) -> Mcp {
    mcp.answer = json!({"action": "cancel"});
    mcp
}

impl Surface {
    pub async fn remote(host: &Host, caller: Caller, server: &str) -> Vec<(String, Self)> {
        let mut all = Vec::new();
        for era in Era::BOTH {
            let child =
                Mcp::try_http(era, &format!("{}/mcp/servers/{server}", host.url()), &caller.token).await;
            all.push((format!("{era:?} /mcp"), Self::Verbs(undecided(caller.mcp(era).await))));
            all.push((format!("{era:?} /mcp/servers"), Self::Child(child.map(undecided))));
        }
        for binding in [Binding::JsonRpc, Binding::V03] {
            all.push((format!("{binding:?} invoke"), Self::Invoke(caller.a2a(binding))));
        }
        all.push(("a task".into(), Self::Task(caller.a2a(Binding::HttpJson))));
        all.extend([("REST".into(), Self::Rest(caller.clone())), ("--url".into(), Self::Cli(Some(caller)))]);
        all
    }

    pub async fn local(host: &Host, server: &str) -> Vec<(String, Self)> {
        let mut all = vec![("CLI".into(), Self::Cli(None))];
        for era in Era::BOTH {
            let child = host.stdio(era, &["--server", server]).await;
            all.push((format!("{era:?} stdio"), Self::Verbs(undecided(host.stdio(era, &[]).await))));
            all.push((format!("{era:?} stdio --server"), Self::Child(Ok(undecided(child)))));
        }
        all
    }

    /// Whether a call of `op` can be made here, by the kind of driver that `on` names.
    pub fn carries(&self, on: &str, op: &str) -> bool {
        match self {
            Self::Rest(_) | Self::Cli(_) | Self::Invoke(_) => on != "model",
            Self::Verbs(_) => on != "person",
            Self::Child(_) | Self::Task(_) => op.contains('/'),
        }
    }

    /// `ok`, or the code of the refusal.
    pub async fn decide(&self, host: &Host, verb: &str, op: &str, params: &Value) -> String {
        let answer = match self {
            Self::Rest(caller) if op.contains('/') => caller.tool(op, params.clone()).await.body,
            Self::Rest(caller) => caller.op(op, params.clone()).await.body,
            Self::Cli(caller) => {
                let mut command = host.command(&["call", op, &params.to_string(), "--json"]);
                if let Some(caller) = caller {
                    command.args(["--url", &host.url()]).env("ARBORA_TOKEN", &caller.token);
                }
                run(&mut command).await.json()
            }
            Self::Verbs(mcp) => mcp.verb(verb, op, params.clone()).await.message,
            Self::Child(Ok(mcp)) => mcp.tool(op.split_once('/').unwrap().1, params.clone()).await.message,
            // A server that is not found has no tools.
            Self::Child(Err(refusal)) => return decision(refusal).replace("NOT_FOUND", "UNKNOWN_TOOL"),
            Self::Invoke(client) => {
                Answer::fetch(client.rpc("arbora.op/invoke", json!({"op": op, "params": params}))).await.body
            }
            Self::Task(client) => match client.send(call_message(op, params.clone())).await {
                task if task.is_final() => task.envelope().clone(),
                task if task.notice("pending_call")["op"] == op => return "STEP_UP_REQUIRED".into(),
                task => return task.to_string(),
            },
        };
        decision(&answer)
    }
}

fn decision(answer: &Value) -> String {
    let places =
        ["/error/code", "/error/data/code", "/error/data/error/code", "/result/structuredContent/error/code"];
    match places.iter().find_map(|place| answer.pointer(place)?.as_str()) {
        Some(code) => code.into(),
        None if answer["result"].is_object() && answer["result"]["isError"] != true => "ok".into(),
        None => answer.to_string(),
    }
}
