mod agents;
mod editing;
mod errors;
mod generated;
mod harnesses;
mod settings;
mod support;
