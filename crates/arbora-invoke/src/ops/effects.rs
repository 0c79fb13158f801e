use arbora_kernel::{Code, Error, Json, store::Batch};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    Confirm, Failure, NoParams, Operation, Permit, Principals, Spec, Verb, async_trait, audit::Event,
    ledger::OpenEffect,
};

const SCOPE: &str = "effects:settle";
/// What the effect's key answers from then on. It reads as a tool's result too.
const APPLIED: Json = Json::literal(
    r#"{"content":[{"type":"text","text":"A person confirmed that this call took effect. Its result was lost."}],"settled":"applied"}"#,
);

pub struct List;

#[derive(Serialize, JsonSchema)]
pub struct Effects {
    effects: Vec<OpenEffect>,
}

#[async_trait]
impl Operation for List {
    type Params = NoParams;
    type Output = Effects;
    const SPEC: Spec = Spec::read("effects.list", Verb::Ask, "List writes whose outcome is unknown.")
        .scope(SCOPE)
        .administrative(Principals::Any);

    async fn run(&self, permit: Permit, _: NoParams) -> Result<Effects, Failure> {
        let uncertain = permit.pipeline().ledger.uncertain(permit.tenant_limit()).await?;
        Ok(Effects {
            effects: uncertain
                .into_iter()
                .map(|stored| OpenEffect { memos: Vec::new(), ..stored.record })
                .collect(),
        })
    }
}

pub struct Settle;

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Ending {
    /// It took effect: its key now answers with success.
    Applied,
    /// It did not: its key is free, and the call may be made again.
    NotApplied,
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Settlement {
    id: String,
    outcome: Ending,
}

#[async_trait]
impl Operation for Settle {
    type Params = Settlement;
    type Output = Settlement;
    const SPEC: Spec =
        Spec::write("effects.settle", Verb::Manage, "Say how a write with an unknown outcome ended.")
            .scope(SCOPE)
            .administrative(Principals::Human)
            .confirm(Confirm::Plan);

    async fn run(&self, permit: Permit, settlement: Settlement) -> Result<Settlement, Failure> {
        let pipeline = permit.pipeline();
        let uncertain = pipeline.ledger.uncertain(permit.tenant_limit()).await?;
        let stored = uncertain.into_iter().find(|stored| stored.record.id == settlement.id);
        let stored = stored.ok_or_else(|| Error::new(Code::NotFound, "no uncertain effect has this id"))?;
        let (applied, mut batch) = (settlement.outcome == Ending::Applied, Batch::default());
        batch.check(stored.key, stored.unchanged);
        stored.record.close(&mut batch, applied.then_some(Ok(APPLIED)), pipeline.base.clock.now());
        let how = if applied { "applied" } else { "not_applied" };
        permit.commit_decision(batch, Event::Settled, &settlement.id, how, None).await?;
        Ok(settlement)
    }
}
