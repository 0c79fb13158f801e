//! The operating system behind the pure crates' ports, and the log.

use std::time::Duration;

use arbora_config::Level;
use arbora_invoke::async_trait;
use arbora_kernel::{Clock, Entropy, Timestamp};
use tracing_subscriber::{filter::Targets, layer::SubscriberExt, util::SubscriberInitExt};

pub struct System;

#[async_trait]
impl Clock for System {
    fn now(&self) -> Timestamp {
        Timestamp::now()
    }

    async fn sleep(&self, duration: Duration) {
        tokio::time::sleep(duration).await;
    }
}

impl Entropy for System {
    fn fill(&self, bytes: &mut [u8]) {
        getrandom::fill(bytes).expect("the operating system gives random bytes");
    }
}

pub fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok()
}

/// Logs to standard error. Libraries stay silent, because they print addresses and values.
pub fn start_log(level: Level) {
    let level = level.as_str().parse().unwrap_or(tracing::Level::INFO);
    let own = [
        "a2a_",
        "admission",
        "agent_run",
        "arbora",
        "auth_oidc",
        "fleet_",
        "http_api",
        "identity",
        "mcp_",
        "model_",
        "push_",
        "store_redb",
    ];
    let format = tracing_subscriber::fmt::layer()
        .with_writer(std::io::stderr)
        .with_target(false)
        .log_internal_errors(false);
    // An embedder may have set up its own.
    tracing_subscriber::registry()
        .with(format)
        .with(Targets::new().with_targets(own.map(|name| (name, level))))
        .try_init()
        .ok();
}
