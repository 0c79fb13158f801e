//! Who a caller is, and what guards the listener.

mod limits;
mod listener;
mod oidc;
mod tokens;
