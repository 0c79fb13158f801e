//! `arbora keys`, and `arbora approve --key`.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use arbora_tests::*;

use super::person::*;
use crate::agents::rig::*;
use crate::governed::*;

#[tokio::test]
async fn a_new_key_is_private_replaces_nothing_and_is_read_from_any_editor() {
    let host = Host::new("");
    let public = host.cli(&["keys", "new", "ada.key"]).await.success().to_owned();
    let (file, text) = (host.path("ada.key"), fs::read_to_string(host.path("ada.key")).unwrap());
    assert_eq!(fs::metadata(&file).unwrap().permissions().mode() & 0o777, 0o600);
    let again = host.cli(&["keys", "new", "ada.key"]).await;
    assert!(again.code != Some(0) && again.stderr.contains("ada.key"), "{again:?}");
    assert_eq!(fs::read_to_string(&file).unwrap(), text);

    let seed = text.trim();
    for saved in [text.clone(), seed.into(), format!("{seed}\r\n"), format!("\u{feff}{seed}\r\n")] {
        host.write("copy.key", &saved);
        assert_eq!(host.cli(&["keys", "public", "copy.key"]).await.success(), public);
    }
    host.write("copy.key", &seed[1..]);
    let broken = host.cli(&["keys", "public", "copy.key"]).await;
    assert!(
        broken.stderr.contains("64 hexadecimal digits") && !broken.stderr.contains(&seed[1..]),
        "{broken:?}"
    );
    let foreign = host.cli(&["keys", "sign", "ada.key", "bm90IGEgYmluZGluZw"]).await;
    assert!(foreign.code != Some(0) && foreign.stdout.is_empty(), "{foreign:?}");
    assert!(!host.path("data").exists());
}

#[tokio::test]
async fn keys_are_added_listed_and_revoked_by_an_administrator() {
    let host = Host::start("").await;
    let ada = Person::unregistered(&host, "ada").await;
    let add = |key: &str| json!({"principal": "ada", "public_key": key});
    refused(&ada.client.caller.op("access.keys.add", add(&ada.public_key())).await, 403, "SCOPE_REQUIRED");
    ada.register(&host, &[]).await;
    // Anyone could sign for the last, which is the neutral point.
    for key in [ada.public_key(), "c2hvcnQ".into(), format!("AQ{}", "A".repeat(41))] {
        let output = host.cli(&["keys", "add", "--principal", "ada", &key, "--json"]).await;
        assert_eq!(output.json()["error"]["code"], "INVALID_ARGUMENT", "{key}");
    }
    let admin = host.caller_with("admin", &["--scope", "access:admin", "--tenant", "acme"]).await;
    refused(
        &admin.op("access.keys.add", with(add(&ada.public_key()), "tenant", "local")).await,
        403,
        "PRINCIPAL_NOT_ALLOWED",
    );
    refused(&admin.op("access.keys.revoke", json!({"principal": "ada"})).await, 404, "NOT_FOUND");
    assert_eq!(admin.op("access.keys.list", json!({})).await.result()["keys"], json!([]));

    let keys = owner(&host, &["keys", "list"]).await["keys"].take();
    assert_eq!(column(&keys, "public_key"), [ada.public_key()]);
    assert!(host.cli(&["keys", "list"]).await.success().contains(&ada.public_key()));
    host.cli(&["keys", "revoke", column(&keys, "id")[0]]).await.success();
    assert_eq!(host.cli(&["keys", "list"]).await.success(), "No keys.");
}

#[tokio::test]
async fn the_command_line_signs_for_a_remote_host() {
    let rig = Rig::new("[approvals]\nrequire_signature = true").await;
    let (ada, laptop, url) = (Person::unregistered(&rig.host, "ada").await, Host::new(""), rig.host.url());
    let public = laptop.cli(&["keys", "new", "ada.key"]).await;
    laptop.cli(&["keys", "new", "other.key"]).await.success();
    owner(&rig.host, &["keys", "add", "--principal", "ada", public.success()]).await;
    let (task, second) = (ada.waiting().await, ada.waiting().await);
    let approve = async |flags: &[&str], input: &str| {
        let mut command = laptop.bare_command(&[&["approve", plan(&task), "--url", &url], flags].concat());
        run_with(command.env("ARBORA_TOKEN", &ada.client.caller.token), input).await
    };

    assert_eq!(ending(&approve(&["--yes", "--json"], "").await.json()), "SIGNATURE_REQUIRED");
    assert_eq!(
        ending(&approve(&["--key", "other.key", "--yes", "--json"], "").await.json()),
        "SIGNATURE_INVALID"
    );
    let declined = approve(&["--key", "ada.key"], "n\n").await;
    assert!(declined.code != Some(0) && declined.stdout.contains(SECRET), "{declined:?}");
    assert_eq!(rig.ran(), json!([]));
    assert!(approve(&["--key", "ada.key"], "y\n").await.success().ends_with("Approved. Its task goes on."));
    ada.client.wait_for(task.id(), "completed").await;
    assert_eq!(ending(&approve(&["--key", "ada.key", "--yes", "--json"], "").await.json()), "NOT_FOUND");

    let signed =
        laptop.cli(&["keys", "sign", "ada.key", pending(&second)["binding"].as_str().unwrap()]).await;
    assert!(signed.stderr.contains("lab/destroy"), "{signed:?}");
    assert_eq!(
        ending(&ada.confirm(with(ada.approval(&second), "signature", signed.success())).await),
        "admit"
    );
    ada.client.wait_for(second.id(), "completed").await;
    assert_eq!(rig.lab.journal().effects(), ["destroy"; 2]);
}
