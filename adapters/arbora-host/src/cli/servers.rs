//! `servers` and `reload`.

use std::{collections::BTreeMap, path::PathBuf};

use arbora_config::edit::{NewServer, add_server, set_disabled};
use arbora_kernel::Json;
use serde_json::{Value, json};

use super::{
    args::Servers,
    print::{self, items, plain, say, table},
    session::Session,
};
use crate::{
    fault::{Fault, Result},
    variables::{Values, Variables},
};

pub async fn run(session: &mut Session<'_>, command: Option<Servers>, wait: bool) -> Result {
    let file = |session: &Session<'_>| -> Result<PathBuf> {
        session
            .target
            .local("servers add, disable or enable")?
            .config
            .ok_or_else(|| Fault::usage("name the file to change with --config"))
    };
    let (file, name, done) = match command {
        None => return list(session, wait).await,
        Some(Servers::Restart { name }) => return restart(session, &name).await,
        Some(Servers::Logs { name }) => {
            let show = |log: &Value| items(&log["lines"]).iter().try_for_each(|line| say(plain(line)));
            return session.report("fleet.servers.logs", json!({"server": name}), show).await.map(drop);
        }
        Some(Servers::Add { name, env, header, a2a, words }) => {
            let file = file(session)?;
            add_server(&file, &name, new_server(words, &env, &header, a2a)?)?;
            (file, name, "added")
        }
        Some(ref switch @ (Servers::Disable { ref name } | Servers::Enable { ref name })) => {
            let (file, off) = (file(session)?, matches!(switch, Servers::Disable { .. }));
            set_disabled(&file, name, off)?;
            (file, name.clone(), if off { "disabled" } else { "enabled" })
        }
    };
    match session.target.json {
        true => print::json(&Json::of(
            &json!({"ok": true, "result": {done: name, "file": file.display().to_string()}}),
        )),
        false => say(format_args!(
            "{name} is {done} in {}. `arbora reload` applies that to a running host.",
            file.display()
        )),
    }
}

fn new_server(mut words: Vec<String>, env: &[String], headers: &[String], a2a: bool) -> Result<NewServer> {
    let pairs = |pairs: &[String], separator: char| -> Result<BTreeMap<String, String>> {
        let split = |pair: &String| {
            pair.split_once(separator).map(|(name, value)| (name.trim().into(), value.trim_start().into()))
        };
        pairs
            .iter()
            .map(split)
            .collect::<Option<_>>()
            .ok_or_else(|| Fault::usage("write --env NAME=VALUE, and --header 'NAME: VALUE'"))
    };
    let first = words.remove(0);
    match first.starts_with("http://") || first.starts_with("https://") {
        true if words.is_empty() && env.is_empty() => {
            let (url, headers) = (first, pairs(headers, ':')?);
            Ok(if a2a { NewServer::Agent { url, headers } } else { NewServer::Http { url, headers } })
        }
        false if headers.is_empty() && !a2a => {
            Ok(NewServer::Stdio { command: first, args: words, env: pairs(env, '=')? })
        }
        _ => Err(Fault::usage("a URL takes --header and --a2a, and a program takes arguments and --env")),
    }
}

async fn list(session: &mut Session<'_>, wait: bool) -> Result {
    let show = |fleet: &Value| {
        table(&fleet["servers"], &["name", "state", "tools", "error"], "No servers are configured.")?;
        let warn = |server: &Value| {
            items(&server["warnings"])
                .iter()
                .try_for_each(|warning| say(format_args!("{}: {}", plain(&server["name"]), plain(warning))))
        };
        items(&fleet["servers"]).iter().try_for_each(warn)
    };
    // A remote caller sees its own share of the fleet, which needs no administrator's scope.
    let (op, params) = if session.target.url().is_some() && !wait {
        ("fleet.status", json!({}))
    } else {
        ("fleet.servers.list", json!({"wait": wait}))
    };
    session.report(op, params, show).await.map(drop)
}

async fn restart(session: &mut Session<'_>, name: &str) -> Result {
    let show = |server: &Value| {
        say(format!("{name} is {}. {}", plain(&server["state"]), plain(&server["error"])).trim_end())
    };
    let server = session.report("fleet.servers.restart", json!({"server": name}), show).await?;
    if server["error"].is_null() { Ok(()) } else { Err(Fault::refused("")) }
}

pub async fn reload(session: &mut Session<'_>) -> Result {
    let show = |reloaded: &Value| {
        say("Reloaded.")?;
        for (key, label) in [
            ("added", "Added"),
            ("restarted", "Restarted"),
            ("removed", "Removed"),
            ("disabled", "Disabled"),
            ("needs_restart", "Only a restart of the host applies"),
        ] {
            let names: Vec<String> = items(&reloaded[key]).iter().map(plain).collect();
            if !names.is_empty() {
                say(format_args!("{label}: {}", names.join(", ")))?;
            }
        }
        items(&reloaded["warnings"])
            .iter()
            .try_for_each(|warning| say(format_args!("Warning: {}", plain(warning))))
    };
    // A file that cannot be read is for the host to report.
    let read = session
        .target
        .local("reload")
        .and_then(|place| Variables::load(place.config.as_deref(), &Values::new()));
    let variables = read.map(|(_, variables)| variables.here()).unwrap_or_default();
    session.report("ops.reload", json!({"variables": variables}), show).await.map(drop)
}
