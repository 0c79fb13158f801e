//! The request that a row sends, and what its reply must hold.

use anyhow::{Result, ensure};
use memchr::memmem;

use crate::catalog;
use crate::client::{Client, Endpoint, MODERN, excerpt, rpc};
use crate::tools::{self, Tool};

#[derive(Clone, Copy, PartialEq)]
pub enum Surface {
    /// The verbs at `/mcp`, in a 2025-11-25 session.
    Legacy,
    /// The verbs at `/mcp`, in 2026-07-28.
    Modern,
    /// The server's own tool names, in a 2025-11-25 session.
    Direct,
    Rest,
}

#[derive(Clone, Copy)]
pub enum Workload {
    Call { surface: Surface, server: &'static str, tool: Tool, keyed: bool },
    Find,
}

impl Workload {
    pub async fn connect(self, endpoint: &Endpoint) -> Result<Client> {
        match self {
            Self::Find | Self::Call { surface: Surface::Legacy, .. } => {
                Client::session(endpoint, "/mcp").await
            }
            Self::Call { surface: Surface::Direct, server, .. } => {
                Client::session(endpoint, &format!("/mcp/servers/{server}")).await
            }
            Self::Call { surface: Surface::Rest, .. } => {
                Client::connect(endpoint, "/api/v1/ops/fleet.call").await
            }
            Self::Call { surface: Surface::Modern, tool, .. } => {
                let mut client = Client::connect(endpoint, "/mcp").await?;
                client.set("mcp-protocol-version", MODERN)?;
                client.set("mcp-method", "tools/call")?;
                client.set("mcp-name", verb(tool))?;
                Ok(client)
            }
        }
    }

    pub fn request(self, serial: u64) -> String {
        let call = |name: &str, arguments: &str, meta: &str| {
            rpc(serial, "tools/call", &format!(r#"{{"name":"{name}","arguments":{arguments}{meta}}}"#))
        };
        let Self::Call { surface, server, tool, keyed } = self else {
            return call("find", &format!(r#"{{"intent":"{}"}}"#, catalog::query(sought(serial))), "");
        };
        let (name, arguments) = (tool.name(), tools::arguments(serial));
        let through_verb = |meta: &str| {
            let key = if keyed {
                format!(r#","idempotency_key":"{:016x}""#, scatter(serial))
            } else {
                String::new()
            };
            call(verb(tool), &format!(r#"{{"op":"{server}/{name}","params":{arguments}{key}}}"#), meta)
        };
        match surface {
            Surface::Legacy => through_verb(""),
            Surface::Modern => through_verb(&format!(
                r#","_meta":{{"{NAMESPACE}/protocolVersion":"{MODERN}","{NAMESPACE}/clientCapabilities":{{}}}}"#
            )),
            Surface::Direct => call(name, &arguments, ""),
            Surface::Rest => format!(r#"{{"server":"{server}","tool":"{name}","arguments":{arguments}}}"#),
        }
    }

    /// Compares bytes rather than parsing, which would take the cores from the process under test.
    pub fn check(self, serial: u64, reply: &[u8]) -> Result<()> {
        let (own, bulk) = match self {
            Self::Call { tool, .. } => (tools::receipt(serial), tool.bulk()),
            Self::Find => (format!("/{}", catalog::name(sought(serial))), &[][..]),
        };
        for part in bulk.iter().chain([&own]).map(String::as_bytes) {
            // Searching for the start alone spares building a searcher for 40 KB.
            let found =
                memmem::find_iter(reply, &part[..part.len().min(32)]).any(|at| reply[at..].starts_with(part));
            ensure!(found, "the reply lacks {}\nreply: {}", excerpt(part), excerpt(reply));
        }
        Ok(())
    }
}

const NAMESPACE: &str = "io.modelcontextprotocol";

fn verb(tool: Tool) -> &'static str {
    if tool == Tool::Write { "act" } else { "ask" }
}

/// A different number for each serial, in no order, as real keys and queries are.
fn scatter(serial: u64) -> u64 {
    serial.wrapping_mul(0x9e37_79b9_7f4a_7c15)
}

fn sought(serial: u64) -> usize {
    scatter(serial) as usize % catalog::SIZE
}

#[cfg(test)]
mod tests {
    use super::{Surface, Tool, Workload};

    #[test]
    fn only_the_whole_result_of_the_same_call_passes() {
        let large =
            Workload::Call { surface: Surface::Rest, server: "http", tool: Tool::LargeRead, keyed: false };
        let result = Tool::LargeRead.result(7);
        for (case, reply, passes) in [
            ("intact", result.clone(), true),
            ("another call's", Tool::LargeRead.result(77), false),
            ("altered", result.replacen("order 699", "order 0", 1), false),
            ("cut short", result[..result.len() - 100].into(), false),
            ("the request, echoed", large.request(7), false),
        ] {
            assert_eq!(large.check(7, reply.as_bytes()).is_ok(), passes, "{case}");
        }
    }
}
