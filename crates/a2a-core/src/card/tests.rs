use arbora_durable::HostKey;
use base64::prelude::{BASE64_URL_SAFE_NO_PAD as BASE64, Engine as _};
use ed25519_dalek::{Signature, VerifyingKey};

use super::*;
use crate::Dialect;

const URL: &str = "https://example.com/prefix/a2a";

fn host_key() -> HostKey {
    HostKey::from_seed([7; 32])
}

fn listed(profile: &Profile) -> Listed<'_> {
    Listed { name: "poet", profile, url: URL.into() }
}

fn signed(card: &Card<'_>, dialect: Dialect) -> Value {
    Signer::new(&host_key()).sign(card, dialect, "https://example.com/prefix/keys").decode().unwrap()
}

fn public(profile: &Profile, pushes: bool, dialect: Dialect) -> Value {
    signed(&Card { agent: listed(profile), pushes, agents: vec![] }, dialect)
}

/// Checks the first signature as the specification says to, with nothing but the key set.
fn verifies(mut card: Value) -> bool {
    let bytes = |text: &Value| BASE64.decode(text.as_str().unwrap()).unwrap();
    let keys: Value = Signer::new(&host_key()).key_set().decode().unwrap();
    let entry = card.as_object_mut().unwrap().remove("signatures").unwrap()[0].take();
    let header: Value = serde_json::from_slice(&bytes(&entry["protected"])).unwrap();
    assert_eq!((&header["kid"], &header["alg"]), (&keys["keys"][0]["kid"], &json!("EdDSA")));
    card.sort_all_objects();
    let input = format!("{}.{}", entry["protected"].as_str().unwrap(), BASE64.encode(card.to_string()));
    let key = VerifyingKey::try_from(&bytes(&keys["keys"][0]["x"])[..]).unwrap();
    key.verify_strict(input.as_bytes(), &Signature::from_slice(&bytes(&entry["signature"])).unwrap()).is_ok()
}

fn has_empty(value: &Value) -> bool {
    match value {
        Value::Array(items) => items.is_empty() || items.iter().any(has_empty),
        Value::Object(members) => members.is_empty() || members.values().any(has_empty),
        other => other.is_null() || other == "",
    }
}

#[test]
fn a_card_claims_only_what_is_wired() {
    for pushes in [false, true] {
        let card = public(&Profile::default(), pushes, Dialect::V1);
        let capabilities = json!({"streaming": true, "pushNotifications": pushes, "extendedAgentCard": true});
        assert_eq!(card["capabilities"], capabilities);
        assert_eq!(card["defaultInputModes"], json!(["application/json"]));
        assert_eq!(card["skills"].as_array().unwrap().len(), 1);
    }
}

#[test]
fn a_card_has_no_empty_value() {
    let (name, description, tags) = Default::default();
    let profile =
        Profile { skills: vec![Skill { id: "rhyme".into(), name, description, tags }], ..Profile::default() };
    let card = Card { agent: listed(&profile), pushes: false, agents: vec![listed(&profile)] };
    assert!(!has_empty(&signed(&card, Dialect::V1)) && !has_empty(&signed(&card, Dialect::V03)));
}

#[test]
fn the_signature_holds_until_the_card_is_changed() {
    let mut card = public(
        &Profile { description: "Écrit \"vite\"\n🌳".into(), ..Profile::default() },
        true,
        Dialect::V1,
    );
    assert!(verifies(card.clone()));
    card["supportedInterfaces"][0]["url"] = json!("https://example.org/a2a");
    assert!(!verifies(card));
}

#[test]
fn cards_have_a_key_of_their_own() {
    let keys: Value = Signer::new(&host_key()).key_set().decode().unwrap();
    assert_ne!(keys["keys"][0]["x"], host_key().public().encode());
    assert_ne!(keys["keys"][0]["x"], host_key().public().encode());
}

#[test]
fn the_card_for_the_old_version_also_holds_the_new() {
    let (old, new) =
        (public(&Profile::default(), true, Dialect::V03), public(&Profile::default(), true, Dialect::V1));
    assert_eq!(
        (&old["url"], &old["protocolVersion"], &new["url"]),
        (&json!(URL), &json!("0.3.0"), &Value::Null)
    );
    assert_eq!(old["capabilities"]["stateTransitionHistory"], true);
    let scheme = json!({"type": "http", "scheme": "bearer", "httpAuthSecurityScheme": {"scheme": "bearer"}});
    assert_eq!(old["securitySchemes"]["bearer"], scheme);
    assert_eq!(old["supportedInterfaces"], new["supportedInterfaces"]);
    assert_eq!(old["signatures"][0], new["signatures"][0]);
}

#[test]
fn the_extended_card_lists_the_callers_agents() {
    let profile = Profile { description: "Writes verse.".into(), ..Profile::default() };
    let card =
        signed(&Card { agent: listed(&profile), pushes: true, agents: vec![listed(&profile)] }, Dialect::V1);
    let agents = json!([{"name": "poet", "description": "Writes verse.", "url": URL}]);
    assert_eq!(card["capabilities"]["extensions"][0]["params"]["agents"], agents);
    assert!(verifies(card));
}
