use std::{io, sync::Arc, time::Duration};

use arbora_invoke::{Call, Surface};
use arbora_kernel::{Code, Error, Json, Object};
use mcp_wire::{Line, Message, RpcError, read_line};
use tokio::{
    io::{AsyncWriteExt, BufReader},
    net::{UnixListener, UnixStream},
    task::JoinSet,
    time::sleep,
};

use super::{Hello, Invocation, Purpose, Welcome, identify};
use crate::{
    fault::{Fault, Result},
    folder::Folder,
    host::Host,
    variables::Variables,
};

/// How long a host that was started on demand waits for the client that started it.
const FIRST_CLIENT: Duration = Duration::from_secs(10);

pub fn listen(folder: &Folder) -> Result<UnixListener> {
    folder.remove("host.sock");
    UnixListener::bind(folder.socket()).map_err(Fault::at(&folder.path))
}

/// Serves until the host stops and its clients have left. Their leaving stops a host that was started on demand,
/// once no task is running.
pub async fn serve(host: Arc<Host>, listener: UnixListener) {
    let on_demand = host.is_on_demand();
    let (mut clients, mut patience) = (JoinSet::new(), FIRST_CLIENT);
    loop {
        // A listing may take longer than the command that began it, and the next command wants its result.
        let unwanted = async {
            sleep(patience).await;
            host.fleet.listed().await;
            // The last command may have decided what a task waits for.
            host.tasks.review().await.ok();
            host.tasks.idle().await;
        };
        tokio::select! {
            biased;
            () = host.stopping.cancelled() => break,
            accepted = listener.accept() => match accepted {
                Ok((stream, _)) => drop(clients.spawn(converse(host.clone(), stream, on_demand))),
                Err(_) => sleep(Duration::from_millis(200)).await,
            },
            Some(_) = clients.join_next() => patience = Duration::ZERO,
            () = unwanted, if on_demand && clients.is_empty() => host.stopping.cancel(),
        }
    }
    drop(listener);
    while clients.join_next().await.is_some() {}
}

fn welcome(host: &Host, hello: &Hello, on_demand: bool) -> Result<Welcome, String> {
    let (config, pid) = (host.config.load(), std::process::id());
    let own = config.path.as_deref().map(identify);
    if matches!(hello.purpose, Purpose::TakeOver) && !on_demand {
        return Err(format!("`arbora serve` already runs on this data folder, as process {pid}"));
    }
    if !hello.any_config && hello.config != own {
        let [theirs, own] = [&hello.config, &own].map(|path| path.as_deref().unwrap_or("no file"));
        return Err(format!(
            "the host on this data folder (process {pid}) runs with the configuration {own}, and this command has {theirs}; \
             use the same --config, or another --data-dir"
        ));
    }
    let variables = Variables::clone(&host.variables.load());
    Ok(Welcome {
        pid,
        on_demand,
        variables,
        request_bytes: config.limits.request_bytes,
        config_digest: config.digest,
    })
}

async fn converse(host: Arc<Host>, stream: UnixStream, on_demand: bool) -> io::Result<()> {
    let (input, mut output) = stream.into_split();
    let (mut input, limit) = (BufReader::new(input), host.config.load().limits.request_bytes);
    let Some(Line::Whole(line)) = read_line(&mut input, 1 << 16).await? else { return Ok(()) };
    let hello = serde_json::from_slice::<Hello>(&line)
        .map_err(|_| "the running host is of another version of Arbora".to_owned());
    let greeted = hello.and_then(|hello| Ok((welcome(&host, &hello, on_demand)?, hello.purpose)));
    let outcome = greeted.as_ref().map(|(welcome, _)| Object::of(welcome)).map_err(RpcError::invalid_params);
    output.write_all(&Message::Response { id: Json::of(&0), outcome }.line()).await?;
    match greeted.map(|(_, purpose)| purpose) {
        Err(_) => {}
        Ok(Purpose::TakeOver) => host.stopping.cancel(),
        Ok(Purpose::Mcp { server }) => {
            host.fleet.list_unknown();
            host.mcp.serve_lines(input, output, host.owners_agent(), server.map(Into::into), limit).await?;
        }
        Ok(Purpose::Command) => {
            let owner = host.owner();
            while let Some(Some(line)) =
                host.stopping.run_until_cancelled(read_line(&mut input, limit)).await.transpose()?
            {
                let outcome = match request(line, limit) {
                    Ok((op, Invocation { params, idempotency_key, plan_ref })) => {
                        let call = Call::new(owner.clone(), Surface::Cli, op, params);
                        host.pipeline.invoke(Call { idempotency_key, plan_ref, ..call }).await
                    }
                    Err(error) => host.pipeline.refusal("", error),
                };
                output
                    .write_all(
                        &Message::Response {
                            id: Json::of(&0),
                            outcome: Ok(Object::split(&outcome.envelope())),
                        }
                        .line(),
                    )
                    .await?;
            }
        }
    }
    Ok(())
}

fn request(line: Line, limit: usize) -> Result<(String, Invocation), Error> {
    let Line::Whole(line) = line else {
        return Err(Error::new(
            Code::PayloadTooLarge,
            format!("the request is past the limit of {limit} bytes"),
        ));
    };
    match Message::parse(&line) {
        Ok(Message::Request { method, params, .. }) => {
            params.to_json().decode().ok().map(|invocation| (method, invocation))
        }
        _ => None,
    }
    .ok_or_else(|| Error::invalid("this is not a command's request"))
}
