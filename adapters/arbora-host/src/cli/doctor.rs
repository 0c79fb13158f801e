//! `doctor`: checks everything, and says how to fix what it finds.

use std::os::unix::fs::PermissionsExt;

use arbora_invoke::Globs;
use arbora_kernel::Json;
use serde::Serialize;
use serde_json::{Value, json};

use super::{
    print::{self, items, plain, say},
    session::Session,
};
use crate::{
    fault::{Fault, Result},
    settings::{Binding, Settings},
    variables::Values,
};

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
enum Status {
    Ok,
    Warning,
    Problem,
}

#[derive(Serialize)]
struct Check {
    status: Status,
    about: String,
    message: String,
    fix: Option<String>,
}

#[derive(Default)]
struct Checks(Vec<Check>);

impl Checks {
    fn ok(&mut self, about: &str, message: impl Into<String>) {
        self.0.push(Check { status: Status::Ok, about: about.into(), message: message.into(), fix: None });
    }

    fn found(&mut self, status: Status, about: &str, message: impl Into<String>, fix: impl Into<String>) {
        self.0.push(Check {
            status,
            about: about.into(),
            message: message.into(),
            fix: Some(fix.into()).filter(|fix| !fix.is_empty()),
        });
    }
}

pub async fn run(session: &mut Session<'_>) -> Result {
    let (place, mut checks) = (session.target.local("doctor")?, Checks::default());
    let checked = match Settings::load(place.config.as_deref(), &Values::new())
        .and_then(|settings| Binding::of(&settings.config.http).map(|_| settings))
    {
        Ok(settings) => {
            files(&settings, &mut checks);
            host(session, &settings, &mut checks).await.map_err(|fault| ("host", fault))
        }
        Err(fault) => Err(("configuration", fault)),
    };
    let failure = checked.err().map(|(about, fault)| {
        checks.found(Status::Problem, about, &fault.message, "");
        fault.silent()
    });
    let healthy = checks.0.iter().all(|check| check.status != Status::Problem);
    if session.target.json {
        print::json(&Json::of(&json!({"ok": healthy, "result": {"checks": checks.0}})))?;
    } else {
        for Check { status, about, message, fix } in &checks.0 {
            say(format_args!("{:8} {about}: {message}", plain(&json!(status))))?;
            fix.iter().try_for_each(|fix| say(format_args!("{:8} Fix: {fix}", "")))?;
        }
    }
    failure.or_else(|| (!healthy).then(|| Fault::refused(""))).map_or(Ok(()), Err)
}

fn files(Settings { config, policy, .. }: &Settings, checks: &mut Checks) {
    match &config.path {
        Some(path) if !config.servers.is_empty() => checks.ok("configuration", path.display().to_string()),
        _ => checks.found(
            Status::Warning,
            "configuration",
            "there are no servers",
            "name your mcp.json with --config, or run `arbora servers add`",
        ),
    }
    config.warnings.iter().for_each(|warning| checks.found(Status::Warning, "configuration", warning, ""));
    if policy.narrows() {
        checks.ok("policy", "it narrows what scopes allow");
    } else {
        let fix = "write rules in a Cedar file, and name it as `policy.file` in arbora.toml";
        checks.found(
            Status::Warning,
            "policy",
            "no policy narrows anything, so each caller may use all that its scopes allow",
            fix,
        );
    }
    for file in config.auth.signing_key_file.iter().chain(&config.http.tls_key_file) {
        if file.metadata().is_ok_and(|file| file.permissions().mode() & 0o007 != 0) {
            checks.found(
                Status::Problem,
                "keys",
                format!("every user can read {}", file.display()),
                "run chmod 600 on it",
            );
        }
    }
}

async fn tasks(session: &mut Session<'_>, checks: &mut Checks) -> Result {
    match session.fetch("work.items.list", json!({"limit": 1})).await {
        Ok(_) => checks.ok("a2a_persistence", "tasks are kept in the store, and outlast the host"),
        Err(fault) => checks.found(Status::Problem, "a2a_persistence", fault.message, "see the host's log"),
    }
    let letters: Value = session.fetch("agents.push.dead_letters", json!({})).await?.decode()?;
    if let dead @ 1.. = items(&letters["dead_letters"]).len() {
        let fix = "`arbora call agents.push.dead_letters` says why, and `agents.push.retry` tries again";
        checks.found(Status::Warning, "push", format!("{dead} webhooks were given up"), fix);
    }
    Ok(())
}

/// A pattern is not judged if it may be for a server whose tools are unknown.
async fn agents(
    session: &mut Session<'_>,
    settings: &Settings,
    servers: &[Value],
    checks: &mut Checks,
) -> Result {
    let registry: Value = session.fetch("ops.registry", json!({})).await?.decode()?;
    let mut ids: Vec<String> = items(&registry["operations"]).iter().map(|op| plain(&op["op"])).collect();
    let mut unlisted = Vec::new();
    for server in servers {
        let name = plain(&server["name"]);
        match server["offered"].as_array() {
            Some(tools) => ids.extend(tools.iter().map(|tool| format!("{name}/{}", plain(tool)))),
            None => unlisted.push(name),
        }
    }
    let may_match = |pattern: &str| {
        Globs::new([pattern]).is_ok_and(|glob| unlisted.iter().any(|server| glob.may_match_below(server)))
    };
    for (name, agent) in &settings.config.agents {
        for pattern in agent.tools.unmatched(&ids).filter(|pattern| !may_match(pattern)) {
            checks.found(
                Status::Warning,
                &format!("agent {name}"),
                format!("the configured pattern {pattern} matches no tool or operation"),
                "correct it; a tool's id is SERVER/NAME",
            );
        }
    }
    Ok(())
}

async fn host(session: &mut Session<'_>, settings: &Settings, checks: &mut Checks) -> Result {
    let welcome = &session.local().await?.welcome;
    let remedy = welcome.remedy();
    for name in welcome.variables.conflicts() {
        checks.found(
            Status::Warning,
            "host",
            format!("it has another value of {name} than this shell"),
            &remedy,
        );
    }
    if welcome.config_digest != settings.config.digest {
        checks.found(
            Status::Warning,
            "host",
            "it runs with an older version of the configuration",
            "run `arbora reload`",
        );
    }
    let audit: Value = session.fetch("audit.verify", json!({})).await?.decode()?;
    match &audit["finding"] {
        Value::Null => checks.ok("audit log", format!("intact, with {} records", audit["records"])),
        finding => checks.found(
            Status::Problem,
            "audit log",
            plain(&finding["problem"]),
            "restore the data folder and the signing key from a copy",
        ),
    }
    let effects: Value = session.fetch("effects.list", json!({})).await?.decode()?;
    if let uncertain @ 1.. = items(&effects["effects"]).len() {
        checks.found(
            Status::Warning,
            "writes",
            format!("{uncertain} have an unknown outcome"),
            "check each of `arbora effects`, and settle it",
        );
    }
    tasks(session, checks).await?;
    eprintln!("Starting each server, for at most its `start_timeout`...");
    let fleet: Value =
        session.fetch("fleet.servers.list", json!({"wait": true, "probe": true})).await?.decode()?;
    for server in items(&fleet["servers"]) {
        let (name, error) = (plain(&server["name"]), plain(&server["error"]));
        let about = format!("server {name}");
        let lacks = |id: &str| {
            let tool = id.strip_prefix(&name).and_then(|rest| rest.strip_prefix('/'));
            tool.is_some_and(|tool| {
                server["offered"].as_array().is_some_and(|tools| !tools.contains(&tool.into()))
            })
        };
        for (place, id) in settings.named_tools.iter().filter(|(_, id)| lacks(id)) {
            checks.found(
                Status::Warning,
                "policy",
                format!("{place}: this matches nothing, as there is no tool {id}"),
                "correct the name",
            );
        }
        match server["state"].as_str() {
            Some("failed") => checks.found(
                Status::Problem,
                &about,
                error,
                "correct its entry or install what it needs, then run `arbora reload`",
            ),
            Some("disabled") if error != arbora_config::SWITCHED_OFF => {
                checks.found(Status::Problem, &about, error, format!("{remedy}, or switch the server off"));
            }
            Some("disabled") => checks.ok(&about, error),
            _ => checks.ok(&about, format!("{} tools", server["tools"])),
        }
        items(&server["warnings"])
            .iter()
            .for_each(|warning| checks.found(Status::Warning, &about, plain(warning), ""));
    }
    agents(session, settings, items(&fleet["servers"]), checks).await
}
