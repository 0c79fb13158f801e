use arbora_invoke::{ActionClass, Admitted, Confirm, Mark};
use arbora_kernel::{Caller, Code, Digest, Effect, Error, Identity, Kind, Timestamp};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Binding, ConfirmationKind, grant::Grant};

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

    pub fn is(&self, caller: &Caller) -> bool {
        self.tenant == caller.tenant && self.principal == caller.principal
    }

    /// Whether it is a person, or one of the owner's clients.
    pub fn is_personal(&self) -> bool {
        self.kind == Kind::Human || self.principal == Identity::OWNER
    }

    /// What the ids of one principal's records start with.
    pub fn id_prefix(caller: &Caller) -> String {
        caller.subject().to_string()[..CALLER_DIGITS].into()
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
    /// The tasks that delegated to that one.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub parent_task_ids: Vec<String>,
    /// Which of the task's calls it is.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub pending_call_id: Option<String>,
    /// The tool or operation that will run. One that is passed to a server is `OPERATION@SERVER`.
    pub op: String,
    pub effect: Effect,
    pub confirm: Confirm,
    pub action_class: ActionClass,
    /// Why the call needs approval, if its run has read untrusted content.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub trust_mark: Option<Mark>,
    pub params_digest: Digest,
    pub params_sha256: Digest,
    pub policy_digest: Digest,
    pub definition_digest: Digest,
    /// Who may approve it, or null for any person of the tenant.
    pub approvers: Option<Vec<String>>,
    /// Counts the plans that this call has had in a row.
    pub revision: u64,
    #[schemars(with = "String")]
    pub expires_at: Timestamp,
    /// Once a person has approved.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub approval_ref: Option<String>,
    /// Once the decider has answered.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub decision_ref: Option<String>,
    #[serde(flatten)]
    pub state: State,
}

impl Plan {
    pub fn new(
        call: &Admitted,
        random: &str,
        approvers: Option<Vec<String>>,
        revision: u64,
        expires_at: Timestamp,
    ) -> Self {
        let (target, pending_call_id) = (call.target(), Self::pending_call_id(call));
        Self {
            plan_ref: format!("{REF_PREFIX}{}{random}", Self::id_of_call(call)),
            holder: Holder::of(call.caller()),
            task: call.task().filter(|_| pending_call_id.is_some()).map(Into::into),
            parent_task_ids: call.ancestors().into(),
            pending_call_id,
            op: match target.resource.is_callable() {
                true => target.resource.id.to_string(),
                false => format!("{}@{}", call.spec().id, target.resource.label()),
            },
            effect: target.effect,
            confirm: call.confirm(),
            action_class: target.exposure.class.unwrap_or(ActionClass::PrivilegedCall),
            trust_mark: call.mark().map(|mark| Mark::clone(mark)),
            params_digest: call.params_digest(),
            params_sha256: Digest::of(call.arguments().raw().bytes()),
            policy_digest: call.viewer().policy_digest(),
            definition_digest: target.fingerprint,
            approvers,
            revision,
            expires_at,
            approval_ref: None,
            decision_ref: None,
            state: State::Pending,
        }
    }

    /// A task cannot confirm for its caller, so a plan of that kind belongs to no task.
    pub fn pending_call_id(call: &Admitted) -> Option<String> {
        let task = call.task().filter(|_| call.confirm() == Confirm::Approval)?;
        Some(format!(
            "call_{:.24}",
            Digest::of_parts([task, call.idempotency_key().unwrap_or_default()]).to_string()
        ))
    }

    /// The same for each repeat of a call, so that a repeat finds its plan with or without the reference. A task's
    /// plans lie apart from its caller's own, which are counted.
    pub fn id_of_call(call: &Admitted) -> String {
        let pending = Self::pending_call_id(call);
        let about =
            [call.params_digest().as_ref(), pending.as_deref().unwrap_or_default().as_bytes()].concat();
        let digest = Holder::of(call.caller()).digest(&about).to_string();
        match pending {
            Some(_) => digest[..ID_DIGITS].into(),
            None => Holder::id_prefix(call.caller()) + &digest[CALLER_DIGITS..ID_DIGITS],
        }
    }

    pub fn is_reference(text: &str) -> bool {
        let is_id = |id: &str| id.len() == 2 * ID_DIGITS && id.bytes().all(|digit| digit.is_ascii_hexdigit());
        text.strip_prefix(REF_PREFIX).is_some_and(is_id)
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
            && self.pending_call_id == Self::pending_call_id(call)
    }

    /// Whether the policy, the definition and the mark are still those that it was made under.
    pub fn is_current(&self, call: &Admitted) -> bool {
        self.state != State::Void
            && self.policy_digest == call.viewer().policy_digest()
            && self.definition_digest == call.target().fingerprint
            && self.trust_mark.as_ref() == call.mark().map(|mark| &**mark)
    }

    /// What a person signs.
    pub fn binding(&self) -> Binding {
        Binding {
            action_class: Some(self.action_class),
            approvers: self.approvers.clone(),
            confirmation_kind: ConfirmationKind::ToolAction,
            content_sha256: self.params_sha256,
            expires_at: self.expires_at,
            grant_revision: self.revision,
            op: self.op.clone(),
            params_digest: Some(self.params_digest),
            parent_task_ids: self.parent_task_ids.clone(),
            pending_call_id: self.pending_call_id.clone(),
            principal: self.holder.principal.clone(),
            reference: self.plan_ref.clone(),
            task_id: self.task.clone(),
            tenant: self.holder.tenant.clone(),
            trust_mark_ref: self.trust_mark.as_ref().map(|mark| mark.reference.clone()),
        }
    }

    /// What the host's grant for this plan signs.
    pub fn digest(&self) -> Digest {
        let digests = [Digest::of(self.binding().bytes()), self.policy_digest, self.definition_digest];
        self.holder.digest(Digest::of_parts(digests).as_ref())
    }

    /// What a caller hears once it is denied.
    pub fn denial(&self) -> Error {
        let message = match self.approval_ref {
            Some(_) => "this call was not admitted, although a person had approved it",
            None => "the user denied this call",
        };
        Error::new(Code::PolicyDenied, message).with("plan_ref", &self.plan_ref).with("reason", "denied")
    }
}
