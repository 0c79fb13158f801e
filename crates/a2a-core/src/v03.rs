//! Version 0.3.
