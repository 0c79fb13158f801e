//! Many clients on one data folder, and the hosts that come and go behind them.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use arbora_tests::Era::{Legacy, Modern};
use arbora_tests::*;
use futures_util::future::join_all;

const UPDATED: &str = "notifications/resources/updated";

#[tokio::test]
async fn editors_and_commands_that_start_at_once_share_a_host_and_a_child() {
    let lab = Lab::new();
    let host = Host::new(lab.table("lab"));
    let (first, second, pings) = tokio::join!(
        host.stdio(Legacy, &[]),
        host.stdio(Modern, &[]),
        join_all((0..4).map(|_| host.cli(&["call", "ops.ping"])))
    );
    pings.iter().for_each(|ping| _ = ping.success());

    first.verb("act", "lab/set", json!({"value": 7})).await.result();
    let (reply, outputs) = tokio::join!(
        second.verb("ask", "lab/get", json!({})),
        join_all((0..4).map(|_| host.cli(&["call", "lab/get"])))
    );
    assert_eq!(reply.data()["value"], 7);
    assert!(outputs.iter().all(|output| output.json() == json!({"value": 7})), "{outputs:?}");
    assert_eq!(lab.journal().workers(), [lab.journal().workers()[0]; 6]);
}

#[tokio::test]
async fn an_on_demand_host_outlives_its_first_client_and_ends_after_the_last() {
    let lab = Lab::new();
    let host = Host::new(lab.table("lab"));
    let (first, second) = (host.stdio(Legacy, &[]).await, host.stdio(Modern, &[]).await);
    first.verb("act", "lab/set", json!({"value": 7})).await.result();
    let pid = host.pid();

    drop(first);
    host.cli(&["call", "ops.ping"]).await.success();
    assert_eq!(second.verb("ask", "lab/get", json!({})).await.data()["value"], 7);
    assert!(host.pid() == pid && is_alive(pid));
    assert!(!host.path("data/host.json").exists(), "it serves no HTTP");

    drop(second);
    wait_for_exit(pid).await;
    until("the child to end", || lab.running().is_empty()).await;
}

#[tokio::test]
async fn serve_takes_over_and_a_client_keeps_its_capabilities_and_subscriptions() {
    for era in Era::BOTH {
        let lab = Lab::new();
        let mut host = Host::new(lab.table("lab"));
        let editor = host.stdio(era, &["--server", "lab"]).await;
        let mut changes = editor.listen(&["lab://note"]).await;
        lab.wait_for(1, "subscribed").await;
        let on_demand = host.pid();

        host.serve().await;
        wait_for_exit(on_demand).await;
        // The editor is silent, and its subscription moves all the same.
        lab.wait_for(2, "subscribed").await;
        let update = json!({"method": UPDATED, "params": {"uri": "lab://note"}});
        host.cli(&["call", "lab/announce", &update.to_string()]).await.success();
        assert_eq!(changes.notification(UPDATED).await["uri"], "lab://note");
        assert_eq!(editor.tool("elicit", json!({"text": "Who?"})).await.data()["content"]["name"], "Ada");
    }
}

#[tokio::test]
async fn a_client_survives_its_killed_host_and_its_write_is_not_sent_again() {
    for era in Era::BOTH {
        let lab = Lab::new();
        let host = Host::new(lab.table("lab"));
        let editor = host.stdio(era, &[]).await;
        lab.hold("write");
        let write = editor.start_tool("act", json!({"op": "lab/write"})).await;
        lab.wait_for(1, "effect").await;

        kill(host.pid()).await;
        let lost = write.finish().await;
        assert_eq!(lost.error()["data"]["code"], "INDETERMINATE");
        assert_eq!(lost.error()["data"]["retryable"], false);
        lab.release();
        editor.verb("ask", "lab/read", json!({})).await.result();
        let listed = host.cli(&["effects", "--json"]).await.json();
        assert_eq!(column(&listed["result"]["effects"], "target"), ["lab/write"]);
        assert_eq!(lab.journal().effects(), ["write", "read"]);
    }
}

#[tokio::test]
async fn a_second_serve_is_told_of_the_first() {
    let host = Host::start("").await;
    let second = host.cli(&["serve", "--port", "0"]).await;
    assert_eq!(second.code, Some(2));
    assert!(
        second.stderr.contains("already") && second.stderr.contains(&host.pid().to_string()),
        "{second:?}"
    );
    host.caller("alice").await.op("ops.ping", json!({})).await.result();
}

#[tokio::test]
async fn a_client_with_another_configuration_is_told_of_both() {
    let lab = Lab::new();
    let mut host = Host::new(lab.table("lab"));
    let editor = host.stdio(Modern, &[]).await;
    let pid = host.pid();
    host.write("other.toml", &lab.table("lab"));
    host.config = host.path("other.toml");

    for args in [&["call", "lab/write"][..], &["serve", "--transport", "stdio"], &["serve", "--port", "0"]] {
        let output = host.cli(args).await;
        assert_eq!((output.code, &*output.stdout), (Some(2), ""), "{args:?}");
        assert!(output.stderr.contains("arbora.toml") && output.stderr.contains("other.toml"), "{output:?}");
    }
    editor.verb("ask", "lab/read", json!({})).await.result();
    assert_eq!((host.pid(), lab.journal().effects()), (pid, vec!["read".into()]));
}

#[tokio::test]
async fn the_data_folder_is_private_whether_new_or_open_and_its_path_may_be_long() {
    let host = Host::new("");
    let (long, open) = (host.path(&vec!["a long name".repeat(8); 4].join("/")), host.path("open"));
    fs::create_dir(&open).unwrap();
    fs::set_permissions(&open, fs::Permissions::from_mode(0o755)).unwrap();

    for folder in [long, open] {
        run(host.bare_command(&["call", "ops.ping", "--data-dir"]).arg(&folder)).await.success();
        let mode = |name| folder.join(name).metadata().unwrap().permissions().mode() & 0o777;
        assert_eq!([mode(""), mode("host.key")], [0o700, 0o600]);
    }
}

#[tokio::test]
async fn each_configuration_has_a_default_data_folder_of_its_own() {
    let host = Host::new("");
    host.write("other.toml", "");
    std::os::unix::fs::symlink("arbora.toml", host.path("link.toml")).unwrap();
    let key = async |config| {
        let mut command = host.bare_command(&["audit", "verify", "--json", "--config", config]);
        run(command.env("XDG_DATA_HOME", host.path("share"))).await.json()["result"]["public_key"].take()
    };

    let first = key("arbora.toml").await;
    assert_eq!(key("./link.toml").await, first);
    assert_ne!(key("other.toml").await, first);
    assert_eq!(fs::read_dir(host.path("share/arbora")).unwrap().count(), 2);
}

#[tokio::test]
async fn input_that_ends_gets_its_answers_and_nothing_else() {
    let lab = Lab::with(json!({"noisy": true}));
    let host = Host::new(lab.table("lab") + "[servers.broken]\ncommand = './absent'\n[log]\nlevel = 'debug'");
    let client = json!({"name": "pipe", "version": "1"});
    let hello = json!({"protocolVersion": Legacy.revision(), "capabilities": {}, "clientInfo": client});
    let act = |op| json!({"name": "act", "arguments": {"op": op}});
    let input = [
        json!({"jsonrpc": "2.0", "id": 1, "method": "initialize", "params": hello}),
        json!({"jsonrpc": "2.0", "method": "notifications/initialized"}),
        json!({"jsonrpc": "2.0", "id": 2, "method": "tools/call", "params": act("lab/write")}),
        json!({"jsonrpc": "2.0", "id": 3, "method": "tools/call", "params": act("broken/write")}),
    ];
    let input = input.map(|message| message.to_string()).join("\n");

    let messages = run_with(&mut host.command(&["serve", "--transport", "stdio"]), &input).await.lines();
    assert!(messages.iter().all(|message| message["jsonrpc"] == "2.0"), "{messages:?}");
    let answers = messages.iter().filter(|message| message["result"].is_object());
    let mut failed: Vec<_> =
        answers.map(|it| (it["id"].as_u64().unwrap(), it["result"]["isError"] == true)).collect();
    failed.sort_unstable();
    assert_eq!(failed, [(1, false), (2, false), (3, true)]);
    assert_eq!(lab.journal().effects(), ["write"]);
}
