//! A ruling on a held item. Whatever is refused or rejected stays held.

use arbora_invoke::audit::Event;
use arbora_kernel::{Code, Digest, Error, store::Batch};
use schemars::JsonSchema;
use serde::Serialize;

use super::{Item, ItemKind, ItemState, KEPT, Verification, Whole, unknown};
use crate::{
    ItemOutcome, ProgramPolicy,
    ruling::{Ruling, refused},
};

/// The decider's verdict, unchanged.
#[derive(Serialize, JsonSchema)]
pub struct ItemVerdict {
    pub outcome: ItemOutcome,
    pub verdict_ref: String,
    pub verification_ref: Option<String>,
    pub approval_ref: Option<String>,
}

fn mismatch(what: &str) -> Error {
    refused("DIGEST_MISMATCH", format!("{what} is not of the content that is held"))
}

fn retired() -> Error {
    refused("RETIRED", "the program is retired")
}

impl Item {
    /// Gives the latest of the passes that count. Every threshold is the decider's.
    fn check_program(&self, policy: Option<ProgramPolicy>) -> Result<&str, Error> {
        let Some(ProgramPolicy { required_passes, retire_after_failures }) = policy else {
            let why = "the decider has no thresholds; set `program_passes` and `program_failures` under [approvals]";
            return Err(refused("POLICY_EVIDENCE_MISSING", why));
        };
        let required_passes = required_passes.max(1);
        if self.has_failed(retire_after_failures) {
            return Err(retired());
        }
        let mut passes: Vec<&Verification> = Vec::new();
        for found in self.verifications.iter().filter(|it| it.content_digest == self.content_digest) {
            match found.passed {
                true => passes.push(found),
                // A verifier that fails it takes back its own passes.
                false => passes.retain(|pass| pass.verifier != found.verifier),
            }
        }
        let independent: Vec<_> = passes.iter().filter(|it| it.verifier != self.holder.principal).collect();
        match independent.last() {
            None if !passes.is_empty() => {
                Err(refused("VERIFIER_NOT_INDEPENDENT", "only the program's compiler has verified it"))
            }
            Some(latest) if independent.len() >= required_passes as usize => Ok(&latest.verification_ref),
            _ => {
                let why =
                    format!("it has {} of the {required_passes} passes that it needs", independent.len());
                Err(refused("PASSES_INSUFFICIENT", why))
            }
        }
    }
}

impl Ruling<'_> {
    /// The item, if the person answers for it.
    pub async fn item(&mut self) -> Result<Whole, Error> {
        let whole = self.approvals.whole(self.reference).await?.filter(|Whole { item, .. }| {
            self.approvals.answers_for(self.by.caller(), &item.holder, item.approvers.is_some())
        });
        let whole = whole.ok_or_else(unknown)?;
        self.note("task_id", &whole.item.task_id);
        self.note("item_kind", &whole.item.item_kind);
        self.note("item_ref", &whole.item.item_ref);
        self.note("content_digest", &whole.item.content_digest);
        Ok(whole)
    }

    /// `seen` is the digest of what the person was shown.
    pub async fn admit(
        &mut self,
        mut whole: Whole,
        seen: Digest,
        signature: Option<&str>,
    ) -> Result<ItemVerdict, Error> {
        let (item, binding) = (&whole.item, whole.item.binding());
        match item.state {
            ItemState::Held => {}
            ItemState::Retired => return Err(retired()),
            _ => return Err(Error::new(Code::PlanStale, "this item has been decided already")),
        }
        if seen != item.content_digest || seen != Digest::of(whole.content.bytes()) {
            return Err(mismatch("this digest"));
        }
        self.authorize(&binding, signature).await?;
        let answer = async { self.approvals.decider()?.held_item(item, &whole.content).await }.await;
        let answer = answer.map_err(|_| refused("ENGINE_UNAVAILABLE", "the decider is down"))?;
        self.note("verdict_ref", &answer.verdict_ref);
        self.note("outcome", &answer.outcome);
        let verification_ref = match (answer.outcome, item.item_kind) {
            _ if answer.content_digest != seen => return Err(mismatch("the decider's verdict")),
            (ItemOutcome::Abstained, _) => {
                let why = "the decider abstained; the embedded one does so until the checklist has answers";
                return Err(refused("ABSTAINED", why).with("verdict_ref", answer.verdict_ref));
            }
            (ItemOutcome::Admitted, ItemKind::StoredRunProgram) => {
                Some(item.check_program(answer.policy)?.into())
            }
            _ => answer.verification_ref,
        };
        self.note("verification_ref", &verification_ref);
        let (outcome, verdict_ref) = (answer.outcome, answer.verdict_ref);
        if outcome == ItemOutcome::Rejected {
            self.note("reason", &"REJECTED");
            self.commit(Batch::default(), Event::Refused).await?;
            return Ok(ItemVerdict { outcome, verdict_ref, verification_ref, approval_ref: None });
        }
        let grant = self.grant(Digest::of(binding.bytes()));
        let approval_ref = Some(grant.reference());
        self.note("approval_ref", &approval_ref);
        let policy = answer.policy.filter(|_| whole.item.item_kind == ItemKind::StoredRunProgram);
        let retire_after_failures = policy.map(|policy| policy.retire_after_failures);
        whole.item.expires_at.take_if(|_| policy.is_some());
        whole.item.state =
            ItemState::Admitted { grant, verdict_ref: verdict_ref.clone(), retire_after_failures };
        self.commit(whole.stored(), Event::Approved).await?;
        Ok(ItemVerdict { outcome, verdict_ref, verification_ref, approval_ref })
    }

    /// An admitted program can be denied too, and then runs no more.
    pub async fn deny(&mut self, mut whole: Whole) -> Result<Item, Error> {
        if whole.item.state == ItemState::Retired {
            return Err(retired());
        }
        (whole.item.state, whole.item.expires_at) =
            (ItemState::Denied, Some(self.approvals.base.clock.after(KEPT)));
        self.note("verdict", &"deny");
        self.commit(whole.stored(), Event::Denied).await?;
        Ok(whole.item)
    }
}
