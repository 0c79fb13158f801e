use std::{collections::BTreeMap, fs, path::PathBuf};

use arbora_config::{Config, ConfigError};
use fleet_runtime::{ServerSpec, Transport};
use secrecy::{ExposeSecret, SecretString};
use tempfile::TempDir;

pub fn env(name: &str) -> Option<String> {
    let all = [
        ("HOME", "/home/ada"),
        ("KEY", "k-123456"),
        ("EMPTY", ""),
        ("NESTED", "${KEY}"),
        ("ARBORA_INPUT_A_B", "typed"),
    ];
    all.iter().find(|(known, _)| *known == name).map(|(_, value)| value.to_string())
}

pub struct Project(TempDir);

impl Project {
    pub fn new(files: &[(&str, &str)]) -> Self {
        let project = Self(TempDir::new().unwrap());
        for (name, text) in files {
            fs::create_dir_all(project.path(name).parent().unwrap()).unwrap();
            fs::write(project.path(name), text).unwrap();
        }
        project
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    pub fn load(&self, name: &str) -> Result<Config, ConfigError> {
        arbora_config::load(Some(&self.path(name)), &env)
    }

    /// The servers on one line, with the project's folder as `ROOT`.
    pub fn servers(&self, name: &str) -> String {
        let config = self.load(name).unwrap_or_else(|error| panic!("{error} in {}", self.read(name)));
        let all: Vec<String> = config.servers.iter().map(describe).collect();
        all.join("; ")
            .replace(self.0.path().to_str().unwrap(), "ROOT")
            .replace(" in ROOT;", ";")
            .trim_end_matches(" in ROOT")
            .into()
    }
}

pub fn describe(server: &ServerSpec) -> String {
    let pairs = |all: &BTreeMap<String, SecretString>| -> String {
        all.iter().map(|(name, value)| format!(" {name}={}", value.expose_secret())).collect()
    };
    let reach = match &server.transport {
        Ok(Transport::Stdio { command, args, env, cwd }) => {
            let args: String = args.iter().map(|arg| format!("|{}", arg.expose_secret())).collect();
            format!("{command}{args}{} in {}", pairs(env), cwd.display())
        }
        Ok(Transport::Http { url, headers, sse }) => {
            format!("{}{}{}", if *sse { "sse " } else { "" }, url.expose_secret(), pairs(headers))
        }
        Ok(Transport::Agent { url, headers }) => format!("a2a {}{}", url.expose_secret(), pairs(headers)),
        Err(reason) => format!("({reason})"),
    };
    format!("{}: {reach}", server.name)
}
