//! The sessions of legacy clients on HTTP. A session belongs to one principal, and gives no authority.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use arbora_kernel::Digest;
use foldhash::HashMap;
use parking_lot::Mutex;

use crate::client::Client;

/// For each principal. Past it, the session that was idle longest ends.
const MOST_SESSIONS: usize = 1000;
const IDLE: Duration = Duration::from_hours(24);

type Own = HashMap<String, (Arc<Client>, Instant)>;

#[derive(Default)]
pub struct Sessions(Mutex<HashMap<Digest, Own>>);

impl Sessions {
    pub fn insert(&self, subject: Digest, id: String, client: Arc<Client>) {
        let mut all = self.0.lock();
        if all.len() == all.capacity() {
            all.values_mut().for_each(|own| {
                own.retain(|_, (client, used)| used.elapsed() < IDLE || Arc::strong_count(client) > 1)
            });
            all.retain(|_, own| !own.is_empty());
        }
        let own = all.entry(subject).or_default();
        if own.len() >= MOST_SESSIONS {
            let in_use = |client: &Arc<Client>| Arc::strong_count(client) > 1;
            let idlest = own
                .iter()
                .min_by_key(|(_, (client, used))| (in_use(client), *used))
                .map(|(id, _)| id.clone());
            idlest.and_then(|id| own.remove(&id)).inspect(|(client, _)| client.close());
        }
        own.insert(id, (client, Instant::now()));
    }

    pub fn get(&self, subject: Digest, id: &str) -> Option<Arc<Client>> {
        let mut all = self.0.lock();
        let (client, used) = all.get_mut(&subject)?.get_mut(id)?;
        *used = Instant::now();
        Some(client.clone())
    }

    pub fn remove(&self, subject: Digest, id: &str) {
        self.0.lock().get_mut(&subject).and_then(|own| own.remove(id)).inspect(|(client, _)| client.close());
    }
}
