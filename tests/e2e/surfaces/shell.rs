//! The command line as a newcomer meets it.

use std::fs;
use std::process::Stdio;

use arbora_tests::*;
use rustix::process::{Pid, Signal, kill_process};
use tokio::process::Command;

#[tokio::test]
async fn completions_work_in_bash_exist_for_other_shells_and_start_no_host() {
    let host = Host::new("");
    for shell in ["zsh", "fish", "powershell"] {
        assert!(host.cli(&["completions", shell]).await.success().contains("idempotency-key"), "{shell}");
    }
    host.write("script", host.cli(&["completions", "bash"]).await.success());
    let complete = r#". "$0"; COMP_WORDS=(arbora appr); COMP_CWORD=1; _arbora arbora appr arbora; echo "${COMPREPLY[@]}""#;
    let offered = run(Command::new("bash").args(["-c", complete]).arg(host.path("script"))).await;
    assert_eq!(offered.success(), "approvals approve");
    assert!(!host.path("data").exists());
}

#[tokio::test]
async fn the_example_gives_a_search_a_read_and_an_approved_write_on_real_servers() {
    let mut host = Host::new("");
    fs::create_dir(host.path("sandbox")).unwrap();
    host.write("mcp.json", include_str!("../../../examples/mcp.json"));
    host.write("sandbox/hello.txt", include_str!("../../../examples/sandbox/hello.txt"));
    host.config = host.path("mcp.json");
    // Runs the installed copy of the package that `npx -y PACKAGE` would fetch.
    host.stand_in(
        "npx",
        &format!("name=${{2##*/}}; shift 2; exec '{}'/mcp-$name \"$@\"", peer("node_modules/.bin")),
    );

    let servers = host.cli(&["servers", "--wait", "--json"]).await.json()["result"]["servers"].take();
    assert_eq!(column(&servers, "name"), ["everything", "files"]);
    assert!(servers.as_array().unwrap().iter().all(|server| server["tools"].as_u64() > Some(0)), "{servers}");
    assert!(host.cli(&["find", "read a text file"]).await.success().contains("files/read_text_file"));
    let read = host.cli(&["call", "files/read_text_file", r#"{"path": "hello.txt"}"#]).await;
    assert_eq!(read.stdout, fs::read_to_string(host.path("sandbox/hello.txt")).unwrap());

    let (write, note) = (
        ["call", "files/write_file", r#"{"path": "note.txt", "content": "hi"}"#],
        host.path("sandbox/note.txt"),
    );
    let refused = host.cli(&write).await;
    assert!(refused.code == Some(1) && !note.exists(), "{refused:?}");
    let plan_ref = refused.stderr.split([' ', '`']).find(|word| word.starts_with("arbora_plan:")).unwrap();
    let approval = run_with(&mut host.command(&["approve", plan_ref]), "y\n").await;
    assert!(approval.success().contains("note.txt") && !note.exists(), "{approval:?}");
    host.cli(&write).await.success();
    assert_eq!(fs::read_to_string(note).unwrap(), "hi");
    host.cli(&["audit", "verify"]).await.success();
}

#[tokio::test]
async fn ctrl_c_says_that_a_task_goes_on_and_how_to_cancel_it() {
    for (op, params) in
        [("agents.run", r#"{"message": "Hi"}"#), ("rlm.run", r#"{"question": "Why?", "input": "So."}"#)]
    {
        let gate = Gate::default();
        let model = Model::start(move |_| Completion::new().text("Well").hold(&gate)).await;
        let host = Host::new(model.table("default"));
        let command = host
            .command(&["call", op, params])
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()
            .unwrap();
        until("the model to be asked", || !model.requests().is_empty()).await;
        kill_process(Pid::from_raw(command.id().unwrap().cast_signed()).unwrap(), Signal::INT).unwrap();
        let output = in_time("the command to end", command.wait_with_output()).await.unwrap();
        let said = String::from_utf8(output.stderr).unwrap();
        assert_eq!((output.status.code(), output.stdout.len()), (Some(130), 0), "{said}");
        assert!(
            ["goes on", "agents.tasks.list", "agents.tasks.cancel"].iter().all(|it| said.contains(it)),
            "{said}"
        );

        let listed = host.cli(&["call", "agents.tasks.list"]).await.json();
        let oldest = listed["tasks"].as_array().unwrap().last().unwrap();
        assert_eq!(
            (&oldest["status"]["state"], model.hangups()),
            (&json!("TASK_STATE_WORKING"), 0),
            "{listed}"
        );
        host.cli(&["call", "agents.tasks.cancel", &json!({"task_id": oldest["id"]}).to_string()])
            .await
            .success();
        model.wait_for_hangups(1).await;
    }
}
