//! An entry of a list of tasks. It holds the task's state, or a copy of its row once it has ended in a shared context.

use arbora_durable::{Base, decode};
use arbora_kernel::store::{Entry, StoreError};

use super::{Ledger, Owner, Position, Row};
use crate::State;

pub struct Listed {
    pub position: Position,
    entry: Entry,
}

impl Listed {
    pub fn new(entry: Entry) -> Self {
        Self { position: Position::of_key(&entry.key), entry }
    }

    fn copy(&self) -> Result<Option<Row>, StoreError> {
        let copy = self.entry.value.starts_with(b"{").then(|| decode(self.entry.clone()));
        Ok(copy.transpose()?.map(|stored| stored.record))
    }

    pub fn is_in(&self, state: State) -> Result<bool, StoreError> {
        Ok(self.copy()?.map_or(self.entry.value == state.as_str(), |row| row.state == state))
    }

    /// None if the task has been deleted meanwhile.
    pub async fn ledger(&self, base: &Base, owner: &Owner) -> Result<Option<Ledger>, StoreError> {
        let address = owner.known(self.position.id());
        let row = match self.copy()? {
            None => address.stored(base).await?.map(|stored| stored.record),
            copy => copy,
        };
        Ok(row.map(|row| Ledger::new(base, address, row)))
    }
}
