//! Agent runs, with a scripted model at the wire.

mod admission;
mod context;
mod embedding;
mod files;
mod interruptions;
mod limits;
mod model;
mod operations;
mod profiles;
mod reach;
pub mod rig;
mod steps;
