//! The official TypeScript and Python clients, against servers from npm and the lab.
//! The drivers assert what the client sees, and these tests assert what the servers did.

use std::fs;

use arbora_tests::Era::{Legacy, Modern};
use arbora_tests::Transport::{Http, Stdio};
use arbora_tests::*;
use tokio::process::Command;

fn typescript() -> Command {
    node("clients/driver.ts")
}

fn python() -> Command {
    arbora_tests::python("clients/driver.py")
}

fn npm_server(name: &str, package: &str, args: &[&str]) -> String {
    server_table(name, &format!("node_modules/@modelcontextprotocol/{package}/dist/index.js"), args)
}

async fn drive(mut driver: Command, era: Era, transport: Transport) {
    // The npm servers are legacy, so the lab is of the era that the client is not.
    let lab = Lab::start(if era == Legacy { Modern } else { Legacy }, Stdio).await;
    let files = tempfile::tempdir().unwrap();
    let (folder, memory) = (files.path().to_str().unwrap(), files.path().join("memory.jsonl"));
    fs::write(files.path().join("note.txt"), "polo").unwrap();
    let mut host = Host::new(
        lab.table("lab")
            + &npm_server("everything", "server-everything", &["stdio"])
            + &npm_server("files", "server-filesystem", &[folder])
            + &npm_server("memory", "server-memory", &[])
            + &format!("env = {{ MEMORY_FILE_PATH = {memory:?} }}"),
    );

    driver.arg(era.revision()).env_clear().envs(host.env.clone());
    if transport == Stdio {
        let serve = host.command(&["serve", "--transport", "stdio"]);
        driver.arg("stdio").arg(serve.as_std().get_program()).args(serve.as_std().get_args());
    } else {
        host.serve().await;
        driver.args(["http", &(host.url() + "/mcp"), &host.caller("alice").await.token]);
    }
    run(&mut driver).await.success();

    assert!(fs::read_to_string(memory).unwrap().contains("Arbora"));
    let journal = lab.journal();
    if transport == Stdio {
        assert_eq!(journal.effects(), ["elicit", "destroy"]);
        assert_eq!(journal.named("effect", "destroy")[0].arguments, json!({"approved": true}));
    } else {
        assert_eq!(journal.effects(), ["elicit"]);
    }
}

macro_rules! clients {
    ($($name:ident: $driver:ident, $era:ident, $transport:ident;)*) => {$(
        #[tokio::test]
        async fn $name() {
            drive($driver(), $era, $transport).await;
        }
    )*};
}

clients! {
    typescript_legacy_http: typescript, Legacy, Http;
    typescript_legacy_stdio: typescript, Legacy, Stdio;
    typescript_modern_http: typescript, Modern, Http;
    typescript_modern_stdio: typescript, Modern, Stdio;
    python_legacy_http: python, Legacy, Http;
    python_legacy_stdio: python, Legacy, Stdio;
    python_modern_http: python, Modern, Http;
    python_modern_stdio: python, Modern, Stdio;
}
