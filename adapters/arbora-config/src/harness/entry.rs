//! How an entry says that its server is reached, and how long to wait for it.

use super::{Draft, bridge};
use crate::{Env, Result, dialect::Dialect, expand::variable_name, node::Node};

/// The inner error says why an entry that is fine for its harness is no use to Arbora.
pub fn translate(entry: &Node, is_off: bool, env: Env<'_>) -> Result<Result<Draft, &'static str>> {
    // Cline nests these keys under `transport`, and Zed once nested them under `command`.
    let reach = ["transport", "command"].map(|key| entry.get(key)).into_iter().find(Node::is_table);
    let reach = reach.as_ref().unwrap_or(entry);
    let given = |keys: &[&str]| keys.iter().map(|key| reach.get(key)).find(is_filled);
    let kind = given(&["type", "transportType", "transport"]);
    let word = kind
        .as_ref()
        .map(Node::text)
        .transpose()?
        .map(|kind| kind.trim().to_lowercase().replace(['-', '_'], ""));
    let program = given(if entry.get("command").is_table() { &["path", "command"] } else { &["command"] });
    let mut draft = Draft::new();
    match (word.as_deref(), program, given(&["httpUrl", "serverUrl", "url"])) {
        (Some("ws" | "websocket" | "sdk"), ..) => return Ok(Err("its transport is not stdio, HTTP or SSE")),
        (_, None, None) if is_off || is_borrowed(entry) => {
            return Ok(Err("it has no command or URL of its own"));
        }
        (None | Some("stdio" | "local"), Some(program), _) => {
            let (command, args) = command_line(&program, &reach.get("args"))?;
            draft.extend([("command", command), ("args", args)]);
            draft.extend(given(&["cwd"]).map(|cwd| ("cwd", cwd)));
        }
        (None | Some("http" | "streamablehttp" | "remote" | "sse"), _, Some(url)) => {
            let transport = if word.as_deref() == Some("sse") { "sse" } else { "http" };
            draft.extend([("url", url), ("transport", entry.with_text(transport))]);
            draft.insert("headers", headers(reach, env)?);
        }
        (_, None, None) => return Err(entry.error("needs a command or a url; add one")),
        _ => {
            let advice = "must be \"stdio\" with a command, or \"http\" or \"sse\" with a url";
            return Err(kind.as_ref().unwrap_or(entry).error(advice));
        }
    }
    draft.insert("env", environment(reach, env)?);
    draft.extend(given(&["envFile"]).map(|file| ("env_file", file)));
    bridge::bypass(&mut draft);
    timeouts(entry, &mut draft)?;
    Ok(Ok(draft))
}

/// Forms save the fields that were left blank.
fn is_filled(node: &Node) -> bool {
    node.is_set() && node.as_str().is_none_or(|text| !text.trim().is_empty())
}

/// Zed and OpenCode have entries that only configure a server which an extension or organisation provides.
fn is_borrowed(entry: &Node) -> bool {
    matches!(entry.source().dialect(), Dialect::Zed | Dialect::OpenCode)
        && entry.any(&["settings", "source", "enabled"]).is_some()
}

/// The program may share an array, or one string, with its arguments.
fn command_line(program: &Node, args: &Node) -> Result<(Node, Node)> {
    let words = match program.as_str() {
        None => program.items()?.to_vec(),
        Some(line) => {
            let is_line = |words: &Vec<String>| words.len() > 1 && !words[0].contains(['/', ':', '$']);
            let split = shlex::split(line).filter(is_line);
            split.unwrap_or_else(|| vec![line.into()]).iter().map(|word| program.with_text(word)).collect()
        }
    };
    let (command, rest) =
        words.split_first().ok_or_else(|| program.error("is empty; name the program to start"))?;
    Ok((command.clone(), args.with_items([rest, args.items()?].concat())))
}

/// A reference to the variable that `node` names, if it is set: Codex leaves out one that is not.
fn if_set(node: &Node, env: Env<'_>) -> Result<Option<Node>> {
    let name = variable_name(node)?;
    Ok(env(name).map(|_| node.with_text(format!("${{{name}}}"))))
}

fn environment(entry: &Node, env: Env<'_>) -> Result<Node> {
    let mut members = Vec::new();
    for item in entry.get("env_vars").items()? {
        let name = item.any(&["name"]).unwrap_or_else(|| item.clone());
        if let Some(value) = if_set(&name, env)? {
            members.push((name.text()?.to_owned(), value));
        }
    }
    if let Some(table) = entry.any(&["env", "environment"]) {
        members.extend_from_slice(table.members()?);
    }
    Ok(entry.with_members(members))
}

fn headers(entry: &Node, env: Env<'_>) -> Result<Node> {
    let mut members = Vec::new();
    for table in [entry.at(&["requestInit", "headers"]), entry.get("headers"), entry.get("http_headers")] {
        members.extend_from_slice(table.members()?);
    }
    for (header, name) in entry.get("env_http_headers").members()? {
        members.extend(if_set(name, env)?.map(|value| (header.clone(), value)));
    }
    if let Some(name) = entry.any(&["bearer_token_env_var"]) {
        members.retain(|(header, _)| !header.eq_ignore_ascii_case("authorization"));
        members
            .push(("Authorization".into(), name.with_text(format!("Bearer ${{{}}}", variable_name(&name)?))));
    }
    Ok(entry.with_members(members))
}

fn timeouts(entry: &Node, draft: &mut Draft) -> Result<()> {
    let is_cline = entry.any(&["autoApprove", "alwaysAllow"]).is_some();
    let in_milliseconds = matches!(entry.source().dialect(), Dialect::Gemini | Dialect::OpenCode);
    for (theirs, ours) in [
        ("startup_timeout_ms", "start_timeout"),
        ("startup_timeout_sec", "start_timeout"),
        ("tool_timeout_sec", "call_timeout"),
        ("timeout", "call_timeout"),
    ] {
        let Some(node) = entry.any(&[theirs]).filter(is_filled) else { continue };
        let unit = match node.text()?.parse::<f64>() {
            Ok(..=0.0) => continue,
            Ok(_) if theirs.ends_with("_ms") || in_milliseconds => "ms",
            Ok(1000.0..) if theirs == "timeout" && !is_cline => "ms",
            _ => "",
        };
        draft.insert(ours, node.with_text(format!("{}{unit}", node.text()?)));
    }
    Ok(())
}
