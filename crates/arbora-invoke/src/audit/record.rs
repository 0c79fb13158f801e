use arbora_kernel::{Digest, Effect, Json, Kind, Timestamp, microseconds};
use serde::Serialize;

use crate::Surface;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Event {
    Read,
    Refused,
    /// A stored outcome was given again.
    Replayed,
    /// A write is about to start.
    Reserved,
    Outcome,
    Approved,
    Denied,
    /// A person said how an uncertain write ended.
    Settled,
}

/// One line of the log, before it is chained. The time leads, so lines sort by it as bytes.
#[derive(Clone, Copy, Serialize)]
pub(crate) struct Record<'a> {
    #[serde(serialize_with = "microseconds")]
    pub time: Timestamp,
    pub event: Event,
    pub request_id: &'a str,
    pub tenant: &'a str,
    pub principal: &'a str,
    pub kind: Kind,
    pub surface: Surface,
    /// The task that made the call.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub task: Option<&'a str>,
    /// Absent if the caller named nothing that exists: what it sent might be a secret.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub op: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub target: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub effect: Option<Effect>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub params_digest: Option<Digest>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub outcome: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub result_digest: Option<Digest>,
    /// The plan, grant, effect or task that the record is about.
    #[serde(rename = "ref", skip_serializing_if = "Option::is_none")]
    pub reference: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub consent: Option<&'a str>,
    /// What a decision was about and rested on: references and digests, and never a value.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub evidence: Option<&'a Json>,
}

impl Record<'_> {
    /// How many leading bytes of a line hold its time.
    pub const TIME_BYTES: usize = r#"{"time":"2027-01-01T00:00:00.000000Z"#.len();
}
