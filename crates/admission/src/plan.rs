use std::time::Duration;

use arbora_invoke::{Admitted, Confirm};
use arbora_kernel::{Caller, Digest, Effect, Identity, Kind, Timestamp};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::grant::Grant;

pub const LIFETIME: Duration = Duration::from_mins(10);
const REF_PREFIX: &str = "arbora_plan:";
/// A reference is the call's id and as many random digits.
const ID_DIGITS: usize = 24;
const CALLER_DIGITS: usize = 8;

/// The caller that a plan or a grant is for.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Holder {
    pub tenant: String,
    pub principal: String,
    pub kind: Kind,
}

impl Holder {
    pub fn of(caller: &Caller) -> Self {
        Self { tenant: caller.tenant.clone(), principal: caller.principal.clone(), kind: caller.kind }
    }

    pub fn digest(&self, about: &[u8]) -> Digest {
        Digest::of_parts([
            self.tenant.as_bytes(),
            self.principal.as_bytes(),
            self.kind.as_str().as_bytes(),
            about,
        ])
    }

    /// The owner answers for everyone. Another person answers for themselves and their tenant's agents, and
    /// not for other people or the owner's clients.
    pub fn answers_to(&self, person: &Caller) -> bool {
        let personal = self.kind == Kind::Human || self.principal == Identity::OWNER;
        person.is_owner()
            || (self.tenant == person.tenant && (!personal || self.principal == person.principal))
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case", tag = "state")]
pub enum State {
    Pending,
    Approved {
        grant: Grant,
    },
    Denied,
    /// The tool's definition changed.
    Void,
}

/// One exact call that waits for agreement. Its params are stored beside it.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Plan {
    pub plan_ref: String,
    #[serde(flatten)]
    pub holder: Holder,
    /// The task that waits for it. No other call can use it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub task: Option<String>,
    /// The tool or operation that will run.
    pub op: String,
    pub effect: Effect,
    pub confirm: Confirm,
    pub params_digest: Digest,
    pub policy_digest: Digest,
    pub definition_digest: Digest,
    #[schemars(with = "String")]
    pub expires_at: Timestamp,
    #[serde(flatten)]
    pub state: State,
}

impl Plan {
    pub fn new(call: &Admitted, random: &str, now: Timestamp) -> Self {
        Self {
            plan_ref: format!("{REF_PREFIX}{}{random}", Self::id_of_call(call)),
            holder: Holder::of(call.caller()),
            task: Self::task_of(call).map(Into::into),
            op: call.target().resource.id.to_string(),
            effect: call.target().effect,
            confirm: call.confirm(),
            params_digest: call.params_digest(),
            policy_digest: call.viewer().policy_digest(),
            definition_digest: call.target().fingerprint,
            expires_at: now + LIFETIME,
            state: State::Pending,
        }
    }

    /// A task cannot confirm for its caller, so a plan of that kind belongs to no task.
    fn task_of(call: &Admitted) -> Option<&str> {
        call.task().filter(|_| call.confirm() == Confirm::Approval)
    }

    /// The same for each repeat of a call, so that a repeat finds its plan with or without the reference.
    pub fn id_of_call(call: &Admitted) -> String {
        let about =
            [call.params_digest().as_ref(), Self::task_of(call).unwrap_or_default().as_bytes()].concat();
        let digest = Holder::of(call.caller()).digest(&about).to_string();
        Self::id_prefix(call.caller()) + &digest[CALLER_DIGITS..ID_DIGITS]
    }

    /// What the ids of one principal's plans start with.
    pub fn id_prefix(caller: &Caller) -> String {
        caller.subject().to_string()[..CALLER_DIGITS].into()
    }

    pub fn id_of_ref(plan_ref: &str) -> Option<&str> {
        plan_ref.strip_prefix(REF_PREFIX)?.get(..ID_DIGITS)
    }

    pub fn id(&self) -> &str {
        Self::id_of_ref(&self.plan_ref).unwrap_or_default()
    }

    pub fn is_for(&self, call: &Admitted) -> bool {
        self.params_digest == call.params_digest()
            && self.holder == Holder::of(call.caller())
            && self.task.as_deref() == Self::task_of(call)
    }

    /// Whether the policy and the definition are still those that it was made under.
    pub fn is_current(&self, call: &Admitted) -> bool {
        self.state != State::Void
            && self.policy_digest == call.viewer().policy_digest()
            && self.definition_digest == call.target().fingerprint
    }

    /// What a grant for this plan signs.
    pub fn binding(&self) -> Digest {
        let (plan_ref, expiry) = (Digest::of(&self.plan_ref), Digest::of(self.expires_at.to_string()));
        let digests = [plan_ref, self.params_digest, self.policy_digest, self.definition_digest, expiry];
        self.holder.digest(Digest::of_parts(digests).as_ref())
    }
}
