use arbora_kernel::{Digest, Json};
use base64::prelude::{BASE64_URL_SAFE_NO_PAD as BASE64, Engine as _};
use ed25519_dalek::{Signature, Signer as _, SigningKey, VerifyingKey};
use hmac::{Hmac, KeyInit as _, Mac as _};
use serde::{Serialize, de::DeserializeOwned};
use sha2::Sha256;

/// The host's one secret. Each use names its purpose, so a signature made for one is worthless for another.
pub struct HostKey {
    signing: SigningKey,
    mac: Hmac<Sha256>,
    published: PlainKey,
}

/// Signs exactly what it is given, for a format that fixes the bytes to sign.
#[derive(Clone)]
pub struct PlainKey(SigningKey);

/// Checks what a host or a person signed.
#[derive(Clone, Copy)]
pub struct PublicKey(VerifyingKey);

impl HostKey {
    pub fn from_seed(seed: [u8; 32]) -> Self {
        let mac_key = Digest::of_parts([b"arbora.mac".as_slice(), &seed]);
        let mac = Hmac::new_from_slice(&mac_key.0).expect("HMAC takes a key of any length");
        let published = PlainKey::from_seed(Digest::of_parts([b"arbora.key.published".as_slice(), &seed]).0);
        Self { signing: SigningKey::from_bytes(&seed), mac, published }
    }

    pub fn public(&self) -> PublicKey {
        PublicKey(self.signing.verifying_key())
    }

    /// The key that the host publishes, for cards and attestations.
    pub fn published(&self) -> &PlainKey {
        &self.published
    }

    /// A digest that only this host can compute, so that a short secret cannot be guessed from it.
    pub fn keyed(&self, digest: Digest) -> Digest {
        Digest(self.mac.clone().chain_update(digest).finalize().into_bytes().into())
    }

    /// An Ed25519 signature, in base64url.
    pub fn sign(&self, purpose: &str, message: &[u8]) -> String {
        BASE64.encode(self.signing.sign(&purposed(purpose, message)).to_bytes())
    }

    /// `payload.signature`, both in base64url. The payload is readable, but cannot be changed.
    pub fn seal(&self, purpose: &str, value: &impl Serialize) -> String {
        let payload = BASE64.encode(Json::of(value).bytes());
        let signature = self.sign(purpose, payload.as_bytes());
        format!("{payload}.{signature}")
    }

    pub fn open<T: DeserializeOwned>(&self, purpose: &str, sealed: &str) -> Option<T> {
        let (payload, signature) = sealed.split_once('.')?;
        self.public().verifies(purpose, payload.as_bytes(), signature).then_some(())?;
        serde_json::from_slice(&BASE64.decode(payload).ok()?).ok()
    }
}

impl PlainKey {
    pub fn from_seed(seed: [u8; 32]) -> Self {
        Self(SigningKey::from_bytes(&seed))
    }

    /// The Ed25519 public key, in base64url.
    pub fn public(&self) -> String {
        BASE64.encode(self.0.verifying_key())
    }

    /// An Ed25519 signature of exactly `message`, in base64url.
    pub fn sign(&self, message: &[u8]) -> String {
        BASE64.encode(self.0.sign(message).to_bytes())
    }
}

impl PublicKey {
    pub fn decode(text: &str) -> Option<Self> {
        VerifyingKey::try_from(&BASE64.decode(text).ok()?[..]).ok().filter(|key| !key.is_weak()).map(Self)
    }

    pub fn encode(&self) -> String {
        BASE64.encode(self.0)
    }

    pub fn verifies(&self, purpose: &str, message: &[u8], signature: &str) -> bool {
        self.verifies_exactly(&purposed(purpose, message), signature)
    }

    pub fn verifies_exactly(&self, message: &[u8], signature: &str) -> bool {
        let signature = BASE64.decode(signature).ok().and_then(|bytes| Signature::from_slice(&bytes).ok());
        signature.is_some_and(|signature| self.0.verify_strict(message, &signature).is_ok())
    }
}

fn purposed(purpose: &str, message: &[u8]) -> Vec<u8> {
    [b"arbora.", purpose.as_bytes(), b"\0", message].concat()
}
