use std::sync::Arc;

use arbora_invoke::{Failure, NoParams, Operation, Permit, Principals, Registry, Spec, Verb, async_trait};
use arbora_kernel::{Caller, Code, Digest, Error, Json, Kind};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{MOST_LISTED, for_approvers, via};
use crate::{
    APPROVE, Approvals, Item, ItemKind, ItemState, VERIFY, Verification,
    binding::Attested,
    held::{ItemVerdict, unknown},
    ruling::refused,
};

const MOST_VERIFICATIONS: usize = 256;

pub(super) fn register(registry: &mut Registry, approvals: &Arc<Approvals>) {
    let shared = || approvals.clone();
    registry
        .add(List(shared()))
        .add(Get(shared()))
        .add(Verify(shared()))
        .add(Admit(shared()))
        .add(Deny(shared()));
}

fn verifies(caller: &Caller, item: &Item) -> bool {
    caller.has_scope(VERIFY) && (caller.is_owner() || caller.tenant == item.holder.tenant)
}

impl Approvals {
    /// Held content is for those who judge it.
    fn shows(&self, caller: &Caller, item: &Item) -> bool {
        let approves = caller.kind == Kind::Human && caller.has_scope(APPROVE);
        verifies(caller, item)
            || (approves && self.answers_for(caller, &item.holder, item.approvers.is_some()))
    }

    pub(super) async fn held_for(&self, caller: &Caller) -> Result<Items, Error> {
        let mut items = self.items(|item| item.state == ItemState::Held && self.shows(caller, item)).await?;
        let total = items.len();
        items.sort_by_key(|item| item.held_until);
        items.truncate(MOST_LISTED);
        Ok(Items { items, total })
    }
}

fn check_scope(permit: &Permit) -> Result<(), Error> {
    permit.viewer().require_scope(VERIFY).or_else(|_| permit.viewer().require_scope(APPROVE))
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Reference {
    item_ref: String,
}

struct List(Arc<Approvals>);

#[derive(Serialize, JsonSchema)]
pub(super) struct Items {
    /// The oldest thousand.
    items: Vec<Item>,
    total: usize,
}

#[async_trait]
impl Operation for List {
    type Params = NoParams;
    type Output = Items;
    const SPEC: Spec =
        Spec::read("held.list", Verb::Ask, "List the held outputs and programs that you judge.")
            .administrative(Principals::Any);

    async fn run(&self, permit: Permit, _: NoParams) -> Result<Items, Failure> {
        check_scope(&permit)?;
        Ok(self.0.held_for(permit.caller()).await?)
    }
}

struct Get(Arc<Approvals>);

#[derive(Serialize, JsonSchema)]
struct Shown {
    #[serde(flatten)]
    item: Item,
    content: Json,
    #[serde(flatten)]
    attested: Attested,
}

#[async_trait]
impl Operation for Get {
    type Params = Reference;
    type Output = Shown;
    const SPEC: Spec =
        Spec::read("held.get", Verb::Ask, "Show a held item's content, to its approver or a verifier.")
            .administrative(Principals::Any);

    async fn run(&self, permit: Permit, Reference { item_ref }: Reference) -> Result<Shown, Failure> {
        check_scope(&permit)?;
        let whole = self.0.whole(&item_ref).await?.filter(|whole| self.0.shows(permit.caller(), &whole.item));
        let whole = whole.ok_or_else(unknown)?;
        Ok(Shown {
            attested: whole.item.binding().attested(&self.0.base.key),
            item: whole.item,
            content: whole.content,
        })
    }
}

struct Verify(Arc<Approvals>);

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Finding {
    item_ref: String,
    /// Of the content that was checked.
    content_digest: Digest,
    /// For a program.
    passed: Option<bool>,
    /// For an output: one for each question of its checklist.
    answers: Option<Vec<bool>>,
}

#[async_trait]
impl Operation for Verify {
    type Params = Finding;
    type Output = Verification;
    const SPEC: Spec =
        Spec::write("held.verify", Verb::Manage, "Record what you found of a held output or a program.")
            .scope(VERIFY)
            .administrative(Principals::Any);

    async fn run(&self, permit: Permit, finding: Finding) -> Result<Verification, Failure> {
        let _turn = self.0.ruling(&permit, &finding.item_ref, "").await;
        let whole =
            self.0.whole(&finding.item_ref).await?.filter(|whole| verifies(permit.caller(), &whole.item));
        let mut whole = whole.ok_or_else(unknown)?;
        let item = &whole.item;
        if finding.content_digest != item.content_digest {
            return Err(refused("DIGEST_MISMATCH", "this digest is not of the content that is held").into());
        }
        let retire_after = match item.state {
            ItemState::Held if item.verifications.len() < MOST_VERIFICATIONS => None,
            ItemState::Admitted { retire_after_failures: limit @ Some(_), .. }
                if finding.passed == Some(false) =>
            {
                limit
            }
            _ => {
                let message = format!(
                    "an item takes {MOST_VERIFICATIONS} verifications while it is held, and an admitted program only failures"
                );
                return Err(Error::new(Code::PlanStale, message).into());
            }
        };
        let (passed, answers) = match (item.item_kind, finding.passed, finding.answers) {
            (ItemKind::StoredRunProgram, Some(passed), None) => (passed, Vec::new()),
            (ItemKind::RunOutputProposal, None, Some(answers)) if answers.len() == item.checklist.len() => {
                (!answers.contains(&false), answers)
            }
            _ => {
                let message =
                    "give `passed` for a program, and for an output one of `answers` for each question";
                return Err(Error::invalid(message).into());
            }
        };
        let verification = self.0.verification(item, permit.caller().principal.clone(), passed, answers);
        whole.item.verifications.push(verification.clone());
        if retire_after.is_some_and(|times| whole.item.has_failed(times)) {
            self.0.retire(&mut whole);
        }
        self.0.base.store.commit(whole.stored()).await?;
        Ok(verification)
    }
}

struct Admit(Arc<Approvals>);

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Seen {
    item_ref: String,
    /// Of the content that you were shown.
    content_digest: Digest,
}

#[async_trait]
impl Operation for Admit {
    type Params = Seen;
    type Output = ItemVerdict;
    const SPEC: Spec =
        for_approvers(Spec::write("held.admit", Verb::Manage, "Admit a held item, if the decider does too."));

    async fn run(&self, permit: Permit, seen: Seen) -> Result<ItemVerdict, Failure> {
        let mut ruling = self.0.ruling(&permit, &seen.item_ref, via(&permit)).await;
        let result = async {
            let whole = ruling.item().await?;
            ruling.admit(whole, seen.content_digest, None).await
        }
        .await;
        Ok(ruling.end(result).await?)
    }
}

struct Deny(Arc<Approvals>);

#[async_trait]
impl Operation for Deny {
    type Params = Reference;
    type Output = Item;
    const SPEC: Spec =
        for_approvers(Spec::write("held.deny", Verb::Manage, "Deny a held output, or a program, for good."));

    async fn run(&self, permit: Permit, Reference { item_ref }: Reference) -> Result<Item, Failure> {
        let mut ruling = self.0.ruling(&permit, &item_ref, via(&permit)).await;
        let result = async {
            let whole = ruling.item().await?;
            ruling.deny(whole).await
        }
        .await;
        Ok(ruling.end(result).await?)
    }
}
