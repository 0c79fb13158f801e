//! End-to-end tests. They need the `arbora` binary built, and the peers in `tests/peers` installed.

mod conformance;
mod faults;
mod fleet;
mod sdk_clients;
