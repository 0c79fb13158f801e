//! `find`, `call` and `why`.

use arbora_invoke::EXPLAIN;
use arbora_kernel::{Json, Object, text};
use fleet_runtime::SEARCH;
use serde_json::{Value, json};

use super::{
    args::OneCall,
    print::{items, plain, say},
    session::Session,
};
use crate::{
    fault::{Fault, Result},
    local::Invocation,
};

/// The operations whose work is a task, which outlasts the command.
const TASKS: [&str; 3] = [a2a_core::RUN, "programs.run", "rlm.run"];
const GOES_ON: &str = r#"stopped waiting, but a task that has started goes on. `arbora call agents.tasks.list` lists it, and `arbora call agents.tasks.cancel '{"task_id": "ID"}'` cancels it"#;

impl OneCall {
    fn json(&self) -> Result<Json> {
        let text = if self.params == "-" {
            std::io::read_to_string(std::io::stdin()).map_err(Fault::usage)?
        } else {
            self.params.clone()
        };
        Json::parse(text.trim_start_matches('\u{feff}').to_owned().into()).map_err(|error| {
            Fault::usage(format!(
                r#"the params are not JSON: {error}. Quote them as in '{{"path": "notes.txt"}}'"#
            ))
        })
    }
}

pub async fn find(session: &mut Session<'_>, query: &str, limit: Option<usize>) -> Result {
    let show = |found: &Value| {
        for hit in items(&found["items"]) {
            let schema = &hit["params_schema"];
            let mark = |name: &String| {
                if items(&schema["required"]).contains(&json!(name)) {
                    name.clone()
                } else {
                    format!("{name}?")
                }
            };
            let params = schema["properties"]
                .as_object()
                .map(|all| format!(" {{{}}}", all.keys().map(mark).collect::<Vec<_>>().join(", ")));
            say(format_args!(
                "{}{}  [{}]",
                plain(&hit["op"]),
                params.unwrap_or_default(),
                plain(&hit["effect"])
            ))?;
            say(format_args!("    {}", text::shorten(&plain(&hit["summary"]), 100)))?;
        }
        match (items(&found["items"]), items(&found["pending"])) {
            ([], []) => say("Nothing matches. `arbora servers` shows the state of each server."),
            (_, []) => Ok(()),
            _ => say(format_args!(
                "Still starting: {}. `arbora servers --wait` waits for them.",
                plain(&found["pending"])
            )),
        }
    };
    session.report(SEARCH, json!({"query": query, "limit": limit}), show).await.map(drop)
}

pub async fn call(
    session: &mut Session<'_>,
    call: OneCall,
    idempotency_key: Option<String>,
    plan_ref: Option<String>,
) -> Result {
    let params = call.json()?;
    session.attach_alike().await?;
    let invocation = Invocation { params, idempotency_key, plan_ref };
    let envelope = tokio::select! {
        biased;
        Ok(()) = tokio::signal::ctrl_c(), if TASKS.contains(&&*call.op) => return Err(Fault::interrupted(GOES_ON)),
        envelope = session.send(&call.op, &invocation) => envelope?,
    };
    let result = session.printed(&envelope)?;
    if session.target.json {
        return Ok(());
    }
    let members = Object::split(&result);
    if members.get("isError").is_some_and(Json::is_true) {
        eprintln!("arbora: the tool ran, and reports an error");
    }
    match members.get("content").and_then(Json::items).filter(|blocks| !blocks.is_empty()) {
        Some(blocks) => blocks.iter().try_for_each(|block| {
            let block = Object::split(block);
            match block.string("text") {
                Some(text) => say(text.replace("\r\n", "\n").trim_end_matches('\n')),
                None => say(format_args!("[{}: --json prints it]", block.string("type").unwrap_or_default())),
            }
        }),
        None => say(text::pretty(members.get("structuredContent").unwrap_or(&result))),
    }
}

pub async fn why(session: &mut Session<'_>, call: OneCall) -> Result {
    let params = Object::new().with("op", Json::of(&call.op)).with("params", call.json()?).to_json();
    let envelope =
        session.send(EXPLAIN, &Invocation { params, idempotency_key: None, plan_ref: None }).await?;
    let explanation: Value = session.printed(&envelope)?.decode()?;
    if session.target.json {
        return Ok(());
    }
    let facts = ["decision", "reason", "code", "effect", "verb", "scope", "rules"]
        .map(|key| (key, plain(&explanation[key])));
    facts
        .iter()
        .filter(|(_, fact)| !fact.is_empty())
        .try_for_each(|(key, fact)| say(format_args!("{key:9}{fact}")))
}
