//! Plans, and the people who approve them.

mod approvers;
mod in_place;
mod once;
mod standing;
