use std::collections::VecDeque;

use parking_lot::Mutex;
use tokio::sync::Notify;

const BACKLOG: usize = 4096;

/// A queue with one reader, which allocates nothing until it is used: most calls never use theirs.
pub struct Mailbox<T> {
    items: Mutex<VecDeque<T>>,
    filled: Notify,
}

impl<T> Default for Mailbox<T> {
    fn default() -> Self {
        Self { items: Mutex::default(), filled: Notify::new() }
    }
}

impl<T> Mailbox<T> {
    pub fn push(&self, item: T) {
        self.items.lock().push_back(item);
        self.filled.notify_one();
    }

    /// Drops the item if the reader is far behind.
    pub fn offer(&self, item: T) {
        if self.items.lock().len() < BACKLOG {
            self.push(item);
        }
    }

    pub fn try_pop(&self) -> Option<T> {
        self.items.lock().pop_front()
    }

    pub async fn pop(&self) -> T {
        loop {
            if let Some(item) = self.try_pop() {
                return item;
            }
            self.filled.notified().await;
        }
    }
}
