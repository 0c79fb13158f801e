//! The command line. Each command but `serve` is a client of the host, and goes through its pipeline.

mod access;
mod approvals;
mod approve;
mod args;
mod audit;
mod calls;
mod doctor;
mod keys;
mod print;
mod servers;
mod session;

use std::process::ExitCode;

use arbora_kernel::{Json, text::printable};
use args::{Args, Command, Transport};
use clap::{CommandFactory, Parser};
use print::say;
use session::Session;
use tokio::runtime::{Builder, Runtime};

use crate::{
    Arbora,
    fault::{Fault, Result},
    local::stdio,
    reference, serve,
};

pub fn run(extensions: Arbora) -> ExitCode {
    let args = Args::parse();
    let hosting = matches!(args.command, Command::Serve { transport: Transport::Http, .. });
    let runtime = runtime(hosting);
    let result = runtime.map_err(Fault::from).and_then(|runtime| {
        let result = runtime.block_on(dispatch(extensions, args));
        // A host's tasks hold its store, which must close. A client may be stuck reading its input.
        if !hosting {
            runtime.shutdown_background();
        }
        result
    });
    result.map_or_else(
        |Fault { message, exit }| {
            if !message.is_empty() {
                eprintln!("arbora: {}", printable(&message));
            }
            exit.into()
        },
        |()| ExitCode::SUCCESS,
    )
}

/// A host serves on half of the cores. The store's writer and the children need the rest, and a call that stays
/// on one core costs a quarter less.
fn runtime(hosting: bool) -> std::io::Result<Runtime> {
    match std::thread::available_parallelism().map_or(1, |cores| cores.get() / 2) {
        workers @ 2.. if hosting => Builder::new_multi_thread().worker_threads(workers).enable_all().build(),
        _ => Builder::new_current_thread().enable_all().build(),
    }
}

async fn dispatch(extensions: Arbora, Args { target, command }: Args) -> Result {
    let session = &mut Session::new(&target);
    match command {
        Command::Serve { transport: Transport::Stdio, server, .. } => {
            stdio::serve(&target.local("serve")?, server).await
        }
        Command::Serve { server: Some(_), .. } => {
            Err(Fault::usage("--server goes with --transport stdio; on HTTP it is /mcp/servers/NAME"))
        }
        Command::Serve { on_demand: true, .. } => serve::on_demand(extensions, &target.place()?).await,
        Command::Serve { host, port, .. } => {
            serve::foreground(extensions, &target.place()?, host, port).await
        }
        Command::Find { query, limit } => calls::find(session, &query.join(" "), limit).await,
        Command::Call { call, idempotency_key, plan_ref } => {
            calls::call(session, call, idempotency_key, plan_ref).await
        }
        Command::Why { call } => calls::why(session, call).await,
        Command::Token(command) => access::token(session, command).await,
        Command::Approvals => approvals::list(session).await,
        Command::Approve { reference, yes, always, key } => {
            approve::run(session, &reference, yes, always, key.as_deref()).await
        }
        Command::Deny { reference } => approvals::deny(session, &reference).await,
        Command::Keys(command) => keys::run(session, command).await,
        Command::Grants { command } => approvals::grants(session, command).await,
        Command::Effects { command } => audit::effects(session, command).await,
        Command::Servers { command, wait } => servers::run(session, command, wait).await,
        Command::Reload => servers::reload(session).await,
        Command::Audit(command) => audit::run(session, command).await,
        Command::Doctor => doctor::run(session).await,
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Args::command(), "arbora", &mut script);
            say(String::from_utf8_lossy(&script))
        }
        Command::Reference => print::json(&Json::of(&reference::files(extensions)?)),
    }
}
