//! The life of one child: start, list, follow its changes, and stop.

use std::{
    mem,
    sync::{Arc, atomic::Ordering::SeqCst},
    time::Duration,
};

use arbora_kernel::{Object, Timestamp, text::shorten};
use arc_swap::ArcSwap;
use fleet_catalog::{Catalog, List, Listing};

use crate::{
    ToolServer,
    child::{Child, Signals},
    lister,
    server::Server,
    slot::{Phase, Slot, follow},
};

/// How long a child that never served a call is kept.
const UNUSED: Duration = Duration::from_secs(10);
const TICK: Duration = Duration::from_millis(100);

pub(crate) async fn run(server: Arc<Server>, slot: Arc<Slot>) {
    let (signals, clock) = (Arc::new(Signals::new(server.clone(), slot.clone())), &server.shared.base.clock);
    let halt = server.halt.lock().clone();
    let (mut link, mut ran) = (None, None);
    let life = async {
        let child = tokio::select! {
            child = start(&signals, &mut link) => child?,
            () = server.retired.cancelled() => return Ok(()),
        };
        ran = Some(clock.now());
        server.attempted(None);
        slot.phase.send_replace(Phase::Running(child.clone()));
        tend(&child).await
    };
    let ending = halt.run_until_cancelled(life).await.unwrap_or(Ok(()));
    let next = match ending {
        Ok(()) => Phase::Stopped,
        Err(reason) => {
            let error = match &*signals.last_printed.lock() {
                // What it printed while serving may be its principal's own.
                line if line.is_empty() || ran.is_some() => server.log(&reason),
                line => format!("{}; it last printed: {}", server.log(&reason), shorten(line, 300)),
            };
            tracing::warn!(server = &*server.name, "{error}");
            let ran = ran.map(|since| clock.now().duration_since(since).unsigned_abs());
            Phase::Failed { error, retry_at: clock.after(slot.backoff.lock().failed(ran)) }
        }
    };
    let error = if let Phase::Failed { error, .. } = &next { Some(error.clone()) } else { None };
    // After an idle stop the slot may already belong to the next child.
    let own = |phase: &Phase| matches!(phase, Phase::Running(child) if Arc::ptr_eq(&child.signals, &signals));
    if ran.is_none() || own(&slot.phase.borrow()) {
        server.attempted(error);
        slot.phase.send_replace(next);
    }
    signals.listed.send_replace(u64::MAX);
    if let Some(link) = link {
        link.stop().await;
    }
}

async fn start(signals: &Arc<Signals>, kept: &mut Option<Arc<dyn ToolServer>>) -> Result<Arc<Child>, String> {
    let (server, shared) = (&signals.server, &signals.server.shared);
    let spec = server.spec.load_full();
    let deadline = shared.base.clock.after(spec.start_timeout);
    let link = tokio::select! {
        link = shared.launcher.launch(&spec, signals.clone()) => kept.insert(link?).clone(),
        () = shared.base.clock.sleep(spec.start_timeout) => {
            return Err(format!("it did not answer within its start timeout of {:?}", spec.start_timeout));
        }
    };
    // Whatever it announced so far is covered by the listing that follows.
    let requested = signals.requested.load(SeqCst);
    mem::take(&mut *signals.stale.lock());
    let mut listing = Listing::default();
    listing.greeting = link.greeting().clone();
    let whole = read(&*link, server, &List::ALL, &mut listing, deadline).await;
    if !whole && listing.items(List::Tools).is_empty() && listing.greeting.capabilities.contains_key("tools")
    {
        return Err(listing.warnings().next().cloned().unwrap_or_default());
    }
    let catalog = server.adopt(server.stored.load_full(), listing, whole, true).await?;
    tracing::info!(server = &*server.name, tools = catalog.tools.len(), "started");
    signals.listed.send_replace(requested);
    let (served, leases, uses) = Default::default();
    let child = Arc::new(Child {
        link,
        catalog: ArcSwap::new(catalog),
        signals: signals.clone(),
        served,
        leases,
        uses,
    });
    let followed: Vec<String> = signals.slot.subscriptions.lock().keys().cloned().collect();
    for uri in followed {
        child.served.store(true, SeqCst);
        follow(&child, "resources/subscribe", &uri).await;
    }
    Ok(child)
}

/// Returns whether the tools, if they were read, were read whole.
async fn read(
    link: &dyn ToolServer,
    server: &Server,
    lists: &[List],
    listing: &mut Listing,
    deadline: Timestamp,
) -> bool {
    let time_left =
        || Duration::try_from(deadline.duration_since(server.shared.base.clock.now())).unwrap_or_default();
    let mut whole = true;
    for list in lists {
        whole &= lister::read(link, *list, listing, time_left).await || *list != List::Tools;
    }
    whole
}

/// Returns when the child is no longer wanted, or with the reason why it ended.
async fn tend(child: &Arc<Child>) -> Result<(), String> {
    let (signals, server) = (&child.signals, &child.signals.server);
    let clock = &server.shared.base.clock;
    let (mut uses, mut idle_since) = (0, clock.now());
    loop {
        if let Some(reason) = signals.ended.lock().clone() {
            return Err(reason);
        }
        if !signals.is_current() {
            relist(child).await?;
            // A server that announces a change with every listing must not be listed without pause.
            if !signals.is_current() {
                clock.sleep(TICK).await;
            }
            continue;
        }
        if mem::replace(&mut uses, child.uses.load(SeqCst)) != uses {
            idle_since = clock.now();
        }
        let retired = server.retired.is_cancelled();
        let patience = match (server.spec.load().idle_timeout, child.served.load(SeqCst)) {
            _ if retired => Some(Duration::ZERO),
            _ if !signals.slot.subscriptions.lock().is_empty() => None,
            (None, false) => Some(UNUSED),
            (patience, _) => patience,
        };
        let stop_if_unused = |phase: &mut Phase| {
            let unused = child.leases.load(SeqCst) == 0 && child.uses.load(SeqCst) == uses;
            if unused {
                *phase = Phase::Stopped;
            }
            unused
        };
        if patience.is_some_and(|patience| clock.now().duration_since(idle_since).unsigned_abs() >= patience)
            && signals.slot.phase.send_if_modified(stop_if_unused)
        {
            return Ok(());
        }
        tokio::select! {
            () = signals.wake.notified() => {}
            () = server.retired.cancelled(), if !retired => {}
            () = clock.sleep(patience.map_or(UNUSED, |patience| (patience / 4).max(TICK))) => {}
        }
    }
}

async fn relist(child: &Child) -> Result<(), String> {
    let (signals, server) = (&child.signals, &child.signals.server);
    let requested = signals.requested.load(SeqCst);
    let stale = mem::take(&mut *signals.stale.lock());
    let lists: Vec<List> = List::ALL.into_iter().filter(|list| stale[*list as usize].is_some()).collect();
    let (old, spec): (Arc<Catalog>, _) = (child.catalog.load_full(), server.spec.load_full());
    let mut listing = Listing::clone(&old.listing);
    let whole =
        read(&*child.link, server, &lists, &mut listing, server.shared.base.clock.after(spec.start_timeout))
            .await;
    let changed =
        |list: &List| stale[*list as usize] == Some(true) || listing.items(*list) != old.listing.items(*list);
    let mut notices: Vec<_> = lists.into_iter().filter(changed).map(List::changed).collect();
    notices.dedup();
    // What a child comes to offer while it serves one principal is that principal's alone.
    let public = spec.shared || !child.served.load(SeqCst);
    child.catalog.store(server.adopt(Some(old), listing, whole, public).await?);
    signals.listed.send_replace(requested);
    for method in notices {
        server.announce(signals.slot.holder.get().copied(), method, Object::new());
    }
    Ok(())
}
