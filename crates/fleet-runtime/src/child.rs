//! One running server, and the leases that keep it from being stopped.

use std::{
    ops::Deref,
    sync::{
        Arc,
        atomic::{AtomicBool, AtomicU64, AtomicUsize, Ordering::SeqCst},
    },
};

use arbora_invoke::Failure;
use arbora_kernel::Object;
use arc_swap::ArcSwap;
use fleet_catalog::{Catalog, List};
use parking_lot::Mutex;
use tokio::sync::{Notify, watch};

use crate::{Events, Request, ToolServer, server::Server, slot::Slot};

/// What a server has signalled, and its supervisor has yet to act on.
pub(crate) struct Signals {
    pub server: Arc<Server>,
    pub slot: Arc<Slot>,
    pub wake: Notify,
    pub ended: Mutex<Option<String>>,
    pub last_printed: Mutex<String>,
    /// For each list: whether it must be read again, and whether the server itself said so.
    pub stale: Mutex<[Option<bool>; 4]>,
    pub requested: AtomicU64,
    /// How many of the requests to list again have been met.
    pub listed: watch::Sender<u64>,
}

impl Signals {
    pub fn new(server: Arc<Server>, slot: Arc<Slot>) -> Self {
        let (wake, ended, last_printed, stale, requested, listed) = Default::default();
        Self { server, slot, wake, ended, last_printed, stale, requested, listed }
    }

    pub fn relist(&self, list: List, announced: bool) {
        *self.stale.lock()[list as usize].get_or_insert_default() |= announced;
        self.requested.fetch_add(1, SeqCst);
        self.wake.notify_one();
    }

    pub fn is_current(&self) -> bool {
        *self.listed.borrow() >= self.requested.load(SeqCst)
    }

    /// Waits for the lists that are stale now.
    pub async fn current(&self) {
        let requested = self.requested.load(SeqCst);
        self.listed.subscribe().wait_for(|listed| *listed >= requested).await.ok();
    }
}

impl Events for Signals {
    fn notified(&self, method: &str, params: Object) {
        List::ALL
            .into_iter()
            .filter(|list| list.changed() == method)
            .for_each(|list| self.relist(list, true));
        let audience = self.slot.holder.get().copied();
        match method {
            "notifications/resources/updated" => self.server.announce(audience, method, params),
            // Nobody owns what a shared server logs outside a call.
            "notifications/message" if audience.is_some() => self.server.announce(audience, method, params),
            _ => {}
        }
    }

    fn printed(&self, line: &str) {
        *self.last_printed.lock() = self.server.log(line);
    }

    fn ended(&self, reason: &str) {
        self.ended.lock().get_or_insert_with(|| reason.into());
        self.wake.notify_one();
    }
}

pub(crate) struct Child {
    pub link: Arc<dyn ToolServer>,
    /// What this process or session offers, which may differ from what another principal's does.
    pub catalog: ArcSwap<Catalog>,
    pub signals: Arc<Signals>,
    /// It has served a call, and so may hold state.
    pub served: AtomicBool,
    pub leases: AtomicUsize,
    /// How many leases were ever taken, which tells the supervisor whether it was idle.
    pub uses: AtomicU64,
}

pub(crate) struct Lease(Arc<Child>);

impl Lease {
    pub fn new(child: &Arc<Child>) -> Self {
        child.leases.fetch_add(1, SeqCst);
        Self(child.clone())
    }

    pub async fn request(&self, request: Request<'_>) -> Result<Object, Failure> {
        if !self.served.load(SeqCst) {
            self.served.store(true, SeqCst);
        }
        self.link.request(request).await
    }
}

impl Deref for Lease {
    type Target = Child;

    fn deref(&self) -> &Child {
        &self.0
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        self.uses.fetch_add(1, SeqCst);
        self.leases.fetch_sub(1, SeqCst);
    }
}
