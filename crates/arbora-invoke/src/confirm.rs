use arbora_kernel::{
    Code, Error,
    store::{Batch, StoreError},
};
use async_trait::async_trait;

use crate::Admitted;

/// Agreement to one call.
#[derive(Default)]
pub struct Consent {
    /// The plan that this call uses up.
    pub plan_ref: Option<String>,
    /// Who agreed and how, for the audit record.
    pub basis: Option<String>,
    /// Commits with the reservation, so that a grant is consumed once.
    pub spend: Batch,
    /// Undoes `spend` if the effect never starts.
    pub refund: Batch,
}

/// The stage that decides whether a call which needs confirming has it.
#[async_trait]
pub trait Confirmer: Send + Sync + 'static {
    /// Finds consent, or makes a plan and refuses with its reference.
    async fn consent(&self, call: &Admitted, plan_ref: Option<&str>) -> Result<Consent, Error>;

    /// Whether [`Confirmer::consent`] would succeed with no reference. It changes nothing.
    async fn has_consent(&self, call: &Admitted) -> Result<bool, Error>;

    /// Puts a refused call to the person at the client, if they can approve it. Otherwise returns `refusal`.
    async fn ask_in_place(&self, call: &Admitted, refusal: Error) -> Result<(), Error>;

    /// Whether text has the form of a plan's reference, and so is no secret.
    fn is_reference(&self, text: &str) -> bool;

    /// Whether this plan or held item still waits for a person.
    async fn is_pending(&self, plan_ref: &str) -> Result<bool, StoreError>;

    /// The writes that remove the plan or held item of a task which has ended.
    fn withdraw(&self, plan_ref: &str) -> Batch;
}

/// For a pipeline with nobody to ask: whatever needs confirming is refused.
pub struct Unattended;

#[async_trait]
impl Confirmer for Unattended {
    async fn consent(&self, _: &Admitted, _: Option<&str>) -> Result<Consent, Error> {
        Err(Error::new(Code::Unavailable, "this call needs confirming, and this host cannot confirm calls"))
    }

    async fn has_consent(&self, _: &Admitted) -> Result<bool, Error> {
        Ok(false)
    }

    async fn ask_in_place(&self, _: &Admitted, refusal: Error) -> Result<(), Error> {
        Err(refusal)
    }

    fn is_reference(&self, _: &str) -> bool {
        false
    }

    async fn is_pending(&self, _: &str) -> Result<bool, StoreError> {
        Ok(false)
    }

    fn withdraw(&self, _: &str) -> Batch {
        Batch::default()
    }
}
