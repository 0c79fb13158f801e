//! Deletes tasks some time after their end, in time that grows with their number and the number of owners.

use arbora_durable::prefix;
use arbora_kernel::store::{Batch, Expect, Scan, StoreError};

use crate::{
    Tasks,
    ledger::{COUNTS, Edit, Owner, Position},
};

const PAGE: usize = 128;

impl Tasks {
    pub async fn tidy(&self) -> Result<(), StoreError> {
        let Ok(cutoff) = self.now().checked_sub(self.settings.load().retention) else { return Ok(()) };
        let mut counts = self.base.entries(prefix(COUNTS, &[]), None, 512);
        while let Some(count) = counts.next().await? {
            if let Some((owner, state)) = Owner::of_count(&count.key).filter(|(_, state)| state.is_final()) {
                while self.erase_some(&owner, &owner.by_state(state), &Position::past(cutoff)).await? {}
            }
        }
        Ok(())
    }

    /// Returns whether there were any.
    async fn erase_some(
        &self,
        owner: &Owner,
        list: &str,
        Position(after): &Position,
    ) -> Result<bool, StoreError> {
        let after = [list, after].concat();
        let (old, mut batch) = (
            self.base.store.scan(Scan { prefix: list, after: Some(&after), limit: PAGE }).await?,
            Batch::default(),
        );
        for entry in &old {
            let address = owner.known(Position::of_key(&entry.key).id());
            let mut events = self.base.entries(address.events(), None, 64);
            while let Some(commit) = events.next().await? {
                batch.delete(commit.key, Expect::Any);
            }
            if let Some(stored) = address.stored(&self.base).await? {
                stored.record.pushes.iter().for_each(|id| self.remove_push(&mut batch, &address, id));
                if stored.record.delegated {
                    let mut children = self.base.entries(address.children(), None, 64);
                    while let Some(child) = children.next().await? {
                        batch.delete(child.key, Expect::Any);
                    }
                    self.reaper.reset(&mut batch, &address.children());
                }
                Edit::erase(&address, stored, &mut batch);
            }
            batch.delete(entry.key.clone(), Expect::Any);
        }
        Ok(!old.is_empty() && self.base.store.commit(batch).await.map(|_| true)?)
    }
}
