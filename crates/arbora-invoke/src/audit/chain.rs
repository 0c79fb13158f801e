//! The hash chain. A line is a record with `"seq"` and then `"hash"` as its last members, and the hash covers
//! the previous hash and every byte of the line before `,"hash"`.

use std::io::Write as _;

use arbora_durable::{HostKey, PublicKey};
use arbora_kernel::Digest;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

const HASH_MEMBER: &[u8] = br#","hash":""#;
const TAIL_BYTES: usize = HASH_MEMBER.len() + 64 + br#""}"#.len();

/// A signed point of the chain: its head, or the checkpoint before which it was pruned.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct Anchor {
    pub seq: u64,
    pub hash: Digest,
    pub signature: String,
}

impl Anchor {
    pub(super) const HEAD: &str = "audit.head";
    pub(super) const CHECKPOINT: &str = "audit.checkpoint";

    fn message(&self) -> String {
        format!("{}:{}", self.seq, self.hash)
    }

    pub(super) fn signed(self, key: &HostKey, purpose: &str) -> Self {
        Self { signature: key.sign(purpose, self.message().as_bytes()), ..self }
    }

    pub(super) fn is_signed(&self, key: PublicKey, purpose: &str) -> bool {
        key.verifies(purpose, self.message().as_bytes(), &self.signature)
    }

    /// Appends `record`, a JSON object, to `out` as the next line.
    pub(super) fn extend(&mut self, record: &[u8], out: &mut Vec<u8>) {
        let start = out.len();
        self.seq += 1;
        out.extend_from_slice(record.strip_suffix(b"}").unwrap_or(record));
        write!(out, r#","seq":{}"#, self.seq).expect("a vector takes any bytes");
        self.hash = link(self.hash, &out[start..]);
        for part in [HASH_MEMBER, &self.hash.hex(), b"\"}\n"] {
            out.extend_from_slice(part);
        }
    }
}

fn link(previous: Digest, body: &[u8]) -> Digest {
    Digest::of_parts([previous.as_ref(), body])
}

/// The first place at which a log is not what was signed.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, JsonSchema)]
pub struct Finding {
    pub seq: u64,
    pub problem: String,
}

/// Checks a log line by line, from the store or from an export.
pub struct Verifier {
    key: PublicKey,
    at: Anchor,
    records: u64,
}

impl Verifier {
    pub fn new(key: PublicKey, checkpoint: Option<Anchor>) -> Result<Self, Finding> {
        if let Some(checkpoint) = &checkpoint
            && !checkpoint.is_signed(key, Anchor::CHECKPOINT)
        {
            return Err(Finding {
                seq: checkpoint.seq,
                problem: "the checkpoint's signature is wrong".into(),
            });
        }
        Ok(Self { key, at: checkpoint.unwrap_or_default(), records: 0 })
    }

    pub fn line(&mut self, line: &[u8]) -> Result<(), Finding> {
        let seq = self.at.seq + 1;
        let (body, tail) = line.split_at(line.len().saturating_sub(TAIL_BYTES));
        let hash = link(self.at.hash, body);
        if tail == [HASH_MEMBER, &hash.hex(), b"\"}"].concat() {
            (self.at.seq, self.at.hash, self.records) = (seq, hash, self.records + 1);
            return Ok(());
        }
        let found =
            serde_json::from_slice::<serde_json::Value>(line).ok().and_then(|line| line["seq"].as_u64());
        let problem = match found {
            Some(found) if found != seq => {
                format!("record {seq} was removed or moved: record {found} is in its place")
            }
            _ => format!("record {seq} was edited"),
        };
        Err(Finding { seq, problem })
    }

    /// Returns the number of records.
    pub fn finish(self, head: Option<&Anchor>) -> Result<u64, Finding> {
        let seq = self.at.seq;
        let problem = match head {
            None => "the signed head is missing".into(),
            Some(head) if !head.is_signed(self.key, Anchor::HEAD) => {
                "the head was not signed by this key".into()
            }
            Some(head) if head.seq != seq => {
                format!("the log ends at record {seq}, and its signed head is {}", head.seq)
            }
            Some(head) if head.hash != self.at.hash => {
                "the chain was rewritten: it does not lead to its signed head".into()
            }
            Some(_) => return Ok(self.records),
        };
        Err(Finding { seq, problem })
    }
}

#[cfg(test)]
mod tests {
    use proptest::{prelude::*, sample::Index, test_runner::RngSeed};

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { cases: 64, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

        #[test]
        fn any_edit_removal_or_swap_is_found(count in 2..20usize, row: Index, column: Index, damage in 0..3) {
            let key = HostKey::from_seed([3; 32]);
            let (mut head, mut text) = (Anchor::default(), Vec::new());
            for index in 0..count {
                head.extend(format!(r#"{{"n":{index}}}"#).as_bytes(), &mut text);
            }
            let head = head.signed(&key, Anchor::HEAD);
            let verify = |lines: &[Vec<u8>]| {
                let mut verifier = Verifier::new(key.public(), None)?;
                lines.iter().try_for_each(|line| verifier.line(line))?;
                verifier.finish(Some(&head))
            };
            let mut lines: Vec<Vec<u8>> = text.trim_ascii_end().split(|byte| *byte == b'\n').map(Vec::from).collect();
            prop_assert_eq!(verify(&lines), Ok(count as u64));
            let row = row.index(count);
            match damage {
                0 => *column.get_mut(&mut lines[row]) ^= 1,
                1 => drop(lines.remove(row)),
                _ => lines.swap(row, (row + 1) % count),
            }
            prop_assert!(verify(&lines).is_err());
        }
    }
}
