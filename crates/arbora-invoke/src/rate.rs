use std::sync::atomic::{AtomicU32, Ordering};

use arbora_kernel::{Caller, Code, Digest, Error, Timestamp};
use foldhash::HashMap;
use parking_lot::Mutex;

const SECOND: i128 = 1_000_000_000;

/// A token bucket for each principal, one second deep. It keeps the instant at which each is full again.
#[derive(Default)]
pub(crate) struct RateLimit {
    per_second: AtomicU32,
    full_at: Mutex<HashMap<Digest, i128>>,
}

impl RateLimit {
    /// Zero turns the limit off.
    pub fn set(&self, per_second: u32) {
        self.per_second.store(per_second, Ordering::Relaxed);
    }

    pub fn spend(&self, caller: &Caller, now: Timestamp) -> Result<(), Error> {
        let per_second = self.per_second.load(Ordering::Relaxed);
        if per_second == 0 || caller.is_local() {
            return Ok(());
        }
        let (now, cost) = (now.as_nanosecond(), i128::from(1_000_000_000 / per_second));
        let mut buckets = self.full_at.lock();
        if buckets.len() == buckets.capacity() {
            buckets.retain(|_, full_at| *full_at > now);
        }
        let full_at = buckets.entry(caller.subject()).or_insert(now);
        // The upper bound keeps a clock that steps back from locking a caller out.
        *full_at = (*full_at).clamp(now, now + SECOND);
        let wait = *full_at + cost - now - SECOND;
        if wait > 0 {
            let message = format!("more than the limit of {per_second} calls a second");
            return Err(Error::new(Code::RateLimited, message).with("retry_after_ms", wait / 1_000_000 + 1));
        }
        *full_at += cost;
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use arbora_kernel::Identity;
    use proptest::{prelude::*, test_runner::RngSeed};

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

        #[test]
        fn a_caller_gets_its_burst_and_no_more_than_its_rate(rate in 1..50u32, gaps in prop::collection::vec(0..40i64, 60..200)) {
            let (limit, caller) = (RateLimit::default(), Caller::remote(Identity::agent("a")));
            limit.set(rate);
            let (mut millis, mut passed) = (0, 0);
            for (index, gap) in gaps.into_iter().enumerate() {
                millis += gap;
                let allowed = limit.spend(&caller, Timestamp::from_millisecond(millis).unwrap()).is_ok();
                prop_assert!(allowed || index >= rate as usize);
                passed += i64::from(allowed);
            }
            prop_assert!(passed <= i64::from(rate) * (1000 + millis) / 1000 + 1);
        }
    }
}
