//! The vocabulary that every Arbora crate shares: who calls, what went wrong, JSON that stays as it was
//! written, and the ports to storage, time and policy.
//!
//! ```
//! use arbora_kernel::{Arguments, Json};
//!
//! let json = Json::parse(r#"{"id": 123456789012345678901234567890}"#.into())?;
//! let arguments = Arguments::parse(json)?;
//! assert_eq!(arguments.exact()["id"], "123456789012345678901234567890");
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod arguments;
mod caller;
mod clock;
mod digest;
mod error;
mod json;
pub mod limits;
pub mod net;
mod object;
pub mod policy;
mod scan;
pub mod store;
#[cfg(feature = "testing")]
pub mod testing;
pub mod text;

pub use arguments::Arguments;
pub use caller::{Caller, Credential, Identity, Kind, Warrant};
pub use clock::{Clock, Entropy, Timestamp, microseconds};
pub use digest::Digest;
pub use error::{Code, Error, Source};
pub use json::Json;
pub use object::Object;
pub use policy::Effect;
pub use store::Store;
