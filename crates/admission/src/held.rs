//! What is held until a person and the decider admit it: a run's output, or a program.

mod admit;

use std::time::Duration;

pub(crate) use admit::ItemVerdict;
use arbora_durable::{Records, Stored, expire, key, prefix};
use arbora_invoke::{KEY_LIFETIME, Mark};
use arbora_kernel::{
    Caller, Code, Digest, Error, Json, Object, Timestamp,
    store::{Batch, Expect, StoreError},
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Approvals, Binding, ConfirmationKind, grant::Grant, plan::Holder, ruling::refused};

const ITEMS: &str = "item";
const CONTENTS: &str = "item-content";
const ID_DIGITS: usize = 32;
/// For each principal.
const MOST_PROGRAMS: usize = 1000;
/// How long a program is kept unless it is admitted.
pub(crate) const KEPT: Duration = Duration::from_hours(30 * 24);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum ItemKind {
    RunOutputProposal,
    StoredRunProgram,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case", tag = "state")]
pub enum ItemState {
    Held,
    Admitted {
        grant: Grant,
        verdict_ref: String,
        /// For a program: the decider's threshold when it was admitted.
        retire_after_failures: Option<u32>,
    },
    Denied,
    Retired,
    /// The key that admitted it is no longer live.
    Void,
}

/// What one verifier found of one exact content.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Verification {
    pub verification_ref: String,
    /// A principal, or `model:PROFILE`.
    pub verifier: String,
    pub content_digest: Digest,
    pub passed: bool,
    /// To the checklist's questions, in order.
    pub answers: Vec<bool>,
    #[schemars(with = "String")]
    pub verified_at: Timestamp,
}

/// Its content is stored beside it.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Item {
    pub item_ref: String,
    pub item_kind: ItemKind,
    /// The agent's name, or the program's.
    pub name: String,
    /// The run's caller, or the program's compiler.
    #[serde(flatten)]
    pub holder: Holder,
    /// The task that waits for it.
    pub task_id: Option<String>,
    pub parent_task_ids: Vec<String>,
    /// SHA-256 of its content, which holds a nonce so that it cannot be guessed from this.
    pub content_digest: Digest,
    /// Set if its run had read untrusted content.
    pub trust_mark: Option<Mark>,
    pub checklist: Vec<String>,
    pub verifications: Vec<Verification>,
    /// Null if any person of the tenant may admit it.
    pub approvers: Option<Vec<String>>,
    #[schemars(with = "String")]
    pub held_until: Timestamp,
    /// When it is deleted.
    #[schemars(with = "Option<String>")]
    pub expires_at: Option<Timestamp>,
    #[serde(flatten)]
    pub state: ItemState,
}

pub struct Draft<'a> {
    pub kind: ItemKind,
    pub name: &'a str,
    pub caller: &'a Caller,
    /// The task that will wait for it, and those that delegated to that one.
    pub task: Option<(&'a str, &'a [String])>,
    pub trust_mark: Option<Mark>,
    pub checklist: Vec<String>,
    pub content: Object,
}

#[derive(Serialize, Deserialize)]
struct Content {
    content: Json,
    expires_at: Option<Timestamp>,
}

/// An item with its content.
pub struct Whole {
    pub item: Item,
    pub content: Json,
    unchanged: Expect,
}

pub(crate) fn unknown() -> Error {
    Error { code: Code::NotFound, ..refused("ITEM_UNKNOWN", "nothing is held under this reference") }
}

impl Item {
    pub const REF_PREFIX: &str = "arbora_item:";

    pub(crate) fn id_of_ref(item_ref: &str) -> Option<&str> {
        let id = item_ref.strip_prefix(Self::REF_PREFIX)?;
        (id.len() == ID_DIGITS && id.bytes().all(|digit| digit.is_ascii_hexdigit())).then_some(id)
    }

    pub(crate) fn has_failed(&self, times: u32) -> bool {
        self.verifications.iter().filter(|it| !it.passed).count() >= times.max(1) as usize
    }

    pub fn binding(&self) -> Binding {
        Binding {
            action_class: None,
            approvers: self.approvers.clone(),
            confirmation_kind: ConfirmationKind::HeldItem,
            content_sha256: self.content_digest,
            expires_at: self.held_until,
            grant_revision: 1,
            op: Json::of(&self.item_kind).as_str().unwrap_or_default().into(),
            params_digest: None,
            parent_task_ids: self.parent_task_ids.clone(),
            pending_call_id: None,
            principal: self.holder.principal.clone(),
            reference: self.item_ref.clone(),
            task_id: self.task_id.clone(),
            tenant: self.holder.tenant.clone(),
            trust_mark_ref: self.trust_mark.as_ref().map(|mark| mark.reference.clone()),
        }
    }
}

fn keys(item_ref: &str) -> [String; 2] {
    [ITEMS, CONTENTS].map(|family| key(family, &[Item::id_of_ref(item_ref).unwrap_or_default()]))
}

impl Whole {
    /// The writes that store it, if nothing else has changed it since it was read.
    pub fn stored(&self) -> Batch {
        let ([item_key, content_key], mut batch) = (keys(&self.item.item_ref), Batch::default());
        let expires_at = self.item.expires_at;
        if let Some(at) = expires_at {
            expire(&mut batch, &item_key, at);
            expire(&mut batch, &content_key, at);
        }
        let content = Content { content: self.content.clone(), expires_at };
        batch.record(item_key, &self.item, self.unchanged).record(content_key, &content, Expect::Any);
        batch
    }

    /// The writes that use it up, on the same condition.
    pub fn consumed(&self) -> Batch {
        removed(&self.item.item_ref, self.unchanged)
    }
}

pub(crate) fn removed(item_ref: &str, expect: Expect) -> Batch {
    let ([item_key, content_key], mut batch) = (keys(item_ref), Batch::default());
    batch.delete(item_key, expect).delete(content_key, Expect::Any);
    batch
}

impl Approvals {
    /// A new item. It is held once [`Whole::stored`] commits.
    pub async fn draft(&self, draft: Draft<'_>) -> Result<Whole, Error> {
        let mut id = String::new();
        if draft.kind == ItemKind::StoredRunProgram {
            if self.programs(draft.caller).await?.iter().filter(|it| it.state != ItemState::Retired).count()
                >= MOST_PROGRAMS
            {
                let message = format!("this caller has {MOST_PROGRAMS} programs; retire some");
                return Err(Error { retryable: false, ..Error::new(Code::RateLimited, message) });
            }
            id = Holder::id_prefix(draft.caller);
        }
        id.push_str(&self.base.entropy.hex((ID_DIGITS - id.len()) / 2));
        let content = draft.content.with("nonce", Json::of(&self.base.entropy.hex(16))).to_json();
        // No task outlives its keys.
        let held_until = self.base.clock.after(if draft.task.is_some() { KEY_LIFETIME } else { KEPT });
        let item = Item {
            item_ref: [Item::REF_PREFIX, &id].concat(),
            item_kind: draft.kind,
            name: draft.name.into(),
            holder: Holder::of(draft.caller),
            task_id: draft.task.map(|(id, _)| id.into()),
            parent_task_ids: draft.task.map(|(_, parents)| parents.into()).unwrap_or_default(),
            content_digest: Digest::of(content.bytes()),
            trust_mark: draft.trust_mark,
            checklist: draft.checklist,
            verifications: Vec::new(),
            approvers: self.approvers_of(draft.caller).await?,
            held_until,
            expires_at: Some(held_until),
            state: ItemState::Held,
        };
        Ok(Whole { item, content, unchanged: Expect::Absent })
    }

    pub fn verification(
        &self,
        item: &Item,
        verifier: String,
        passed: bool,
        answers: Vec<bool>,
    ) -> Verification {
        let verification_ref = format!("verification:{}", self.base.entropy.hex(12));
        let (content_digest, verified_at) = (item.content_digest, self.base.clock.now());
        Verification { verification_ref, verifier, content_digest, passed, answers, verified_at }
    }

    fn is_kept(&self, item: &Item) -> bool {
        item.expires_at.is_none_or(|at| self.base.clock.now() < at)
    }

    pub(crate) async fn item(&self, item_ref: &str) -> Result<Option<Stored<Item>>, StoreError> {
        let mut found =
            self.base.load(&keys(item_ref)[0]).await?.filter(|stored| self.is_kept(&stored.record));
        if let Some(stored) = &mut found {
            self.check_key(&mut stored.record).await?;
        }
        Ok(found)
    }

    async fn check_key(&self, item: &mut Item) -> Result<(), StoreError> {
        if let ItemState::Admitted { grant, .. } = &item.state
            && self.key_check(grant).await?.is_none()
        {
            item.state = ItemState::Void;
        }
        Ok(())
    }

    /// Whoever calls this decides who may see it.
    pub async fn whole(&self, item_ref: &str) -> Result<Option<Whole>, StoreError> {
        let Some(Stored { record: item, unchanged, .. }) = self.item(item_ref).await? else {
            return Ok(None);
        };
        let content = self.base.load::<Content>(&keys(item_ref)[1]).await?;
        Ok(content.map(|content| Whole { item, content: content.record.content, unchanged }))
    }

    /// Whether this host admitted exactly this content.
    pub fn is_admitted(&self, Whole { item, content, .. }: &Whole) -> bool {
        matches!(&item.state, ItemState::Admitted { grant, .. }
            if grant.covers(&self.base.key, Digest::of(item.binding().bytes())))
            && Digest::of(content.bytes()) == item.content_digest
    }

    pub async fn is_still_admitted(&self, item_ref: &str) -> Result<bool, StoreError> {
        Ok(self
            .item(item_ref)
            .await?
            .is_some_and(|stored| matches!(stored.record.state, ItemState::Admitted { .. })))
    }

    pub(crate) async fn items(&self, keep: impl Fn(&Item) -> bool) -> Result<Vec<Item>, StoreError> {
        self.items_below(&prefix(ITEMS, &[]), keep).await
    }

    pub async fn programs(&self, compiler: &Caller) -> Result<Vec<Item>, StoreError> {
        let own = |item: &Item| item.item_kind == ItemKind::StoredRunProgram && item.holder.is(compiler);
        let mut programs = self.items_below(&key(ITEMS, &[&Holder::id_prefix(compiler)]), own).await?;
        for program in &mut programs {
            self.check_key(program).await?;
        }
        Ok(programs)
    }

    async fn items_below(&self, prefix: &str, keep: impl Fn(&Item) -> bool) -> Result<Vec<Item>, StoreError> {
        let found = self.base.list(prefix, |item| self.is_kept(item) && keep(item)).await?;
        Ok(found.into_iter().map(|stored| stored.record).collect())
    }

    /// Keeps the record for a while, so that it is refused by name.
    pub fn retire(&self, whole: &mut Whole) {
        (whole.item.state, whole.item.expires_at) = (ItemState::Retired, Some(self.base.clock.after(KEPT)));
    }

    /// What a waiting task shows of its item: all but the content.
    pub fn notice(&self, item: &Item) -> Object {
        let attested = item.binding().attested(&self.base.key);
        let mut notice = Object::of(item);
        notice.retain(|name| ["item_ref", "item_kind", "content_digest", "checklist"].contains(&name));
        notice
            .with("binding", Json::of(&attested.binding))
            .with("attestation", Json::of(&attested.attestation))
    }
}
