//! Configuration files, variables and flags, and the commands that check and change them.

mod commands;
mod dialects;
mod mistakes;
