use arbora_durable::{HostKey, PlainKey};
use arbora_kernel::{Digest, Json};
use base64::prelude::{BASE64_URL_SAFE_NO_PAD as BASE64, Engine as _};
use serde_json::{Value, json};

use super::Card;
use crate::Dialect;

/// Where a host publishes the key of its cards.
pub const KEY_SET: &str = "/.well-known/jwks.json";

/// Signs cards as JSON Web Signatures with a detached payload.
pub struct Signer {
    key: PlainKey,
    /// The key's RFC 7638 thumbprint.
    id: String,
}

/// RFC 8785, for a value that has no numbers and whose keys are ASCII.
fn canonical(mut value: Value) -> String {
    value.sort_all_objects();
    value.to_string()
}

fn in_ascii(json: &str) -> String {
    let spell = |unit: u16| match u8::try_from(unit) {
        Ok(byte @ ..0x7f) => char::from(byte).to_string(),
        _ => format!("\\u{unit:04x}"),
    };
    json.encode_utf16().map(spell).collect()
}

fn public(key: &PlainKey) -> Value {
    json!({"kty": "OKP", "crv": "Ed25519", "x": key.public()})
}

impl Signer {
    pub fn new(key: &HostKey) -> Self {
        let key = key.published().clone();
        Self { id: BASE64.encode(Digest::of(canonical(public(&key)))), key }
    }

    pub fn key_set(&self) -> Json {
        let key = super::merged(public(&self.key), json!({"kid": self.id, "use": "sig", "alg": "EdDSA"}));
        Json::of(&json!({"keys": [key]}))
    }

    /// A verifier needs one good signature. The first is the specification's. The second leaves out
    /// `securitySchemes`, which the JavaScript SDK loses from a card that it has parsed. Version 0.3 does not say
    /// what is signed, so the third is what its Python SDK checks. The fourth is what the Python SDK of 1.0 checks
    /// once it has converted an extended card of 0.3.
    pub fn sign(&self, card: &Card<'_>, dialect: Dialect, key_set_url: &str) -> Json {
        let mut schemeless = card.v1();
        schemeless.as_object_mut().map(|members| members.remove("securitySchemes"));
        let (mut document, old) = match dialect {
            Dialect::V1 => (card.v1(), vec![]),
            Dialect::V03 => {
                (card.both(), vec![in_ascii(&canonical(card.v03_signed())), canonical(card.v03_as_v1())])
            }
        };
        let header = json!({"alg": "EdDSA", "typ": "JOSE", "kid": self.id, "jku": key_set_url});
        let protected = BASE64.encode(header.to_string());
        let signature = |payload: String| {
            let signed = format!("{protected}.{}", BASE64.encode(payload));
            json!({"protected": protected, "signature": self.key.sign(signed.as_bytes())})
        };
        let payloads = [canonical(card.v1()), canonical(schemeless)].into_iter().chain(old);
        document["signatures"] = payloads.map(signature).collect();
        Json::of(&document)
    }
}
