//! A2A's model, and tasks that survive a crash. A task is a row and a ledger of events in the store: a stream, a
//! history and a push are all reads of that ledger. Its work runs under a lease, and its calls go through the pipeline.
//!
//! ```
//! use std::sync::Arc;
//!
//! use a2a_core::{Message, Part, Request, Role, Sent, State, Tasks, Unchecked};
//! use arbora_durable::{Base, HostKey};
//! use arbora_invoke::{Pipeline, Registry, Surface, Unattended};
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
//! let pipeline = Pipeline::new(base, registry, Arc::new(Unattended));
//! tasks.attach(&pipeline);
//!
//! let desk = tasks.desk(Caller::remote(Identity::agent("builder")).into(), Surface::A2a);
//! let call = Part::data(Json::literal(r#"{"op": "ops.ping", "params": {}}"#));
//! let Sent::Task(feed) = desk.send(Request::new(Message::new("1", Role::User, vec![call]))).await? else {
//!     unreachable!("a call is always a task")
//! };
//! assert_eq!(feed.settled().await?.status.state, State::Completed);
//! # Ok(()) }
//! ```

mod agent;
pub mod card;
mod children;
mod desk;
mod feed;
mod ledger;
mod lineage;
mod list;
mod model;
mod ops;
mod push;
mod retention;
mod review;
mod send;
mod tasks;
#[cfg(feature = "testing")]
pub mod testing;
pub mod v03;
mod webhook;
mod work;

pub use agent::{Agent, Intake, Profile, Skill, Stop};
pub use desk::Desk;
pub use feed::{Body, Feed, Update};
pub use ledger::{Get, Held, Hold, Ledger};
pub use lineage::{Budget, DELEGATION, Delegation};
pub use list::{List, Page};
pub use model::{Artifact, Chunk, Content, Event, Message, Part, Role, State, Status, Task};
pub use ops::{BUDGET, PROFILE, RUN, Summary, TaskId, register};
pub use send::{Request, Sent};
pub use tasks::{Credentials, Settings, Tasks, Unchecked};
pub use webhook::{Authentication, Dialect, PushConfig, Webhooks};
pub use work::{INPUT_REQUESTS, Run};

/// The scope that reads one's own tasks.
pub const READ: &str = "kg:read";
/// The scope that starts and changes them.
pub const WRITE: &str = "kg:write";
