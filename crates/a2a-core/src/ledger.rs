//! A task in the store: its keys, its row, how it changes and how it is read.

mod edit;
mod hold;
mod keys;
mod listed;
mod read;
mod row;

pub(crate) use edit::Edit;
pub use hold::{Held, Hold};
pub(crate) use keys::{Address, COUNTS, DUE, OPEN, Owner, Position, is_host_context, waiting_for};
pub(crate) use listed::Listed;
pub(crate) use read::unreadable;
pub use read::{Get, Ledger};
pub(crate) use row::{Client, Open, Row};
