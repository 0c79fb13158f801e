use std::sync::Arc;

use arbora_invoke::{Mark, Surface, Viewer};
use arbora_kernel::{Caller, Json, store::Batch};

use super::{Worker, worker::Entry};
use crate::{Budget, Chunk, Event, Ledger, Message, Part, State, Stop, ledger::Listed};

/// An agent's hold on its task, for one turn.
///
/// What it records between two awaits is committed together, soon after. A caller sees nothing before its commit.
pub struct Run {
    pub(super) worker: Arc<Worker>,
    ledger: Ledger,
    message: Message,
    /// What it reads can choose its calls.
    pub(super) is_steered: bool,
}

impl Run {
    pub(super) fn new(worker: Arc<Worker>, ledger: Ledger, message: Message) -> Self {
        Self { worker, ledger, message, is_steered: true }
    }

    /// The tasks that delegated to it, from the first.
    pub fn ancestors(&self) -> &[String] {
        &self.worker.lineage.ancestors
    }

    /// Set once it has read untrusted content.
    pub fn mark(&self) -> Option<Arc<Mark>> {
        self.worker.marked()
    }

    /// Bounds each task that it delegates to from now on. Until then, they get the budget that it was given.
    pub fn allow(&self, budget: Budget) {
        *self.worker.allowance.lock() = budget.within(self.worker.lineage.delegation.budget);
    }

    /// The task as this turn found it, with its checkpoint and its events.
    pub fn ledger(&self) -> &Ledger {
        &self.ledger
    }

    /// The caller's latest message.
    pub fn message(&self) -> &Message {
        &self.message
    }

    pub fn caller(&self) -> &Arc<Caller> {
        &self.worker.caller
    }

    /// What the caller may see through an agent.
    pub fn viewer(&self) -> Viewer {
        let mut viewer = self.worker.pipeline.viewer(self.caller().clone(), Surface::Agent);
        viewer.subset = self.worker.lineage.subset.clone();
        viewer
    }

    /// Adds to the history, as a status of the working task.
    pub fn say(&self, parts: Vec<Part>) {
        self.worker.record(|pending| pending.entries.push(Entry::Status(State::Working, parts)));
    }

    /// What the status says if this turn completes the task. Results belong in artifacts.
    pub fn remark(&self, parts: Vec<Part>) {
        *self.worker.remark.lock() = parts;
    }

    pub fn artifact(&self, chunk: impl Into<Chunk>) {
        self.worker.record(|pending| pending.entries.push(Entry::Event(Event::Artifact(chunk.into()))));
    }

    /// Replaces the checkpoint.
    pub fn save(&self, checkpoint: Json) {
        self.worker.record(|pending| pending.checkpoint = Some(checkpoint));
    }

    /// Adds writes of the agent's own to the next commit.
    pub fn write(&self, batch: Batch) {
        self.worker.record(|pending| _ = pending.batch.append(batch));
    }

    /// Waits until all that was recorded is durable.
    pub async fn sync(&self) -> Result<(), Stop> {
        self.worker.sync().await
    }

    /// The finished tasks of this context, latest first. `see` returns whether it wants another. A marked one marks
    /// this one.
    pub async fn earlier(&self, mut see: impl FnMut(&Ledger, Vec<Event>) -> bool) -> Result<(), Stop> {
        let (base, own) = (&self.worker.tasks.base, &self.ledger);
        let mut listed = base.entries(own.address.owner.by_context(own.context_id()), None, 16);
        while let Some(entry) = listed.next().await? {
            let ledger = Listed::new(entry).ledger(base, &own.address.owner).await?;
            let Some(ledger) = ledger.filter(|ledger| ledger.state().is_final()) else { continue };
            ledger.row.mark.clone().inspect(|mark| self.worker.mark(|| mark.clone()));
            if !see(&ledger, ledger.events().await?) {
                break;
            }
        }
        Ok(())
    }
}
