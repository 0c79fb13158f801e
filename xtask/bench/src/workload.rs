//! Calls to a tool on each surface, and searches.

use anyhow::{Result, ensure};
use memchr::memmem;

use crate::catalog;
use crate::client::{Door, MODERN, excerpt, rpc};
use crate::load::{Workload, scatter};
use crate::tools::{self, Tool};

const NAMESPACE: &str = "io.modelcontextprotocol";

#[derive(Clone, Copy, PartialEq)]
pub enum Surface {
    /// The verbs at `/mcp`, in a 2025-11-25 session.
    Legacy,
    /// The verbs at `/mcp`, in 2026-07-28.
    Modern,
    /// The server's own tool names, in a 2025-11-25 session.
    Direct,
    Rest,
    /// `arbora.op/invoke` at `/a2a`.
    Invoke,
}

#[derive(Clone, Copy)]
pub struct Call {
    pub surface: Surface,
    pub server: &'static str,
    pub tool: Tool,
    pub keyed: bool,
}

impl Call {
    /// Through MCP 2025-11-25, to the server on HTTP.
    pub const fn of(tool: Tool) -> Self {
        Self { surface: Surface::Legacy, server: "http", tool, keyed: false }
    }

    fn verb(self) -> &'static str {
        if self.tool == Tool::Write { "act" } else { "ask" }
    }
}

impl Workload for Call {
    fn door(&self) -> Door {
        match self.surface {
            Surface::Legacy => Door::Session("/mcp".into()),
            Surface::Modern => Door::Verb(self.verb()),
            Surface::Direct => Door::Session(format!("/mcp/servers/{}", self.server)),
            Surface::Rest => Door::Op("fleet.call"),
            Surface::Invoke => Door::A2a,
        }
    }

    fn request(&self, serial: u64) -> String {
        let (server, name, arguments) = (self.server, self.tool.name(), tools::arguments(serial));
        let op = || {
            let key = if self.keyed {
                format!(r#","idempotency_key":"{:016x}""#, scatter(serial))
            } else {
                String::new()
            };
            format!(r#"{{"op":"{server}/{name}","params":{arguments}{key}}}"#)
        };
        match self.surface {
            Surface::Legacy => tool_call(serial, self.verb(), &op(), ""),
            Surface::Modern => {
                let meta = format!(
                    r#","_meta":{{"{NAMESPACE}/protocolVersion":"{MODERN}","{NAMESPACE}/clientCapabilities":{{}}}}"#
                );
                tool_call(serial, self.verb(), &op(), &meta)
            }
            Surface::Direct => tool_call(serial, name, &arguments, ""),
            Surface::Rest => format!(r#"{{"server":"{server}","tool":"{name}","arguments":{arguments}}}"#),
            Surface::Invoke => rpc(serial, "arbora.op/invoke", &op()),
        }
    }

    fn check(&self, serial: u64, reply: &[u8]) -> Result<()> {
        self.tool.bulk().iter().chain([&tools::receipt(serial)]).try_for_each(|part| holds(reply, part))
    }
}

pub struct Find;

impl Workload for Find {
    fn door(&self) -> Door {
        Door::Session("/mcp".into())
    }

    fn request(&self, serial: u64) -> String {
        tool_call(serial, "find", &format!(r#"{{"intent":"{}"}}"#, catalog::query(sought(serial))), "")
    }

    fn check(&self, serial: u64, reply: &[u8]) -> Result<()> {
        holds(reply, &format!("/{}", catalog::name(sought(serial))))
    }
}

/// Compares bytes rather than parsing, which would take the cores from the process under test.
pub fn holds(reply: &[u8], part: &str) -> Result<()> {
    let part = part.as_bytes();
    // Searching for the start alone spares building a searcher for 40 KB.
    let found = memmem::find_iter(reply, &part[..part.len().min(32)]).any(|at| reply[at..].starts_with(part));
    ensure!(found, "the reply lacks {}\nreply: {}", excerpt(part), excerpt(reply));
    Ok(())
}

fn tool_call(serial: u64, name: &str, arguments: &str, meta: &str) -> String {
    rpc(serial, "tools/call", &format!(r#"{{"name":"{name}","arguments":{arguments}{meta}}}"#))
}

fn sought(serial: u64) -> usize {
    scatter(serial) as usize % catalog::SIZE
}

#[cfg(test)]
mod tests {
    use super::{Call, Tool, Workload};

    #[test]
    fn only_the_whole_result_of_the_same_call_passes() {
        let large = Call::of(Tool::LargeRead);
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
