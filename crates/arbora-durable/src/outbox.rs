//! Deliveries that outlast a crash. A commit marks a lane as due. Each lane is then delivered in order, at least
//! once, and one that fails holds up no other.

use std::{collections::HashMap, sync::Arc, time::Duration};

use arbora_kernel::{
    Error, Timestamp,
    store::{Batch, Expect, StoreError},
};
use async_trait::async_trait;
use parking_lot::Mutex;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tokio::sync::Notify;

use crate::{Base, Records};

const LONGEST_WAIT: Duration = Duration::from_mins(5);

#[derive(Clone, Copy, Debug)]
pub struct Backoff {
    pub attempts: u32,
    /// It doubles with each failure, up to five minutes.
    pub first_wait: Duration,
}

impl Backoff {
    /// The wait after this many failures in a row, or none if that was the last attempt.
    fn after(self, failures: u32, error: &Error) -> Option<Duration> {
        let asked = Duration::from_millis(error.detail("retry_after_ms").unwrap_or(0));
        let own = self.first_wait.saturating_mul(2u32.saturating_pow(failures - 1));
        (error.retryable && failures < self.attempts).then(|| own.max(asked).min(LONGEST_WAIT))
    }
}

#[async_trait]
pub trait Courier: Send + Sync + 'static {
    /// Delivers the lane's next item, and gives the writes that record it. Gives none if nothing is left.
    async fn deliver(&self, lane: &str) -> Result<Option<Batch>, Error>;

    fn backoff(&self) -> Backoff;
}

/// A lane whose last attempt failed.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Setback {
    pub attempts: u32,
    pub reason: String,
    #[schemars(with = "String")]
    pub failed_at: Timestamp,
    /// Absent for a dead letter, which waits until the lane is reset.
    #[schemars(with = "Option<String>")]
    pub retry_at: Option<Timestamp>,
}

pub struct Outbox {
    base: Base,
    due: String,
    setbacks: String,
    courier: Arc<dyn Courier>,
    /// The lanes that are being worked on, each with whether it was woken since it last looked.
    busy: Mutex<HashMap<String, (bool, Arc<Notify>)>>,
}

impl Outbox {
    pub fn new(base: Base, name: &str, courier: Arc<dyn Courier>) -> Arc<Self> {
        let [due, setbacks] = ["due", "setback"].map(|part| format!("outbox/{name}/{part}/"));
        Arc::new(Self { base, due, setbacks, courier, busy: Mutex::default() })
    }

    /// Marks a lane as due. [`Outbox::wake`] it after the commit.
    pub fn mark(&self, batch: &mut Batch, lane: &str) {
        batch.put([&self.due, lane].concat(), Vec::new(), Expect::Any);
    }

    /// Forgets a lane's failures.
    pub fn reset(&self, batch: &mut Batch, lane: &str) {
        batch.delete([&self.setbacks, lane].concat(), Expect::Any);
    }

    /// The dead letters among the lanes that start with `prefix`.
    pub async fn dead(&self, prefix: &str) -> Result<Vec<(String, Setback)>, StoreError> {
        let below = [&self.setbacks, prefix].concat();
        let dead = self.base.list(&below, |setback: &Setback| setback.retry_at.is_none()).await?;
        Ok(dead.into_iter().map(|stored| (stored.key[self.setbacks.len()..].into(), stored.record)).collect())
    }

    /// Takes up every lane that is due.
    pub async fn resume(self: &Arc<Self>) -> Result<(), StoreError> {
        let mut due = self.base.entries(&*self.due, None, 512);
        while let Some(entry) = due.next().await? {
            self.wake(&entry.key[self.due.len()..]);
        }
        Ok(())
    }

    pub fn wake(self: &Arc<Self>, lane: &str) {
        let mut busy = self.busy.lock();
        if let Some((woken, signal)) = busy.get_mut(lane) {
            *woken = true;
            return signal.notify_one();
        }
        let (outbox, lane, signal) = (self.clone(), lane.to_owned(), Arc::new(Notify::new()));
        busy.insert(lane.clone(), (false, signal.clone()));
        tokio::spawn(async move {
            loop {
                // After a failure of the store the lane is still due, and the next `resume` finds it.
                while let Ok(true) | Err(StoreError::Conflict) = outbox.step(&lane, &signal).await {}
                let mut busy = outbox.busy.lock();
                if !busy.get_mut(&lane).is_some_and(|(woken, _)| std::mem::take(woken)) {
                    return drop(busy.remove(&lane));
                }
            }
        });
    }

    /// Returns whether the lane may have more to do.
    async fn step(&self, lane: &str, signal: &Notify) -> Result<bool, StoreError> {
        let Some(due) = self.base.store.get(&[&self.due, lane].concat()).await? else { return Ok(false) };
        let (key, clock) = ([&self.setbacks, lane].concat(), &self.base.clock);
        let setback = self.base.load::<Setback>(&key).await?;
        let unchanged = setback.as_ref().map_or(Expect::Absent, |stored| stored.unchanged);
        let delivered = match setback.as_ref().map(|stored| stored.record.retry_at) {
            Some(None) => Ok(None),
            Some(Some(at)) if at > clock.now() => {
                tokio::select! {
                    () = clock.sleep(at.duration_since(clock.now()).unsigned_abs()) => {}
                    () = signal.notified() => {}
                }
                return Ok(true);
            }
            _ => self.courier.deliver(lane).await,
        };
        let mut batch = Batch::default();
        match delivered {
            Ok(None) => batch.delete(due.key, Expect::Version(due.version)),
            Ok(Some(progress)) if setback.is_none() => batch.append(progress),
            Ok(Some(progress)) => batch.append(progress).delete(key, Expect::Any),
            Err(error) => {
                let attempts = setback.map_or(0, |stored| stored.record.attempts) + 1;
                let retry_at = self.courier.backoff().after(attempts, &error).map(|wait| clock.after(wait));
                if retry_at.is_none() {
                    tracing::warn!(attempts, "a delivery became a dead letter: {}", error.message);
                }
                batch.record(
                    key,
                    &Setback { attempts, reason: error.message, failed_at: clock.now(), retry_at },
                    unchanged,
                )
            }
        };
        self.base.store.commit(batch).await.map(|_| true)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn waits_double_up_to_a_bound_and_then_stop() {
        let (backoff, down) =
            (Backoff { attempts: 40, first_wait: Duration::from_secs(1) }, Error::unavailable("down"));
        for (name, failures, error, seconds) in [
            ("the first", 1, down.clone(), Some(1)),
            ("doubled", 4, down.clone(), Some(8)),
            ("bounded", 39, down.clone(), Some(300)),
            ("the last", 40, down.clone(), None),
            ("as asked", 1, down.clone().with("retry_after_ms", 7000), Some(7)),
            ("never to succeed", 1, Error::invalid("refused"), None),
        ] {
            assert_eq!(backoff.after(failures, &error), seconds.map(Duration::from_secs), "{name}");
        }
    }
}
