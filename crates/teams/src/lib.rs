//! Teams, their members and their assignments. An assignment goes to the member's live session, and if that is down
//! it becomes a durable A2A task of the team's lead. It takes one of the two channels, and never changes it.
//!
//! ```
//! use std::sync::Arc;
//!
//! use a2a_core::{Tasks, Unchecked};
//! use arbora_durable::{Base, HostKey};
//! use arbora_invoke::{Call, Pipeline, Registry, Surface, Unattended};
//! use arbora_kernel::{Caller, Identity, Json, testing::*};
//!
//! # #[tokio::main(flavor = "current_thread")] async fn main() -> Result<(), arbora_kernel::Error> {
//! let base = Base {
//!     store: Arc::new(MemoryStore::default()),
//!     clock: Arc::new(ManualClock::default()),
//!     entropy: Arc::new(SeededEntropy::default()),
//!     key: Arc::new(HostKey::from_seed([7; 32])),
//! };
//! let (tasks, mut registry) = (Tasks::new(base.clone(), Arc::new(Unchecked)), Registry::standard());
//! a2a_core::register(&mut registry, &tasks);
//! let teams = teams::Teams::new(base.clone(), tasks.clone(), Arc::new(Unchecked), Default::default());
//! teams::register(&mut registry, &teams);
//! let pipeline = Pipeline::new(base, registry, Arc::new(Unattended));
//! tasks.attach(&pipeline);
//!
//! let lead = Arc::new(Caller::remote(Identity::agent("ada")));
//! let team = Json::literal(r#"{"team": "docs", "members": [{"name": "editor", "principal": "bob"}]}"#);
//! let stored = pipeline.invoke(Call::new(lead, Surface::Rest, "teams.put", team)).await.result?;
//! assert_eq!(stored.string("lead").unwrap(), "ada");
//! # Ok(()) }
//! ```

mod assignment;
mod fallback;
mod ops;
mod sessions;
mod team;
mod view;

use std::sync::Arc;

use a2a_core::{Credentials, Tasks};
use arbora_durable::{Base, InUse, key};
pub use ops::register;
use sessions::Sessions;
use tokio::sync::{Mutex, OwnedMutexGuard};
use tokio_util::sync::CancellationToken;

/// A session counts as up while this call of it runs, so a surface must drop the call when its client goes.
pub const NEXT: &str = "teams.next";
/// The longest message or result, in characters.
const TEXT_CHARS: usize = 65_536;

pub struct Teams {
    base: Base,
    tasks: Arc<Tasks>,
    sessions: Sessions,
    editing: InUse<String, Mutex<()>>,
}

impl Teams {
    /// `stopping` ends the waits of all sessions.
    pub fn new(
        base: Base,
        tasks: Arc<Tasks>,
        credentials: Arc<dyn Credentials>,
        stopping: CancellationToken,
    ) -> Arc<Self> {
        let sessions = Sessions::new(base.clock.clone(), credentials, stopping);
        Arc::new(Self { base, tasks, sessions, editing: InUse::default() })
    }

    /// Held for each change to a lead's teams and assignments, from its first read to its last commit.
    async fn lock(&self, tenant: &str, lead: &str) -> OwnedMutexGuard<()> {
        self.editing.get(&key("", &[tenant, lead]), Mutex::default).lock_owned().await
    }
}
