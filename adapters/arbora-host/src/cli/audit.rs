//! `audit` and `effects`.

use std::{
    fs::File,
    io::{BufRead, BufReader, BufWriter, Write},
    path::Path,
};

use arbora_durable::PublicKey;
use arbora_invoke::audit::{Anchor, Finding, Verifier};
use arbora_kernel::Json;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{
    args::{Audit, Effects, Ending},
    print::{self, plain, say, table},
    session::Session,
};
use crate::fault::{Fault, Result};

/// The lines of an export that are no records: the first if the log was pruned, and the last.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Frame {
    Checkpoint(Anchor),
    Head(Anchor),
}

#[derive(Deserialize)]
struct Page {
    lines: Vec<String>,
    next: Option<u64>,
    checkpoint: Option<Anchor>,
    head: Option<Anchor>,
}

pub async fn run(session: &mut Session<'_>, command: Audit) -> Result {
    let show = |report: &Value| match &report["finding"] {
        Value::Null => say(format_args!(
            "The audit log is intact: {} records, signed by {}",
            report["records"],
            plain(&report["public_key"])
        )),
        finding => say(format_args!("The audit log is NOT intact: {}.", plain(&finding["problem"]))),
    };
    let report = match command {
        Audit::Export => return export(session).await,
        Audit::Verify { file: None, .. } => session.report("audit.verify", json!({}), show).await?,
        Audit::Verify { file: Some(file), public_key } => {
            let public_key = match public_key {
                Some(key) => key,
                None => {
                    plain(&session.fetch("audit.verify", json!({})).await?.decode::<Value>()?["public_key"])
                }
            };
            let key = PublicKey::decode(&public_key)
                .ok_or_else(|| Fault::usage("--public-key is 32 bytes in base64url"))?;
            let result = verify_export(&file, key).map_err(Fault::at(&file))?;
            let report = json!({"intact": result.is_ok(), "records": result.as_ref().ok(), "finding": result.as_ref().err(), "public_key": public_key});
            if session.target.json {
                print::json(&Json::of(&json!({"ok": true, "result": report})))
            } else {
                show(&report)
            }?;
            report
        }
    };
    if report["intact"] == true { Ok(()) } else { Err(Fault::refused("")) }
}

async fn export(session: &mut Session<'_>) -> Result {
    let mut out = BufWriter::new(std::io::stdout());
    let mut page: Page = session.fetch("audit.export", json!({})).await?.decode()?;
    let head = page.head.take();
    page.checkpoint
        .take()
        .map(|checkpoint| writeln!(out, "{}", Json::of(&Frame::Checkpoint(checkpoint))))
        .transpose()?;
    loop {
        page.lines.iter().try_for_each(|line| writeln!(out, "{line}"))?;
        let Some(after) = page.next else { break };
        page = session
            .fetch("audit.export", json!({"after": after, "until": head.as_ref().map(|head| head.seq)}))
            .await?
            .decode()?;
    }
    head.map(|head| writeln!(out, "{}", Json::of(&Frame::Head(head)))).transpose()?;
    Ok(out.flush()?)
}

fn verify_export(file: &Path, key: PublicKey) -> std::io::Result<Result<u64, Finding>> {
    let (mut verifier, mut head, mut first) = (Verifier::new(key, None), None, true);
    for line in BufReader::new(File::open(file)?).split(b'\n') {
        let line = line?;
        let line = line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&line).trim_ascii();
        match serde_json::from_slice(line) {
            _ if line.is_empty() => continue,
            Ok(Frame::Checkpoint(checkpoint)) if first => verifier = Verifier::new(key, Some(checkpoint)),
            Ok(Frame::Head(signed)) => head = Some(signed),
            _ => verifier = verifier.and_then(|mut verifier| verifier.line(line).map(|()| verifier)),
        }
        first = false;
    }
    Ok(verifier.and_then(|verifier| verifier.finish(head.as_ref())))
}

pub async fn effects(session: &mut Session<'_>, command: Option<Effects>) -> Result {
    match command.unwrap_or(Effects::List) {
        Effects::List => {
            let columns = ["id", "target", "principal", "tenant", "started_at", "reason"];
            session
                .report("effects.list", json!({}), |list| {
                    table(&list["effects"], &columns, "Every write has a known outcome.")
                })
                .await
        }
        Effects::Settle { id, outcome } => {
            let outcome = if matches!(outcome, Ending::Applied) { "applied" } else { "not_applied" };
            session.report("effects.settle", json!({"id": id, "outcome": outcome}), |_| say("Settled.")).await
        }
    }
    .map(drop)
}
