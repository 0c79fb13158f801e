//! Tasks over A2A.

mod approval;
mod authority;
mod bindings;
mod calls;
mod card;
mod clients;
mod crash;
mod faults;
mod history;
mod isolation;
mod listing;
mod messages;
mod protocol;
mod push;
mod stage;
mod streams;
mod uncertainty;
#[cfg(target_os = "linux")]
mod waiting;
mod work;
