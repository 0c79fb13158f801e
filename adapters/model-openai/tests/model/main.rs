mod answers;
mod failures;
mod requests;
mod server;
