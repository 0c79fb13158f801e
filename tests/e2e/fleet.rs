//! How the host runs its children and relays for them.

mod bridging;
mod isolation;
mod lifecycle;
mod listing;
mod reload;
