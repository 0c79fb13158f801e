//! Configures and starts the `arbora` under test, with default settings and a real token.

use std::ffi::OsString;
use std::fs;
use std::path::PathBuf;
use std::process::Command;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};

use crate::client::{Endpoint, PATIENCE, invoke};
use crate::lab::{Lab, output};
use crate::model::{DELEGATE, LEAD};
use crate::process::{Process, Proxy};
use crate::{approval, catalog, tools};

const SERVERS: usize = 50;

const POLICY: &str = r#"
permit (principal, action, resource);
forbid (principal, action, resource in Server::"http") unless { principal.tenant == "local" };
"#;
const ARGUMENT_RULE: &str = r#"
forbid (principal, action == Action::"call", resource in Server::"http")
when { context.arguments has "table" && context.arguments["table"] == "payroll" };
"#;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Setup {
    Empty,
    /// The upstream twice: as `http`, and as the child `stdio`.
    Plain,
    /// `Plain`, under a policy that reads no arguments.
    Policy,
    ArgumentPolicy,
    /// 50 children with 10 tools each.
    Fleet,
    /// 50 children that share the whole generated catalog.
    Catalog,
    /// `Plain`, beside 50 children that share this many tools.
    Crowded(usize),
    /// `Plain`, with a model for the default agent.
    Model,
    /// `Model`, with an agent that delegates. The token is a person's, who has a key to approve with.
    Person,
}

pub struct Gateway {
    /// The binary, after any program that runs it.
    program: Vec<OsString>,
    folder: PathBuf,
    token: String,
    tools: usize,
}

impl Gateway {
    pub fn prepare(lab: &Lab, setup: Setup) -> Result<Self> {
        Self::prepare_in(lab, setup, &format!("{setup:?}"))
    }

    pub fn prepare_in(lab: &Lab, setup: Setup, folder: &str) -> Result<Self> {
        let folder = lab.folder(folder)?;
        let (program, starts) = (json!(std::env::current_exe()?), json!(folder.join("starts")));
        let child = |name: &str, range: &str| {
            format!("[servers.{name}]\ncommand = {program}\nargs = [\"child\", {starts}{range}]\n")
        };
        let (plain, generated) = match setup {
            Setup::Empty => (false, 0),
            Setup::Fleet => (false, SERVERS * 10),
            Setup::Catalog => (false, catalog::SIZE),
            Setup::Crowded(tools) => (true, tools),
            Setup::Plain | Setup::Policy | Setup::ArgumentPolicy | Setup::Model | Setup::Person => (true, 0),
        };
        let (mut config, mut tools) = (String::new(), generated);
        if plain {
            config += &format!("[servers.http]\nurl = \"http://{}/mcp\"\n", lab.upstream);
            config += &child("stdio", "");
            tools += 2 * tools::Tool::ALL.len();
        }
        if let each @ 1.. = generated / SERVERS {
            let server = |n| child(&format!("s{n}"), &format!(r#", "{}", "{}""#, n * each, (n + 1) * each));
            config.extend((0..SERVERS).map(server));
        }
        if let Setup::Model | Setup::Person = setup {
            config += &format!("[models.default]\nurl = \"http://{}/v1\"\nmodel = \"stub\"\n", lab.upstream);
        }
        if setup == Setup::Person {
            config += &format!("[agents.{LEAD}]\ninstructions = \"{DELEGATE}\"\ntools = [\"agents.run\"]\n");
        }
        if let Setup::Policy | Setup::ArgumentPolicy = setup {
            let more = if setup == Setup::ArgumentPolicy { ARGUMENT_RULE } else { "" };
            fs::write(folder.join("policy.cedar"), [POLICY, more].concat())?;
            config += "[policy]\nfile = \"policy.cedar\"\n";
        }
        fs::write(folder.join("arbora.toml"), config)?;
        fs::write(folder.join("starts"), "")?;

        let binary = &lab.options.binary;
        let mut gateway = Self { program: vec![binary.into()], folder, token: String::new(), tools };
        let mut create = gateway.command(&["token", "create", "--principal", "bench"]);
        if setup == Setup::Person {
            let key = json!({"principal": "bench", "public_key": approval::public_key()});
            output(&mut gateway.command(&["call", "access.keys.add", &key.to_string()]))?;
            let scopes = ["mcp:discover", "mcp:delegate", "kg:read", "kg:write", "plan:approve"];
            create.args(["--kind", "human"]).args(scopes.map(|scope| format!("--scope={scope}")));
        }
        gateway.token = output(&mut create)?;
        Ok(gateway)
    }

    /// Runs the host under another program, which must keep its process id.
    pub fn under(mut self, runner: Vec<String>) -> Self {
        self.program.splice(..0, runner.into_iter().map(OsString::from));
        self
    }

    fn command(&self, arguments: &[&str]) -> Command {
        let mut command = Command::new(&self.program[0]);
        command.env_clear().env("HOME", &self.folder).args(&self.program[1..]).args(arguments);
        command.arg("--config").arg(self.folder.join("arbora.toml"));
        command.arg("--data-dir").arg(self.folder.join("data"));
        command
    }

    /// Returns as soon as the host says where it listens.
    pub fn start(&self) -> Result<Proxy> {
        let mut process = Process::spawn(&mut self.command(&["serve", "--port", "0"]), &self.folder)?;
        let pid = process.pid().as_raw();
        let address = || {
            let host: Value =
                serde_json::from_slice(&fs::read(self.folder.join("data/host.json")).ok()?).ok()?;
            let url = host["url"].as_str().filter(|_| host["pid"] == pid)?;
            url.strip_prefix("http://")?.trim_end_matches('/').parse().ok()
        };
        let address = process.wait_for(address).context("cannot start arbora")?;
        Ok(Proxy::new(process, Endpoint { address, token: self.token.clone() }))
    }

    /// Returns once the host knows every tool and has gone quiet.
    pub async fn start_listed(&self) -> Result<Proxy> {
        let (proxy, start) = (self.start()?, Instant::now());
        loop {
            let status = invoke(&proxy.endpoint, "fleet.status", json!({})).await?;
            let servers = status["servers"].as_array().context("fleet.status names no servers")?;
            if servers.iter().filter_map(|server| server["tools"].as_u64()).sum::<u64>() == self.tools as u64
            {
                proxy.process.cpu_once_quiet().await?;
                return Ok(proxy);
            }
            ensure!(start.elapsed() < PATIENCE, "the fleet lacks some of its {} tools: {status}", self.tools);
            tokio::time::sleep(Duration::from_millis(50)).await;
        }
    }

    /// A filled store takes gigabytes.
    pub fn remove_data(self) -> Result<()> {
        Ok(fs::remove_dir_all(self.folder.join("data"))?)
    }

    /// How many children have ever been started for this configuration.
    pub fn children_started(&self) -> Result<u64> {
        Ok(fs::metadata(self.folder.join("starts"))?.len())
    }
}
