//! What servers offer: their listings, each tool's effect and fingerprint, ranking, and the tools that a
//! caller has loaded.
//!
//! ```
//! use arbora_kernel::{Effect, Json};
//! use fleet_catalog::{Catalog, List, Listing, Unconfigured, search::rank};
//!
//! let mut listing = Listing::default();
//! listing.set(List::Tools, vec![Json::literal(r#"{"name":"delete_branch","inputSchema":{}}"#)]);
//! let catalog = Catalog::build(&"git".into(), listing.into(), &Unconfigured);
//! let best = rank(&[catalog.index()], "deleting branches").next().unwrap();
//! assert_eq!(catalog.tools[best.document].target.effect, Effect::Destructive);
//! ```

mod catalog;
mod effect;
mod listing;
mod loads;
pub mod search;

pub use catalog::{Catalog, Tool, ToolRules, Unconfigured};
pub use effect::DESTRUCTIVE_WORDS;
pub use listing::{Greeting, List, Listing};
pub use loads::{Loads, exposed_name};
