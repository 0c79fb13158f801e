//! End-to-end tests. They need the `arbora` binary built, and the peers in `tests/peers` installed.

mod a2a;
mod agents;
mod approval;
mod audit;
mod configuration;
mod conformance;
mod crash;
mod delegation;
mod drift;
mod effects;
mod faults;
mod fleet;
mod governed;
mod held;
mod hosting;
mod identity;
mod mcp_tasks;
mod outage;
mod parity;
mod remote_agents;
mod sdk_clients;
mod signed;
mod surfaces;
mod teams;
mod trust;
