//! A remote A2A agent as a server of the fleet, with the tools `send`, `get` and `cancel`.

mod agent;
mod binding;
mod card;
mod http;
mod launcher;
mod remote;
mod report;
mod tools;

pub use launcher::A2aLauncher;
