//! The official TypeScript clients. The driver asserts what they see, and these tests what the server did.

use arbora_tests::*;

async fn drive(era: Era) {
    for transport in [Transport::Http, Transport::Stdio] {
        let lab = Lab::new();
        lab.hold("read");
        let host = Host::start(lab.table("lab")).await;
        let mut driver = node("clients/mcp-tasks.ts");
        driver.arg(era.revision()).env_clear().envs(host.env.clone());
        if transport == Transport::Stdio {
            let serve = host.command(&["serve", "--transport", "stdio"]);
            driver.arg("stdio").arg(serve.as_std().get_program()).args(serve.as_std().get_args());
        } else {
            driver.args(["http", &(host.url() + "/mcp"), &host.caller("alice").await.token]);
        }
        run(&mut driver).await.success();
        assert_eq!(lab.journal().effects()[..2], ["write", "elicit"]);
    }
}

#[tokio::test]
async fn the_legacy_client_runs_answers_and_cancels_tasks() {
    drive(Era::Legacy).await;
}

#[tokio::test]
async fn the_modern_client_runs_answers_and_cancels_tasks() {
    drive(Era::Modern).await;
}
