use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    Failure, NoParams, Operation, Permit, Principals, Spec, Verb, async_trait,
    audit::{Anchor, Finding},
};

const fn spec(id: &'static str, summary: &'static str) -> Spec {
    Spec::read(id, Verb::Ask, summary).scope("audit:read").administrative(Principals::LocalTenant)
}

pub struct Verify;

#[derive(Serialize, JsonSchema)]
pub struct Report {
    intact: bool,
    records: Option<u64>,
    finding: Option<Finding>,
    /// The Ed25519 key that signs the log, in base64url.
    public_key: String,
}

#[async_trait]
impl Operation for Verify {
    type Params = NoParams;
    type Output = Report;
    const SPEC: Spec = spec("audit.verify", "Check the audit log's hash chain and signature.");

    async fn run(&self, permit: Permit, _: NoParams) -> Result<Report, Failure> {
        let result = permit.pipeline().audit().verify().await?;
        let public_key = permit.pipeline().base.key.public().encode();
        Ok(Report {
            intact: result.is_ok(),
            records: result.as_ref().ok().copied(),
            finding: result.err(),
            public_key,
        })
    }
}

pub struct Export;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Range {
    /// The previous page's `next`.
    after: Option<u64>,
    /// The first page's `head.seq`, so that the export ends at a signed head.
    until: Option<u64>,
}

#[derive(Serialize, JsonSchema)]
pub struct Page {
    /// Records, each exactly as it was hashed.
    lines: Vec<String>,
    next: Option<u64>,
    checkpoint: Option<Anchor>,
    head: Option<Anchor>,
}

#[async_trait]
impl Operation for Export {
    type Params = Range;
    type Output = Page;
    const SPEC: Spec = spec("audit.export", "Read a page of the audit log.");

    async fn run(&self, permit: Permit, range: Range) -> Result<Page, Failure> {
        let audit = permit.pipeline().audit();
        if range.after.is_none() {
            // A log that cannot be extended can still be exported.
            audit.seal().await.ok();
        }
        let (checkpoint, head) = audit.anchors().await?;
        let until = range.until.or(head.as_ref().map(|head| head.seq)).unwrap_or(u64::MAX);
        let mut lines = Vec::new();
        let each = |line: &[u8]| lines.push(String::from_utf8_lossy(line).into_owned());
        let next = audit.page(range.after.unwrap_or(0), until, each).await?;
        Ok(Page { lines, next, checkpoint, head })
    }
}
