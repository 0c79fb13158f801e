//! What models were asked, by day, caller and profile. The counts are committed with the step that they count.

use std::time::Duration;

use arbora_durable::{Base, key, parts, prefix};
use arbora_kernel::{
    Caller, Timestamp,
    store::{Batch, Expect, StoreError, count},
};
use schemars::JsonSchema;
use serde::Serialize;

use crate::Usage;

const FAMILY: &str = "usage";
const DAY: Duration = Duration::from_hours(24);
pub const KEPT_DAYS: u32 = 400;

#[derive(PartialEq, Serialize, JsonSchema)]
struct Account {
    /// In UTC.
    day: String,
    tenant: String,
    principal: String,
    profile: String,
}

#[derive(Serialize, JsonSchema)]
pub struct Row {
    #[serde(flatten)]
    account: Account,
    /// Those that failed or were cut short included, though their tokens are not known.
    pub requests: u64,
    #[serde(flatten)]
    pub usage: Usage,
}

fn day(now: Timestamp, days_ago: u32) -> String {
    now.checked_sub(DAY * days_ago).unwrap_or(Timestamp::UNIX_EPOCH).to_string()[.."2027-01-01".len()].into()
}

pub fn charge(caller: &Caller, profile: &str, now: Timestamp, requests: u64, used: Usage) -> Batch {
    let (mut batch, day) = (Batch::default(), day(now, 0));
    let amounts = [("input", used.input_tokens), ("output", used.output_tokens), ("requests", requests)];
    for (name, amount) in amounts.into_iter().filter(|(_, amount)| *amount > 0) {
        let counter = key(FAMILY, &[&day, &caller.tenant, &caller.principal, profile, name]);
        batch.add(counter, amount.try_into().unwrap_or(i64::MAX));
    }
    batch
}

/// The latest `days` days of one caller, or of all, newest first.
pub async fn read(base: &Base, caller: Option<&Caller>, days: u32) -> Result<Vec<Row>, StoreError> {
    let mut rows: Vec<Row> = Vec::new();
    for day in (0..days).map(|ago| day(base.clock.now(), ago)) {
        let whose = caller.into_iter().flat_map(|caller| [&*caller.tenant, &*caller.principal]);
        let mut counters =
            base.entries(prefix(FAMILY, &[&*day].into_iter().chain(whose).collect::<Vec<_>>()), None, 512);
        while let Some(counter) = counters.next().await? {
            let Ok([day, tenant, principal, profile, name]) = <[String; 5]>::try_from(parts(&counter.key))
            else {
                continue;
            };
            let account = Account { day, tenant, principal, profile };
            let known = rows.pop_if(|row| row.account == account);
            let row = rows.push_mut(known.unwrap_or(Row { account, requests: 0, usage: Usage::default() }));
            *match &*name {
                "input" => &mut row.usage.input_tokens,
                "output" => &mut row.usage.output_tokens,
                _ => &mut row.requests,
            } = count(Some(&counter.value)).unsigned_abs();
        }
    }
    Ok(rows)
}

pub async fn tidy(base: &Base) -> Result<(), StoreError> {
    let (kept, mut batch) = (key(FAMILY, &[&day(base.clock.now(), KEPT_DAYS)]), Batch::default());
    let mut counters = base.entries(prefix(FAMILY, &[]), None, 64);
    while let Some(old) = counters.next().await?.filter(|counter| counter.key < kept) {
        batch.delete(old.key, Expect::Any);
    }
    if batch.0.is_empty() { Ok(()) } else { base.store.commit(batch).await.map(drop) }
}
