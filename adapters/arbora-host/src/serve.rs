//! The life of a host process: one that a person runs, or one that a client started on demand.

use std::{fs::File, io::Write, sync::Arc, time::Duration};

use arbora_kernel::Json;
use http_api::Api;
use serde_json::json;
use tokio::{
    net::TcpListener,
    signal::unix::{SignalKind, signal},
    time::{sleep, timeout},
};

use crate::{
    Arbora,
    fault::{Fault, Result},
    folder::Folder,
    host::Host,
    local::{self, Place, READY},
    settings::{Binding, Settings},
    system::start_log,
    variables::Values,
};

/// How long calls under way may take to end once the host is stopping.
const GRACE: Duration = Duration::from_secs(20);
/// How long tasks may run on, before they are left to the next host.
const TASK_GRACE: Duration = Duration::from_secs(2);
const ADDRESS_FILE: &str = "host.json";

/// Serves HTTP and the local socket until a signal comes.
pub async fn foreground(
    extensions: Arbora,
    place: &Place,
    bind_host: Option<String>,
    port: Option<u16>,
) -> Result {
    let settings = Settings::load(place.config.as_deref(), &Values::new())?;
    let mut http = settings.config.http.clone();
    (http.host, http.port) = (bind_host.unwrap_or(http.host), port.unwrap_or(http.port));
    let mut binding = Binding::of(&http)?;
    start_log(settings.config.log.level);

    let folder = place.folder()?;
    let starting = folder.lock_start().await?;
    let lock = local::take_over(place, &folder).await?;
    let listener = TcpListener::bind(binding.address).await;
    let listener = listener.map_err(|error| {
        Fault::usage(format!("cannot listen on {}: {error}; --port chooses another", binding.address))
    })?;
    binding.address = listener.local_addr()?;
    let host = Host::open(extensions, &folder, settings, Some(binding.clone())).await?;
    let fleet = host.fleet.clone();
    tokio::task::spawn_blocking(move || fleet.build_indexes());
    let api = Api::new(
        host.pipeline.clone(),
        host.tokens.clone(),
        host.mcp.clone(),
        host.a2a.clone(),
        host.site.clone(),
    );
    let (url, http) = (binding.url(), http_api::serve(api, listener, binding.tls, host.stopping.clone()));
    let ready = || {
        folder.publish(ADDRESS_FILE, Json::of(&json!({"url": url, "pid": std::process::id()})).bytes())?;
        drop(starting);
        tracing::info!(
            "serving MCP at {url}/mcp, A2A at {url}/a2a and REST at {url}/api/v1, with data in {}",
            folder.path.display()
        );
        host.fleet.list_unknown();
        Ok(())
    };
    run(&host, &folder, lock, Some(http), ready).await
}

/// Serves the local socket until its last client has left. The client that started it holds the start lock, and
/// reads from standard output whether it is ready or why not.
pub async fn on_demand(extensions: Arbora, place: &Place) -> Result {
    let started = async {
        let settings = Settings::load(place.config.as_deref(), &Values::new())?;
        start_log(settings.config.log.level);
        let folder = place.folder()?;
        let lock =
            folder.try_lock_host()?.ok_or_else(|| Fault::refused("another host has this data folder"))?;
        let host = Host::open(extensions, &folder, settings, None).await?;
        run(&host, &folder, lock, None::<std::future::Ready<()>>, || {
            Ok(writeln!(std::io::stdout(), "{READY}")?)
        })
        .await
    };
    started.await.inspect_err(|fault| drop(writeln!(std::io::stdout(), "{}", fault.message)))
}

async fn run(
    host: &Arc<Host>,
    folder: &Folder,
    mut lock: File,
    http: Option<impl Future<Output = ()> + Send + 'static>,
    ready: impl FnOnce() -> Result,
) -> Result {
    let (mut interrupt, mut terminate) = (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?);
    let mut signalled = async || {
        tokio::select! {
            _ = interrupt.recv() => {}
            _ = terminate.recv() => {}
        }
    };
    lock.set_len(0).and_then(|()| writeln!(lock, "{}", std::process::id()))?;
    folder.remove(ADDRESS_FILE);
    let local = tokio::spawn(local::serve(host.clone(), local::listen(folder)?));
    let http = http.map(tokio::spawn);
    tokio::spawn(host.clone().maintain());
    ready()?;

    host.stopping.run_until_cancelled(signalled()).await;
    host.stopping.cancel();
    folder.remove(ADDRESS_FILE);
    let drained = async {
        timeout(TASK_GRACE, host.tasks.idle()).await.ok();
        host.tasks.stop().await;
        local.await.ok();
        futures_util::future::OptionFuture::from(http).await;
        host.pipeline.drain().await;
    };
    tokio::select! {
        () = drained => {}
        () = sleep(GRACE) => {}
        () = signalled() => {}
    }
    // A task that saw its server go would take that for its call's answer.
    timeout(TASK_GRACE, host.tasks.stop()).await.ok();
    // Stopping the children ends the writes that are left, as uncertain.
    host.fleet.stop().await;
    timeout(Duration::from_secs(2), host.pipeline.drain()).await.ok();
    // The lock must outlast the store, which closes with the runtime. The process's end releases it.
    std::mem::forget(lock);
    host.pipeline.audit().seal().await.map_err(Fault::refused)
}
