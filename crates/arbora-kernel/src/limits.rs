//! The default bounds on what a caller or a server may send.

pub const REQUEST_BYTES: usize = 16 << 20;
pub const RESULT_BYTES: usize = 64 << 20;
pub const JSON_DEPTH: usize = 128;
/// The longest idempotency key, plan reference, principal or tenant, in bytes.
pub const NAME_BYTES: usize = 256;
